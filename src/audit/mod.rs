//! Turns evidence into violations, latencies and witnesses.
//!
//! Steps are tallied as they happen. The verdict on each order waits for the store's own rows,
//! in `settle`, so a closer is never taken at its word.

mod backlog;
mod book;
mod db_load;
mod facts;
mod money;
mod outages;
mod reminders;
mod service;
mod settle;
mod snapshot;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;

pub use db_load::DbSamples;
pub use outages::Moment;
pub use settle::Settlement;
pub use snapshot::Snapshot;

use crate::evidence::Plan;

use crate::ports::OrderId;
use crate::result::{Distribution, FailedRequests, LatencyTally};
use crate::scenario::{Scenario, Schedule, Span};
use crate::time::{Micros, SECOND};
use backlog::Backlog;
use book::{Book, Need, Terms};
use facts::Facts;
use money::Money;
use outages::Outages;
use reminders::Reminders;
use service::Service;

pub struct Audit {
    schedule: Schedule,
    book: Book,
    begun: u64,
    measured: Range<OrderId>,
    /// Every order from the first measured one up to here has been seen to its end.
    followed_to: OrderId,
    clock_error: Micros,
    traffic_end: Option<Micros>,
    latency: LatencyTally,
    latency_by_timeout: Vec<LatencyTally>,
    backlog: Backlog,
    service: Service,
    money: Money,
    reminders: Reminders,
    outages: Outages,
    set_aside: rustc_hash::FxHashSet<OrderId>,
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
            begun: 0,
            measured: 0..0,
            followed_to: 0,
            clock_error: 0,
            traffic_end: None,
            latency: LatencyTally::default(),
            latency_by_timeout: schedule.timeouts.iter().map(|_| LatencyTally::default()).collect(),
            backlog: Backlog::new(&schedule),
            service: Service::new(settings),
            money: Money::default(),
            reminders: Reminders::new(settings),
            outages: Outages::new(settings, &schedule),
            set_aside: Default::default(),
            pending: Gauge::default(),
            has_timers,
            scans: Vec::new(),
            failed_requests: Vec::new(),
            recent_closes: None,
            abandoned: Vec::new(),
            schedule,
        }
    }

    pub fn drain_end(&self, plan: &Plan) -> Micros {
        self.drain().end(self.terms_of(plan))
    }

    /// What is planned before this instant will be loaded, not served.
    pub fn skip_to(&mut self, at: Micros) {
        self.service.skip_to(at);
        self.backlog.skipped_to = at;
    }

    /// Whether the order is neither paid nor closed, and its deadline not before this instant.
    pub fn is_open_at(&self, id: OrderId, at: Micros) -> bool {
        self.book.facts(id).is_open() && self.book.terms(id).is_some_and(|terms| at <= terms.deadline())
    }

    pub fn allow_clock_error(&mut self, error: Micros) {
        self.clock_error = error;
    }

    /// Takes each plan once, by rising id. The ids between are other shards'.
    pub fn begin(&mut self, plans: &[Plan]) {
        for plan in plans {
            let mut facts = Facts::empty();
            facts.set(Facts::AIMED, plan.aimed);
            facts.set(Facts::COUPON, plan.coupon);
            facts.set(Facts::REPEAT, plan.repeat);
            let terms = self.terms_of(plan);
            (self.book.len()..plan.id).for_each(|_| self.book.add(Facts::ELSEWHERE, terms));
            self.book.add(facts, terms);
            self.begun += 1;
            if !plan.repeat && !self.outages.excuses_service(plan.created) {
                self.service.order_planned(plan.created);
            }
            if plan.created < 0 {
                self.measured.start = plan.id + 1;
            }
            if plan.created < self.schedule.duration {
                self.measured.end = plan.id + 1;
            }
        }
    }

    /// Takes the fault's position in the scenario's list.
    pub fn fault(&mut self, index: usize, moment: Moment, at: Micros) {
        self.outages.note(index, moment, at);
    }

    /// The process that held the timers has died.
    pub fn timers_lost(&mut self) {
        self.pending.level = 0;
        self.book.unmark_all(Facts::ARMED | Facts::FIRED);
    }

    pub fn dispatched(&mut self, planned: Micros, now: Micros, requests: usize) {
        self.service.dispatched(planned, now, requests);
    }

    pub fn checkout_state(&self, id: OrderId) -> CheckoutState {
        match self.book.facts(id) {
            facts if facts.contains(Facts::CHECKED_OUT) => CheckoutState::Done,
            facts if facts.contains(Facts::FAILED) => CheckoutState::Failed,
            _ => CheckoutState::UnderWay,
        }
    }

    /// What lies behind each percentile but the row's own lateness, by the figure's name.
    pub fn histograms(&self) -> BTreeMap<String, Distribution> {
        let timeouts = self.schedule.timeouts.iter().zip(&self.latency_by_timeout);
        let timeouts = timeouts.map(|(&timeout, tally)| (format!("by_timeout.{}", Span(timeout)), tally));
        let stages =
            self.reminders.stages.iter().map(|(after, tally)| (format!("by_reminder.{after}"), tally));
        let latencies = timeouts.chain(stages).map(|(name, tally)| (name, &tally.distribution));
        let checkout = [("create".into(), &self.service.create), ("pay".into(), &self.service.pay)];
        latencies.chain(checkout).map(|(name, times)| (name, times.clone())).collect()
    }

    /// The mean time from one scan to the next, if the closer scans.
    pub fn scan_period(&self) -> Option<Micros> {
        let due = self.schedule.closing();
        let from = self.scans.partition_point(|&at| at <= due.start).saturating_sub(1);
        let scans = &self.scans[from.min(self.scans.len().saturating_sub(2))..];
        let gaps = scans.len().checked_sub(1).filter(|&gaps| gaps > 0)?;
        Some(((scans[gaps] - scans[0]) / gaps as Micros).max(1))
    }

    /// From the first measured deadline to the last, in whole scan periods and at least two.
    pub fn load_window(&self) -> Range<Micros> {
        let due = self.schedule.closing();
        // If even the first close is late, as at a delay level that is too long, so is the load.
        let least_late =
            self.latency.least().map(|least| least - self.schedule.grace).filter(|&late| late > SECOND);
        let (start, length) = (due.start + least_late.unwrap_or(0), due.end - due.start);
        start
            ..start
                + self.scan_period().map_or(length, |period| ((length + period / 2) / period).max(2) * period)
    }

    /// Whether traffic may stop: every measured order has been seen to its end.
    pub fn has_measured_all(&mut self, now: Micros) -> bool {
        let drain = self.drain();
        self.book.forget(|id, facts, terms| {
            if !drain.has_ended(facts, terms, now) {
                let waits_for_last_fault = now > terms.deadline() + drain.length;
                return if waits_for_last_fault { Need::TermsApart } else { Need::Everything };
            }
            if facts.is_open() && self.abandoned.len() < 10_000 {
                self.abandoned.push((id, terms.deadline()));
            }
            Need::Nothing
        });
        let waiting = self
            .book
            .unsettled(self.followed_to.max(self.measured.start))
            .find(|&(_, facts, terms)| !drain.has_ended(facts, terms, now));
        self.followed_to = waiting.map_or(self.book.len(), |(id, ..)| id);
        let one_scan_only = self.scans.len() == 1 || (self.scans.is_empty() && !self.has_timers);
        let window_over = !one_scan_only && now >= self.load_window().end.max(self.schedule.due().end);
        (self.followed_to >= self.measured.end && window_over && now >= self.outages.healed)
            || now >= self.schedule.horizon
    }

    pub fn end_traffic(&mut self, now: Micros) {
        self.traffic_end = Some(now);
        self.followed_to = 0;
    }

    /// Whether the orders that were overdue when traffic stopped, or met a fault, have been seen to their end.
    pub fn has_followed_all(&mut self, now: Micros) -> bool {
        let drain = self.drain();
        let waiting = self
            .book
            .unsettled(self.followed_to)
            .find(|&(_, facts, terms)| self.follows(terms) && !drain.has_ended(facts, terms, now));
        self.followed_to = waiting.map_or(self.book.len(), |(id, ..)| id);
        waiting.is_none()
    }

    fn follows(&self, terms: Terms) -> bool {
        self.traffic_end.is_none_or(|end| terms.deadline() <= end)
            || self.created(terms) <= self.outages.healed
    }

    fn created(&self, terms: Terms) -> Micros {
        terms.deadline() - self.schedule.timeouts[terms.timeout_index()]
    }

    fn drain(&self) -> Drain {
        Drain { length: self.schedule.drain, not_before: self.outages.healed }
    }

    fn terms_of(&self, plan: &Plan) -> Terms {
        let timeout = plan.deadline - plan.created;
        Terms::new(plan.deadline, self.schedule.timeouts.partition_point(|&other| other < timeout))
    }
}

/// How long an overdue order is waited for.
#[derive(Clone, Copy)]
struct Drain {
    length: Micros,
    not_before: Micros,
}

impl Drain {
    fn end(self, terms: Terms) -> Micros {
        terms.deadline().max(self.not_before) + self.length
    }

    fn has_ended(self, facts: Facts, terms: Terms, now: Micros) -> bool {
        (now >= terms.deadline() && facts.is_finished()) || now > self.end(terms)
    }
}
