//! How a run compares with an earlier one.

use serde::{Deserialize, Serialize};

use super::{Reading, Verdict};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub source: String,
    pub version: String,
    pub tolerance: f64,
    pub min_change_ms: f64,
    /// The labels of its rows that this run did not run.
    pub missing: Vec<String>,
}

/// One row against the baseline's row of the same label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Compared {
    pub changed_settings: Vec<String>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub metric: String,
    pub before: Reading,
    pub after: Reading,
    /// How much worse it may get, in the metric's unit.
    pub allowed: f64,
    pub verdict: Verdict,
}
