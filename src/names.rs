//! Names as people type them.

/// Folds the differences that never change a name's meaning.
pub fn normalize(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', ' '], "-")
}

/// The error text for a name that is not among `valid`, with the nearest that is.
pub fn unknown(what: &str, name: &str, valid: &[&str]) -> String {
    let typed = normalize(name);
    let likeness = |candidate: &str| {
        let candidate = normalize(candidate);
        strsim::jaro_winkler(&typed, &candidate) + strsim::normalized_damerau_levenshtein(&typed, &candidate)
    };
    let nearest = valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        None => format!("unknown {what} `{name}`"),
        Some(nearest) if valid.len() > 16 => {
            format!("unknown {what} `{name}`; did you mean `{nearest}`?")
        }
        Some(nearest) => {
            format!("unknown {what} `{name}`; did you mean `{nearest}`? (valid: {})", valid.join(", "))
        }
    }
}

/// Declares an enum whose values are written by name in files, flags and results.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident as $what:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $text:literal),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "String", into = "&'static str")]
        pub enum $name { $($(#[$variant_meta])* $variant),+ }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> std::result::Result<Self, String> {
                let typed = $crate::names::normalize(text);
                let same = |value: &Self| $crate::names::normalize(value.name()) == typed;
                let found = Self::ALL.iter().copied().find(same);
                found.ok_or_else(|| $crate::names::unknown($what, text, &[$($text),+]))
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> std::result::Result<Self, String> {
                text.parse()
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "enum": [$($text),+] })
            }
        }

        impl From<$name> for &'static str {
            fn from(value: $name) -> Self {
                value.name()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(self.name())
            }
        }
    };
}
pub(crate) use named_enum;

/// The text on one line, without what a terminal would obey or XML would refuse.
pub fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'), " ")
}
