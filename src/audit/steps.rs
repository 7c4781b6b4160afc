//! What each step of evidence does to the audit's books.

use std::cell::RefCell;

use super::Audit;
use super::book::Terms;
use super::facts::Facts;
use super::money::Trade;
use crate::evidence::{Actor, Event, Recorder, Step};
use crate::ports::{Error, OrderId};
use crate::result::FailedRequests;
use crate::scenario::Target;
use crate::time::Micros;

impl Audit {
    fn mark(&mut self, ids: &[OrderId], new: Facts) {
        ids.iter().for_each(|&id| _ = self.book.mark(id, new));
    }

    pub fn note_failure(&mut self, at: Micros, server: Target, message: &str) {
        match self.failed_requests.iter_mut().find(|failure| failure.server == server) {
            _ if self.outages.excuses_failure(server, at) => {}
            Some(failure) => failure.count += 1,
            None => self.failed_requests.push(FailedRequests { server, count: 1, first: message.into() }),
        }
    }

    fn mark_trades(&mut self, ids: &[OrderId], new: Trade) {
        ids.iter().for_each(|&id| self.money.mark(id, new));
    }

    fn note(&mut self, Event { at, step, actor }: Event, ids: &[OrderId]) {
        match step {
            Step::Loaded => {
                self.mark(ids, Facts::INSERT_SENT | Facts::CHECKED_OUT);
                self.pending.add(if self.has_timers { 0 } else { ids.len() as i64 });
            }
            Step::LoadedPaid => ids.iter().for_each(|&id| _ = self.end_order(id, Facts::PAID)),
            Step::LoadedClosed => {
                ids.iter().for_each(|&id| _ = self.end_order(id, Facts::CLOSED | Facts::TIMED))
            }
            Step::InsertSent => self.mark(ids, Facts::INSERT_SENT),
            Step::Inserted if !self.has_timers => self.pending.add(ids.len() as i64),
            Step::ArmSent if actor == Actor::Shop => self.service.arming(at, ids.len() as i64),
            Step::Armed => self.armed(at, actor, ids),
            Step::CheckedOut => self.checkout_ended(at, ids, Facts::CHECKED_OUT),
            Step::CheckoutFailed => self.checkout_ended(at, ids, Facts::FAILED),
            Step::Deduplicated | Step::Voided => {
                for &id in ids {
                    self.book.change(id, |facts| (facts - Facts::INSERT_SENT) | Facts::FAILED);
                }
            }
            Step::PayAccepted => ids.iter().for_each(|&id| self.paid(id, at)),
            Step::PayRefused | Step::ChargeRefused => self.mark(ids, Facts::REFUSED),
            Step::Charged => ids.iter().for_each(|&id| self.charged(id, at)),
            Step::Refunded => self.mark_trades(ids, Trade::REFUNDED),
            Step::CallbacksEnded => self.mark_trades(ids, Trade::CALLBACKS_ENDED),
            Step::CallbackFoundClosed => {
                for &id in ids {
                    self.money.too_late.entry(id).or_insert(at);
                }
            }
            Step::Fired => ids.iter().for_each(|&id| self.fired(id)),
            Step::TimerCancelled => {
                ids.iter().for_each(|&id| self.fired(id));
                self.mark(ids, Facts::HANDLED);
            }
            Step::Closed => ids.iter().for_each(|&id| self.closed(id, at)),
            Step::Handled => self.mark(ids, Facts::HANDLED),
            Step::Reminded(stage) => {
                for &id in ids {
                    let Some(age) = self.book.terms(id).map(|terms| at - self.created(terms)) else {
                        continue;
                    };
                    self.reminders.sent(id, stage, age, self.clock_error, self.measured.contains(&id));
                }
            }
            Step::SetAside => self.set_aside.extend(ids),
            // The rest only tell an order's story.
            _ => {}
        }
    }

    fn armed(&mut self, at: Micros, actor: Actor, ids: &[OrderId]) {
        if actor == Actor::Shop {
            self.service.arming(at, -(ids.len() as i64));
        }
        let before = ids.iter().map(|&id| self.book.mark(id, Facts::ARMED));
        self.pending
            .add(before.filter(|facts| !facts.intersects(Facts::ARMED | Facts::FIRED)).count() as i64);
    }

    fn checkout_ended(&mut self, at: Micros, ids: &[OrderId], outcome: Facts) {
        self.mark(ids, outcome);
        for &id in ids.iter().filter(|&&id| !self.book.facts(id).contains(Facts::REPEAT)) {
            let Some(planned) = self.book.terms(id).map(|terms| self.created(terms)) else { continue };
            let succeeded = outcome.contains(Facts::CHECKED_OUT);
            self.service.checkout_ended(planned, at, succeeded, self.outages.excuses_service(planned));
        }
    }

    fn charged(&mut self, id: OrderId, at: Micros) {
        // Terms are never forgotten before the deadline.
        let in_time = self.book.terms(id).is_some_and(|terms| at <= terms.deadline());
        self.money.mark(id, if in_time { Trade::CHARGED | Trade::IN_TIME } else { Trade::CHARGED });
    }

    fn fired(&mut self, id: OrderId) {
        let facts = self.book.mark(id, Facts::FIRED);
        if facts.contains(Facts::ARMED) && !facts.contains(Facts::FIRED) {
            self.pending.add(-1);
        }
    }

    /// Marks the order, and returns whether it was open until now.
    fn end_order(&mut self, id: OrderId, how: Facts) -> bool {
        let was_open = self.book.mark(id, how).is_open();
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
    pub(super) fn time_close(&mut self, id: OrderId, terms: Terms, at: Micros) {
        let in_drain = at <= self.drain().end(terms);
        let facts = self.book.facts(id);
        if facts.intersects(Facts::TIMED | Facts::OVERSTAYED) {
            return;
        }
        if !in_drain {
            self.book.mark(id, if facts.contains(Facts::PAID) { Facts::TIMED } else { Facts::OVERSTAYED });
            return;
        }
        let lateness = at - terms.deadline();
        self.book
            .mark(id, if lateness < -self.clock_error { Facts::TIMED | Facts::EARLY } else { Facts::TIMED });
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

    fn request_failed(&self, at: Micros, error: &Error) {
        self.borrow_mut().note_failure(at, Target::Server(error.server), &error.message);
    }
}
