mod baseline;
mod noise;

use super::*;
use crate::result::{EngineKind, FailedRequests, Outage, Part};
use crate::scenario::{Scenario, Server, Target};

/// One row that passes, until `change` spoils it.
fn run_with(thresholds: &[&str], change: impl FnOnce(&mut Row)) -> Run {
    let scenario = Scenario {
        thresholds: thresholds.iter().map(|text| text.parse().unwrap()).collect(),
        ..Scenario::default()
    };
    let mut row = Row::new(&scenario.rows(&["dlx"]).unwrap()[0], EngineKind::Model);
    row.figures.load.served = Some(1.0);
    row.figures.latency_ms.samples = 500;
    row.figures.latency_ms.p99 = Some(100.0);
    change(&mut row);
    Run { results: vec![row], ..Run::new(EngineKind::Model, scenario) }
}

fn outcome(thresholds: &[&str], change: impl FnOnce(&mut Row)) -> (Verdict, Exit) {
    let mut run = run_with(thresholds, change);
    judge(&mut run);
    (run.results[0].verdict, exit(&run))
}

/// What was observed for the one rule that starts with these words, and its verdict.
fn finding(mut run: Run, rule: &str) -> (Verdict, String) {
    judge(&mut run);
    let found: Vec<_> = run.results[0].checks.iter().filter(|check| check.rule.starts_with(rule)).collect();
    assert_eq!(found.len(), 1, "{found:?}");
    (found[0].verdict, found[0].observed.clone())
}

const PASSED: (Verdict, Exit) = (Verdict::Pass, Exit::Passed);
const FAILED: (Verdict, Exit) = (Verdict::Fail, Exit::Failed);
const VIOLATION: (Verdict, Exit) = (Verdict::Fail, Exit::Violation);
const INCONCLUSIVE: (Verdict, Exit) = (Verdict::Inconclusive, Exit::Inconclusive);

#[test]
fn thresholds_pass_and_fail_at_their_limit() {
    assert_eq!(outcome(&["latency_ms.p99 <= 100ms"], |_| {}), PASSED);
    assert_eq!(outcome(&["latency_ms.p99 < 100ms"], |_| {}), FAILED);
}

#[test]
fn any_violation_fails_even_on_an_unmeasured_order() {
    for &violation in Violation::ALL {
        assert_eq!(
            outcome(&["latency_ms.p99 < 1ms"], |row| row.figures.violations.add(violation)),
            VIOLATION
        );
        assert_eq!(outcome(&[], |row| row.figures.unmeasured_violations.add(violation)), VIOLATION);
    }
}

#[test]
fn a_threshold_becomes_the_rule_for_its_violation_alone() {
    let lose = |row: &mut Row| {
        row.figures.violations.add(Violation::NeverClosed);
        row.figures.unmeasured_violations.add(Violation::NeverClosed);
    };
    assert_eq!(outcome(&["violations.never_closed <= 1"], lose), PASSED);
    assert_eq!(outcome(&["violations.never_closed < 1"], lose), FAILED);
    assert_eq!(outcome(&["violations.closed_early <= 1"], lose), VIOLATION);
}

#[test]
fn a_check_without_data_does_not_pass() {
    assert_eq!(outcome(&["latency_ms.p999 < 1h"], |_| {}), INCONCLUSIVE);
    assert_eq!(outcome(&["db.cpu < 1"], |_| {}), INCONCLUSIVE);
    assert_eq!(outcome(&[], |row| row.figures.latency_ms.samples = 0), INCONCLUSIVE);
    assert_eq!(
        outcome(&[], |row| row.skipped = Some("no server".into())),
        (Verdict::Skipped, Exit::Inconclusive)
    );
}

#[test]
fn a_percentile_among_unclosed_orders_fails_any_upper_limit() {
    let unclosed = |row: &mut Row| (row.figures.latency_ms.p99, row.figures.latency_ms.unclosed) = (None, 50);
    assert_eq!(outcome(&["latency_ms.p99 < 99d"], unclosed), FAILED);
    assert_eq!(outcome(&["latency_ms.p99 > 1s"], unclosed), PASSED);
}

#[test]
fn a_growing_backlog_cannot_meet_a_latency_limit() {
    assert_eq!(outcome(&["latency_ms.p99 < 1s"], |row| row.steady = false), INCONCLUSIVE);
    assert_eq!(outcome(&["latency_ms.p99 < 1ms"], |row| row.steady = false), FAILED);
}

#[test]
fn a_server_that_falls_behind_or_errs_fails_the_row() {
    assert_eq!(outcome(&[], |row| row.figures.load.served = Some(0.99)), PASSED);
    assert_eq!(outcome(&[], |row| row.figures.load.served = Some(0.989)), FAILED);
    let out_of_memory =
        FailedRequests { server: Target::Server(Server::Redis), count: 1, first: "OOM".into() };
    assert_eq!(outcome(&[], |row| row.failed_requests.push(out_of_memory)), FAILED);
}

#[test]
fn a_stalled_harness_blames_nobody_for_lateness() {
    let stall = |row: &mut Row| {
        row.figures.harness_ms.dispatch_p99 = 51.0;
        row.figures.load.served = Some(0.5);
        row.figures.violations.add(Violation::NeverClosed);
    };
    assert_eq!(outcome(&["latency_ms.p99 < 1ms"], stall), INCONCLUSIVE);
    let stall_and_cancel = |row: &mut Row| {
        stall(row);
        row.figures.violations.add(Violation::WronglyCancelled);
    };
    assert_eq!(outcome(&[], stall_and_cancel), VIOLATION);
}

#[test]
fn the_harness_may_be_50_ms_late() {
    let late = |ms| outcome(&["latency_ms.p99 < 1s"], |row| row.figures.harness_ms.dispatch_p99 = ms);
    assert_eq!([late(50.0), late(50.1)], [PASSED, INCONCLUSIVE]);
}

#[test]
fn a_stalled_harness_casts_no_doubt_on_a_clean_count() {
    let run = run_with(&[], |row| row.figures.harness_ms.dispatch_p99 = 51.0);
    assert_eq!(finding(run, "violations.never_closed").0, Verdict::Pass);
}

#[test]
fn an_interrupt_leaves_the_row_inconclusive_and_outranks_a_violation() {
    assert_eq!(outcome(&["latency_ms.p99 < 1ms"], |row| row.partial = true), INCONCLUSIVE);
    let mut run = run_with(&[], |row| row.figures.violations.add(Violation::ClosedEarly));
    run.interrupted = true;
    judge(&mut run);
    assert_eq!(exit(&run), Exit::Interrupted);
}

#[test]
fn a_check_without_data_decides_the_exit_code_and_a_failure_the_verdict() {
    assert_eq!(outcome(&["latency_ms.p99 < 1ms", "db.cpu < 1"], |_| {}), (Verdict::Fail, Exit::Inconclusive));
}

#[test]
fn unclosed_orders_are_orders_that_needed_closing() {
    let run = run_with(&[], |row| row.figures.latency_ms.unclosed = 20);
    assert_eq!(finding(run, "some measured order"), (Verdict::Pass, "520 did".into()));
}

#[test]
fn faults_that_fail_nearly_every_checkout_prove_nothing() {
    let outage = Outage {
        fault: "crash shop at 1m for 1s".parse().unwrap(),
        began_s: 60.0,
        ended_s: 61.0,
        back_s: 61.0,
        recovery_ms: Some(0.0),
        exposed: 0,
        lost: 0,
    };
    for (failed, expected) in [(899, PASSED), (901, INCONCLUSIVE)] {
        let found = outcome(&[], |row| {
            (row.figures.orders.measured, row.figures.orders.failed) = (1000, failed);
            row.faults.push(outage.clone());
        });
        assert_eq!(found, expected, "{failed} failed");
    }
}

#[test]
fn a_service_cannot_pass_with_an_order_unread() {
    let with =
        |unread| outcome(&[], |row| (row.strategy, row.figures.orders.unread) = ("http".into(), unread));
    assert_eq!([with(0), with(1)], [PASSED, INCONCLUSIVE]);
}

#[test]
fn a_violation_that_cannot_be_seen_is_skipped_not_passed() {
    let unseen = |row: &mut Row| row.figures.violations.set(Violation::WrongRelease, None);
    assert_eq!(finding(run_with(&[], unseen), "violations.wrong_release").0, Verdict::Skipped);
    assert_eq!(outcome(&[], unseen), PASSED);
}

#[test]
fn a_violation_check_says_which_orders_it_found() {
    for ([measured, aimed, unmeasured], observed) in [
        ([2, 0, 0], "2 of 900 measured orders"),
        ([2, 1, 0], "2 of 900 measured orders (1 paid at the deadline on purpose)"),
        ([2, 0, 2], "2 of 900 measured orders, and 2 unmeasured"),
    ] {
        let run = run_with(&[], |row| {
            row.figures.orders.measured = 900;
            row.figures.violations.set(Violation::MoneyKept, Some(measured));
            row.figures.aimed_violations.set(Violation::MoneyKept, Some(aimed));
            row.figures.unmeasured_violations.set(Violation::MoneyKept, Some(unmeasured));
        });
        assert_eq!(finding(run, "violations.money_kept"), (Verdict::Fail, observed.into()));
    }
}

#[test]
fn a_shortfall_is_blamed_on_the_slowest_server_unless_the_harness_stalled() {
    use Server::{Db, Rabbitmq};
    let alarm = "50%; RabbitMQ could not hold the load, or its memory alarm blocked publishing";
    for (served, dispatch_ms, slowest, memory_limit, observed) in [
        (1.0, 0.0, Rabbitmq, Some("1GB"), "100%"),
        (0.5, 51.0, Rabbitmq, Some("1GB"), "50%"),
        (0.5, 0.0, Db, Some("1GB"), "50%; PostgreSQL could not hold the load"),
        (0.5, 0.0, Rabbitmq, None, "50%; RabbitMQ could not hold the load"),
        (0.5, 0.0, Rabbitmq, Some("1GB"), alarm),
    ] {
        let run = run_with(&[], |row| {
            (row.figures.load.served, row.figures.harness_ms.dispatch_p99) = (Some(served), dispatch_ms);
            row.slowest_server = Target::Server(slowest);
            row.settings.rabbitmq.memory_limit = memory_limit.map(|limit| limit.parse().unwrap());
        });
        assert_eq!(finding(run, "99% of orders").1, observed);
    }
}

#[test]
fn a_latency_limit_within_the_measurements_error_is_undecided() {
    for (threshold, expected) in [
        ("latency_ms.p99 < 110ms", PASSED),
        ("latency_ms.p99 < 109ms", INCONCLUSIVE),
        ("latency_ms.p99 < 91ms", INCONCLUSIVE),
        ("latency_ms.p99 < 90ms", FAILED),
        ("orders.failed < 1", PASSED),
    ] {
        assert_eq!(
            outcome(&[threshold], |row| row.figures.harness_ms.close_error = 10.0),
            expected,
            "{threshold}"
        );
    }
}

#[test]
fn a_shard_leaves_its_thresholds_to_the_merge() {
    let shard =
        |row: &mut Row| row.part = Some(Part { histograms: Default::default(), shares_timer_server: false });
    assert_eq!(outcome(&["latency_ms.p99 < 1ms"], shard), PASSED);
}

#[test]
fn a_threshold_must_name_a_figure_that_the_row_will_have() {
    let known = |text: &str| check_threshold(&Scenario::default(), &text.parse().unwrap()).is_ok();
    assert!(known("latency_ms.p99 < 1s"));
    assert!(!known("latency_ms.p98 < 1s"));
    assert!(!known("by_timeout.15m.latency_ms.p99 < 1s"));
}
