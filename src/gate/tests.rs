use super::*;
use crate::result::{EngineKind, FailedRequests};
use crate::scenario::{Scenario, Server};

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
    let out_of_memory = FailedRequests {
        server: crate::scenario::Target::Server(Server::Redis),
        count: 1,
        first: "OOM".into(),
    };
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

/// Whether a live row with this lateness in each fifth of its run passes against one at 10 ms.
fn passes_baseline(late_ms: [i64; 5]) -> bool {
    let live = |late_ms: [i64; 5]| {
        run_with(&[], |row| {
            row.engine = EngineKind::Live;
            row.timeline.step_s = 120.0;
            for (late, step) in late_ms.into_iter().zip(15..) {
                let mut interval =
                    crate::result::Interval { start_s: f64::from(step) * 120.0, ..Default::default() };
                interval.latency_us.record(late * 1000, 100);
                row.timeline.intervals.push(interval);
            }
            row.figures.latency_ms.p99 = late_ms.into_iter().max().map(|late| late as f64);
        })
    };
    let mut run = live(late_ms);
    Reference { run: live([10; 5]), source: String::new(), tolerance: 0.1, min_change_ms: 50.0 }
        .compare(&mut run);
    judge(&mut run);
    exit(&run) == Exit::Passed
}

#[test]
fn a_stall_is_noise_and_a_shift_or_a_climb_is_not() {
    assert!(passes_baseline([55; 5]));
    assert!(passes_baseline([10, 900, 10, 10, 10]));
    assert!(!passes_baseline([70; 5]));
    assert!(!passes_baseline([10, 900, 900, 900, 10]));
    assert!(!passes_baseline([200, 400, 600, 800, 1000]));
}
