//! The one-screen comparison.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, presets};
use console::{StyledObject, Term, measure_text_width, style};

use super::matrix::Matrix;
use super::{basis, findings, ranking, table};
use crate::result::{Run, Verdict};

/// A longer label may wrap.
const LABEL_WIDTH: usize = 20;
const GAP: usize = 2;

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
    if let [only] = ranking::rankings(run).as_slice()
        && only.places.len() > 1
    {
        lines.extend([String::new(), format!("ranking: {}", only.in_brief())]);
    }
    lines.join("\n")
}

/// As wide as the terminal, if there is one.
pub fn grid(table: &table::Table, word_columns: usize) -> String {
    fitted(table, word_columns, Term::stdout().size_checked().map_or(u16::MAX, |(_, columns)| columns))
}

/// Columns that do not fit go in a further table below. Only the labels wrap; a figure is never split.
fn fitted(table: &table::Table, word_columns: usize, width: u16) -> String {
    let lines = || [&table.headings].into_iter().chain(&table.rows);
    let widest = |column: usize| {
        lines()
            .flat_map(|cells| cells.get(column))
            .flat_map(|cell| cell.lines())
            .map(measure_text_width)
            .max()
            .unwrap_or(0)
    };
    let room = usize::from(width).saturating_sub(widest(0).min(LABEL_WIDTH));
    let (mut parts, mut used) = (Vec::<Vec<usize>>::new(), room);
    for column in 1..table.headings.len() {
        used += GAP + widest(column);
        match parts.last_mut().filter(|_| used <= room) {
            Some(part) => part.push(column),
            None => {
                parts.push(vec![0, column]);
                used = GAP + widest(column);
            }
        }
    }
    let draw = |columns: &Vec<usize>| {
        let cells = |line: &Vec<String>| {
            columns.iter().filter_map(|&column| line.get(column).cloned()).collect::<Vec<_>>()
        };
        let mut grid = comfy_table::Table::new();
        grid.load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(width);
        grid.set_header(cells(&table.headings)).add_rows(table.rows.iter().map(cells));
        for (column, &index) in grid.column_iter_mut().zip(columns) {
            column.set_padding((if index == 0 { 0 } else { GAP as u16 }, 0));
            if index > 0 {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
            column.set_cell_alignment(if index < word_columns {
                CellAlignment::Left
            } else {
                CellAlignment::Right
            });
        }
        grid.trim_fmt()
    };
    parts.iter().map(draw).collect::<Vec<_>>().join("\n\n")
}
