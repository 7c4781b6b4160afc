//! The lines under the table.

use serde::Serialize;

use crate::gate;
use crate::names::printable;
use crate::result::{Change, Check, CheckKind, Compared, Run, Verdict};

#[derive(Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub label: String,
    pub text: String,
}

/// What did not pass, each rule that the user set, and what changed since the baseline.
pub fn of(run: &Run) -> Vec<Finding> {
    let finding = |verdict, label: &str, text: &str| Finding {
        verdict,
        label: printable(label),
        text: printable(text),
    };
    let missing = run.missing_rows().iter();
    let mut findings: Vec<Finding> =
        missing.map(|label| finding(Verdict::Fail, label, "is in the baseline, and did not run")).collect();
    for row in &run.results {
        let mut add = |verdict, text: &str| findings.push(finding(verdict, &row.label, text));
        row.skipped.iter().for_each(|reason| add(Verdict::Skipped, reason));
        let notable = |check: &&Check| check.verdict != Verdict::Pass || check.kind == CheckKind::Threshold;
        for check in row.checks.iter().filter(notable) {
            add(check.verdict, &format!("{}: {}", check.rule, check.observed));
        }
        if !row.steady {
            add(
                Verdict::Inconclusive,
                "not steady: the overdue backlog was still growing, so a longer run would be later still",
            );
        }
        match &row.baseline {
            Some(compared) => {
                let own = row.checks.iter().filter(|check| check.kind == CheckKind::Baseline);
                let verdict = own.map(|check| check.verdict).find(|&verdict| verdict != Verdict::Pass);
                add(verdict.unwrap_or(Verdict::Pass), &since_baseline(compared));
            }
            None if run.baseline.is_some() && row.skipped.is_none() => {
                add(Verdict::Skipped, "not compared: the baseline has no such row")
            }
            None => {}
        }
    }
    findings
}

fn since_baseline(compared: &Compared) -> String {
    let moved = |change: &&Change| match change.before.value().zip(change.after.value()) {
        Some((old, new)) => (new - old).abs() > 0.01 * old.abs(),
        None => change.before != change.after,
    };
    let allowed = compared.changes.iter().filter(|change| change.verdict == Verdict::Pass).filter(moved);
    let allowed = allowed.map(|change| format!("{} {}", change.metric, gate::describe(change)));
    let parts: Vec<String> =
        compared.changed_settings.iter().map(|setting| format!("set {setting}")).chain(allowed).collect();
    match parts.as_slice() {
        [] if compared.changes.iter().all(|change| change.verdict == Verdict::Pass) => {
            "as in the baseline, within 1%".into()
        }
        [] => "the same settings as in the baseline".into(),
        _ => format!("since the baseline: {}", parts.join("; ")),
    }
}
