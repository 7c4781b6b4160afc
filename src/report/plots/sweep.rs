//! Each figure against a swept key.

use anyhow::Result;
use plotters::prelude::*;

use super::axis::{Axis, extent};
use super::{canvas, style};
use crate::result::{Reading, Row, Run, Verdict, format};
use crate::scenario::{Offset, parse_number};

const VIOLATIONS: &str = "violations";
const PANELS: [(&str, &str); 8] = [
    ("latency_ms.p50", "late, p50 (log)"),
    ("latency_ms.p99", "late, p99 (log)"),
    ("db.busy", "database busy"),
    ("db.statements_per_s", "statements/s"),
    ("db.rows_read_per_s", "rows read/s"),
    ("timer_memory_bytes", "timer memory"),
    ("load.achieved_qps", "orders/s"),
    (VIOLATIONS, "violations"),
];

fn distinct<'a>(all: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = std::collections::BTreeSet::new();
    all.filter(|item| seen.insert(*item)).collect()
}

/// Those with more than one value.
pub fn keys(run: &Run) -> Vec<&str> {
    let mut keys = distinct(run.rows_run().flat_map(|row| &row.swept).map(|swept| swept.key.as_str()));
    keys.retain(|&key| {
        key != "faults" && distinct(run.rows_run().filter_map(|row| value_of(row, key))).len() > 1
    });
    keys
}

fn value_of<'a>(row: &'a Row, key: &str) -> Option<&'a str> {
    row.swept.iter().find(|swept| swept.key == key).map(|swept| swept.value.as_str())
}

/// Amounts go by their size, on a log scale if they span a wide range; anything else goes in order.
fn positions(values: &[&str]) -> Vec<f64> {
    let amount =
        |value: &&str| parse_number(value).ok().or_else(|| Some(value.parse::<Offset>().ok()?.0 as f64));
    let amounts: Vec<f64> = values.iter().map(amount).collect::<Option<_>>().unwrap_or_default();
    match extent(amounts.iter().copied()) {
        Some((least, most)) if least > 0.0 && most / least >= 20.0 => {
            amounts.into_iter().map(f64::ln).collect()
        }
        Some((least, most)) if least < most => amounts,
        _ => (0..values.len()).map(|index| index as f64).collect(),
    }
}

fn axis_of(key: &str, values: &[&str], positions: &[f64]) -> Axis {
    let (least, most) = extent(positions.iter().copied()).unwrap_or((0.0, 1.0));
    let letters = (44 / values.len()).clamp(8, 16);
    let mut ticks: Vec<(f64, String)> = Vec::new();
    for (value, &position) in values.iter().zip(positions) {
        let label = canvas::shorten(value, letters);
        let room = |other: &String| {
            (most - least) * (label.chars().count() + other.chars().count() + 2) as f64 / 72.0
        };
        if ticks.iter().all(|(at, other)| (position - at).abs() >= room(other)) {
            ticks.push((position, label));
        }
    }
    let margin = (most - least) * 0.08;
    Axis::new(&canvas::shorten(key, 40), least - margin..most + margin, ticks)
}

fn read(row: &Row, metric: &str) -> Reading {
    match metric {
        VIOLATIONS => Reading::Value(row.figures.violations.total() as f64),
        _ => row.figures.metrics().read(metric),
    }
}

pub fn draw(run: &Run, title: &str, key: &str) -> Result<String> {
    let values = distinct(run.rows_run().filter_map(|row| value_of(row, key)));
    let positions = positions(&values);
    let x = axis_of(key, &values, &positions);
    let mut lines: Vec<(String, Vec<(f64, &Row)>)> = Vec::new();
    for row in run.rows_run() {
        let Some(index) = values.iter().position(|&value| Some(value) == value_of(row, key)) else {
            continue;
        };
        let label = row.label.replacen(&format!(", {key}={}", values[index]), "", 1);
        match lines.iter_mut().find(|(other, _)| *other == label) {
            Some((_, points)) => points.push((positions[index], row)),
            None => lines.push((label, vec![(positions[index], row)])),
        }
    }
    lines.iter_mut().for_each(|(_, points)| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let all = style::labelled(run, lines.iter().map(|(label, points)| (points[0].1, label.clone())));
    let title = canvas::title_of(&format!("{title}; hollow points did not pass"), lines.len());
    canvas::figure(run, &title, 880, &all, |area| {
        for (area, (metric, name)) in area.split_evenly((4, 2)).iter().zip(PANELS) {
            let readings: Vec<Vec<Reading>> = lines[..all.len()]
                .iter()
                .map(|(_, points)| points.iter().map(|(_, row)| read(row, metric)).collect())
                .collect();
            let amounts = readings.iter().flatten().filter_map(|reading| reading.value());
            let mut y = match metric.starts_with("latency_ms") {
                true => Axis::lateness(amounts, 7).titled(name),
                false => {
                    Axis::amount(name, amounts, 7, |value| format::metric(metric, Reading::Value(value)))
                }
            };
            let never = if readings.iter().flatten().any(|&reading| reading == Reading::BeyondDrain) {
                y.add_beyond("never")
            } else {
                y.span.end
            };
            let mut chart = canvas::chart(area, &x, &y)?;
            for ((series, (_, points)), readings) in all.iter().zip(&lines).zip(&readings) {
                let known = points.iter().zip(readings).filter(|(_, reading)| **reading != Reading::NoData);
                let placed: Vec<_> = known
                    .map(|(&(at, row), reading)| {
                        ((at, reading.value().map_or(never, |value| y.place(value))), row)
                    })
                    .collect();
                canvas::line(&mut chart, series, placed.iter().map(|point| point.0).collect())?;
                chart.draw_series(placed.iter().map(|&(place, row)| match row.verdict {
                    Verdict::Pass => Circle::new(place, 3, series.colour.filled()),
                    _ => Circle::new(place, 5, series.colour.stroke_width(2)),
                }))?;
            }
        }
        Ok(())
    })
}
