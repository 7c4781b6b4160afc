//! Turns a result's figures into checks, verdicts and an exit code.

mod baseline;
mod noise;
#[cfg(test)]
mod tests;

pub use baseline::{Reference, describe};

use crate::result::Figures;
use crate::result::{Check, CheckKind, Metrics, Reading, Row, Run, Verdict, Violation, format};
use crate::scenario::Scenario;
use crate::scenario::{Comparison, Server, Threshold};

const LATEST_DISPATCH_MS: f64 = 50.0;
const LEAST_SERVED: f64 = 0.99;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Passed = 0,
    CouldNotRun = 1,
    BadInput = 2,
    Violation = 3,
    Inconclusive = 4,
    Failed = 99,
    Interrupted = 130,
}

pub fn check_threshold(settings: &Scenario, threshold: &Threshold) -> Result<(), String> {
    Figures::blank(settings).metrics().check_name(&threshold.metric)
}

pub fn judge(run: &mut Run) {
    run.results.iter_mut().for_each(judge_row);
}

pub fn judge_row(row: &mut Row) {
    row.checks = if row.skipped.is_some() { Vec::new() } else { checks(row) };
    row.verdict = verdict(row);
}

pub fn exit(run: &Run) -> Exit {
    let any = |holds: fn(&Check) -> bool| run.results.iter().flat_map(|row| &row.checks).any(holds);
    if run.interrupted {
        Exit::Interrupted
    } else if any(|check| check.kind == CheckKind::Violation && check.verdict == Verdict::Fail) {
        Exit::Violation
    } else if any(|check| check.verdict == Verdict::Inconclusive) || run.rows_run().next().is_none() {
        Exit::Inconclusive
    } else if any(|check| check.verdict == Verdict::Fail) || !run.missing_rows().is_empty() {
        Exit::Failed
    } else {
        Exit::Passed
    }
}

fn verdict(row: &Row) -> Verdict {
    let found = [Verdict::Fail, Verdict::Inconclusive, Verdict::Pass]
        .into_iter()
        .find(|&verdict| row.checks.iter().any(|check| check.verdict == verdict));
    found.unwrap_or(Verdict::Skipped)
}

fn check(kind: CheckKind, rule: impl Into<String>, holds: bool, observed: impl Into<String>) -> Check {
    let otherwise = if kind == CheckKind::Validity { Verdict::Inconclusive } else { Verdict::Fail };
    Check {
        kind,
        rule: rule.into(),
        verdict: if holds { Verdict::Pass } else { otherwise },
        observed: observed.into(),
    }
}

/// Whether the row's timings describe the strategy, not a stall or an interrupt.
pub fn timings_hold(row: &Row) -> bool {
    !row.partial && row.figures.harness_ms.dispatch_p99 <= LATEST_DISPATCH_MS
}

/// Neither a pass nor a failure can rest on timings that do not hold.
fn if_timings_hold(row: &Row, check: Check) -> Check {
    if timings_hold(row) { check } else { Check { verdict: Verdict::Inconclusive, ..check } }
}

fn checks(row: &Row) -> Vec<Check> {
    let metrics = row.figures.metrics();
    let mut checks = validity_checks(row);
    checks.extend(Violation::ALL.iter().filter_map(|&violation| violation_check(row, violation)));
    checks.extend(load_checks(row));
    checks.extend(row.settings.thresholds.iter().map(|threshold| threshold_check(row, &metrics, threshold)));
    checks.extend(baseline::checks(row).map(|check| if_timings_hold(row, check)));
    checks
}

fn validity_checks(row: &Row) -> Vec<Check> {
    let (lag, latency) = (row.figures.harness_ms.dispatch_p99, &row.figures.latency_ms);
    let overdue = latency.samples + latency.unclosed;
    let mut checks = vec![
        check(
            CheckKind::Validity,
            "the harness sends requests within 50 ms at p99",
            lag <= LATEST_DISPATCH_MS,
            format::milliseconds(lag),
        ),
        check(
            CheckKind::Validity,
            "some measured order needs closing",
            overdue > 0,
            format!("{} did", format::count(overdue)),
        ),
    ];
    let orders = &row.figures.orders;
    checks.extend((!row.faults.is_empty()).then(|| {
        let observed =
            format!("{} of {} failed", format::count(orders.failed), format::count(orders.measured));
        check(
            CheckKind::Validity,
            "the faults let a tenth of the orders through checkout",
            orders.failed * 10 <= orders.measured * 9,
            observed,
        )
    }));
    checks.extend(row.is_http().then(|| {
        check(
            CheckKind::Validity,
            "every order's last status is read",
            orders.unread == 0,
            format!("{} were not", format::count(orders.unread)),
        )
    }));
    checks.extend(
        row.partial.then(|| check(CheckKind::Validity, "the row runs to its end", false, "interrupted")),
    );
    checks
}

/// A threshold that names the violation takes this rule's place.
fn violation_check(row: &Row, violation: Violation) -> Option<Check> {
    let name = format!("violations.{violation}");
    if row.settings.thresholds.iter().any(|threshold| threshold.metric == name) {
        return None;
    }
    let figures = &row.figures;
    if figures.violations.checked(violation).is_none() {
        return Some(Check {
            verdict: Verdict::Skipped,
            ..check(
                CheckKind::Violation,
                format!("{name} == 0"),
                false,
                "not checked: it cannot be seen from outside",
            )
        });
    }
    let [measured, aimed, unmeasured] =
        [&figures.violations, &figures.aimed_violations, &figures.unmeasured_violations]
            .map(|counts| counts.get(violation));
    let mut observed =
        format!("{} of {} measured orders", format::count(measured), format::count(figures.orders.measured));
    if aimed > 0 {
        observed += &format!(" ({} paid at the deadline on purpose)", format::count(aimed));
    }
    if unmeasured > 0 {
        observed += &format!(", and {} unmeasured", format::count(unmeasured));
    }
    let found = check(CheckKind::Violation, format!("{name} == 0"), measured + unmeasured == 0, observed);
    // A stalled harness stalls the closer that runs in it.
    Some(if violation == Violation::NeverClosed && found.verdict == Verdict::Fail {
        if_timings_hold(row, found)
    } else {
        found
    })
}

fn load_checks(row: &Row) -> Vec<Check> {
    let rate = row.figures.load.served.map(|served| {
        let holds = served >= LEAST_SERVED;
        let cause = if holds || !timings_hold(row) {
            String::new()
        } else {
            format!("; {} could not hold the load", row.name_of(row.slowest_server))
        };
        let limited = !cause.is_empty()
            && row.slowest_server.server() == Some(Server::Rabbitmq)
            && row.settings.rabbitmq.memory_limit.is_some();
        let observed = format!(
            "{}{cause}{}",
            format::percent(served),
            if limited { ", or its memory alarm blocked publishing" } else { "" }
        );
        if_timings_hold(
            row,
            check(CheckKind::Load, "99% of orders are checked out as they arrive", holds, observed),
        )
    });
    let failures = row.failed_requests.iter().map(|failed| {
        let observed = format!("{} failed; the first: {}", format::count(failed.count), failed.first);
        check(
            CheckKind::Load,
            format!("{} answers every request", row.name_of(failed.server)),
            false,
            observed,
        )
    });
    rate.into_iter().chain(failures).collect()
}

fn threshold_check(row: &Row, metrics: &Metrics, threshold: &Threshold) -> Check {
    if row.part.is_some() {
        let later =
            check(CheckKind::Threshold, threshold.to_string(), false, "judged when the shards are merged");
        return Check { verdict: Verdict::Skipped, ..later };
    }
    let reading = metrics.read(&threshold.metric);
    let mut observed = format::metric(&threshold.metric, reading);
    let holds = match reading {
        Reading::Value(value) => Some(threshold.holds(value)),
        Reading::BeyondDrain => Some(matches!(
            threshold.comparison,
            Comparison::Above | Comparison::AtLeast | Comparison::Unequal
        )),
        Reading::NoData => None,
    };
    let met_for_now = holds == Some(true) && threshold.is_latency_limit() && !row.steady;
    if met_for_now {
        observed += ", but the overdue backlog was still growing";
    }
    let error = row.figures.harness_ms.close_error;
    let too_close = threshold.is_latency_limit()
        && reading.value().is_some_and(|value| (value - threshold.limit).abs() < error);
    if too_close {
        observed += &format!(", which is within the measurement's error of {}", format::milliseconds(error));
    }
    let found = check(CheckKind::Threshold, threshold.to_string(), holds == Some(true), observed);
    if holds.is_none() || met_for_now || too_close {
        Check { verdict: Verdict::Inconclusive, ..found }
    } else {
        if_timings_hold(row, found)
    }
}
