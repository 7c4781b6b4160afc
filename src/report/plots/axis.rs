//! Axes with ticks at round values.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::result::format;

/// Positions are already scaled: `place` turns a value into one.
#[derive(Clone)]
pub struct Axis {
    pub title: String,
    pub span: Range<f64>,
    scale: fn(f64) -> f64,
    ticks: Vec<(f64, String)>,
}

/// Logarithmic on both sides of zero, so that milliseconds, minutes and early closes all show.
fn signed_log(value: f64) -> f64 {
    value.signum() * value.abs().ln_1p()
}

pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    values
        .into_iter()
        .map(|value| (value, value))
        .reduce(|(least, most), (value, _)| (least.min(value), most.max(value)))
}

impl Axis {
    pub fn new(title: &str, span: Range<f64>, ticks: Vec<(f64, String)>) -> Self {
        Self { title: title.into(), span, scale: |value| value, ticks }
    }

    /// Spans the ticks that enclose the values, and shows at most `most_ticks` of them.
    fn enclosing(
        title: &str,
        scale: fn(f64) -> f64,
        ticks: &[f64],
        (least, most): (f64, f64),
        most_ticks: usize,
        label: fn(f64) -> String,
    ) -> Self {
        let first = ticks.partition_point(|&tick| tick <= least).saturating_sub(1).min(ticks.len() - 2);
        let last = ticks.partition_point(|&tick| tick < most).clamp(first + 1, ticks.len() - 1);
        let (start, end) = (scale(ticks[first].min(least)), scale(ticks[last].max(most)));
        let mut shown: Vec<(f64, String)> = Vec::new();
        let mut by_size = ticks[first..=last].to_vec();
        by_size.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        for tick in by_size {
            if shown.iter().all(|(other, _)| (scale(tick) - other).abs() >= (end - start) / most_ticks as f64)
            {
                shown.push((scale(tick), label(tick)));
            }
        }
        let margin = (end - start) * 0.02;
        Self { title: title.into(), span: start - margin..end + margin, scale, ticks: shown }
    }

    pub fn lateness(values_ms: impl IntoIterator<Item = f64>, most_ticks: usize) -> Self {
        let late = [
            1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 3e3, 1e4, 3e4, 6e4, 1.8e5, 6e5, 1.8e6, 3.6e6, 2.16e7,
            8.64e7, 8.64e8,
        ];
        let ticks: Vec<f64> = late.iter().rev().map(|tick| -tick).chain([0.0]).chain(late).collect();
        let extent = extent(values_ms).unwrap_or((0.0, 1.0));
        Self::enclosing(
            "time past the deadline (log scale)",
            signed_log,
            &ticks,
            extent,
            most_ticks,
            format::milliseconds,
        )
    }

    /// Adds room at the far end for what has no value, and returns its position.
    pub fn add_beyond(&mut self, label: &str) -> f64 {
        let length = self.span.end - self.span.start;
        let position = self.span.end + 0.09 * length;
        self.span.end = position + 0.05 * length;
        self.ticks.push((position, label.into()));
        position
    }

    pub fn place(&self, value: f64) -> f64 {
        (self.scale)(value)
    }
}

impl Ranged for Axis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, position: &f64, (from, to): (i32, i32)) -> i32 {
        let share = (position - self.span.start) / (self.span.end - self.span.start);
        from + (f64::from(to - from) * share.clamp(0.0, 1.0)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let ticks = self.ticks.iter().map(|(position, _)| *position);
        ticks.filter(|_| !hint.weight().allow_light_points()).collect()
    }

    fn range(&self) -> Range<f64> {
        self.span.clone()
    }
}

impl ValueFormatter<f64> for Axis {
    fn format_ext(&self, position: &f64) -> String {
        self.ticks
            .iter()
            .find(|(tick, _)| tick == position)
            .map(|(_, label)| label.clone())
            .unwrap_or_default()
    }
}
