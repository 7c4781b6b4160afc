//! The run in equal steps of time, over all orders, measured or not.

use serde::{Deserialize, Serialize};

use super::Distribution;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub step_s: f64,
    pub intervals: Vec<Interval>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// From time zero.
    pub start_s: f64,
    /// The mean number of unpaid orders open past their deadline.
    pub overdue: f64,
    pub db_busy: Option<f64>,
    pub db_rows_read_per_s: Option<f64>,
    /// Of the orders closed in this step.
    pub latency_us: Distribution,
}
