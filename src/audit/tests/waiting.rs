//! How many orders are waiting, at the peak and on the dashboard.

use super::*;
use Step::*;

fn assert_waiting(trial: &Trial, steps: &[(Step, &[OrderId], u64)]) {
    for &(step, ids, waiting) in steps {
        trial.record(1.0, step, ids);
        assert_eq!(trial.audit.borrow_mut().snapshot(SECOND).waiting, waiting, "after {step:?} {ids:?}");
    }
}

#[test]
fn a_timer_is_pending_from_when_it_is_armed_until_it_fires_or_is_cancelled() {
    let trial = Trial::new("").with_orders(&[0.0; 5]);
    assert_waiting(
        &trial,
        &[
            (Inserted, &[0, 1, 2, 3], 0),
            (Loaded, &[4], 0),
            (Armed, &[0, 1, 2], 3),
            (Armed, &[0], 3),
            (Fired, &[0], 2),
            (Fired, &[0], 2),
            (Fired, &[3], 2),
            (Armed, &[3], 2),
            (PayAccepted, &[1], 2),
            (TimerCancelled, &[1], 1),
        ],
    );
    assert_eq!(trial.settle(2.0, &[]).figures.load.peak_pending, 3);
}

#[test]
fn timers_that_were_lost_are_pending_again_once_rearmed() {
    let trial = Trial::new("").with_orders(&[0.0; 3]);
    assert_waiting(&trial, &[(Armed, &[0, 1, 2], 3), (Fired, &[0], 2)]);
    trial.audit.borrow_mut().timers_lost();
    assert_waiting(&trial, &[(Armed, &[0], 1), (Armed, &[1], 2)]);
}

#[test]
fn without_timers_the_open_orders_are_pending() {
    let trial = Trial::new("").without_timers().with_orders(&[0.0; 5]);
    assert_waiting(
        &trial,
        &[
            (Loaded, &[0, 1], 2),
            (Inserted, &[2, 3, 4], 5),
            (LoadedPaid, &[0], 4),
            (LoadedClosed, &[1], 3),
            (PayAccepted, &[2], 2),
            (Closed, &[2], 2),
            (Closed, &[3], 1),
        ],
    );
    assert_eq!(trial.settle(2.0, &[]).figures.load.peak_pending, 5);
}

#[test]
fn a_snapshot_has_the_oldest_overdue_order_even_past_its_drain() {
    let trial = Trial::new("").with_orders(&[0.0, 1.0, 2.0]);
    let oldest_at = |now_s| {
        trial.has_measured_all(now_s);
        trial.audit.borrow_mut().snapshot(micros(now_s)).oldest_overdue
    };
    assert_eq!([oldest_at(9.0), oldest_at(10.5)], [0, micros(0.5)]);
    trial.record(11.0, Closed, &[0]);
    assert_eq!([oldest_at(14.0), oldest_at(40.0)], [3 * SECOND, 29 * SECOND]);
    trial.record(41.0, Closed, &[1]);
    assert_eq!(oldest_at(42.0), 30 * SECOND);
}

#[test]
fn a_snapshot_has_the_closes_since_the_one_before() {
    let trial = Trial::new("").with_orders(&[0.0; 2]);
    let closes = |now_s| trial.audit.borrow_mut().snapshot(micros(now_s)).closes;
    assert!(closes(10.0).is_empty());
    trial.record(12.0, Closed, &[0, 1]);
    assert_eq!([closes(13.0), closes(14.0)], [vec![2 * SECOND; 2], vec![]]);
}
