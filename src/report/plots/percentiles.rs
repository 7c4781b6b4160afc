//! Close latency by percentile.

use anyhow::Result;

use super::axis::Axis;
use super::canvas;
use super::style::{self, Series};
use crate::result::{Run, supports};
use crate::time::to_ms;

/// The axis counts nines: 2 is p99.
const NINES: f64 = 4.0;

/// Each percentile that has enough samples. `None` is among the orders never closed.
fn curve(series: &Series<'_>) -> Vec<(f64, Option<f64>)> {
    let (distribution, unclosed) = (&series.row.latency_us, series.row.figures.latency_ms.unclosed);
    let steps =
        (0..=160).map(|step| NINES * f64::from(step) / 160.0).map(|nines| (nines, 1.0 - 10f64.powf(-nines)));
    let supported = steps.take_while(|&(_, quantile)| supports(quantile, distribution.count() + unclosed));
    supported.map(|(nines, quantile)| (nines, distribution.quantile(quantile, unclosed).map(to_ms))).collect()
}

pub fn draw(run: &Run, title: &str) -> Result<String> {
    let all = style::series(run);
    let curves: Vec<_> = all.iter().map(curve).collect();
    let ticks =
        [(0.0, "min"), (2f64.log10(), "p50"), (1.0, "p90"), (2.0, "p99"), (3.0, "p99.9"), (4.0, "p99.99")];
    let x = Axis::new(
        "percentile of closed and overdue orders",
        0.0..NINES,
        ticks.map(|(at, label)| (at, label.into())).into(),
    );
    let mut y = Axis::lateness(curves.iter().flatten().filter_map(|point| point.1), 18);
    let any_unclosed = all.iter().any(|series| series.row.figures.latency_ms.unclosed > 0);
    let never = if any_unclosed { y.add_beyond("never") } else { y.span.end };
    canvas::figure(run, title, 420, &all, |area| {
        let mut chart = canvas::chart(area, &x, &y)?;
        for (series, curve) in all.iter().zip(&curves) {
            let points = curve.iter().map(|&(nines, late)| (nines, late.map_or(never, |late| y.place(late))));
            canvas::line(&mut chart, series, points.collect())?;
        }
        Ok(())
    })
}
