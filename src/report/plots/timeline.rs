//! Latency, overdue backlog and database load on one time axis.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axis::{Axis, extent};
use super::canvas::{self, Chart};
use super::style::{self, Series};
use crate::result::{EngineKind, Interval, Outage, Run, format, latency_over, mean_over};
use crate::scenario::Schedule;
use crate::time::{to_ms, to_seconds};

const MOST_POINTS: usize = 320;
const MOST_TEETH: usize = 30;

type Curve = Vec<(f64, Option<f64>)>;

fn curve(series: &Series<'_>, figure: impl Fn(&[Interval]) -> Option<f64>) -> Curve {
    let timeline = &series.row.timeline;
    let steps = timeline.intervals.len();
    // A few scans show as teeth; many would paint over the other rows, so each gets one point.
    let period = timeline
        .scan_period_s
        .map(|period| (period / timeline.step_s).round() as usize)
        .filter(|&period| period < steps / MOST_TEETH)
        .unwrap_or(1)
        .max(1);
    let chunks = timeline.intervals.chunks(steps.div_ceil(MOST_POINTS).max(1).next_multiple_of(period));
    chunks
        .map(|steps| (steps[0].start_s + steps.len() as f64 * timeline.step_s / 2.0, figure(steps)))
        .collect()
}

pub fn draw(run: &Run, title: &str) -> Result<String> {
    let all = style::series(run);
    let curves = |figure: &dyn Fn(&[Interval]) -> Option<f64>| {
        all.iter().map(|series| curve(series, figure)).collect::<Vec<_>>()
    };
    let values = |curves: &[Curve]| curves.iter().flatten().filter_map(|point| point.1).collect::<Vec<_>>();
    // The furthest from the deadline on either side, so that early closes show too.
    let late = curves(&|steps| {
        let latency = latency_over(steps);
        [latency.quantile(0.0, 0)?, latency.quantile(1.0, 0)?]
            .into_iter()
            .max_by_key(|late| late.abs())
            .map(to_ms)
    });
    let overdue = curves(&|steps| mean_over(steps, |step| Some(step.overdue)));
    let (load, load_title, load_label): (_, _, fn(f64) -> String) = match all
        .iter()
        .all(|series| series.row.figures.db.busy.is_some())
    {
        true => (curves(&|steps| mean_over(steps, |step| step.db_busy)), "database busy", format::percent),
        false => {
            (curves(&|steps| mean_over(steps, |step| step.db_rows_read_per_s)), "rows read/s", format::number)
        }
    };
    let panels = [
        (Axis::lateness(values(&late), 8).titled("worst lateness (log)"), late),
        (Axis::amount("overdue orders", values(&overdue), 8, format::number), overdue),
        (Axis::amount(load_title, values(&load), 8, load_label), load),
    ];
    let clock = match run.engine {
        EngineKind::Model => "virtual time",
        EngineKind::Live => "wall time",
        EngineKind::Mixed => "virtual or wall time",
    };
    let times = panels[1].1.iter().flatten().map(|point| point.0);
    let x = Axis::time(
        &format!("{clock} from the first measured order"),
        extent(times.chain([0.0, 1.0])).unwrap_or((0.0, 1.0)),
    );
    canvas::figure(run, title, 630, &all, |area| {
        for (index, (area, (y, curves))) in
            area.split_by_breakpoints([0; 0], [202, 404]).iter().zip(&panels).enumerate()
        {
            let x = if index == 2 { x.clone() } else { x.clone().titled("") };
            let mut chart = canvas::chart(area, &x, y)?;
            mark_measured(&mut chart, &all, y, index == 0)?;
            mark_faults(&mut chart, &all, y, index == 1)?;
            for (series, curve) in all.iter().zip(curves) {
                for run in curve.split(|point| point.1.is_none()).filter(|run| !run.is_empty()) {
                    canvas::line(
                        &mut chart,
                        series,
                        run.iter().filter_map(|&(at, value)| Some((at, y.place(value?)))).collect(),
                    )?;
                }
            }
        }
        Ok(())
    })
}

/// Shades the measured deadlines, if every row has the same.
fn mark_measured(chart: &mut Chart<'_, '_>, all: &[Series<'_>], y: &Axis, with_words: bool) -> Result<()> {
    let mut spans = all.iter().map(|series| Schedule::of(&series.row.settings).due());
    let Some(due) = spans.next().filter(|first| spans.all(|other| other == *first)) else { return Ok(()) };
    let corners = [(to_seconds(due.start), y.span.start), (to_seconds(due.end), y.span.end)];
    chart.draw_series([Rectangle::new(corners, BLACK.mix(0.05).filled())])?;
    if with_words {
        let words = Text::new("measured deadlines", (0, -7), canvas::text(10.0, &canvas::FAINT, HPos::Right));
        chart.draw_series([EmptyElement::at(corners[1]) + words])?;
    }
    Ok(())
}

/// Shades each fault until its target was back, and names the first few in lanes from the top.
fn mark_faults(chart: &mut Chart<'_, '_>, all: &[Series<'_>], y: &Axis, with_words: bool) -> Result<()> {
    let mut outages: Vec<&Outage> = Vec::new();
    for outage in all.iter().flat_map(|series| &series.row.faults) {
        outages.extend(outages.iter().all(|other| other.fault != outage.fault).then_some(outage));
    }
    let (shade, times) = (RED.mix(0.12 / (outages.len() as f64).sqrt()), chart.x_range());
    for (outage, lane) in outages.iter().zip(0..) {
        let corners = [(outage.began_s, y.span.end), (outage.back_s, y.span.start)];
        chart.draw_series([Rectangle::new(corners, shade.filled())])?;
        chart.draw_series([PathElement::new([corners[0], (outage.began_s, y.span.start)], RED.mix(0.4))])?;
        if with_words && outages.len() <= 6 {
            let (side, gap) = if outage.began_s > times.start.midpoint(times.end) {
                (HPos::Right, -4)
            } else {
                (HPos::Left, 4)
            };
            let words = Text::new(
                outage.fault.to_string(),
                (gap, 9 + 13 * lane),
                canvas::text(10.0, &canvas::INK, side),
            );
            chart.draw_series([EmptyElement::at(corners[0]) + words])?;
        }
    }
    Ok(())
}
