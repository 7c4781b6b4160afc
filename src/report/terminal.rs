//! The one-screen comparison.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Width, presets};
use console::{StyledObject, style};

use super::matrix::Matrix;
use super::{answer, basis, findings, table};
use crate::result::{Run, Verdict};

fn coloured<T>(text: T, verdict: Verdict) -> StyledObject<T> {
    match verdict {
        Verdict::Pass => style(text).green(),
        Verdict::Fail => style(text).red(),
        Verdict::Inconclusive | Verdict::Skipped => style(text).yellow(),
    }
}

pub fn render(run: &Run) -> String {
    let (word, reason) = basis::headline(run);
    let mut lines =
        vec![format!("{}: {reason}", coloured(word, word.parse().unwrap_or(Verdict::Inconclusive)).bold())];
    lines.extend(basis::lines(run));
    lines.extend(basis::notes(run));
    let mut findings = findings::of(run);
    match Matrix::of(run) {
        Some(matrix) => {
            lines.extend([String::new(), grid(&matrix.table, usize::MAX), String::new(), matrix.key.into()]);
            findings.retain(|finding| !finding.is_in_matrix);
        }
        None => lines.extend([String::new(), grid(&table::comparison(run), 2)]),
    }
    if !findings.is_empty() {
        lines.push(String::new());
    }
    for finding in findings {
        lines.push(format!(
            "{} {}: {}",
            coloured(finding.verdict, finding.verdict),
            finding.label,
            finding.text
        ));
    }
    if let [only] = answer::rankings(run).as_slice()
        && only.places.len() > 1
    {
        lines.extend([String::new(), format!("ranking: {}", only.in_brief())]);
    }
    lines.join("\n")
}

/// Only the labels wrap; a figure is never split.
pub fn grid(table: &table::Table, word_columns: usize) -> String {
    let mut grid = comfy_table::Table::new();
    grid.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    grid.set_header(&table.headings).add_rows(&table.rows);
    for (index, column) in grid.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
        column.set_constraint(if index == 0 {
            ColumnConstraint::LowerBoundary(Width::Fixed(14))
        } else {
            ColumnConstraint::ContentWidth
        });
        column.set_cell_alignment(if index < word_columns {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    grid.trim_fmt()
}
