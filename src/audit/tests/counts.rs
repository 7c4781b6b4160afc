//! Which figure each order is counted in.

use super::*;
use crate::result::{Causes, Orders};
use Step::*;

#[test]
fn each_order_is_counted_by_what_became_of_it() {
    let one = || Orders { measured: 1, ..Orders::default() };
    let closed = closed_at(10.1);
    for (steps, stored, expected) in [
        (vec![(10.0, PayAccepted)], PAID, Orders { paid: 1, ..one() }),
        (vec![(9.0, PayAccepted), (11.0, PayAccepted)], PAID, Orders { paid: 1, ..one() }),
        (vec![(9.0, Charged), (9.5, PayAccepted)], PAID, Orders { paid: 1, ..one() }),
        (vec![(10.1, PayAccepted)], PAID, Orders { paid: 1, paid_late: 1, ..one() }),
        (vec![(30.1, PayAccepted)], PAID, Orders { paid: 1, paid_late: 1, ..one() }),
        (vec![(11.0, PayRefused)], closed, Orders { closed: 1, refused: 1, ..one() }),
        (vec![(11.0, ChargeRefused)], closed, Orders { closed: 1, refused: 1, ..one() }),
        (vec![(11.0, Charged)], closed, Orders { closed: 1, awaiting_callback: 1, ..one() }),
        (vec![(11.0, Charged), (12.0, CallbacksEnded)], closed, Orders { closed: 1, ..one() }),
        (vec![(11.0, Charged), (12.0, Refunded)], closed, Orders { closed: 1, refunded: 1, ..one() }),
        (vec![(11.0, SetAside)], OPEN, Orders { set_aside: 1, ..one() }),
    ] {
        assert_eq!(judge(vec![history(&steps, stored)]).figures.orders, expected, "{steps:?}");
    }
}

#[test]
fn a_failed_checkout_is_counted_though_the_store_has_no_row() {
    let trial = Trial::new("").with_orders(&[0.0; 5]);
    trial.record(0.1, CheckoutFailed, &[0, 2]);
    trial.record(0.1, Voided, &[4]);
    let row = trial.settle(60.0, &[1, 3].map(|id| StoredOrder { id, ..PAID }));
    assert_eq!(row.figures.orders, Orders { measured: 5, failed: 3, paid: 2, ..Orders::default() });
    assert_eq!((row.figures.load.table_rows, convictions(&row)), (2, vec![]));
}

#[test]
fn refused_repeats_and_other_shards_orders_are_not_measured() {
    let trial =
        Trial::new("").with_plans([plan(2, 0.0), Plan { repeat: true, ..plan(3, 0.0) }, plan(6, 0.5)]);
    trial.record(0.1, Deduplicated, &[3]);
    let figures = trial.settle(60.0, &[2, 6].map(|id| StoredOrder { id, ..PAID })).figures;
    assert_eq!(figures.orders, Orders { measured: 2, paid: 2, ..Orders::default() });
    assert_eq!(figures.cost.orders, 3);
}

#[test]
fn a_wrong_cancellation_has_one_cause() {
    let none = Causes::default;
    let (charged, called) = ((8.0, Charged), (12.0, CallbackFoundClosed));
    for (steps, closed_s, expected) in [
        (vec![charged, (9.0, PayAccepted)], 10.1, Causes { overwritten: 1, ..none() }),
        (vec![charged, called], 9.0, Causes { early_close: 1, ..none() }),
        (vec![charged, called], 10.1, Causes { late_callback: 1, ..none() }),
        (vec![(10.0, Charged)], 10.1, Causes { lost_callback: 1, ..none() }),
    ] {
        let causes = |created_s| {
            let history = History { created_s, ..history(&steps, closed_at(closed_s)) };
            judge(vec![history]).figures.wrongly_cancelled_by
        };
        assert_eq!([causes(0.0), causes(-0.01)], [expected, none()], "{steps:?}");
    }
}

#[test]
fn latency_is_of_each_measured_orders_first_close() {
    let twice = history(&[(11.0, Closed), (15.0, Closed)], closed_at(15.0));
    let row = judge(vec![lost_order(-0.6), closed_order(-0.5, 18.0), twice, closed_order(0.5, 13.5)]);
    let latency = row.figures.latency_ms;
    assert_eq!(
        (latency.samples, latency.unclosed, latency.min, latency.max),
        (2, 0, Some(1000.0), Some(3000.0))
    );
    assert_eq!((row.latency_us.count(), row.figures.harness_ms.clock_error), (2, 1.0));
    assert!(row.figures.by_timeout.is_empty());
}

#[test]
fn a_close_that_was_loaded_is_not_timed() {
    let row = judge(vec![history(&[(0.0, LoadedClosed)], closed_at(4.0))]);
    assert_eq!(
        (row.figures.orders.closed, row.figures.latency_ms.samples, convictions(&row)),
        (1, 0, vec![])
    );
}

const MIXED: &str = "orders.timeout = [{ after = '10s', weight = 1 }, { after = '15s', weight = 1 }]";

#[test]
fn each_timeout_has_its_own_latency() {
    let long = |history| History { timeout_s: 15.0, ..history };
    let row = Trial::new(MIXED).judge(vec![
        closed_order(0.0, 11.0),
        long(closed_order(0.0, 18.0)),
        long(lost_order(0.0)),
    ]);
    let found = ["10s", "15s"].map(|timeout| {
        let latency = &row.figures.by_timeout[timeout].latency_ms;
        (latency.mean, latency.samples, latency.unclosed)
    });
    assert_eq!(found, [(Some(1000.0), 1, 0), (Some(3000.0), 1, 1)]);
}

#[test]
fn histograms_are_named_for_their_figures() {
    let counts = |keys| {
        let trial = Trial::new(keys).with_orders(&[0.0; 3]);
        trial.record(0.1, CheckedOut, &[0, 1, 2]);
        trial.record(11.0, Closed, &[0, 1]);
        let histograms = trial.audit.borrow().histograms();
        histograms.iter().map(|(name, times)| format!("{name} {}", times.count())).collect::<Vec<_>>()
    };
    assert_eq!(counts(MIXED), ["by_timeout.10s 2", "by_timeout.15s 0", "create 3", "pay 0"]);
    assert_eq!(
        counts("orders.reminders = ['4s']"),
        ["by_reminder.4s 0", "by_timeout.10s 2", "create 3", "pay 0"]
    );
}

#[test]
fn deadlines_are_kept_exactly_however_far_apart() {
    let mut book = Book::default();
    let deadlines: Vec<Micros> = [0].into_iter().chain((0..42).map(|power| 1 << power)).collect();
    deadlines.iter().for_each(|&deadline| book.add(Facts::empty(), Terms::new(deadline, 0)));
    assert_eq!(book.unsettled(0).map(|(_, _, terms)| terms.deadline()).collect::<Vec<_>>(), deadlines);
}
