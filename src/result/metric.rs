//! Any number in a row, by its dotted path.

use serde_json::Value;

use super::{Figures, Latency, Reading, TimeoutFigures};
use crate::names;
use crate::scenario::{Scenario, Schedule, Span};

/// A row's figures, ready to be looked up by name.
pub struct Metrics(Value);

impl Figures {
    pub fn metrics(&self) -> Metrics {
        Metrics(serde_json::to_value(self).expect("figures are plain data"))
    }

    /// The figures that a row with these settings will have, all empty.
    pub fn blank(settings: &Scenario) -> Self {
        let timeouts = Schedule::of(settings).timeouts;
        let mixed = timeouts.iter().filter(|_| timeouts.len() > 1);
        let by_timeout = mixed.map(|&timeout| (Span(timeout).to_string(), TimeoutFigures::default()));
        let by_reminder =
            settings.orders.reminders.iter().map(|after| (after.to_string(), TimeoutFigures::default()));
        Self { by_timeout: by_timeout.collect(), by_reminder: by_reminder.collect(), ..Self::default() }
    }
}

impl Metrics {
    pub fn read(&self, path: &str) -> Reading {
        let find = |path: &str| path.split('.').try_fold(&self.0, |value, part| value.get(part));
        if let Some(number) = find(path).and_then(Value::as_f64) {
            return Reading::Value(number);
        }
        let missing_latency = path.rsplit_once('.').and_then(|(parent, name)| {
            let summary = find(parent).filter(|_| parent.ends_with("latency_ms"))?;
            Some(serde_json::from_value::<Latency>(summary.clone()).ok()?.missing(name))
        });
        missing_latency.unwrap_or(Reading::NoData)
    }

    pub fn check_name(&self, path: &str) -> Result<(), String> {
        let mut paths = Vec::new();
        collect_paths("", &self.0, &mut paths);
        let known: Vec<&str> = paths.iter().map(String::as_str).collect();
        if known.contains(&path) { Ok(()) } else { Err(names::unknown("metric", path, &known)) }
    }
}

fn collect_paths(prefix: &str, value: &Value, paths: &mut Vec<String>) {
    for (key, child) in value.as_object().into_iter().flatten() {
        match child {
            Value::Number(_) | Value::Null => paths.push(format!("{prefix}{key}")),
            _ => collect_paths(&format!("{prefix}{key}."), child, paths),
        }
    }
}
