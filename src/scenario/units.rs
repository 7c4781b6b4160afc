//! Values with units, as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use toml::Value;

use crate::names;
use crate::time::{DAY, HOUR, MINUTE, Micros, SECOND};

const LONGEST: Micros = 100 * DAY;

/// A signed length of time, such as `"30m"`, `"1h 30min"` or `"-1s"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Offset(pub Micros);

/// A length of time that is not negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Span(pub Micros);

impl FromStr for Offset {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // In lower case, or `30M` would be thirty months.
        let lower = text.trim().to_lowercase();
        if lower.parse::<f64>().is_ok_and(f64::is_finite) {
            return Err(format!("`{text}` needs a unit, such as \"{lower}s\" or \"{lower}m\""));
        }
        let (sign, digits) = match lower.strip_prefix('-') {
            Some(rest) => (-1, rest),
            None => (1, lower.trim_start_matches('+')),
        };
        let length = humantime::parse_duration(digits).map_err(|error| match error {
            humantime::DurationError::UnknownUnit { unit, .. } if !unit.is_empty() => {
                let units = ["us", "ms", "s", "sec", "m", "min", "h", "hour", "d", "day"];
                names::unknown("unit", &unit, &units)
            }
            other => format!("`{text}` is not a duration such as \"30m\": {other}"),
        })?;
        match Micros::try_from(length.as_micros()) {
            Ok(micros) if micros <= LONGEST => Ok(Self(sign * micros)),
            _ => Err(format!("`{text}` is past the limit of 100 days")),
        }
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse()? {
            Offset(..0) => Err(format!("`{text}` must not be negative")),
            Offset(micros) => Ok(Self(micros)),
        }
    }
}

impl fmt::Display for Offset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // humantime would count months, of 30.44 days.
        let (days, rest) = (self.0.abs() / DAY, self.0.abs() % DAY);
        let days = (days > 0).then(|| format!("{days}d"));
        let rest = (rest > 0 || self.0 == 0)
            .then(|| humantime::format_duration(Duration::from_micros(rest as u64)).to_string());
        let length: String = days.into_iter().chain(rest).collect();
        let sign = if self.0 < 0 { "-" } else { "" };
        write!(formatter, "{sign}{}", length.replace(' ', ""))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Offset(self.0).fmt(formatter)
    }
}

/// A value as it was typed, without quotes.
pub fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(list) if list.is_empty() => "none".into(),
        Value::Array(list) if list.iter().all(Value::is_str) => {
            list.iter().map(plain_text).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}

/// Reads and writes a type through its `FromStr` and `Display`.
macro_rules! as_text {
    ($($name:ty),+) => {$(
        impl TryFrom<toml::Value> for $name {
            type Error = String;

            fn try_from(value: toml::Value) -> Result<Self, String> {
                $crate::scenario::plain_text(&value).parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.to_string()
            }
        }
    )+};
}
pub(super) use as_text;
as_text!(Offset, Span, Bytes, Levels);

/// RocketMQ's fixed delays, shortest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Levels(pub Vec<Span>);

impl FromStr for Levels {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words = text.split([' ', ',', ';']).filter(|word| !word.is_empty());
        let levels: Vec<Span> = words.map(str::parse).collect::<Result<_, _>>()?;
        let whole = levels.iter().all(|level| level.0 > 0 && level.0 % SECOND == 0);
        match whole && (1..=64).contains(&levels.len()) && levels.is_sorted_by(|a, b| a < b) {
            true => Ok(Self(levels)),
            false => Err("needs 1 to 64 rising whole seconds, such as \"1s 5s 30m\"".into()),
        }
    }
}

/// In the broker's own form, with one unit to a level.
impl fmt::Display for Levels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = |level: &Span| {
            let (unit, size) = [("h", HOUR), ("m", MINUTE)]
                .into_iter()
                .find(|(_, size)| level.0 % size == 0)
                .unwrap_or(("s", SECOND));
            format!("{}{unit}", level.0 / size)
        };
        formatter.write_str(&self.0.iter().map(word).collect::<Vec<_>>().join(" "))
    }
}

/// A size, such as `"4GiB"`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Bytes(pub u64);

impl FromStr for Bytes {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse::<bytesize::ByteSize>() {
            Ok(size) if text.trim().parse::<f64>().is_err() => Ok(Self(size.as_u64())),
            _ => Err(format!("`{text}` is not a size with its unit, such as \"4GiB\"")),
        }
    }
}

impl fmt::Display for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [("GiB", 1 << 30), ("MiB", 1 << 20), ("MB", 1_000_000)];
        let (unit, size) =
            units.into_iter().find(|&(_, size)| self.0.is_multiple_of(size)).unwrap_or(("B", 1));
        write!(formatter, "{}{unit}", self.0 / size)
    }
}

/// Declares a module for `#[serde(with)]` that writes `None` as a word.
macro_rules! none_as {
    ($module:ident, $word:literal, $kind:ty) => {
        pub mod $module {
            use super::*;

            pub fn schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "anyOf": [generator.subschema_for::<$kind>(), { "const": $word }] })
            }

            pub fn serialize<T: Serialize, S: Serializer>(
                value: &Option<T>,
                serializer: S,
            ) -> Result<S::Ok, S::Error> {
                match value {
                    Some(value) => value.serialize(serializer),
                    None => serializer.serialize_str($word),
                }
            }

            pub fn deserialize<'de, T: FromStr<Err = String>, D: Deserializer<'de>>(
                deserializer: D,
            ) -> Result<Option<T>, D::Error> {
                let text = plain_text(&Value::deserialize(deserializer)?);
                if names::normalize(&text) == $word {
                    return Ok(None);
                }
                let hint = |error: String| D::Error::custom(format!("{error}; or write \"{}\"", $word));
                text.parse().map(Some).map_err(hint)
            }
        }
    };
}
none_as!(or_auto, "auto", Span);
none_as!(or_never, "never", Offset);
none_as!(or_off, "off", Span);

/// A finite number, also as `10k`, `1.5M`, `10_000` or `14%`.
pub fn parse_number(text: &str) -> Result<f64, String> {
    let bare = text.trim().replace('_', "");
    let scaled = [("k", "e3"), ("K", "e3"), ("M", "e6"), ("%", "e-2")]
        .iter()
        .find_map(|(suffix, power)| Some(format!("{}{power}", bare.strip_suffix(suffix)?.trim())));
    match scaled.unwrap_or(bare).parse::<f64>() {
        Ok(number) if number.abs() <= 1e18 => Ok(number),
        Ok(number) if number.is_finite() => Err(format!("{number:e} is too large")),
        _ => Err(format!("`{text}` is not a number such as 2500, 0.5 or \"10k\"")),
    }
}

pub fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    parse_number(&plain_text(&Value::deserialize(deserializer)?)).map_err(D::Error::custom)
}

pub fn count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let number = number(deserializer)?;
    if number.fract() != 0.0 || !(0.0..=f64::from(u32::MAX)).contains(&number) {
        let message = format!("{number} is not a whole number from 0 to {}", u32::MAX);
        return Err(D::Error::custom(message));
    }
    Ok(number as u32)
}

pub fn some_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    count(deserializer).map(Some)
}

/// A part of a whole, from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Share(pub f64);

impl TryFrom<Value> for Share {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match parse_number(&plain_text(&value))? {
            share @ 0.0..=1.0 => Ok(Self(share)),
            other => Err(format!("{other} is not a share from 0 to 1, such as 0.14 or \"14%\"")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn durations_read_as_people_type_them() {
        for text in ["30m", "30 min", "30M", "0.5h", "1800s", " 29m60s ", "30 Minutes"] {
            assert_eq!(text.parse(), Ok(Span(30 * MINUTE)), "{text}");
        }
    }

    #[test]
    fn long_durations_are_written_in_days() {
        assert_eq!(
            [40 * DAY, -DAY - HOUR, 0].map(|length| Offset(length).to_string()),
            ["40d", "-1d1h", "0s"]
        );
    }

    #[test]
    fn bad_durations_name_the_cause() {
        for (text, cause) in [
            ("30", "needs a unit"),
            ("30 mim", "did you mean `min`"),
            ("-1s", "negative"),
            ("101d", "100 days"),
        ] {
            let error = text.parse::<Span>().unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn numbers_take_suffixes_but_no_ambiguous_comma() {
        assert_eq!(parse_number("10k"), Ok(10_000.0));
        assert_eq!(parse_number("14%"), Ok(0.14));
        assert!(parse_number("10,000").is_err());
        assert!(parse_number("nan").is_err());
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(500))]
        #[test]
        fn a_written_duration_reads_back(micros in -LONGEST..=LONGEST) {
            prop_assert_eq!(Offset(micros).to_string().parse(), Ok(Offset(micros)));
        }
    }
}
