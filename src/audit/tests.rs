//! Small histories, innocent and guilty.
//!
//! Unless a test says otherwise, an order is created at 0 s and due at 10 s, the orders of the first
//! second are measured, and the drain is 20 s.

mod counts;
mod db_load;
mod faults;
mod following;
mod reminders;
mod service;
mod timeline;
mod waiting;

use std::cell::RefCell;

use super::*;
use crate::evidence::{Actor, Event, Recorder, Step};
use crate::ports::db::{Status, StoredOrder};
use crate::result::{Reading, Row, Violation};
use crate::scenario::{Layer, Layers, RowSpec, Server};
use crate::time::SECOND;

struct History {
    created_s: f64,
    timeout_s: f64,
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
    History { created_s: 0.0, timeout_s: 10.0, repeat: false, steps: steps.to_vec(), stored }
}

fn closed_order(created_s: f64, closed_s: f64) -> History {
    History { created_s, ..history(&[(closed_s, Step::Closed)], closed_at(closed_s)) }
}

fn lost_order(created_s: f64) -> History {
    History { created_s, ..history(&[], OPEN) }
}

fn plan(id: OrderId, created_s: f64) -> Plan {
    let created = micros(created_s);
    Plan {
        id,
        created,
        deadline: created + 10 * SECOND,
        pays_at: None,
        aimed: false,
        coupon: true,
        repeat: false,
    }
}

/// An audit, with what a run keeps beside it. Times are in seconds.
struct Trial {
    spec: RowSpec,
    audit: RefCell<Audit>,
    plans: Vec<Plan>,
    db: DbSamples,
}

impl Trial {
    fn new(keys: &str) -> Self {
        let text = "orders.timeout = '10s'\nload = { duration = '1s', drain = '20s' }";
        let layers = [text, keys].map(|text| Layer::parse("test", text).unwrap());
        let spec = Layers(layers.into()).scenario().unwrap().rows(&["any"]).unwrap().remove(0);
        let mut audit = Audit::new(&spec.settings, true);
        audit.allow_clock_error(1000);
        Self { spec, audit: RefCell::new(audit), plans: Vec::new(), db: DbSamples::default() }
    }

    fn without_timers(self) -> Self {
        Self { audit: RefCell::new(Audit::new(&self.spec.settings, false)), ..self }
    }

    fn with_plans(mut self, plans: impl IntoIterator<Item = Plan>) -> Self {
        self.plans = plans.into_iter().collect();
        self.audit.get_mut().begin(&self.plans);
        self
    }

    fn with_orders(self, created_s: &[f64]) -> Self {
        self.with_plans(created_s.iter().zip(0..).map(|(&created_s, id)| plan(id, created_s)))
    }

    fn with_fault(mut self, index: usize, began_ended_back_s: [f64; 3]) -> Self {
        for (moment, at) in [Moment::Began, Moment::Ended, Moment::Back].into_iter().zip(began_ended_back_s) {
            self.audit.get_mut().fault(index, moment, micros(at));
        }
        self
    }

    fn with_scans(self, began_s: &[f64]) -> Self {
        began_s.iter().for_each(|&at| self.audit.scan_began(micros(at)));
        self
    }

    fn record(&self, at_s: f64, step: Step, ids: &[OrderId]) {
        self.audit.record(Event { at: micros(at_s), actor: Actor::Shop, step }, ids);
    }

    fn has_measured_all(&self, now_s: f64) -> bool {
        self.audit.borrow_mut().has_measured_all(micros(now_s))
    }

    fn settle(&self, end_s: f64, stored: &[StoredOrder]) -> Row {
        let mut row = Row::new(&self.spec, crate::ports::EngineKind::Model);
        let mut audit = self.audit.borrow_mut();
        let plan = |id| self.plans.iter().find(|plan| plan.id == id).copied();
        let mut settlement = Settlement::new(&mut audit, &mut row, &plan, micros(end_s));
        stored.iter().for_each(|&order| settlement.stored(order));
        settlement.finish(&self.db, Some(Server::Redis));
        row
    }

    /// Checks each order out as it is created, plays its steps, and ends the run at 60 s.
    fn judge(self, histories: Vec<History>) -> Row {
        let (mut plans, mut events, mut stored) = (Vec::new(), Vec::new(), Vec::new());
        for (history, id) in histories.iter().zip(0..) {
            plans.push(Plan {
                deadline: micros(history.created_s + history.timeout_s),
                aimed: id == 1,
                repeat: history.repeat,
                ..plan(id, history.created_s)
            });
            let checkout = [Step::InsertSent, Step::Inserted, Step::Armed, Step::CheckedOut]
                .map(|step| (history.created_s, step));
            events.extend(checkout.iter().chain(&history.steps).map(|&(at, step)| (at, step, id)));
            stored.push(StoredOrder { id, ..history.stored });
        }
        let trial = self.with_plans(plans);
        events.sort_by_key(|event| micros(event.0));
        for (at, step, id) in events {
            trial.has_measured_all(at);
            trial.record(at, step, &[id]);
        }
        trial.settle(60.0, &stored)
    }
}

fn judge(histories: Vec<History>) -> Row {
    Trial::new("").judge(histories)
}

fn convictions(row: &Row) -> Vec<Violation> {
    assert_eq!(row.figures.violations.total(), row.witnesses.len() as u64);
    row.witnesses.iter().map(|witness| witness.violation).collect()
}

fn violations(steps: &[(f64, Step)], stored: StoredOrder) -> Vec<Violation> {
    convictions(&judge(vec![history(steps, stored)]))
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
    assert_eq!(violations(&[(9.999, Step::Closed)], closed_at(9.999)), []);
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
    let figures = judge([-0.5, 0.0, 0.5, 1.0, 2.0].map(lost_order).into()).figures;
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

#[test]
fn a_repeat_is_no_duplicate_if_the_first_copy_made_no_order() {
    let trial = Trial::new("").with_plans([plan(0, 0.0), Plan { repeat: true, ..plan(1, 0.0) }]);
    trial.record(0.1, Step::Deduplicated, &[0]);
    assert_eq!(convictions(&trial.settle(60.0, &[StoredOrder { id: 1, ..PAID }])), []);
}

#[test]
fn an_order_without_a_coupon_gets_none_back() {
    for (coupon_returns, expected) in [(0, vec![]), (1, vec![Violation::WrongRelease])] {
        let trial = Trial::new("").with_plans([Plan { coupon: false, ..plan(0, 0.0) }]);
        assert_eq!(
            convictions(&trial.settle(60.0, &[StoredOrder { coupon_returns, ..closed_at(10.1) }])),
            expected
        );
    }
}

#[test]
fn a_paid_order_closed_after_the_drain_did_not_stay_open() {
    let guilty = [Violation::WronglyCancelled];
    assert_eq!(violations(&[(3.0, Step::PayAccepted), (31.0, Step::Closed)], closed_at(31.0)), guilty);
    assert_eq!(violations(&[], StoredOrder { was_paid: true, ..closed_at(31.0) }), guilty);
}

#[test]
fn an_open_order_is_unclosed_after_its_deadline_and_never_closed_after_its_drain() {
    for (end_s, unclosed, never_closed) in
        [(9.0, 0, 0), (10.0, 0, 0), (10.1, 1, 0), (30.0, 1, 0), (30.1, 1, 1)]
    {
        let figures = Trial::new("").with_orders(&[0.0]).settle(end_s, &[OPEN]).figures;
        let found = (figures.latency_ms.unclosed, figures.violations.get(Violation::NeverClosed));
        assert_eq!(found, (unclosed, never_closed), "at {end_s} s");
    }
}

#[test]
fn money_is_kept_once_nothing_can_still_account_for_it() {
    let (charged, ended) = ((11.0, Step::Charged), (12.0, Step::CallbacksEnded));
    let ignoring =
        |stored| convictions(&Trial::new("gateway.late = 'ignore'").judge(vec![history(&[charged], stored)]));
    assert_eq!(ignoring(closed_at(10.1)), [Violation::MoneyKept]);
    assert_eq!(ignoring(OPEN), [Violation::NeverClosed], "a retry would find it open");
    assert_eq!(violations(&[charged, ended], OPEN), [Violation::NeverClosed, Violation::MoneyKept]);

    let not_yet_due = Trial::new("").with_orders(&[0.0]);
    not_yet_due.record(1.0, Step::Charged, &[0]);
    not_yet_due.record(2.0, Step::CallbacksEnded, &[0]);
    assert_eq!(convictions(&not_yet_due.settle(5.0, &[OPEN])), []);
}

#[test]
fn the_witnesses_are_the_first_three_measured_orders_then_three_others() {
    let row = judge([-0.4, -0.3, -0.2, -0.1, 0.0, 0.1, 0.2, 0.3].map(lost_order).into());
    let witnesses: Vec<_> = row.witnesses.iter().map(|witness| (witness.order, witness.measured)).collect();
    assert_eq!(witnesses, [(4, true), (5, true), (6, true), (0, false), (1, false), (2, false)]);
}

#[test]
fn a_payment_saves_an_overdue_order_only_within_its_drain() {
    for (paid_s, expected) in [(30.0, vec![]), (30.1, vec![Violation::NeverClosed])] {
        let trial = Trial::new("").with_orders(&[0.0]);
        trial.record(paid_s, Step::PayAccepted, &[0]);
        assert_eq!(convictions(&trial.settle(60.0, &[PAID])), expected, "at {paid_s} s");
    }
}
