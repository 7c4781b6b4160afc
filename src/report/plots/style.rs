//! How each row is drawn: its strategy's colour, varied among rows of the same strategy.

use plotters::prelude::*;

use crate::result::{Row, Run};

/// Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
const COLOURS: [(&str, RGBColor); 5] = [
    ("scan", RGBColor(0xe6, 0x9f, 0x00)),
    ("delay-queue", RGBColor(0x00, 0x9e, 0x73)),
    ("redis-expiry", RGBColor(0xd5, 0x5e, 0x00)),
    ("dlx", RGBColor(0x00, 0x72, 0xb2)),
    ("delayed-plugin", RGBColor(0xcc, 0x79, 0xa7)),
];
const UNLISTED: RGBColor = RGBColor(0x55, 0x55, 0x55);

/// The lengths of a dash and a gap.
const DASHES: [Option<(u32, u32)>; 4] = [None, Some((10, 5)), Some((2, 4)), Some((5, 9))];

pub struct Series<'a> {
    pub row: &'a Row,
    /// From 1, as in the legend.
    pub number: usize,
    pub colour: RGBColor,
    pub dash: Option<(u32, u32)>,
}

pub fn series(run: &Run) -> Vec<Series<'_>> {
    let mut all: Vec<Series<'_>> = Vec::new();
    for (row, number) in run.rows_run().zip(1..) {
        let earlier = all.iter().filter(|other| other.row.strategy == row.strategy).count();
        let base =
            COLOURS.iter().find(|(name, _)| *name == row.strategy).map_or(UNLISTED, |(_, colour)| *colour);
        let shade = |channel: u8| match earlier / DASHES.len() % 3 {
            0 => channel,
            1 => channel / 2,
            _ => channel + (255 - channel) / 2,
        };
        let colour = RGBColor(shade(base.0), shade(base.1), shade(base.2));
        all.push(Series { row, number, colour, dash: DASHES[earlier % DASHES.len()] });
    }
    all
}
