//! One order's life as seen from outside: create it, pay it or not, and watch what becomes of it.

use std::cell::{Cell, RefCell, RefMut};
use std::pin::pin;
use std::rc::Rc;

use futures::future::{Either, join, select};
use futures::{StreamExt, stream};

use crate::audit::Audit;
use crate::evidence::{Actor, Event, Plan, Recorder, Step};
use crate::http::{Aim, Failure, Seen, Service, Shot, Values};
use crate::ports::db::Status;
use crate::ports::{Process, Runtime};
use crate::run::tap::Tee;
use crate::scenario::{Role, Target};
use crate::time::{MS, Micros, SECOND};

/// How long reads go on being tried once they are owed.
const LAST_TRIES: Micros = 15 * SECOND;

/// What is known of one order.
#[derive(Default)]
pub struct Known {
    /// Kept for a last read, if a payment was sent.
    values: Option<Values>,
    pub exists: bool,
    /// Its creation may have worked, though we never learned its id.
    pub in_doubt: bool,
    /// By the latest read, unless a later one was owed and failed.
    pub status: Option<Status>,
    /// When it was closed, and how far out that may be.
    pub closed: Option<(Micros, Micros)>,
    last_open: Micros,
    paid: bool,
    pay_sent: Option<Micros>,
}

pub struct Buyers {
    pub service: Service,
    pub clock: Rc<dyn Runtime>,
    pub evidence: Tee,
    pub aim: RefCell<Aim>,
    pub orders: RefCell<Vec<Known>>,
    pub unfinished: Cell<usize>,
}

impl Buyers {
    pub fn audit(&self) -> RefMut<'_, Audit> {
        self.evidence.0.borrow_mut()
    }

    fn known(&self, plan: &Plan) -> RefMut<'_, Known> {
        RefMut::map(self.orders.borrow_mut(), |orders| &mut orders[plan.id as usize])
    }

    fn record(&self, at: Micros, actor: Actor, step: Step, plan: &Plan) {
        self.evidence.record(Event { at, actor, step }, &[plan.id]);
    }

    fn failed(&self, failure: &Failure) {
        self.audit().note_failure(self.clock.now(), Target::Process(Role::Shop), &failure.to_string());
    }

    pub async fn arrive(self: Rc<Self>, plans: Vec<Plan>, process: Process) {
        for plan in plans {
            self.clock.sleep_until(plan.created).await;
            self.audit().dispatched(plan.created, self.clock.now(), 1);
            self.audit().begin(&[plan]);
            let buyers = self.clone();
            process.spawn(async move {
                buyers.live(&plan).await;
                buyers.unfinished.update(|count| count - 1);
            });
        }
    }

    async fn live(&self, plan: &Plan) {
        let sent = self.clock.now();
        self.record(sent, Actor::Buyer, Step::InsertSent, plan);
        // Requests are boxed, so that an order that only waits takes little memory.
        let order = match Box::pin(self.service.create(plan.id)).await {
            Ok(order) => order,
            Err(failure) => {
                self.known(plan).in_doubt = matches!(failure, Failure::Unknown(_));
                self.failed(&failure);
                return self.record(self.clock.now(), Actor::Shop, Step::CheckoutFailed, plan);
            }
        };
        let made = self.clock.now();
        *self.known(plan) = Known { exists: true, last_open: sent, ..Known::default() };
        [Step::Inserted, Step::CheckedOut]
            .into_iter()
            .for_each(|step| self.record(made, Actor::Shop, step, plan));

        // The service's own deadline counts from when it made the order.
        let deadline = plan.deadline + made - plan.created;
        match select(pin!(self.time_to_pay(plan, deadline)), pin!(self.watch(plan, &order, deadline))).await {
            Either::Left((shot, watch)) => {
                let (taken, ()) = join(Box::pin(self.pay(plan, &order, shot)), watch).await;
                if let Some(shot) = shot.filter(|_| taken.is_none() && self.service.settings.pays_later) {
                    self.aim.borrow_mut().paid(shot, self.known(plan).status == Some(Status::Paid));
                }
                self.known(plan).values = Some(order.clone());
            }
            // It was seen closed before its payment was due.
            Either::Right(_) if plan.aimed && self.known(plan).closed.is_some() => {
                let shot = self.aim.borrow().shot(plan.id, deadline);
                self.aim.borrow_mut().paid(shot, false);
            }
            Either::Right(_) => {}
        }
    }

    /// Returns the shot, if it is aimed.
    async fn time_to_pay(&self, plan: &Plan, deadline: Micros) -> Option<Shot> {
        let Some(planned) = plan.pays_at else { return std::future::pending().await };
        loop {
            let shot = plan.aimed.then(|| self.aim.borrow().shot(plan.id, deadline));
            let left = shot.map_or(planned, |shot| shot.at) - self.clock.now();
            if shot.is_none() || left <= 4 * MS {
                self.clock.sleep(left).await;
                return shot;
            }
            // The aim may move while it waits, so it looks again as the time nears.
            self.clock.sleep(left / 2).await;
        }
    }

    /// Whether it was taken, if the reply says.
    async fn pay(&self, plan: &Plan, order: &Values, shot: Option<Shot>) -> Option<bool> {
        let sent = self.clock.now();
        self.known(plan).pay_sent = Some(sent);
        self.record(sent, Actor::Buyer, Step::PaySent, plan);
        let outcome = self.service.pay(order).await;
        let (step, taken) = match &outcome {
            Ok(()) if self.service.settings.pays_later => (Step::Charged, None),
            Ok(()) => (Step::PayAccepted, Some(true)),
            Err(Failure::Refused(_)) => (Step::PayRefused, Some(false)),
            Err(Failure::NotSent(_) | Failure::TurnedAway(_)) => (Step::PayFailed, None),
            Err(Failure::Unknown(_)) => (Step::PayUnknown, None),
        };
        match &outcome {
            Err(failure) if taken.is_none() => self.failed(failure),
            _ => self.evidence.payments_answered(self.clock.now(), &[sent]),
        }
        self.record(self.clock.now(), Actor::Shop, step, plan);
        self.known(plan).paid |= taken == Some(true);
        if let Some((shot, taken)) = shot.zip(taken) {
            self.aim.borrow_mut().paid(shot, taken);
        }
        if let Err(Failure::Refused(cause)) = outcome
            && self.clock.now() < plan.deadline
        {
            self.service.turn_to_read().await;
            if self.service.read(order).await.is_ok_and(|seen| seen.status == Status::Unpaid) {
                self.failed(&Failure::Refused(format!(
                    "{cause}, for an order that was open and not yet due"
                )));
            }
        }
        taken
    }

    /// Reads from just before the deadline until the order is paid or closed, or its drain has run out.
    async fn watch(&self, plan: &Plan, order: &Values, deadline: Micros) {
        let poll = self.service.settings.poll.0;
        // With the close's time in the reply, an early close needs no early read to show.
        let mut next =
            if self.service.tells_close_time() { deadline + poll } else { plan.deadline - poll / 2 };
        loop {
            self.clock.sleep_until(next).await;
            if self.known(plan).paid {
                return;
            }
            let (sent, status) = Box::pin(self.read(plan, order, deadline)).await;
            let overdue = sent - self.audit().drain_end(plan);
            match status {
                Some(Status::Paid | Status::Closed) => return,
                Some(Status::Unpaid) if overdue > 0 => return,
                None if overdue > LAST_TRIES => return,
                // The later it is, the less each millisecond matters.
                _ => next = sent + poll.max((sent - deadline) / 20),
            }
        }
    }

    /// When the read was sent, and what it found.
    async fn read(&self, plan: &Plan, order: &Values, deadline: Micros) -> (Micros, Option<Status>) {
        self.service.turn_to_read().await;
        let sent = self.clock.now();
        let seen = self.service.read(order).await.inspect_err(|failure| self.failed(failure)).ok();
        let now = self.clock.now();
        self.known(plan).status = seen.map(|seen| seen.status);
        let step = match seen {
            None => return (sent, None),
            Some(Seen { status: Status::Unpaid, .. }) => {
                self.known(plan).last_open = sent;
                Step::SeenUnpaid
            }
            Some(Seen { status: Status::Paid, .. }) => {
                // This settles a payment whose reply did not.
                if !std::mem::replace(&mut self.known(plan).paid, true) {
                    let at = self.known(plan).pay_sent.unwrap_or(now);
                    self.record(at, Actor::Shop, Step::PayAccepted, plan);
                }
                Step::SeenPaid
            }
            Some(Seen { status: Status::Closed, closed_after, lacks_time }) => {
                if lacks_time {
                    self.failed(&Failure::Refused(
                        "http.status: a closed order's `closed_at` is missing or not a time".into(),
                    ));
                }
                self.note_close(plan, closed_after, deadline, now);
                Step::SeenClosed
            }
        };
        self.record(now, Actor::Buyer, step, plan);
        (sent, seen.map(|seen| seen.status))
    }

    /// `deadline` is the latest that the service's own can be, as `plan.deadline` is the earliest.
    fn note_close(&self, plan: &Plan, closed_after: Option<Micros>, deadline: Micros, now: Micros) {
        let Known { closed: None, last_open, paid, pay_sent, .. } = *self.known(plan) else { return };
        let creating = deadline - plan.deadline;
        let (at, error) = match closed_after {
            Some(after) => (plan.created + after, MS),
            None if now < plan.deadline => (now, 0),
            None => {
                let open_until = last_open.max(pay_sent.filter(|_| paid).unwrap_or(last_open));
                let earliest = (open_until - creating).max(plan.deadline);
                (earliest.midpoint(now), (now - earliest) / 2)
            }
        };
        // It is early only if it must have been.
        let at = if at + error >= plan.deadline { at.max(plan.deadline) } else { at };
        self.known(plan).closed = Some((at, error));
        self.record(at, Actor::Shop, Step::Closed, plan);
        if !paid {
            self.aim.borrow_mut().closed(
                deadline,
                at + if closed_after.is_some() { creating } else { creating / 2 },
                error,
            );
        }
    }

    /// A paid order can still be closed, so each is read once the closer has had time to pass it.
    pub async fn read_the_paid_again(&self, plans: &[Plan]) {
        let lateness = |plan: &Plan| Some(self.known(plan).closed?.0 - plan.deadline);
        let slowest = plans.iter().filter_map(lateness).fold(0, Micros::max);
        self.clock.sleep_until(plans.last().map_or(0, |plan| plan.deadline) + slowest + SECOND).await;
        let give_up = Cell::new(Micros::MAX);
        let read = async |plan: &Plan| {
            let Some(order) = self.known(plan).values.take() else { return };
            self.known(plan).status = None;
            while self.clock.now() < give_up.get() {
                if self.read(plan, &order, plan.deadline).await.1.is_some() {
                    return give_up.set(Micros::MAX);
                }
                give_up.update(|at| at.min(self.clock.now() + LAST_TRIES));
                self.clock.sleep(SECOND).await;
            }
        };
        stream::iter(plans)
            .for_each_concurrent(if self.service.sql.is_some() { 500 } else { 16 }, read)
            .await;
    }
}
