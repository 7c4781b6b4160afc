//! A sweep over faults as one matrix of what each design loses, gets wrong or closes late.

use serde::Serialize;

use super::table::Table;
use crate::result::{Row, Run, Verdict, Violation, format};

#[derive(Serialize)]
pub struct Matrix {
    pub table: Table,
    pub key: &'static str,
}

pub fn swept_faults(row: &Row) -> Option<&str> {
    row.swept.iter().find(|swept| swept.key == "faults").map(|swept| swept.value.as_str())
}

fn design(row: &Row) -> String {
    row.label.replacen(&format!(", faults={}", swept_faults(row).unwrap_or_default()), "", 1)
}

impl Matrix {
    pub fn of(run: &Run) -> Option<Self> {
        let (mut designs, mut faults) = (Vec::new(), Vec::new());
        for row in &run.results {
            let (design, fault) = (design(row), swept_faults(row)?);
            designs.extend((!designs.contains(&design)).then_some(design));
            faults.extend((!faults.contains(&fault)).then_some(fault));
        }
        let line = |fault: &str| {
            let cell = |name: &String| {
                let mut rows = run.results.iter().filter(|row| design(row) == *name);
                let undisturbed = rows.clone().find(|row| row.settings.faults.is_empty());
                rows.find(|row| swept_faults(row) == Some(fault))
                    .map_or(String::new(), |row| outcome(row, undisturbed))
            };
            [fault.to_string()].into_iter().chain(designs.iter().map(cell)).collect()
        };
        Some(Self {
            table: Table {
                rows: faults.into_iter().map(line).collect(),
                headings: ["fault".to_string()].into_iter().chain(designs.clone()).collect(),
            },
            key: "lost: orders never closed. wrong: other violations. late: the worst lateness, if well beyond that with no fault.",
        })
    }
}

fn outcome(row: &Row, undisturbed: Option<&Row>) -> String {
    let (measured, unmeasured) = (&row.figures.violations, &row.figures.unmeasured_violations);
    let lost = measured.get(Violation::NeverClosed) + unmeasured.get(Violation::NeverClosed);
    let counts = [("lost", lost), ("wrong", measured.total() + unmeasured.total() - lost)];
    let parts: Vec<String> = counts
        .iter()
        .filter(|(_, count)| *count > 0)
        .map(|&(word, count)| format!("{word} {}", format::count(count)))
        .collect();
    let usual = undisturbed.and_then(|row| row.figures.latency_ms.max).unwrap_or(0.0);
    match row.figures.latency_ms.max {
        _ if !parts.is_empty() => parts.join(", "),
        _ if row.verdict != Verdict::Pass => row.verdict.to_string(),
        Some(worst) if worst > 1.1 * usual + 1000.0 => format!("late {}", format::milliseconds(worst)),
        _ => "ok".into(),
    }
}
