//! The run in equal steps of time, over all orders, measured or not.

use serde::{Deserialize, Serialize};

use super::Distribution;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    pub step_s: f64,
    /// The mean time from one scan to the next, if the closer scans.
    pub scan_period_s: Option<f64>,
    pub intervals: Vec<Interval>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// From time zero.
    pub start_s: f64,
    /// The mean number of unpaid orders open past their deadline.
    pub overdue: f64,
    pub db_busy: Option<f64>,
    pub db_statements_per_s: Option<f64>,
    pub db_rows_read_per_s: Option<f64>,
    pub db_rows_written_per_s: Option<f64>,
    /// Of the orders closed in this step.
    pub latency_us: Distribution,
}

/// The latencies of several steps together.
pub fn latency_over(intervals: &[Interval]) -> Distribution {
    let mut all = Distribution::with_digits(2);
    intervals.iter().for_each(|interval| all.add(&interval.latency_us));
    all
}

/// The mean of a figure over those steps that have it.
pub fn mean_over(intervals: &[Interval], figure: fn(&Interval) -> Option<f64>) -> Option<f64> {
    let values: Vec<f64> = intervals.iter().filter_map(figure).collect();
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}
