//! How far a live figure moves by chance, judged from stretches of its own run.

use crate::result::{Interval, Row, latency_over, mean_over};
use crate::scenario::Schedule;
use crate::time::{to_ms, to_seconds};

const STRETCHES: f64 = 5.0;

/// The figure's distance from the typical stretch, plus the typical stretch's from the others.
/// So a stall in one or two stretches is noise, and a change in most of them is not.
pub fn of(row: &Row, metric: &str, overall: f64) -> f64 {
    let mut values: Vec<f64> = stretches(row).filter_map(|stretch| figure(stretch, metric)).collect();
    if values.len() < 3 {
        return 0.0;
    }
    let typical = median(&mut values);
    let mut deviations: Vec<f64> = values.iter().map(|value| (value - typical).abs()).collect();
    (overall - typical).abs() + median(&mut deviations)
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// Of the time when measured orders fall due, each a whole number of scan periods.
fn stretches(row: &Row) -> impl Iterator<Item = &[Interval]> {
    let (timeline, due) = (&row.timeline, Schedule::of(&row.settings).closing());
    let index = |at| timeline.intervals.partition_point(|interval| interval.start_s < to_seconds(at));
    let period = timeline.scan_period_s.unwrap_or(timeline.step_s);
    let length = (to_seconds(due.end - due.start) / STRETCHES / period).round().max(1.0) * period;
    let steps = ((length / timeline.step_s).round() as usize).max(1);
    timeline.intervals[index(due.start)..index(due.end)].chunks_exact(steps)
}

fn figure(stretch: &[Interval], metric: &str) -> Option<f64> {
    match metric {
        "latency_ms.p50" => latency_over(stretch).quantile(0.5, 0).map(to_ms),
        "latency_ms.p99" => latency_over(stretch).quantile(0.99, 0).map(to_ms),
        "db.busy" => mean_over(stretch, |step| step.db_busy),
        "db.statements_per_s" => mean_over(stretch, |step| step.db_statements_per_s),
        "db.rows_read_per_s" => mean_over(stretch, |step| step.db_rows_read_per_s),
        "db.rows_written_per_s" => mean_over(stretch, |step| step.db_rows_written_per_s),
        _ => None,
    }
}
