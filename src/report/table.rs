//! The comparison as cells of text, for the terminal, Markdown and HTML alike.

use serde::Serialize;

use crate::result::EngineKind;
use crate::result::{Reading, Row, Run, Violation, format};

#[derive(Serialize)]
pub struct Table {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

const METRIC_COLUMNS: [(&str, &str); 9] = [
    ("orders\n/s", "load.achieved_qps"),
    ("late\np50", "latency_ms.p50"),
    ("late\np99", "latency_ms.p99"),
    ("late\nmax", "latency_ms.max"),
    ("db\nstmts/s", "db.statements_per_s"),
    ("db rows\nread/s", "db.rows_read_per_s"),
    ("db\nbusy", "db.busy"),
    ("timer\nmemory", "timer_memory_bytes"),
    ("restart\nloses", "restart_loss"),
];

const NOTHING: &str = "–";

fn cell(name: &str, reading: Reading) -> String {
    if reading == Reading::NoData { NOTHING.into() } else { format::metric(name, reading) }
}

pub fn comparison(run: &Run) -> Table {
    let metrics = METRIC_COLUMNS.iter().map(|(heading, _)| *heading);
    let headings =
        ["", "verdict"].into_iter().chain(metrics).chain(["wrongly\ncancelled", "other\nviolations"]);
    let headings: Vec<String> = headings.map(String::from).collect();
    let mut rows = Vec::new();
    for row in &run.results {
        let label = match run.engine {
            EngineKind::Mixed => format!("{} ({})", row.label, row.engine),
            _ => row.label.clone(),
        };
        let mut cells = vec![label, row.verdict.to_string()];
        if row.skipped.is_none() {
            let (metrics, violations) = (row.figures.metrics(), &row.figures.violations);
            let cancelled = violations.get(Violation::WronglyCancelled);
            cells.extend(METRIC_COLUMNS.map(|(_, name)| cell(name, metrics.read(name))));
            cells.push(violations.checked(Violation::WronglyCancelled).map_or(NOTHING.into(), format::count));
            cells.push(format::count(violations.total() - cancelled));
        }
        cells.resize(headings.len(), NOTHING.into());
        rows.push(cells);
        let figures = &row.figures;
        for (group, word, parts) in
            [("by_timeout", "", &figures.by_timeout), ("by_reminder", "reminder at ", &figures.by_reminder)]
        {
            rows.extend(part_rows(row, (group, word), parts.keys(), headings.len()));
        }
    }
    Table { headings, rows }
}

/// The lateness of each timeout or reminder.
fn part_rows<'a>(
    row: &Row,
    (group, word): (&str, &str),
    parts: impl Iterator<Item = &'a String>,
    width: usize,
) -> Vec<Vec<String>> {
    let metrics = row.figures.metrics();
    let mut timeouts: Vec<&String> = parts.filter(|_| row.skipped.is_none()).collect();
    timeouts.sort_by_key(|timeout| timeout.parse::<crate::scenario::Span>().ok());
    let cells = |timeout: &String| {
        let figures = METRIC_COLUMNS.map(|(_, name)| match name.starts_with("latency_ms") {
            true => cell(name, metrics.read(&format!("{group}.{timeout}.{name}"))),
            false => String::new(),
        });
        let mut cells: Vec<String> =
            [format!("↳ {word}{timeout}"), String::new()].into_iter().chain(figures).collect();
        cells.resize(width, String::new());
        cells
    };
    timeouts.into_iter().map(cells).collect()
}
