//! Small histories, innocent and guilty. Every order is created at 0 s and due at 10 s.

use std::cell::RefCell;

use super::*;
use crate::evidence::{Actor, Event, Recorder, Step};
use crate::ports::db::{Status, StoredOrder};
use crate::result::{Reading, Row, Violation};
use crate::scenario::{Layer, Layers};
use crate::time::SECOND;

struct History {
    created_s: f64,
    repeat: bool,
    steps: Vec<(f64, Step)>,
    stored: StoredOrder,
}

const OPEN: StoredOrder = StoredOrder {
    id: 0,
    status: Status::Unpaid,
    was_paid: false,
    closed_at: None,
    stock_returns: 0,
    coupon_returns: 0,
    notices: 0,
    reminders: 0,
    stray_reminder: false,
};
const PAID: StoredOrder = StoredOrder { status: Status::Paid, was_paid: true, ..OPEN };

fn micros(seconds: f64) -> Micros {
    (seconds * SECOND as f64).round() as Micros
}

fn closed_at(seconds: f64) -> StoredOrder {
    StoredOrder {
        status: Status::Closed,
        closed_at: Some(micros(seconds)),
        stock_returns: 1,
        coupon_returns: 1,
        notices: 1,
        ..OPEN
    }
}

fn history(steps: &[(f64, Step)], stored: StoredOrder) -> History {
    History { created_s: 0.0, repeat: false, steps: steps.to_vec(), stored }
}

fn judge(histories: Vec<History>) -> Row {
    let text = "orders.timeout = '10s'\nload = { duration = '1s', drain = '20s' }";
    let scenario = Layers(vec![Layer::parse("test", text).unwrap()]).scenario().unwrap();
    let spec = scenario.rows(&["any"]).unwrap().remove(0);
    let audit = RefCell::new(Audit::new(&spec.settings, true));
    audit.borrow_mut().allow_clock_error(1000);
    let (mut plans, mut events) = (Vec::new(), Vec::new());
    for (history, id) in histories.iter().zip(0..) {
        let created = micros(history.created_s);
        plans.push(Plan {
            id,
            created,
            deadline: created + 10 * SECOND,
            pays_at: None,
            aimed: id == 1,
            coupon: true,
            repeat: history.repeat,
        });
        let checkout = [Step::InsertSent, Step::Inserted, Step::Armed, Step::CheckedOut]
            .map(|step| (history.created_s, step));
        events.extend(checkout.iter().chain(&history.steps).map(|&(at, step)| (micros(at), step, id)));
    }
    audit.borrow_mut().begin(&plans);
    events.sort_by_key(|event| event.0);
    for (at, step, id) in events {
        audit.borrow_mut().has_measured_all(at);
        audit.record(Event { at, actor: Actor::Shop, step }, &[id]);
    }
    let (mut audit, mut row) = (audit.into_inner(), Row::new(&spec, crate::ports::EngineKind::Model));
    let plan = |id: OrderId| plans.get(id as usize).copied();
    let mut settlement = Settlement::new(&mut audit, &mut row, &plan, 60 * SECOND);
    for (history, id) in histories.iter().zip(0..) {
        settlement.stored(StoredOrder { id, ..history.stored });
    }
    settlement.finish(&DbSamples::default(), None);
    row
}

fn violations(steps: &[(f64, Step)], stored: StoredOrder) -> Vec<Violation> {
    let row = judge(vec![history(steps, stored)]);
    assert_eq!(row.figures.violations.total(), row.witnesses.len() as u64);
    row.witnesses.iter().map(|witness| witness.violation).collect()
}

#[test]
fn orders_paid_or_closed_in_time_are_innocent() {
    assert_eq!(violations(&[(3.0, Step::PayAccepted)], PAID), []);
    assert_eq!(violations(&[(10.5, Step::PayAccepted)], PAID), []);
    assert_eq!(violations(&[(10.1, Step::Closed), (11.0, Step::PayRefused)], closed_at(10.1)), []);
    assert_eq!(violations(&[(30.0, Step::Closed)], closed_at(30.0)), []);
}

#[test]
fn closing_a_paid_order_is_wrongly_cancelled() {
    let guilty = [Violation::WronglyCancelled];
    assert_eq!(violations(&[(9.9, Step::PayAccepted), (10.1, Step::Closed)], closed_at(10.1)), guilty);
    // The closer said nothing, or the payment's reply was lost: the store still shows it.
    assert_eq!(violations(&[(9.9, Step::PayAccepted)], closed_at(10.1)), guilty);
    assert_eq!(
        violations(&[(9.9, Step::PayUnknown)], StoredOrder { was_paid: true, ..closed_at(10.1) }),
        guilty
    );
}

#[test]
fn a_lost_reply_is_no_accusation() {
    assert_eq!(violations(&[(9.9, Step::PayUnknown)], PAID), []);
    assert_eq!(violations(&[(9.9, Step::PayUnknown), (10.1, Step::Closed)], closed_at(10.1)), []);
    let row = judge(vec![history(&[(10.0, Step::CloseSent), (50.0, Step::Handled)], closed_at(12.0))]);
    assert_eq!((row.witnesses.len(), row.figures.latency_ms.max), (0, Some(2000.0)));
}

#[test]
fn closing_before_the_deadline_is_early_beyond_the_clock_error() {
    assert_eq!(violations(&[(9.9995, Step::Closed)], closed_at(9.9995)), []);
    assert_eq!(violations(&[(9.998, Step::Closed)], closed_at(9.998)), [Violation::ClosedEarly]);
    assert_eq!(violations(&[], closed_at(4.0)), [Violation::ClosedEarly]);
}

#[test]
fn an_order_open_past_the_drain_is_never_closed() {
    let guilty = [Violation::NeverClosed];
    assert_eq!(violations(&[], OPEN), guilty);
    assert_eq!(violations(&[(30.1, Step::Closed)], closed_at(30.1)), guilty);
    assert_eq!(violations(&[(30.1, Step::PayAccepted)], PAID), guilty);
    assert_eq!(violations(&[(10.1, Step::Closed), (10.1, Step::Handled)], OPEN), guilty);
}

#[test]
fn each_release_must_happen_exactly_once() {
    let closed = closed_at(10.1);
    for stored in [
        StoredOrder { stock_returns: 2, ..closed },
        StoredOrder { coupon_returns: 0, ..closed },
        StoredOrder { notices: 0, ..closed },
        StoredOrder { stock_returns: 1, ..PAID },
    ] {
        assert_eq!(violations(&[], stored), [Violation::WrongRelease], "{stored:?}");
    }
}

#[test]
fn unclosed_orders_count_as_the_slowest() {
    let closed = (0..8).map(|_| history(&[(11.0, Step::Closed)], closed_at(11.0)));
    let row = judge(closed.chain([history(&[], OPEN), history(&[], OPEN)]).collect());
    let read = |name| row.figures.metrics().read(name);
    assert_eq!(read("latency_ms.p50"), Reading::Value(1000.0));
    assert_eq!(read("latency_ms.mean"), Reading::Value(1000.0));
    assert_eq!(read("latency_ms.p90"), Reading::BeyondDrain);
    assert_eq!(read("latency_ms.max"), Reading::BeyondDrain);
}

#[test]
fn a_percentile_needs_a_sample_beyond_it() {
    let p90 = |orders| {
        judge((0..orders).map(|_| history(&[], closed_at(11.0))).collect())
            .figures
            .metrics()
            .read("latency_ms.p90")
    };
    assert_eq!([p90(9), p90(10)], [Reading::NoData, Reading::Value(1000.0)]);
}

#[test]
fn aimed_and_unmeasured_violations_are_told_apart() {
    let lost = |created_s| History { created_s, ..history(&[], OPEN) };
    let figures = judge(vec![lost(-0.5), lost(0.0), lost(0.5), lost(1.0), lost(2.0)]).figures;
    let counts = [figures.violations, figures.aimed_violations, figures.unmeasured_violations]
        .map(|counts| counts.total());
    assert_eq!((counts, figures.orders.measured), ([2, 1, 3], 2));
}

#[test]
fn the_gateways_ledger_is_believed_over_the_shops() {
    use Violation::{MoneyKept, WrongRelease, WronglyCancelled};
    let after = |charged_s, rest: &[(f64, Step)], stored| {
        violations(&[&[(charged_s, Step::Charged), (10.1, Step::Closed)], rest].concat(), stored)
    };
    let (closed, ended, refunded) = (closed_at(10.1), (12.0, Step::CallbacksEnded), (12.0, Step::Refunded));
    let reopened = StoredOrder { status: Status::Paid, was_paid: true, ..closed };
    assert_eq!(after(9.9, &[ended], closed), [WronglyCancelled, MoneyKept]);
    assert_eq!(after(9.9, &[], closed), [WronglyCancelled], "a retry may still bring a refund");
    assert_eq!(after(9.9, &[refunded, ended], closed), [WronglyCancelled]);
    assert_eq!(after(11.0, &[refunded, ended], closed), []);
    assert_eq!(after(11.0, &[ended], closed), [MoneyKept]);
    assert_eq!(after(9.9, &[ended], reopened), [WronglyCancelled, WrongRelease]);
    assert_eq!(after(11.0, &[ended], reopened), [WrongRelease]);
}

#[test]
fn the_grace_needed_is_the_latest_callback() {
    let called = |at| history(&[(9.0, Step::Charged), (at, Step::CallbackFoundClosed)], closed_at(10.1));
    let figures =
        judge(vec![called(13.0), called(12.0), history(&[(9.0, Step::Charged)], closed_at(10.1))]).figures;
    let causes = figures.wrongly_cancelled_by;
    assert_eq!((figures.grace_needed_ms, causes.late_callback, causes.lost_callback), (Some(3000.0), 2, 1));
}

#[test]
fn a_stored_repeat_is_a_duplicate_order() {
    let row = judge(vec![history(&[], PAID), History { repeat: true, ..history(&[], closed_at(10.1)) }]);
    assert_eq!(
        row.witnesses.iter().map(|witness| (witness.order, witness.violation)).collect::<Vec<_>>(),
        [(1, Violation::DuplicateOrder)]
    );
}
