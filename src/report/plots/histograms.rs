//! One histogram of close latency for each row, on a shared axis.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::{canvas, style};
use crate::result::{Run, format};
use crate::time::to_ms;

const BINS: usize = 120;
const LANE: u32 = 58;
/// The share of a lane that its tallest bar takes; the label is above.
const TALLEST: f64 = 0.62;
/// So that a single order in millions still shows.
const SHORTEST: f64 = 0.035;

pub fn draw(run: &Run, title: &str) -> Result<String> {
    let all = style::series(run);
    let values: Vec<_> = all.iter().map(|series| series.row.latency_us.values()).collect();
    let mut x = Axis::lateness(values.iter().flatten().map(|&(late, _)| to_ms(late)), 10);
    let (start, width) = (x.span.start, (x.span.end - x.span.start) / BINS as f64);
    let any_unclosed = all.iter().any(|series| series.row.figures.latency_ms.unclosed > 0);
    let never = if any_unclosed { x.add_beyond("never") } else { x.span.end };
    let lanes = all.len().max(1) as u32;
    let y = Axis::new("share of the row's orders", 0.0..lanes.into(), Vec::new());
    let y = if lanes < 4 { y.titled("share") } else { y };
    canvas::figure(run, title, lanes * LANE + 60, &[], |area| {
        let mut chart = canvas::chart(area, &x, &y)?;
        for (series, values) in all.iter().zip(&values) {
            let (floor, unclosed) =
                (f64::from(lanes) - series.number as f64, series.row.figures.latency_ms.unclosed);
            let mut counts = [0; BINS];
            for &(late, count) in values {
                counts[(((x.place(to_ms(late)) - start) / width) as usize).min(BINS - 1)] += count;
            }
            let most = counts.into_iter().fold(unclosed, u64::max) as f64;
            let bins =
                counts.into_iter().zip(0..).map(|(count, bin)| (start + f64::from(bin) * width, count));
            let bars = bins.chain([(never - width / 2.0, unclosed)]).filter(|&(_, count)| count > 0).map(
                |(left, count)| {
                    let height = (TALLEST * count as f64 / most).max(SHORTEST);
                    Rectangle::new([(left, floor), (left + width, floor + height)], series.colour.filled())
                },
            );
            chart.draw_series([PathElement::new(
                [(x.span.start, floor), (x.span.end, floor)],
                BLACK.mix(0.3),
            )])?;
            chart.draw_series(bars)?;
            let mut label = format!(
                "{}: {} closed",
                canvas::shorten(&series.label, 60),
                format::count(series.row.latency_us.count())
            );
            if unclosed > 0 {
                label += &format!(", {} never", format::count(unclosed));
            }
            let place = (x.span.start + width, floor + 0.8);
            chart.draw_series([Text::new(label, place, canvas::text(12.0, &canvas::INK, HPos::Left))])?;
        }
        Ok(())
    })
}
