//! A bar for each row and kind of violation.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, FAINT, INK, WIDTH, text};
use super::style;
use crate::result::{Run, Violation, format};

const LABELS: i32 = 330;
const HEADINGS: i32 = 40;
const LANE: i32 = 32;

pub fn draw(run: &Run, title: &str) -> Result<String> {
    let all = style::series(run);
    let column = (WIDTH as i32 - LABELS - 8) / Violation::ALL.len() as i32;
    let most = all.iter().map(|series| series.row.figures.orders.measured).max().unwrap_or(0).max(1);
    let foot = HEADINGS + all.len() as i32 * LANE;
    canvas::figure(run, title, foot as u32 + 24, &[], |area| {
        for (violation, index) in Violation::ALL.iter().zip(0..) {
            for (word, line) in violation.words().split(' ').zip(0..) {
                area.draw_text(
                    word,
                    &text(12.0, &INK, HPos::Left),
                    (LABELS + index * column, 12 + 15 * line),
                )?;
            }
        }
        for (series, lane) in all.iter().zip(0..) {
            let top = HEADINGS + lane * LANE;
            area.draw(&PathElement::new([(16, top), (WIDTH as i32 - 16, top)], BLACK.mix(0.12)))?;
            area.draw_text(
                &canvas::shorten(&series.label, 46),
                &text(11.0, &INK, HPos::Left),
                (16, top + 11),
            )?;
            for (&violation, index) in Violation::ALL.iter().zip(0..) {
                let (left, figures) = (LABELS + index * column, &series.row.figures);
                let count = figures.violations.get(violation);
                let beyond = if figures.unmeasured_violations.get(violation) > 0 { "*" } else { "" };
                let colour = if count > 0 { &INK } else { &FAINT };
                area.draw_text(
                    &figures
                        .violations
                        .checked(violation)
                        .map_or("not checked".into(), |_| format!("{}{beyond}", format::count(count))),
                    &text(11.0, colour, HPos::Left),
                    (left, top + 11),
                )?;
                if count > 0 {
                    let length =
                        f64::from(column - 10) * ((count as f64).ln_1p() / (most as f64).ln_1p()).min(1.0);
                    area.draw(&Rectangle::new(
                        [(left, top + 19), (left + length as i32, top + 28)],
                        series.colour.filled(),
                    ))?;
                }
            }
        }
        let note = "Measured orders; bars on a log scale up to all of them. * marks a violation on unmeasured orders.";
        Ok(area.draw_text(note, &text(11.0, &FAINT, HPos::Left), (16, foot + 14))?)
    })
}
