//! The rate and the speed of checkout. Measured orders are created from 0 s to 4 s, and fall due from 10 s to 14 s.

use super::*;
use crate::scenario::Target;
use crate::time::MS;
use Step::*;

fn trial() -> Trial {
    Trial::new("load.duration = '4s'\nload.qps = 7")
}

/// Takes when each order was planned, and when it was checked out.
fn checked_out(trial: Trial, orders: &[(f64, f64)]) -> Trial {
    let trial = trial.with_orders(&orders.iter().map(|order| order.0).collect::<Vec<_>>());
    orders.iter().zip(0..).for_each(|(order, id)| trial.record(order.1, CheckedOut, &[id]));
    trial
}

#[test]
fn an_order_is_served_if_checked_out_by_half_a_second_after_its_window() {
    for (orders, qps, served) in [
        (vec![], 0.0, None),
        (vec![(0.0, 0.1), (3.0, 4.5)], 0.5, Some(1.0)),
        (vec![(0.0, 0.1), (3.0, 4.51)], 0.25, Some(0.5)),
        (vec![(-1.0, 0.0), (0.0, 0.1), (4.0, 4.1), (9.0, 20.0), (14.0, 20.0)], 0.25, Some(1.0)),
        (vec![(0.0, 0.1), (10.0, 14.5), (11.0, 14.51)], 0.25, Some(0.5)),
        (vec![(10.0, 10.1)], 0.0, Some(1.0)),
    ] {
        let load = checked_out(trial(), &orders).settle(60.0, &[]).figures.load;
        assert_eq!((load.target_qps, load.achieved_qps, load.served), (7.0, qps, served), "{orders:?}");
    }
}

#[test]
fn a_failed_checkout_is_not_served_and_a_repeat_is_not_counted() {
    let trial = trial().with_plans([plan(0, 0.0), Plan { repeat: true, ..plan(1, 0.0) }, plan(2, 0.0)]);
    trial.record(0.1, CheckedOut, &[0, 1]);
    trial.record(0.1, CheckoutFailed, &[2]);
    let load = trial.settle(60.0, &[]).figures.load;
    assert_eq!((load.achieved_qps, load.served), (0.25, Some(0.5)));
}

#[test]
fn the_rate_of_a_run_cut_short_is_over_the_time_that_traffic_ran() {
    let trial = checked_out(trial(), &[(0.0, 0.1); 3]);
    trial.audit.borrow_mut().end_traffic(2 * SECOND);
    assert_eq!(trial.settle(60.0, &[]).figures.load.achieved_qps, 1.5);
}

#[test]
fn after_skipping_ahead_the_rate_is_of_what_was_really_served() {
    let orders = [3.5, 10.0, 11.0, 13.0].map(|at| (at, at));
    for (skipped_to_s, qps) in [(2.0, 0.5), (3.0, 1.0), (3.1, 0.75), (8.0, 0.75), (12.0, 0.5)] {
        let mut trial = trial();
        trial.audit.get_mut().skip_to(micros(skipped_to_s));
        assert_eq!(
            checked_out(trial, &orders).settle(60.0, &[]).figures.load.achieved_qps,
            qps,
            "from {skipped_to_s} s"
        );
    }
}

#[test]
fn checkout_is_timed_from_its_plan_between_time_zero_and_the_last_measured_deadline() {
    for (planned_s, timed) in [(-0.1, false), (0.0, true), (13.9, true), (14.0, false)] {
        let trial = checked_out(trial(), &[(planned_s, planned_s + 0.002); 100]);
        trial.audit.payments_answered(micros(planned_s) + MS, &[micros(planned_s); 100]);
        let times = trial.settle(60.0, &[]).figures.checkout_ms;
        assert_eq!(
            (times.create_p99, times.pay_p99),
            (timed.then_some(2.0), timed.then_some(1.0)),
            "at {planned_s} s"
        );
    }
}

#[test]
fn the_harness_is_as_late_as_its_p99_in_the_worse_window() {
    let mut trial = trial();
    for (planned_s, late, requests) in
        [(1, MS, 1000), (6, SECOND, 100), (11, MS, 98), (12, 2 * MS, 1), (13, SECOND, 1)]
    {
        trial.audit.get_mut().dispatched(planned_s * SECOND, planned_s * SECOND + late, requests);
    }
    assert_eq!(trial.settle(60.0, &[]).figures.harness_ms.dispatch_p99, 2.0);
}

#[test]
fn the_timer_server_is_slowest_if_arming_took_over_a_quarter_of_checkout() {
    for (actor, armed_s, slowest) in [
        (Actor::Shop, Some(4.0), Server::Db),
        (Actor::Shop, Some(4.1), Server::Redis),
        (Actor::Shop, None, Server::Redis),
        (Actor::Relay, Some(4.1), Server::Db),
        (Actor::Relay, None, Server::Db),
    ] {
        let trial = checked_out(trial(), &[(1.0, 5.0); 2]);
        let record = |at_s, step| trial.audit.record(Event { at: micros(at_s), actor, step }, &[0, 1]);
        record(3.0, ArmSent);
        armed_s.into_iter().for_each(|at_s| record(at_s, Armed));
        assert_eq!(trial.settle(6.0, &[]).slowest_server, Target::Server(slowest), "{actor:?} {armed_s:?}");
    }
}
