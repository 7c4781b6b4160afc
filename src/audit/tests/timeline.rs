//! The overdue backlog over time, and whether it was still growing.

use super::*;
use crate::time::MS;

/// The start and the mean backlog of each step that has one.
fn overdue(row: &Row) -> Vec<(f64, f64)> {
    let steps = row.timeline.intervals.iter().filter(|step| step.overdue != 0.0);
    steps.map(|step| (step.start_s, step.overdue)).collect()
}

#[test]
fn an_unpaid_order_is_overdue_from_its_deadline_until_it_is_closed_or_paid() {
    let paid = |at_s| history(&[(at_s, Step::PayAccepted)], PAID);
    let overwritten = history(&[(9.0, Step::PayAccepted), (11.0, Step::Closed)], closed_at(11.0));
    for (orders, expected) in [
        (vec![closed_order(0.1, 10.6)], vec![(10.0, 0.6), (10.25, 1.0), (10.5, 0.4)]),
        (vec![paid(10.3), closed_order(0.0, 10.5)], vec![(10.0, 2.0), (10.25, 1.2)]),
        (vec![paid(9.0), closed_order(0.0, 9.0), overwritten], vec![]),
    ] {
        assert_eq!(overdue(&judge(orders)), expected);
    }
}

#[test]
fn a_lost_order_is_overdue_until_its_drain_runs_out() {
    let expected: Vec<_> = (40..120).map(|step| (f64::from(step) / 4.0, 1.0)).collect();
    assert_eq!(overdue(&judge(vec![lost_order(0.0)])), expected);
}

#[test]
fn the_timeline_runs_from_the_first_real_traffic_to_the_end() {
    let starts = |skipped_to: Option<Micros>| {
        let mut trial = Trial::new("load.warmup = '400ms'");
        skipped_to.into_iter().for_each(|at| trial.audit.get_mut().skip_to(at));
        trial.settle(0.75, &[]).timeline.intervals.iter().map(|step| step.start_s).collect::<Vec<_>>()
    };
    assert_eq!(starts(None), [-0.5, -0.25, 0.0, 0.25, 0.5]);
    assert_eq!(starts(Some(250 * MS)), [0.25, 0.5]);
}

#[test]
fn a_longer_run_has_longer_steps() {
    for (duration, step_s) in [("1s", 0.25), ("90s", 0.5), ("3m", 1.0), ("15m", 5.0), ("6h", 120.0)] {
        let row = Trial::new(&format!("load.duration = '{duration}'")).settle(1.0, &[]);
        assert_eq!(row.timeline.step_s, step_s, "{duration}");
    }
}

#[test]
fn a_step_has_the_closes_and_the_database_load_that_fell_in_it() {
    let trial = Trial { db: db_load::samples(&[(10, 0.0), (11, 0.5), (12, 9.0)]), ..Trial::new("") };
    let row = trial.judge(vec![closed_order(0.5, 10.5002), closed_order(0.5, 11.0)]);
    let step = row.timeline.intervals.iter().find(|step| step.start_s == 10.5).unwrap();
    let load = [step.db_busy, step.db_statements_per_s, step.db_rows_read_per_s, step.db_rows_written_per_s];
    assert_eq!((step.latency_us.values(), load), (vec![(200, 1)], [0.5, 5.0, 50.0, 10.0].map(Some)));
}

/// Ten orders a second. If `falling_behind`, each waits 10 ms longer than the one before.
fn is_steady(trial: Trial, falling_behind: bool, lost: Option<f64>) -> bool {
    let order = |created_s: f64| {
        closed_order(created_s, created_s + 10.5 + if falling_behind { created_s / 10.0 } else { 0.0 })
    };
    let orders = (0..600).map(|tenth| order(f64::from(tenth) / 10.0));
    trial.judge(lost.map(lost_order).into_iter().chain(orders).collect()).steady
}

#[test]
fn a_row_is_not_steady_if_its_closer_keeps_falling_behind() {
    let trial = || Trial::new("load.duration = '40s'");
    assert!(is_steady(trial(), false, None));
    assert!(!is_steady(trial(), true, None));
}

#[test]
fn growth_is_judged_only_after_the_last_recovery() {
    let trial = |back_s| {
        Trial::new("load.duration = '40s'\nfaults = ['cut db at 1s for 1s']")
            .with_fault(0, [1.0, 2.0, back_s])
    };
    assert!(!is_steady(trial(2.0), true, None));
    assert!(is_steady(trial(59.0), true, None));
    assert!(is_steady(trial(2.0), true, Some(0.0)), "after a lost order there is no recovery");
}

/// Orders fall due from −90 s. Each stretch gives its end, its orders a second and their wait in
/// milliseconds. The halves compared are 10 s to 60 s and 60 s to 110 s.
fn grows(period_s: Option<i64>, stretches: &[(i64, i64, i64)]) -> bool {
    let settings = Trial::new("load = { warmup = '100s', duration = '100s' }").spec.settings;
    let mut backlog = Backlog::new(&Schedule::of(&settings));
    let mut deadline = -90 * SECOND;
    for &(end_s, qps, wait_ms) in stretches {
        while deadline < end_s * SECOND {
            backlog.was_overdue(deadline, deadline + wait_ms * MS);
            deadline += SECOND / qps;
        }
    }
    backlog.is_growing(10 * SECOND..110 * SECOND, period_s.map(|period| period * SECOND))
}

#[test]
fn growth_must_outdo_a_busy_machine_chance_and_half_its_lifelong_pace() {
    for (bar, qps, late_ms, [just_over_ms, just_under_ms]) in [
        ("100 ms", 100, 200, [90, 110]),
        ("three standard errors of 100 orders, or 300 ms", 2, 1000, [670, 730]),
        ("half of 1 s in 175 s, or 143 ms in 50 s", 100, 1000, [845, 865]),
    ] {
        let grows_from = |early_ms| grows(None, &[(60, qps, early_ms), (110, qps, late_ms)]);
        assert_eq!([just_over_ms, just_under_ms].map(grows_from), [true, false], "{bar}");
    }
}

#[test]
fn more_orders_at_the_same_wait_are_not_growth() {
    assert!(!grows(None, &[(60, 20, 1000), (110, 100, 1000)]));
    assert!(grows(None, &[(60, 100, 500), (110, 20, 1000)]));
}

#[test]
fn a_backlog_that_has_come_down_by_the_end_is_not_growing() {
    for period_s in [None, Some(5), Some(25)] {
        let ending_at = |wait_ms| grows(period_s, &[(60, 100, 100), (85, 100, 1000), (110, 100, wait_ms)]);
        assert_eq!([ending_at(950), ending_at(850)], [true, false], "{period_s:?}");
    }
}

#[test]
fn growth_cannot_be_told_from_less_than_two_scan_periods() {
    let rising = [(60, 100, 100), (110, 100, 1000)];
    assert_eq!([grows(Some(50), &rising), grows(Some(51), &rising)], [true, false]);
}

#[test]
fn a_short_dip_at_the_end_does_not_hide_growth() {
    for period_s in [None, Some(5)] {
        assert!(grows(period_s, &[(60, 100, 100), (105, 100, 1000), (110, 100, 900)]), "{period_s:?}");
    }
}
