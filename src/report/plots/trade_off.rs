//! Database load against p99 latency, one point for each row.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::{canvas, style};
use crate::result::format;
use crate::result::{Reading, Run, Verdict};

/// The room that a point's number needs, in pixels.
const CLEARANCE: i32 = 16;

pub fn draw(run: &Run, title: &str) -> Result<String> {
    let mut all = style::series(run);
    let (metric, load_title) = match all.iter().all(|series| series.row.figures.db.busy.is_some()) {
        true => ("db.busy", "database busy"),
        false => ("db.rows_read_per_s", "database rows read/s"),
    };
    let mut points = Vec::new();
    for (index, series) in all.iter_mut().enumerate() {
        let metrics = series.row.figures.metrics();
        match (metrics.read("latency_ms.p99"), metrics.read(metric).value()) {
            (Reading::NoData, _) | (_, None) => series.label += " (too little data)",
            (late, Some(load)) => points.push((index, late.value(), load)),
        }
    }
    let x = Axis::lateness(points.iter().filter_map(|point| point.1), 10);
    let mut x = x.titled("p99 time past the deadline (log scale); hollow points did not pass");
    let never = if points.iter().any(|point| point.1.is_none()) { x.add_beyond("never") } else { x.span.end };
    let y = Axis::amount(load_title, points.iter().map(|point| point.2), 10, |load| {
        format::metric(metric, Reading::Value(load))
    });
    canvas::figure(run, title, 400, &all, |area| {
        let mut chart = canvas::chart(area, &x, &y)?;
        let places: Vec<(f64, f64)> = points
            .iter()
            .map(|&(_, late, load)| (late.map_or(never, |late| x.place(late)), y.place(load)))
            .collect();
        let mut taken: Vec<(i32, i32)> = places.iter().map(|place| chart.backend_coord(place)).collect();
        let bounds = chart.plotting_area().get_pixel_range();
        for (&(index, ..), &place) in points.iter().zip(&places) {
            let (series, centre) = (&all[index], chart.backend_coord(&place));
            let is_free = |&(dx, dy): &(i32, i32)| {
                let (x, y) = (centre.0 + dx, centre.1 + dy);
                bounds.0.contains(&(x - 8))
                    && bounds.1.contains(&y)
                    && bounds.1.contains(&(y + 8))
                    && taken
                        .iter()
                        .all(|other| (other.0 - x).abs() >= CLEARANCE || (other.1 - y).abs() >= CLEARANCE - 2)
            };
            let rings = (1..12).flat_map(|ring| {
                [(1, 0), (0, -1), (0, 1), (-1, 0), (1, -1), (1, 1), (-1, -1), (-1, 1)]
                    .map(|(dx, dy)| (dx * ring * CLEARANCE, dy * ring * CLEARANCE))
            });
            let offset = rings.into_iter().find(is_free).unwrap_or((CLEARANCE, 0));
            taken.push((centre.0 + offset.0, centre.1 + offset.1));
            let dot = if series.row.verdict == Verdict::Pass {
                series.colour.filled()
            } else {
                series.colour.stroke_width(2)
            };
            let leader_end = (offset.0 - 7 * offset.0.signum(), offset.1 - 7 * offset.1.signum());
            chart.draw_series([EmptyElement::at(place)
                + PathElement::new([(0, 0), leader_end], series.colour.mix(0.5))
                + Circle::new((0, 0), 5, dot)
                + Text::new(
                    series.number.to_string(),
                    offset,
                    canvas::text(11.0, &canvas::INK, HPos::Center),
                )])?;
        }
        Ok(())
    })
}
