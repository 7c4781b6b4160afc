//! When a run has seen enough to stop.

use super::*;
use Step::*;

/// Asserts that the audit is done at this instant, and not a millisecond before.
#[track_caller]
fn assert_done_at(at_s: f64, done: impl Fn(f64) -> bool) {
    assert_eq!([done(at_s - 0.001), done(at_s)], [false, true]);
}

#[test]
fn an_order_is_followed_until_it_is_settled_and_its_timer_handled() {
    for (steps, finished) in [
        (vec![InsertSent, Armed], false),
        (vec![InsertSent, Closed], true),
        (vec![InsertSent, PayAccepted], true),
        (vec![Loaded], false),
        (vec![Loaded, LoadedPaid], true),
        (vec![Loaded, LoadedClosed], true),
        (vec![InsertSent, Armed, Handled], false),
        (vec![InsertSent, Armed, PayAccepted], false),
        (vec![InsertSent, Armed, PayAccepted, Handled], true),
        (vec![InsertSent, Armed, PayAccepted, TimerCancelled], true),
        (vec![CheckoutFailed], true),
        (vec![InsertSent, CheckoutFailed], false),
        (vec![InsertSent, Deduplicated], true),
        (vec![InsertSent, CheckoutFailed, Voided], true),
    ] {
        let trial = Trial::new("").with_orders(&[0.0]);
        steps.iter().for_each(|&step| trial.record(10.0, step, &[0]));
        let done = [10.9, 11.0, 30.0, 30.1].map(|now_s| trial.has_measured_all(now_s));
        assert_eq!(done, [false, finished, finished, true], "{steps:?}");
    }
}

#[test]
fn traffic_does_not_wait_for_unmeasured_orders() {
    let trial = Trial::new("").with_orders(&[-0.5, 0.0, 1.0]);
    assert!(!trial.has_measured_all(11.0));
    trial.record(11.0, Closed, &[1]);
    assert!(trial.has_measured_all(11.0));
}

#[test]
fn traffic_goes_on_for_two_scan_periods_or_to_the_horizon() {
    let scanning = |scans: &[f64]| Trial::new("").without_timers().with_scans(scans);
    let trial = scanning(&[5.0, 9.0]);
    assert_done_at(18.0, |now_s| trial.has_measured_all(now_s));
    for trial in [scanning(&[]), scanning(&[5.0]), Trial::new("").with_scans(&[5.0])] {
        let horizon_s = crate::time::to_seconds(Schedule::of(&trial.spec.settings).horizon);
        assert_done_at(horizon_s, |now_s| trial.has_measured_all(now_s));
    }
}

const CRASH: &str = "faults = ['crash redis at 2s for 1s']";

#[test]
fn traffic_goes_on_until_every_faults_target_is_back() {
    assert!(!Trial::new(CRASH).has_measured_all(50.0));
    let trial = Trial::new(CRASH).with_fault(0, [2.0, 3.0, 14.0]);
    assert_done_at(14.0, |now_s| trial.has_measured_all(now_s));
}

#[test]
fn after_traffic_the_overdue_orders_and_those_that_met_a_fault_are_followed() {
    let faulted = Trial::new(CRASH).with_fault(0, [2.0, 3.0, 4.0]);
    for (trial, last_drain_end_s) in [(Trial::new(""), 31.0), (faulted, 34.0)] {
        let trial = trial.with_orders(&[-0.5, 1.0, 4.0, 4.1]);
        trial.audit.borrow_mut().end_traffic(11 * SECOND);
        assert_done_at(last_drain_end_s + 0.001, |now_s| {
            trial.audit.borrow_mut().has_followed_all(micros(now_s))
        });
    }
}

#[test]
fn an_overdue_order_of_the_warm_up_is_followed_too() {
    let trial = Trial::new("").with_orders(&[-0.5]);
    assert!(trial.has_measured_all(11.0));
    trial.audit.borrow_mut().end_traffic(11 * SECOND);
    assert_done_at(29.501, |now_s| trial.audit.borrow_mut().has_followed_all(micros(now_s)));
}

#[test]
fn a_buyer_has_an_order_once_checkout_is_done() {
    let trial = Trial::new("").with_orders(&[0.0; 4]);
    for (step, id) in [(InsertSent, 0), (CheckedOut, 1), (Loaded, 2), (CheckoutFailed, 3)] {
        trial.record(0.1, step, &[id]);
    }
    use CheckoutState::{Done, Failed, UnderWay};
    assert!([0, 1, 2, 3].map(|id| trial.audit.borrow().checkout_state(id)) == [UnderWay, Done, Done, Failed]);
}

#[test]
fn an_order_is_open_at_an_instant_if_unpaid_and_not_yet_overdue() {
    let trial = Trial::new("").with_orders(&[0.0; 2]);
    trial.record(1.0, PayAccepted, &[1]);
    let open = |id, at_s| trial.audit.borrow().is_open_at(id, micros(at_s));
    assert_eq!([open(0, 10.0), open(0, 10.1), open(1, 5.0)], [true, false, false]);
}
