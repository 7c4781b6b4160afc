//! Close time minus deadline, summarised.

use serde::{Deserialize, Serialize};

use super::distribution::supports;

pub const PERCENTILES: [(&str, f64); 4] = [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p999", 0.999)];

/// In milliseconds. `None` is a figure with too few samples, or one among the unclosed orders.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub min: Option<f64>,
    pub mean: Option<f64>,
    pub stddev: Option<f64>,
    pub p50: Option<f64>,
    pub p90: Option<f64>,
    pub p99: Option<f64>,
    pub p999: Option<f64>,
    pub max: Option<f64>,
    /// Orders closed within the drain.
    pub samples: u64,
    /// Overdue orders that were not. They count as slower than every sample.
    pub unclosed: u64,
}

/// A number from a result, or why there is none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reading {
    Value(f64),
    BeyondDrain,
    NoData,
}

impl Reading {
    pub fn value(self) -> Option<f64> {
        match self {
            Self::Value(value) => Some(value),
            Self::BeyondDrain | Self::NoData => None,
        }
    }
}

impl Latency {
    /// Why the figure of this name is missing.
    pub(super) fn missing(&self, name: &str) -> Reading {
        let total = self.samples + self.unclosed;
        let beyond = match PERCENTILES.iter().find(|(other, _)| *other == name) {
            Some(&(_, quantile)) => {
                supports(quantile, total) || super::rank_of(quantile, total) > self.samples
            }
            None => name == "max" || self.samples == 0,
        };
        if beyond && self.unclosed > 0 { Reading::BeyondDrain } else { Reading::NoData }
    }
}
