//! The timeline for other programs: as CSV, and as an HdrHistogram interval log.

use std::time::Duration;

use anyhow::Result;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};
use serde::Serialize;

use super::Table;
use crate::result::{Run, supports};
use crate::time::to_ms;

#[derive(Serialize)]
struct Line<'a> {
    label: String,
    engine: &'a str,
    start_s: f64,
    length_s: f64,
    closed: u64,
    late_p50_ms: Option<f64>,
    late_p99_ms: Option<f64>,
    late_max_ms: Option<f64>,
    overdue: f64,
    db_busy: Option<f64>,
    db_statements_per_s: Option<f64>,
    db_rows_read_per_s: Option<f64>,
    db_rows_written_per_s: Option<f64>,
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(label: &str) -> String {
    let guard = if label.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    format!("{guard}{label}")
}

/// Every label is quoted, as some spreadsheets split on semicolons too.
fn writer() -> csv::Writer<Vec<u8>> {
    csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new())
}

impl Table {
    pub fn csv(&self) -> Result<Vec<u8>> {
        let mut writer = writer();
        for row in [&self.headings].into_iter().chain(&self.rows) {
            writer.write_record(row.iter().map(|cell| as_text(cell)))?;
        }
        Ok(writer.into_inner()?)
    }
}

pub fn csv(run: &Run) -> Result<Vec<u8>> {
    let mut writer = writer();
    for row in run.rows_run() {
        for interval in &row.timeline.intervals {
            let (latency, closed) = (&interval.latency_us, interval.latency_us.count());
            let percentile =
                |quantile| latency.quantile(quantile, 0).filter(|_| supports(quantile, closed)).map(to_ms);
            writer.serialize(Line {
                label: as_text(&row.label),
                engine: row.engine.name(),
                start_s: interval.start_s,
                length_s: row.timeline.step_s,
                closed,
                late_p50_ms: percentile(0.5),
                late_p99_ms: percentile(0.99),
                late_max_ms: latency.quantile(1.0, 0).map(to_ms),
                overdue: interval.overdue,
                db_busy: interval.db_busy,
                db_statements_per_s: interval.db_statements_per_s,
                db_rows_read_per_s: interval.db_rows_read_per_s,
                db_rows_written_per_s: interval.db_rows_written_per_s,
            })?;
        }
    }
    Ok(writer.into_inner()?)
}

pub fn interval_log(run: &Run) -> Result<Vec<u8>> {
    let origin = run
        .rows_run()
        .filter_map(|row| row.timeline.intervals.first())
        .map(|first| first.start_s)
        .fold(0.0, f64::min);
    let mut builder = IntervalLogWriterBuilder::new();
    builder.add_comment(&format!(
        "Microseconds past the deadline; before it, under tags that end in .early. Time zero is at {} s.",
        -origin
    ));
    let mut entries = Vec::new();
    for (row, number) in run.rows_run().zip(1..) {
        let name = row.label.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
        for interval in &row.timeline.intervals {
            for (histogram, side) in interval.latency_us.sides().into_iter().zip([".early", ""]) {
                if !histogram.is_empty() {
                    entries.push((
                        interval.start_s - origin,
                        row.timeline.step_s,
                        format!("{number}-{name}{side}"),
                        histogram,
                    ));
                }
            }
        }
    }
    entries.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut log, mut serializer) = (Vec::new(), V2DeflateSerializer::new());
    let mut writer = builder.with_max_value_divisor(1e3).begin_log_with(&mut log, &mut serializer)?;
    for (start_s, length_s, tag, histogram) in entries {
        let (start, length) = (Duration::try_from_secs_f64(start_s)?, Duration::try_from_secs_f64(length_s)?);
        writer.write_histogram(histogram, start, length, Tag::new(&tag))?;
    }
    Ok(log)
}
