//! Axes with ticks at round values.

use std::ops::Range;

use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

use crate::result::format;

/// Positions are already scaled: `place` turns a value into one.
#[derive(Clone)]
pub struct Axis {
    pub title: String,
    pub span: Range<f64>,
    /// Linear up to about this size and logarithmic beyond it; without one, linear throughout.
    knee: Option<f64>,
    ticks: Vec<(f64, String)>,
}

/// Logarithmic on both sides of zero, so that milliseconds, minutes and early closes all show.
fn scaled(knee: Option<f64>, value: f64) -> f64 {
    knee.map_or(value, |knee| value.signum() * (value.abs() / knee).ln_1p())
}

fn without_trailing_zeros(label: &str) -> String {
    let (number, unit) = label.split_at(label.find([' ', '%']).unwrap_or(label.len()));
    let number =
        if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number };
    format!("{number}{unit}")
}

pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    values
        .into_iter()
        .map(|value| (value, value))
        .reduce(|(least, most), (value, _)| (least.min(value), most.max(value)))
}

impl Axis {
    pub fn new(title: &str, span: Range<f64>, ticks: Vec<(f64, String)>) -> Self {
        Self { title: title.into(), span, knee: None, ticks }
    }

    /// Spans the ticks that enclose the values, and shows at most `most_ticks` of them.
    fn enclosing(
        title: &str,
        knee: Option<f64>,
        ticks: &[f64],
        (least, most): (f64, f64),
        most_ticks: usize,
        label: impl Fn(f64) -> String,
    ) -> Self {
        let scale = |value| scaled(knee, value);
        let first = ticks.partition_point(|&tick| tick <= least).saturating_sub(1).min(ticks.len() - 2);
        let last = ticks.partition_point(|&tick| tick < most).clamp(first + 1, ticks.len() - 1);
        let (start, end) = (scale(ticks[first].min(least)), scale(ticks[last].max(most)));
        let mut shown: Vec<(f64, String)> = Vec::new();
        let mut by_size = ticks[first..=last].to_vec();
        by_size.sort_by(|a, b| a.abs().total_cmp(&b.abs()));
        for tick in by_size {
            if shown.iter().all(|(other, _)| (scale(tick) - other).abs() >= (end - start) / most_ticks as f64)
            {
                shown.push((scale(tick), without_trailing_zeros(&label(tick))));
            }
        }
        let margin = (end - start) * 0.02;
        Self { title: title.into(), span: start - margin..end + margin, knee, ticks: shown }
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
            Some(1.0),
            &ticks,
            extent,
            most_ticks,
            format::milliseconds,
        )
    }

    /// From zero; logarithmic if the values would not otherwise all show.
    pub fn amount(
        title: &str,
        values: impl IntoIterator<Item = f64>,
        most_ticks: usize,
        label: impl Fn(f64) -> String,
    ) -> Self {
        let (least, most) = extent(values.into_iter().filter(|&value| value > 0.0)).unwrap_or((4.0, 4.0));
        let least = least.max(most / 1e5);
        let power = |value: f64| 10f64.powf(value.log10().floor());
        if most / least > 30.0 {
            let ticks: Vec<f64> =
                [0.0].into_iter().chain((0..9).map(|step| power(least) * 10f64.powi(step))).collect();
            return Self::enclosing(
                &format!("{title} (log)"),
                Some(power(least) / 4.0),
                &ticks,
                (0.0, most),
                most_ticks,
                label,
            );
        }
        let rough = most / (most_ticks.min(7) - 2) as f64;
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|count| count * power(rough))
            .into_iter()
            .find(|&step| step >= rough)
            .unwrap_or(rough);
        let ticks: Vec<f64> = (0..10).map(|count| f64::from(count) * step).collect();
        Self::enclosing(title, None, &ticks, (0.0, most), 2 * most_ticks, label)
    }

    /// Seconds of a run.
    pub fn time(title: &str, (start, end): (f64, f64)) -> Self {
        let steps = [
            1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 7200.0, 21_600.0, 43_200.0,
            86_400.0,
        ];
        let step = steps
            .into_iter()
            .find(|step| (end - start) / step <= 10.0)
            .unwrap_or(((end - start) / 864_000.0).ceil() * 86_400.0);
        let (unit, size) = match step {
            ..60.0 => ("s", 1.0),
            ..3600.0 => ("min", 60.0),
            _ => ("h", 3600.0),
        };
        let ticks = (0..=10)
            .map(|count| ((start / step).ceil() + f64::from(count)) * step)
            .filter(|&tick| tick <= end);
        Self::new(
            title,
            start..end,
            ticks.map(|tick| (tick, format!("{} {unit}", format::number(tick / size)))).collect(),
        )
    }

    pub fn titled(self, title: &str) -> Self {
        Self { title: title.into(), ..self }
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
        scaled(self.knee, value)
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
