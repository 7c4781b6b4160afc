//! What a fault excuses and what it costs. Redis goes down at 12 s, is restarted at 14 s and answers at 15 s.

use super::*;
use crate::ports::Error;
use crate::result::Outage;
use crate::scenario::Target;

const CRASH: &str = "load.duration = '30s'\nfaults = ['crash redis at 12s for 2s']";
const TWO: &str = "load.duration = '30s'\nfaults = ['crash redis at 12s for 2s', 'pause db at 20s for 1s']";

fn crashed(keys: &str) -> Trial {
    Trial::new(keys).with_fault(0, [12.0, 14.0, 15.0])
}

#[test]
fn a_fault_is_reported_with_its_times_and_its_orders() {
    let row = crashed(CRASH).judge(vec![closed_order(3.0, 17.0), closed_order(4.0, 16.0)]);
    let expected = Outage {
        fault: row.settings.faults[0],
        began_s: 12.0,
        ended_s: 14.0,
        back_s: 15.0,
        recovery_ms: Some(3000.0),
        exposed: 2,
        lost: 0,
    };
    assert_eq!((row.faults, row.figures.recovery_ms), (vec![expected], Some(3000.0)));
}

#[test]
fn orders_waiting_during_a_fault_are_exposed_and_those_due_by_its_end_time_the_recovery() {
    for (what, order, expected) in [
        ("closed before it", closed_order(0.0, 11.9), (0, 0, Some(1000.0))),
        ("closed as it began", closed_order(0.0, 12.0), (1, 0, Some(1000.0))),
        ("due when it was back", closed_order(5.0, 18.0), (1, 0, Some(4000.0))),
        ("due after that", closed_order(5.1, 18.0), (1, 0, Some(1000.0))),
        ("paid", history(&[(5.0, Step::PayAccepted)], PAID), (0, 0, Some(1000.0))),
        ("never closed", lost_order(15.0), (1, 1, None)),
        ("closed after the drain", closed_order(0.0, 35.1), (1, 1, None)),
        ("created after it", lost_order(15.1), (0, 0, Some(1000.0))),
    ] {
        let outage = crashed(CRASH).judge(vec![order]).faults.remove(0);
        assert_eq!((outage.exposed, outage.lost, outage.recovery_ms), expected, "{what}");
    }
}

#[test]
fn an_order_is_not_due_until_its_grace_is_over() {
    let recovery = |created_s| {
        let trial = crashed(&format!("{CRASH}\nclose.grace = '2s'"));
        trial.judge(vec![closed_order(created_s, 18.0)]).figures.recovery_ms
    };
    assert_eq!([recovery(3.0), recovery(3.1)], [Some(4000.0), Some(1000.0)]);
}

#[test]
fn the_rows_recovery_is_the_longest_and_unknown_if_any_order_was_lost() {
    let recovery =
        |order| crashed(TWO).with_fault(1, [20.0, 21.0, 21.0]).judge(vec![order]).figures.recovery_ms;
    assert_eq!(recovery(closed_order(0.0, 17.0)), Some(3000.0));
    assert_eq!(recovery(closed_order(10.0, 26.0)), Some(5000.0));
    assert_eq!(recovery(lost_order(18.0)), None);
}

#[test]
fn a_fault_whose_target_is_not_back_has_no_outcome() {
    let mut trial = crashed(TWO);
    trial.audit.get_mut().fault(1, Moment::Began, 20 * SECOND);
    let began: Vec<_> = trial.settle(21.0, &[]).faults.iter().map(|outage| outage.began_s).collect();
    assert_eq!(began, [12.0]);
}

#[test]
fn the_drain_counts_from_the_later_of_the_deadline_and_the_last_recovery() {
    let trial = crashed(TWO).with_fault(1, [20.0, 21.0, 22.0]);
    let ends = [0.0, 13.0].map(|created_s| trial.audit.borrow().drain_end(&plan(0, created_s)));
    assert_eq!(ends, [42 * SECOND, 43 * SECOND]);
    assert_eq!(convictions(&crashed(CRASH).judge(vec![closed_order(0.0, 35.0)])), []);
}

#[test]
fn an_order_paid_while_the_drain_waits_for_a_fault_is_only_late() {
    let trial = Trial::new(CRASH).with_orders(&[0.0]);
    assert!(!trial.has_measured_all(31.0));
    trial.record(32.0, Step::PayAccepted, &[0]);
    let row = trial.with_fault(0, [12.0, 14.0, 33.0]).settle(60.0, &[PAID]);
    assert_eq!((row.figures.orders.paid_late, convictions(&row)), (1, vec![]));
}

#[test]
fn the_rate_excuses_orders_from_a_second_before_a_fault_to_a_buyers_patience_after() {
    for (created_s, served) in [(10.9, 0.0), (11.0, 1.0), (24.9, 1.0), (25.0, 0.0)] {
        let trial = crashed(CRASH).with_orders(&[0.0, created_s]);
        trial.record(0.0, Step::CheckedOut, &[0]);
        trial.record(created_s, Step::CheckoutFailed, &[1]);
        assert_eq!(trial.settle(60.0, &[]).figures.load.served, Some(served), "at {created_s} s");
    }
}

#[test]
fn an_excused_order_that_is_served_makes_up_for_no_other() {
    let trial = crashed(CRASH).with_orders(&[0.0, 1.0, 13.0]);
    trial.record(14.0, Step::CheckedOut, &[0, 2]);
    assert_eq!(trial.settle(60.0, &[]).figures.load.served, Some(0.5));
}

#[test]
fn failed_requests_are_counted_by_server_unless_a_fault_explains_them() {
    let trial = crashed(CRASH);
    for (at_s, server, message) in [
        (11.9, Server::Redis, "before the fault"),
        (12.0, Server::Redis, "refused"),
        (13.0, Server::Db, "first"),
        (14.0, Server::Db, "second"),
        (15.0, Server::Db, "third"),
        (50.0, Server::Redis, "an idle connection was broken"),
    ] {
        trial.audit.request_failed(micros(at_s), &Error::new(server, message));
    }
    let failed = |server, count, first: &str| FailedRequests {
        server: Target::Server(server),
        count,
        first: first.into(),
    };
    let expected = [failed(Server::Redis, 1, "before the fault"), failed(Server::Db, 3, "first")];
    assert_eq!(trial.settle(60.0, &[]).failed_requests, expected);
}
