//! The lines under the table.

use serde::Serialize;

use crate::gate;
use crate::names::printable;
use crate::result::{Change, Check, CheckKind, Compared, Outage, Row, Run, Verdict, Violation, format};

use crate::scenario::Span;
use crate::time::SECOND;

#[derive(Serialize)]
pub struct Finding {
    pub verdict: Verdict,
    pub label: String,
    pub text: String,
    /// A matrix of faults tells the same in brief.
    pub is_in_matrix: bool,
}

/// What did not pass, each rule that the user set, and what changed since the baseline.
pub fn of(run: &Run) -> Vec<Finding> {
    let finding = |verdict, label: &str, text: &str| Finding {
        verdict,
        label: printable(label),
        text: printable(text),
        is_in_matrix: false,
    };
    let missing = run.missing_rows().iter();
    let mut findings: Vec<Finding> =
        missing.map(|label| finding(Verdict::Fail, label, "is in the baseline, and did not run")).collect();
    for row in &run.results {
        let violations = row.checks.iter().filter(|check| {
            check.kind == CheckKind::Violation && !matches!(check.verdict, Verdict::Pass | Verdict::Skipped)
        });
        let violations =
            violations.map(|check| (check.verdict, format!("{}: {}", check.rule, check.observed)));
        for (verdict, text) in violations.chain(causes(row)).chain(row.faults.iter().map(recovery)) {
            findings.push(Finding { is_in_matrix: true, ..finding(verdict, &row.label, &text) });
        }
        let mut add = |verdict, text: &str| findings.push(finding(verdict, &row.label, text));
        row.skipped.iter().for_each(|reason| add(Verdict::Skipped, reason));
        let notable = |check: &&Check| {
            (check.verdict != Verdict::Pass && check.kind != CheckKind::Violation)
                || check.kind == CheckKind::Threshold
        };
        for check in row.checks.iter().filter(notable) {
            add(check.verdict, &format!("{}: {}", check.rule, check.observed));
        }
        let unchecked: Vec<&str> = Violation::ALL
            .iter()
            .filter(|&&violation| row.figures.violations.checked(violation).is_none())
            .map(|violation| violation.name())
            .collect();
        if !unchecked.is_empty() {
            add(
                Verdict::Skipped,
                &format!("not checked, as they could not be seen from outside: {}", unchecked.join(", ")),
            );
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

/// Why orders were wrongly cancelled, where a gateway makes that a question.
fn causes(row: &Row) -> Option<(Verdict, String)> {
    let by = &row.figures.wrongly_cancelled_by;
    let counts = [
        (by.late_callback, "a late callback"),
        (by.lost_callback, "a callback that never came"),
        (by.early_close, "an early close"),
        (by.overwritten, "a close over a payment"),
    ];
    let parts: Vec<String> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|&(count, cause)| format!("{} by {cause}", format::count(count)))
        .collect();
    let grace = row.figures.grace_needed_ms.map(|needed| {
        format!(
            "close.grace = \"{}\" would have outlasted the late callbacks",
            Span((needed / 1e3 + 1.0) as i64 * SECOND)
        )
    });
    let causes = (by.late_callback + by.lost_callback + by.early_close > 0)
        .then(|| format!("wrongly cancelled: {}", parts.join(", ")));
    let lines: Vec<String> = causes.into_iter().chain(grace).collect();
    (!lines.is_empty()).then(|| (row.verdict, lines.join("; ")))
}

fn recovery(outage: &Outage) -> (Verdict, String) {
    let [lost, exposed] = [outage.lost, outage.exposed].map(format::count);
    match outage.recovery_ms {
        Some(took) => (
            Verdict::Pass,
            format!("{}: caught up {} after it ended", outage.fault, format::milliseconds(took)),
        ),
        None => (
            Verdict::Fail,
            format!("{}: {lost} of the {exposed} unpaid orders then waiting were never closed", outage.fault),
        ),
    }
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
