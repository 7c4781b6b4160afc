//! The final verdict on each order, from what its buyer was told and what the store holds.

use super::book::Terms;
use super::facts::Facts;
use super::money::Trade;
use super::{Audit, DbSamples};
use crate::evidence::Plan;
use crate::ports::OrderId;
use crate::ports::db::{Status, StoredOrder};
use crate::result::{Causes, Interval, Outage, Row, Timeline, TimeoutFigures, Violation, WITNESSES, Witness};
use crate::scenario::{LateCallback, Server, Span, Target};
use crate::time::{Micros, to_ms, to_seconds};

pub struct Settlement<'a> {
    audit: &'a mut Audit,
    row: &'a mut Row,
    /// Gives back the plan of an order whose terms were forgotten.
    plan: &'a dyn Fn(OrderId) -> Option<Plan>,
    end: Micros,
    next: OrderId,
}

impl<'a> Settlement<'a> {
    pub fn new(
        audit: &'a mut Audit,
        row: &'a mut Row,
        plan: &'a dyn Fn(OrderId) -> Option<Plan>,
        end: Micros,
    ) -> Self {
        Self { audit, row, plan, end, next: 0 }
    }

    /// Takes the store's rows by rising id.
    pub fn stored(&mut self, order: StoredOrder) {
        self.missing_up_to(order.id);
        let facts = self.audit.book.facts(order.id);
        if facts.contains(Facts::REPEAT) && self.next == order.id {
            self.convict(order.id, Violation::DuplicateOrder, facts);
        }
        self.row.figures.load.table_rows += 1;
        self.judge(order.id, Some(order));
        self.next = order.id + 1;
    }

    fn missing_up_to(&mut self, end: OrderId) {
        (self.next..end).for_each(|id| self.judge(id, None));
    }

    fn terms(&self, id: OrderId) -> Terms {
        let replanned = || self.audit.terms_of(&(self.plan)(id).expect("a begun order has a plan"));
        self.audit.book.terms(id).unwrap_or_else(replanned)
    }

    fn judge(&mut self, id: OrderId, stored: Option<StoredOrder>) {
        let facts = self.audit.book.facts(id);
        if facts.contains(Facts::REPEAT) && stored.is_none() {
            return;
        }
        // A payment written after the close, as when an order is reopened, was not overwritten.
        let paid = facts.contains(Facts::PAID)
            || stored.is_some_and(|order| order.was_paid && order.status == Status::Closed);
        let status = stored.map(|order| order.status);
        if let Some(at) = stored.and_then(|order| order.closed_at).filter(|_| !facts.contains(Facts::TIMED)) {
            self.audit.book.mark(id, if paid { Facts::PAID } else { Facts::empty() });
            self.audit.time_close(id, self.terms(id), at);
        }
        let facts = self.audit.book.facts(id);
        let closed = status == Some(Status::Closed);
        let overstayed = facts.contains(Facts::OVERSTAYED);
        let never_closed =
            (overstayed || status == Some(Status::Unpaid)) && self.count_unclosed(id, overstayed);

        let releases = u8::from(closed);
        let expected = (releases, releases * u8::from(facts.contains(Facts::COUPON)), releases);
        let misreleased =
            |order: StoredOrder| (order.stock_returns, order.coupon_returns, order.notices) != expected;
        let (trade, closed_at) = (self.audit.money.trade(id), stored.and_then(|order| order.closed_at));
        let cancelled = closed_at.is_some() && (paid || trade.contains(Trade::IN_TIME));
        if cancelled {
            self.count_cause(id, facts, paid);
        }
        let unaccounted = trade.contains(Trade::CHARGED)
            && !trade.contains(Trade::REFUNDED)
            && status != Some(Status::Paid);
        // While an order is not yet due, a closer that asks the gateway may still find the charge.
        let beyond_help = trade.contains(Trade::CALLBACKS_ENDED)
            || (closed && self.row.settings.gateway.late == LateCallback::Ignore);
        let kept = unaccounted && beyond_help && (closed || never_closed);
        if !self.audit.outages.is_empty() && (closed || never_closed) {
            let terms = self.terms(id);
            let wait = self.audit.created(terms)..terms.deadline() + self.row.settings.timer_shift();
            self.audit.outages.settle(wait, closed_at.filter(|_| !never_closed));
        }

        let (owed_all, measured) = (
            never_closed || (closed && !paid && !facts.contains(Facts::EARLY)),
            self.audit.measured.contains(&id),
        );
        let misreminded = stored.is_some_and(|order| self.audit.reminders.settle(order, owed_all, measured));
        for (violation, found) in [
            (Violation::WrongReminder, misreminded),
            (Violation::WronglyCancelled, cancelled),
            (Violation::MoneyKept, kept),
            (Violation::ClosedEarly, facts.contains(Facts::EARLY)),
            (Violation::NeverClosed, never_closed),
            (Violation::WrongRelease, stored.is_some_and(misreleased)),
        ] {
            if found {
                self.convict(id, violation, facts);
            }
        }
        if self.audit.measured.contains(&id) {
            let orders = &mut self.row.figures.orders;
            orders.measured += 1;
            orders.failed += u64::from(facts.contains(Facts::FAILED));
            orders.paid += u64::from(status == Some(Status::Paid));
            orders.paid_late += u64::from(facts.contains(Facts::PAID_LATE));
            orders.closed += u64::from(closed);
            orders.refused += u64::from(facts.contains(Facts::REFUSED));
            orders.refunded += u64::from(trade.contains(Trade::REFUNDED));
            orders.awaiting_callback += u64::from(unaccounted && !beyond_help);
            orders.set_aside += u64::from(self.audit.set_aside.contains(&id));
        }
    }

    fn count_cause(&mut self, id: OrderId, facts: Facts, paid: bool) {
        let callback_lateness =
            self.audit.money.too_late.get(&id).map(|at| to_ms(at - self.terms(id).deadline()));
        let figures = &mut self.row.figures;
        let mut unmeasured = Causes::default();
        let causes = if self.audit.measured.contains(&id) {
            &mut figures.wrongly_cancelled_by
        } else {
            &mut unmeasured
        };
        match callback_lateness {
            _ if paid => causes.overwritten += 1,
            _ if facts.contains(Facts::EARLY) => causes.early_close += 1,
            None => causes.lost_callback += 1,
            Some(late) => {
                causes.late_callback += 1;
                figures.grace_needed_ms = Some(figures.grace_needed_ms.unwrap_or(0.0).max(late.ceil()));
            }
        }
    }

    /// Counts an order left open as overdue and slow. Returns whether its drain ran out.
    fn count_unclosed(&mut self, id: OrderId, overstayed: bool) -> bool {
        let terms = self.terms(id);
        let drain_end = self.audit.drain().end(terms);
        self.audit.backlog.was_overdue(terms.deadline(), drain_end.min(self.end));
        if self.audit.measured.contains(&id) && terms.deadline() < self.end {
            self.audit.latency.unclosed += 1;
            self.audit.latency_by_timeout[terms.timeout_index()].unclosed += 1;
        }
        overstayed || drain_end < self.end
    }

    fn convict(&mut self, order: OrderId, violation: Violation, facts: Facts) {
        let figures = &mut self.row.figures;
        let measured = self.audit.measured.contains(&order);
        if measured && facts.contains(Facts::AIMED) {
            figures.aimed_violations.add(violation);
        }
        let counts = if measured { &mut figures.violations } else { &mut figures.unmeasured_violations };
        counts.add(violation);
        if counts.get(violation) <= WITNESSES {
            self.row.witnesses.push(Witness { order, violation, measured, history: None });
        }
    }

    pub fn finish(mut self, db: &DbSamples, timer_server: Option<Server>) {
        self.missing_up_to(self.audit.book.len());
        let Self { audit, row, end, .. } = self;
        let traffic_end = audit.traffic_end.unwrap_or(end);
        row.witnesses.sort_by_key(|witness| (witness.violation, !witness.measured));
        let undisturbed = audit.schedule.due().start.max(audit.outages.recovered())..traffic_end;
        row.steady = !audit.backlog.is_growing(undisturbed, audit.scan_period());
        row.faults = audit.outages.results();
        row.figures.recovery_ms = Outage::longest_recovery_ms(&row.faults);
        row.slowest_server = Target::Server(
            timer_server.filter(|_| audit.service.waited_on_timers(end)).unwrap_or(Server::Db),
        );
        row.failed_requests = audit.failed_requests.clone();
        row.latency_us = audit.latency.distribution.clone();

        let figures = &mut row.figures;
        figures.latency_ms = audit.latency.summary();
        if audit.schedule.timeouts.len() > 1 {
            for (&timeout, tally) in audit.schedule.timeouts.iter().zip(&audit.latency_by_timeout) {
                figures
                    .by_timeout
                    .insert(Span(timeout).to_string(), TimeoutFigures { latency_ms: tally.summary() });
            }
        }
        figures.by_reminder = audit.reminders.figures();
        figures.load.target_qps = row.settings.load.qps;
        figures.load.achieved_qps = audit.service.achieved_qps(traffic_end);
        figures.load.served = audit.service.served_share();
        figures.load.peak_pending = audit.pending.peak as u64;
        figures.checkout_ms = audit.service.checkout_times();
        figures.db = db.load(&audit.load_window());
        figures.harness_ms.dispatch_p99 = audit.service.dispatch_p99_ms();
        figures.harness_ms.clock_error = to_ms(audit.clock_error);
        figures.cost.orders = audit.begun;

        let step_s = to_seconds(audit.backlog.step);
        let scan_period_s = audit.scan_period().map(to_seconds);
        let intervals = audit.backlog.timeline(end).map(|(span, overdue, latency_us)| Interval {
            start_s: to_seconds(span.start),
            overdue: (overdue * 1e3).round() / 1e3,
            db_busy: db.rate(&span, |counters| counters.busy_s),
            db_statements_per_s: db.rate(&span, |counters| counters.statements),
            db_rows_read_per_s: db.rate(&span, |counters| counters.rows_read),
            db_rows_written_per_s: db.rate(&span, |counters| counters.rows_written),
            latency_us,
        });
        row.timeline = Timeline { step_s, scan_period_s, intervals: intervals.collect() };
    }
}
