//! Files and flags laid one over another, with errors traced back to the line that caused them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::{Model, Scenario, builtin};
use crate::names;

const LARGEST_FILE: u64 = 1 << 20;

/// What is wrong with one key. List positions are parts of the key: `variant.0.close.batch`.
#[derive(Debug, thiserror::Error)]
#[error("{key}: {message}")]
pub struct Invalid {
    pub key: String,
    pub message: String,
}

impl Invalid {
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into() }
    }
}

/// One file or flag.
pub struct Layer {
    origin: String,
    /// A file's text, kept to find line numbers.
    text: Option<String>,
    table: Table,
}

impl Layer {
    /// The file at this path, or else the built-in scenario of this name.
    pub fn open(name: &str) -> Result<Self> {
        let builtins = builtin::all();
        let path = Path::new(name);
        if !path.exists() || path.is_dir() {
            if let Some(text) = builtins.get(names::normalize(name).as_str()) {
                return Self::parse(name, text);
            }
            if path.extension().is_none() {
                let known: Vec<&str> = builtins.into_keys().collect();
                bail!("{}", names::unknown("scenario", name, &known));
            }
        }
        let mut text = String::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_string(&mut text))
            .with_context(|| format!("cannot read scenario {name}"))?;
        ensure!(text.len() as u64 <= LARGEST_FILE, "{name} is past the limit of 1 MiB for a scenario");
        let mut layer = Self::parse(name, &text)?;
        // A file names its profile from its own folder.
        if let Some(Value::String(profile)) =
            layer.table.get_mut("model").and_then(|model| model.get_mut("profile"))
            && *profile != Model::default().profile
        {
            *profile = path.with_file_name("").join(&*profile).display().to_string();
        }
        Ok(layer)
    }

    pub fn parse(origin: &str, text: &str) -> Result<Self> {
        let table = text.parse().map_err(|error: toml::de::Error| {
            let line = line_at(text, error.span().map_or(0, |span| span.start));
            let source = text.lines().nth(line - 1).unwrap_or_default().trim();
            let hint = match source.split_once('=') {
                Some((_, value)) if value.trim().parse::<super::Span>().is_ok() => {
                    format!("; a duration goes in quotes: \"{}\"", value.trim())
                }
                _ => String::new(),
            };
            anyhow!("{origin}:{line}: {} in `{source}`{hint}", error.message())
        })?;
        Ok(Self { origin: origin.into(), text: Some(text.into()), table })
    }

    /// One dotted key, set by the flag `origin`.
    pub fn setting(origin: &str, key: &str, value: Value) -> Self {
        Self { origin: origin.into(), text: None, table: nested(key, value) }
    }

    /// A value from the command line: TOML, or else a bare string.
    pub fn value(text: &str) -> Value {
        let text = text.trim();
        text.parse().unwrap_or_else(|_| text.into())
    }

    fn locate(&self, path: &[&str]) -> Option<String> {
        let Some(text) = &self.text else {
            let (first, rest) = path.split_first()?;
            rest.iter().try_fold(self.table.get(*first)?, |value, part| {
                part.parse::<usize>().map_or_else(|_| value.get(part), |index| value.get(index))
            })?;
            return Some(self.origin.clone());
        };
        let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
        let (_, start) = path.iter().try_fold((&root, 0), |(value, _), part| {
            let child = part.parse::<usize>().map_or_else(|_| value.get(*part), |index| value.get(index))?;
            Some((child.get_ref(), child.span().start))
        })?;
        Some(format!("{}:{}", self.origin, line_at(text, start)))
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Later layers win.
#[derive(Default)]
pub struct Layers(pub Vec<Layer>);

impl Layers {
    pub fn scenario(&self) -> Result<Scenario, Invalid> {
        let mut scenario = overlay(&Scenario::default(), self.0.iter().map(|layer| &layer.table))?;
        // What comes after the variants wins over them too.
        for layer in self.0.iter().rev().take_while(|layer| !layer.table.contains_key("variant")) {
            scenario.variant.iter_mut().for_each(|variant| remove_keys(&mut variant.overrides, &layer.table));
        }
        Ok(scenario)
    }

    pub fn sets(&self, key: &str) -> bool {
        let is_set = |(set, _): &(String, &Value)| set.trim_start_matches("sweep.") == key;
        self.0.iter().any(|layer| flattened(&layer.table).iter().any(is_set))
    }

    /// The error with the file and line, or the flag, that set its key.
    pub fn blame(&self, invalid: Invalid) -> anyhow::Error {
        let path: Vec<&str> = invalid.key.split('.').collect();
        let place = (1..=path.len())
            .rev()
            .find_map(|depth| self.0.iter().rev().find_map(|layer| layer.locate(&path[..depth])));
        match place {
            Some(place) => anyhow!("{place}: {invalid}"),
            None => invalid.into(),
        }
    }
}

/// `a.b = value` as a table.
pub(super) fn nested(key: &str, value: Value) -> Table {
    match key.split_once('.') {
        Some((first, rest)) => Table::from_iter([(first.trim().into(), nested(rest, value).into())]),
        None => Table::from_iter([(key.trim().into(), value)]),
    }
}

/// Each value that is not a table, by its dotted key.
pub fn flattened(table: &Table) -> Vec<(String, &Value)> {
    let entries = table.iter().flat_map(|(key, value)| match value.as_table() {
        Some(inner) => {
            flattened(inner).into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)).collect()
        }
        None => vec![(key.clone(), value)],
    });
    entries.collect()
}

pub(super) fn overlay<'a>(
    base: &Scenario,
    changes: impl IntoIterator<Item = &'a Table>,
) -> Result<Scenario, Invalid> {
    let mut table = Table::try_from(base).map_err(|error| Invalid::new("scenario", error.to_string()))?;
    for change in changes {
        let mut change = change.clone();
        // So that `"load.qps"` and `load.qps` are one swept key.
        if let Some(Value::Table(sweep)) = change.get_mut("sweep") {
            *sweep = flattened(sweep).into_iter().map(|(key, values)| (key, values.clone())).collect();
        }
        merge(&mut table, &change);
    }
    serde_path_to_error::deserialize(table).map_err(|error| {
        let key = error.path().to_string().replace('[', ".").replace(']', "");
        Invalid::new(key, with_suggestion(error.inner().message()))
    })
}

fn remove_keys(base: &mut Table, keys: &Table) {
    base.retain(|key, value| match (value, keys.get(key)) {
        (Value::Table(inner), Some(Value::Table(keys))) if !key.ends_with("delay") => {
            remove_keys(inner, keys);
            !inner.is_empty()
        }
        (_, set) => set.is_none(),
    });
}

fn merge(base: &mut Table, change: &Table) {
    for (key, value) in change {
        match (base.get_mut(key), value) {
            // Another kind of distribution has other parameters, so it replaces the old one whole.
            (Some(Value::Table(old)), Value::Table(new))
                if !key.ends_with("delay")
                    || new.get("kind").is_none_or(|kind| Some(kind) == old.get("kind")) =>
            {
                merge(old, new);
            }
            _ => {
                base.insert(key.clone(), value.clone());
            }
        }
    }
}

/// serde lists the unknown name and then the valid ones, each in backticks.
fn with_suggestion(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((name, valid)) if message.starts_with("unknown field") => names::unknown("key", name, valid),
        Some((name, valid)) if message.starts_with("unknown variant") => names::unknown("kind", name, valid),
        _ => message.into(),
    }
}
