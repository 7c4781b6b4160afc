//! How each row is drawn: its strategy's colour, varied among rows of the same strategy.

use plotters::prelude::*;

use crate::result::{Row, Run};

/// Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
const COLOURS: [(&str, RGBColor); 8] = [
    ("scan", RGBColor(0xe6, 0x9f, 0x00)),
    ("delay-queue", RGBColor(0x00, 0x9e, 0x73)),
    ("redis-expiry", RGBColor(0xd5, 0x5e, 0x00)),
    ("dlx", RGBColor(0x00, 0x72, 0xb2)),
    ("delayed-plugin", RGBColor(0xcc, 0x79, 0xa7)),
    ("redis-zset", RGBColor(0x56, 0xb4, 0xe9)),
    ("rocketmq-timer", RGBColor(0x00, 0x00, 0x00)),
    // Their yellow, darkened to show on white.
    ("rocketmq-levels", RGBColor(0x9a, 0x92, 0x1c)),
];
const UNLISTED: RGBColor = RGBColor(0x55, 0x55, 0x55);

/// Values of `stroke-dasharray`.
pub const DASHES: [&str; 4] = ["none", "10 5", "2 4", "12 4 2 4"];
/// More could not be told apart.
pub const MOST_SERIES: usize = 24;

pub struct Series<'a> {
    pub row: &'a Row,
    /// With its number, as in the legend.
    pub label: String,
    pub number: usize,
    pub colour: RGBColor,
    dash: usize,
}

impl Series<'_> {
    /// plotters draws each dash as an element of its own, which makes a plot many times larger.
    /// So the dash is carried as an opacity just under one, and `with_dashes` rewrites that.
    pub fn stroke(&self, width: u32) -> ShapeStyle {
        self.colour.mix(opacity(self.dash)).stroke_width(width)
    }
}

fn opacity(dash: usize) -> f64 {
    1.0 - dash as f64 / 64.0
}

pub fn with_dashes(svg: String) -> String {
    (1..DASHES.len()).fold(svg, |svg, dash| {
        svg.replace(
            &format!("opacity=\"{}\"", opacity(dash)),
            &format!("stroke-dasharray=\"{}\"", DASHES[dash]),
        )
    })
}

pub fn series(run: &Run) -> Vec<Series<'_>> {
    labelled(run, run.rows_run().map(|row| (row, row.label.clone())))
}

pub fn labelled<'a>(run: &Run, rows: impl Iterator<Item = (&'a Row, String)>) -> Vec<Series<'a>> {
    let mut all: Vec<Series<'_>> = Vec::new();
    for ((row, label), number) in rows.zip(1..=MOST_SERIES) {
        let earlier = all.iter().filter(|other| other.row.strategy == row.strategy).count();
        let base =
            COLOURS.iter().find(|(name, _)| *name == row.strategy).map_or(UNLISTED, |(_, colour)| *colour);
        let shade = |channel: u8| match earlier / DASHES.len() % 3 {
            0 => channel,
            1 => channel / 2,
            _ => channel + (255 - channel) / 2,
        };
        let colour = RGBColor(shade(base.0), shade(base.1), shade(base.2));
        let engine = if run.engine == row.engine { String::new() } else { format!(" ({})", row.engine) };
        all.push(Series {
            row,
            label: format!("{number}. {label}{engine}"),
            number,
            colour,
            dash: earlier % DASHES.len(),
        });
    }
    all
}
