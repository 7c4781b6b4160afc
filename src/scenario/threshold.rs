//! A rule on one number of a result, such as `latency_ms.p99 < 1s`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::units::{Offset, as_text, parse_number};
use crate::names::named_enum;
use crate::time::{to_ms, to_seconds};

named_enum! {
    Comparison as "comparison" {
        Below = "<",
        AtMost = "<=",
        Above = ">",
        AtLeast = ">=",
        Equal = "==",
        Unequal = "!=",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub struct Threshold {
    pub metric: String,
    pub comparison: Comparison,
    /// In the metric's own unit.
    pub limit: f64,
    written_limit: String,
}

impl Threshold {
    pub fn holds(&self, value: f64) -> bool {
        match self.comparison {
            Comparison::Below => value < self.limit,
            Comparison::AtMost => value <= self.limit,
            Comparison::Above => value > self.limit,
            Comparison::AtLeast => value >= self.limit,
            Comparison::Equal => value == self.limit,
            Comparison::Unequal => value != self.limit,
        }
    }

    /// Whether both bound the same metric from the same side.
    pub fn replaces(&self, other: &Self) -> bool {
        let side = |threshold: &Self| match threshold.comparison {
            Comparison::AtMost => Comparison::Below,
            Comparison::AtLeast => Comparison::Above,
            same => same,
        };
        self.metric == other.metric && side(self) == side(other)
    }

    pub fn is_latency_limit(&self) -> bool {
        self.metric.contains("latency_ms.")
            && matches!(self.comparison, Comparison::Below | Comparison::AtMost)
    }
}

impl FromStr for Threshold {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const SIGNS: [char; 4] = ['<', '>', '=', '!'];
        let start = text
            .find(SIGNS)
            .ok_or_else(|| format!("`{text}` is not a threshold such as \"latency_ms.p99 < 1s\""))?;
        let (metric, rest) = text.split_at(start);
        let written_limit = rest.trim_start_matches(SIGNS);
        let comparison = rest[..rest.len() - written_limit.len()].parse()?;
        let (metric, written_limit) = (metric.trim(), written_limit.trim());
        Ok(Self {
            metric: metric.into(),
            comparison,
            limit: parse_limit(metric, written_limit)?,
            written_limit: written_limit.into(),
        })
    }
}

/// A bare number is in the unit that the metric's name gives.
fn parse_limit(metric: &str, text: &str) -> Result<f64, String> {
    let unit = |suffix: &str| metric.split('.').any(|part| part.ends_with(suffix));
    if text.parse::<f64>().is_ok() {
        parse_number(text)
    } else if unit("_ms") {
        Ok(to_ms(text.parse::<Offset>()?.0))
    } else if unit("_s") && !unit("_per_s") {
        Ok(to_seconds(text.parse::<Offset>()?.0))
    } else if unit("_bytes") {
        Ok(text.parse::<bytesize::ByteSize>()?.as_u64() as f64)
    } else {
        parse_number(text)
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} {}", self.metric, self.comparison, self.written_limit)
    }
}

as_text!(Threshold);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_in_the_unit_of_the_metric() {
        for (text, limit) in [
            ("latency_ms.p99 < 1s", 1000.0),
            ("latency_ms.p99<150", 150.0),
            ("latency_ms.min >= -1m", -60_000.0),
            ("cost.wall_s < 2m", 120.0),
            ("db.rows_read_per_s <= 10k", 10_000.0),
            ("db.busy < 5%", 0.05),
            ("timer_memory_bytes < 1MiB", 1_048_576.0),
        ] {
            assert_eq!(text.parse::<Threshold>().unwrap().limit, limit, "{text}");
        }
    }

    #[test]
    fn malformed_rules_are_refused() {
        for text in ["latency_ms.p99", "latency_ms.p99 =< 1s", "orders.paid < 1s", "db.busy < nan"] {
            assert!(text.parse::<Threshold>().is_err(), "{text}");
        }
    }
}
