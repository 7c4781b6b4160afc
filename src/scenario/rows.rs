//! The rows of a comparison: one for each strategy or variant.

use serde::{Deserialize, Serialize};
use toml::Table;

use super::http::HTTP;
use super::layers::overlay;
use super::{Invalid, Scenario, Shard, Swept, Threshold};
use crate::names;

pub(super) const MOST_ROWS: usize = 500;

/// One way of building the shop, in place of a plain strategy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strategy: Option<String>,
    /// Added to the scenario's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub thresholds: Vec<Threshold>,
    #[serde(flatten)]
    pub overrides: Table,
}

/// Everything that one row runs with.
#[derive(Clone, Debug, PartialEq)]
pub struct RowSpec {
    pub label: String,
    pub strategy: &'static str,
    /// False if the row is there only because of `all`.
    pub named: bool,
    pub swept: Vec<Swept>,
    pub settings: Scenario,
    /// The part of the orders that this process takes.
    pub shard: Shard,
}

impl RowSpec {
    /// Whether it drives the user's own service.
    pub fn is_http(&self) -> bool {
        self.strategy == HTTP
    }
}

impl Scenario {
    pub(super) fn unswept_rows(&self, known: &[&'static str]) -> Result<Vec<RowSpec>, Invalid> {
        self.check_limits()?;
        let chosen = self.chosen(known)?;
        let base =
            Self { strategies: Vec::new(), variant: Vec::new(), description: String::new(), ..self.clone() };
        let mut rows = Vec::new();
        if self.variant.is_empty() {
            rows.extend(chosen.iter().map(|&(strategy, named)| RowSpec {
                label: strategy.into(),
                strategy,
                named,
                swept: Vec::new(),
                settings: base.clone(),
                shard: Shard::WHOLE,
            }));
        }
        for (index, variant) in self.variant.iter().enumerate() {
            let within =
                |invalid: Invalid| Invalid::new(format!("variant.{index}.{}", invalid.key), invalid.message);
            for row in variant.rows(&base, known, &chosen).map_err(within)? {
                if rows.iter().any(|other: &RowSpec| other.label == row.label) {
                    let message = format!("two rows are labelled `{}`; give each its own label", row.label);
                    return Err(within(Invalid::new("label", message)));
                }
                rows.push(row);
            }
            if rows.len() > MOST_ROWS {
                return Err(Invalid::new("variant", format!("past the limit of {MOST_ROWS} rows")));
            }
        }
        if rows.is_empty() {
            return Err(Invalid::new("strategies", "selects none of the scenario's rows"));
        }
        match chosen
            .iter()
            .find(|&&(strategy, named)| named && rows.iter().all(|row| row.strategy != strategy))
        {
            Some((strategy, _)) => {
                Err(Invalid::new("strategies", format!("no variant of the scenario uses `{strategy}`")))
            }
            None => Ok(rows),
        }
    }

    /// The selected strategies, each with whether it was asked for by name.
    fn chosen(&self, known: &[&'static str]) -> Result<Vec<(&'static str, bool)>, Invalid> {
        let mut chosen: Vec<(&'static str, bool)> = Vec::new();
        for (index, name) in self.strategies.iter().enumerate() {
            let named = names::normalize(name) != "all";
            let strategies = match named {
                true => vec![resolve(&format!("strategies.{index}"), name, known)?],
                false => known.iter().copied().filter(|&strategy| strategy != HTTP).collect(),
            };
            for strategy in strategies {
                match chosen.iter_mut().find(|(other, _)| *other == strategy) {
                    Some((_, was_named)) => *was_named |= named,
                    None => chosen.push((strategy, named)),
                }
            }
        }
        Ok(chosen)
    }
}

impl Variant {
    /// A variant that names no strategy applies to every selected one.
    fn rows(
        &self,
        base: &Scenario,
        known: &[&'static str],
        chosen: &[(&'static str, bool)],
    ) -> Result<Vec<RowSpec>, Invalid> {
        let own = self.strategy.as_ref().map(|name| resolve("strategy", name, known)).transpose()?;
        let settings = self.settings(base)?;
        let selected = chosen.iter().filter(|(strategy, _)| own.is_none_or(|own| own == *strategy));
        let rows = selected.map(|&(strategy, named)| RowSpec {
            label: match (&self.label, own) {
                (Some(label), Some(_)) => label.clone(),
                (Some(label), None) => format!("{strategy}, {label}"),
                (None, _) => strategy.into(),
            },
            strategy,
            named: named || own.is_some(),
            swept: Vec::new(),
            settings: settings.clone(),
            shard: Shard::WHOLE,
        });
        Ok(rows.collect())
    }

    fn settings(&self, base: &Scenario) -> Result<Scenario, Invalid> {
        let unprintable = |label: &String| {
            label.trim().is_empty() || label.chars().count() > 120 || names::printable(label) != *label
        };
        if self.label.as_ref().is_some_and(unprintable) {
            return Err(Invalid::new("label", "must be one line of 1 to 120 characters"));
        }
        if let Some(key) =
            ["strategies", "variant", "sweep"].into_iter().find(|key| self.overrides.contains_key(*key))
        {
            return Err(Invalid::new(key, "cannot be set in a variant"));
        }
        let mut settings = overlay(base, [&self.overrides])?;
        if let Some(difference) = settings.traffic_differences(base).pop() {
            return Err(Invalid::new(
                difference.key,
                "a variant cannot change the traffic: every row gets the same",
            ));
        }
        settings.thresholds.extend(self.thresholds.iter().cloned());
        settings.check_limits()?;
        Ok(settings)
    }
}

fn resolve(key: &str, name: &str, known: &[&'static str]) -> Result<&'static str, Invalid> {
    let typed = names::normalize(name);
    let found = known.iter().copied().find(|strategy| *strategy == typed);
    found.ok_or_else(|| Invalid::new(key, names::unknown("strategy", name, known)))
}
