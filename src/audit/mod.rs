//! Turns evidence into violations, latencies and witnesses.
//!
//! Steps are tallied as they happen. The verdict on each order waits for the store's own rows,
//! in `settle`, so a closer is never taken at its word.

mod backlog;
mod book;
mod db_load;
mod latency;
mod service;
mod settle;
mod snapshot;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::ops::Range;

pub use db_load::DbSamples;
pub use settle::Settlement;
pub use snapshot::Snapshot;

use crate::evidence::Plan;
use crate::evidence::{Event, Recorder, Step};
use crate::ports::{Error, OrderId};
use crate::result::FailedRequests;
use crate::scenario::{Scenario, Schedule};
use crate::time::Micros;
use backlog::Backlog;
use book::{Book, Facts, Terms};
use latency::LatencyTally;
use service::Service;

pub struct Audit {
    schedule: Schedule,
    book: Book,
    measured: Range<OrderId>,
    /// Every order from the first measured one up to here has been seen to its end.
    followed_to: OrderId,
    clock_error: Micros,
    traffic_end: Option<Micros>,
    latency: LatencyTally,
    latency_by_timeout: Vec<LatencyTally>,
    backlog: Backlog,
    service: Service,
    /// Armed timers or, for a strategy with none, open orders.
    pending: Gauge,
    has_timers: bool,
    scans: Vec<Micros>,
    failed_requests: Vec<FailedRequests>,
    /// Kept only once a snapshot has been asked for.
    recent_closes: Option<Vec<Micros>>,
    /// The first orders that were still open when their drain ran out, with their deadlines.
    abandoned: Vec<(OrderId, Micros)>,
}

#[derive(Default)]
struct Gauge {
    level: i64,
    peak: i64,
}

impl Gauge {
    fn add(&mut self, change: i64) {
        self.level += change;
        self.peak = self.peak.max(self.level);
    }
}

/// Whether a buyer has an order to pay for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CheckoutState {
    UnderWay,
    Done,
    Failed,
}

impl Audit {
    pub fn new(settings: &Scenario, has_timers: bool) -> Self {
        let schedule = Schedule::of(settings);
        Self {
            book: Book::default(),
            measured: 0..0,
            followed_to: 0,
            clock_error: 0,
            traffic_end: None,
            latency: LatencyTally::default(),
            latency_by_timeout: schedule.timeouts.iter().map(|_| LatencyTally::default()).collect(),
            backlog: Backlog::new(&schedule),
            service: Service::new(settings),
            pending: Gauge::default(),
            has_timers,
            scans: Vec::new(),
            failed_requests: Vec::new(),
            recent_closes: None,
            abandoned: Vec::new(),
            schedule,
        }
    }

    pub fn allow_clock_error(&mut self, error: Micros) {
        self.clock_error = error;
    }

    /// Takes each plan once, by rising id.
    pub fn begin(&mut self, plans: &[Plan]) {
        for plan in plans {
            let mut facts = Facts::empty();
            facts.set(Facts::AIMED, plan.aimed);
            facts.set(Facts::COUPON, plan.coupon);
            self.book.add(facts, self.terms_of(plan));
            self.service.order_planned(plan.created);
            if plan.created < 0 {
                self.measured.start = plan.id + 1;
            }
            if plan.created < self.schedule.duration {
                self.measured.end = plan.id + 1;
            }
        }
    }

    pub fn dispatched(&mut self, planned: Micros, now: Micros, requests: usize) {
        self.service.dispatched(planned, now, requests);
    }

    pub fn checkout_state(&self, id: OrderId) -> CheckoutState {
        match self.book.facts.get(id as usize) {
            Some(facts) if facts.contains(Facts::CHECKED_OUT) => CheckoutState::Done,
            Some(facts) if facts.contains(Facts::FAILED) => CheckoutState::Failed,
            _ => CheckoutState::UnderWay,
        }
    }

    /// The mean time from one scan to the next, if the closer scans.
    pub fn scan_period(&self) -> Option<Micros> {
        let due = self.schedule.due();
        let from = self.scans.partition_point(|&at| at <= due.start).saturating_sub(1);
        let scans = &self.scans[from.min(self.scans.len().saturating_sub(2))..];
        let gaps = scans.len().checked_sub(1).filter(|&gaps| gaps > 0)?;
        Some(((scans[gaps] - scans[0]) / gaps as Micros).max(1))
    }

    /// From the first measured deadline to the last, in whole scan periods and at least two.
    pub fn load_window(&self) -> Range<Micros> {
        let due = self.schedule.due();
        let length = due.end - due.start;
        due.start
            ..due.start
                + self.scan_period().map_or(length, |period| ((length + period / 2) / period).max(2) * period)
    }

    /// Whether traffic may stop: every measured order has been seen to its end.
    pub fn has_measured_all(&mut self, now: Micros) -> bool {
        let drain = self.drain();
        self.book.forget_while(|id, facts, terms| {
            let ended = drain.has_ended(facts, terms, now);
            if ended && facts.is_open() && self.abandoned.len() < 10_000 {
                self.abandoned.push((id, terms.deadline()));
            }
            ended
        });
        let waiting = self
            .book
            .unsettled(self.followed_to.max(self.measured.start))
            .find(|&(_, facts, terms)| !drain.has_ended(facts, terms, now));
        self.followed_to = waiting.map_or(self.book.facts.len() as OrderId, |(id, ..)| id);
        let one_scan_only = self.scans.len() == 1 || (self.scans.is_empty() && !self.has_timers);
        let window_over = !one_scan_only && now >= self.load_window().end.max(self.schedule.due().end);
        (self.followed_to >= self.measured.end && window_over) || now >= self.schedule.horizon
    }

    pub fn end_traffic(&mut self, now: Micros) {
        self.traffic_end = Some(now);
        self.followed_to = 0;
    }

    /// Whether the orders that were overdue when traffic stopped have been seen to their end.
    pub fn has_followed_all(&mut self, now: Micros) -> bool {
        let drain = self.drain();
        let waiting = self
            .book
            .unsettled(self.followed_to)
            .find(|&(_, facts, terms)| self.follows(terms) && !drain.has_ended(facts, terms, now));
        self.followed_to = waiting.map_or(self.followed_to, |(id, ..)| id);
        waiting.is_none()
    }

    fn follows(&self, terms: Terms) -> bool {
        self.traffic_end.is_none_or(|end| terms.deadline() <= end)
    }

    fn drain(&self) -> Drain {
        Drain { length: self.schedule.drain }
    }

    fn terms_of(&self, plan: &Plan) -> Terms {
        let timeout = plan.deadline - plan.created;
        Terms::new(plan.deadline, self.schedule.timeouts.partition_point(|&other| other < timeout))
    }

    fn mark(&mut self, ids: &[OrderId], new: Facts) {
        ids.iter().for_each(|&id| self.book.facts[id as usize].insert(new));
    }

    fn note(&mut self, Event { at, step, .. }: Event, ids: &[OrderId]) {
        match step {
            Step::InsertSent => self.mark(ids, Facts::INSERT_SENT),
            Step::Inserted if self.has_timers => self.service.arming(at, ids.len() as i64),
            Step::Inserted => self.pending.add(ids.len() as i64),
            Step::Armed => {
                self.service.arming(at, -(ids.len() as i64));
                self.pending.add(ids.len() as i64);
                self.mark(ids, Facts::ARMED);
            }
            Step::CheckedOut => self.checkout_ended(at, ids, Facts::CHECKED_OUT),
            Step::CheckoutFailed => self.checkout_ended(at, ids, Facts::FAILED),
            Step::PayAccepted => ids.iter().for_each(|&id| self.paid(id, at)),
            Step::PayRefused => self.mark(ids, Facts::REFUSED),
            Step::Fired => ids.iter().for_each(|&id| self.fired(id)),
            Step::Closed => ids.iter().for_each(|&id| self.closed(id, at)),
            Step::Handled => self.mark(ids, Facts::HANDLED),
            Step::PaySent
            | Step::PayFailed
            | Step::PayUnknown
            | Step::ReadUnpaid
            | Step::ReadFinished
            | Step::CloseSent => {}
        }
    }

    fn checkout_ended(&mut self, at: Micros, ids: &[OrderId], outcome: Facts) {
        self.mark(ids, outcome);
        for terms in ids.iter().filter_map(|&id| self.book.terms(id)) {
            let planned = terms.deadline() - self.schedule.timeouts[terms.timeout_index()];
            self.service.checkout_ended(planned, at, outcome.contains(Facts::CHECKED_OUT));
        }
    }

    fn fired(&mut self, id: OrderId) {
        let facts = &mut self.book.facts[id as usize];
        if self.has_timers && !facts.contains(Facts::FIRED) {
            self.pending.add(-1);
        }
        facts.insert(Facts::FIRED);
    }

    /// Marks the order, and returns whether it was open until now.
    fn end_order(&mut self, id: OrderId, how: Facts) -> bool {
        let facts = &mut self.book.facts[id as usize];
        let was_open = facts.is_open();
        facts.insert(how);
        if was_open && !self.has_timers {
            self.pending.add(-1);
        }
        was_open
    }

    fn paid(&mut self, id: OrderId, at: Micros) {
        if !self.end_order(id, Facts::PAID) {
            return;
        }
        // An open order's terms are forgotten only once its drain has run out.
        let late = match self.book.terms(id) {
            Some(terms) if at <= terms.deadline() => return,
            Some(terms) if at <= self.drain().end(terms) => {
                self.backlog.was_overdue(terms.deadline(), at);
                Facts::PAID_LATE
            }
            _ => Facts::PAID_LATE | Facts::OVERSTAYED,
        };
        self.mark(&[id], late);
    }

    fn closed(&mut self, id: OrderId, at: Micros) {
        self.end_order(id, Facts::CLOSED);
        if let Some(terms) = self.book.terms(id) {
            self.time_close(id, terms, at);
        }
    }

    /// Judges the time of an order's first close.
    fn time_close(&mut self, id: OrderId, terms: Terms, at: Micros) {
        let in_drain = at <= self.drain().end(terms);
        let facts = &mut self.book.facts[id as usize];
        if facts.intersects(Facts::TIMED | Facts::OVERSTAYED) {
            return;
        }
        if !in_drain {
            facts.insert(if facts.contains(Facts::PAID) { Facts::TIMED } else { Facts::OVERSTAYED });
            return;
        }
        let lateness = at - terms.deadline();
        facts.insert(Facts::TIMED);
        facts.set(Facts::EARLY, lateness < -self.clock_error);
        if !facts.contains(Facts::PAID) {
            self.backlog.was_overdue(terms.deadline(), at);
        }
        self.backlog.closed(at, lateness);
        self.recent_closes.iter_mut().for_each(|closes| closes.push(lateness));
        if self.measured.contains(&id) {
            self.latency.record(lateness);
            self.latency_by_timeout[terms.timeout_index()].record(lateness);
        }
    }
}

/// How long an overdue order is waited for.
#[derive(Clone, Copy)]
struct Drain {
    length: Micros,
}

impl Drain {
    fn end(self, terms: Terms) -> Micros {
        terms.deadline() + self.length
    }

    fn has_ended(self, facts: Facts, terms: Terms, now: Micros) -> bool {
        (now >= terms.deadline() && facts.is_finished()) || now > self.end(terms)
    }
}

impl Recorder for RefCell<Audit> {
    fn record(&self, event: Event, orders: &[OrderId]) {
        self.borrow_mut().note(event, orders);
    }

    fn payments_answered(&self, at: Micros, planned: &[Micros]) {
        let service = &mut self.borrow_mut().service;
        planned.iter().for_each(|&planned| service.payment_ended(planned, at));
    }

    fn scan_began(&self, at: Micros) {
        let mut audit = self.borrow_mut();
        if audit.traffic_end.is_none() {
            audit.scans.push(at);
        }
    }

    fn request_failed(&self, _at: Micros, error: &Error) {
        let failures = &mut self.borrow_mut().failed_requests;
        match failures.iter_mut().find(|failure| failure.server == error.server) {
            Some(failure) => failure.count += 1,
            None => {
                failures.push(FailedRequests { server: error.server, count: 1, first: error.message.clone() })
            }
        }
    }
}
