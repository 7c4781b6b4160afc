//! Keeps the timers in the shop's own memory.

use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;
use rustc_hash::FxHashSet;

use super::{Definition, Strategy, TimerStore};
use crate::alarms::Alarms;
use crate::evidence::{Actor, Step};
use crate::ports::db::Search;
use crate::ports::{OrderId, Result};
use crate::shop::{Closer, Context, Timer, Timers};
use crate::time::{MS, Micros};

pub const DEFINITION: Definition = Definition {
    name: "delay-queue",
    summary: "Keeps a timer for each order in the shop's own memory",
    store: TimerStore::Memory,
    objection: |_| None,
    takes_any_delay: true,
    build: |_| Rc::new(DelayQueue::default()),
};

#[derive(Default)]
struct DelayQueue {
    waiting: Alarms,
    /// Passed over when their time comes.
    cancelled: RefCell<FxHashSet<OrderId>>,
}

#[async_trait(?Send)]
impl Timers for DelayQueue {
    async fn arm(&self, timers: &[Timer]) -> Result<()> {
        self.waiting.set(timers.iter().map(|timer| (timer.due, timer.id)));
        Ok(())
    }

    async fn cancel(&self, ids: &[OrderId]) -> Result<bool> {
        self.cancelled.borrow_mut().extend(ids);
        Ok(true)
    }
}

#[async_trait(?Send)]
impl Strategy for DelayQueue {
    fn timers(self: Rc<Self>, _context: &Context) -> Option<Rc<dyn Timers>> {
        Some(self)
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        let context = &closer.context;
        if context.settings.delay_queue.reload && closer.instance == 0 {
            self.reload(closer).await?;
        }
        loop {
            self.waiting.wait(&*context.runtime, MS).await;
            let worker = closer.worker().await;
            let mut due = self.waiting.take_due(context.now(), closer.batch());
            if context.settings.payment.cancel_timer {
                due.retain(|id| !self.cancelled.borrow_mut().remove(id));
            }
            if !due.is_empty() {
                worker.start(due);
            }
        }
    }

    fn memory_bytes(&self) -> Option<u64> {
        let cancelled = self.cancelled.borrow().len() * size_of::<u64>();
        Some(self.waiting.calendar().bytes().saturating_sub(cancelled as u64))
    }
}

impl DelayQueue {
    async fn reload(&self, closer: &Rc<Closer>) -> Result<()> {
        let context = &closer.context;
        let mut search =
            Search { due_by: Micros::MAX, limit: context.settings.scan.page, ..Search::default() };
        loop {
            let page = closer.worker().await.search(search).await;
            let (ids, timers): (Vec<_>, Vec<_>) = page
                .iter()
                .map(|order| (order.id, context.timer(order.id, order.deadline, order.stage)))
                .collect();
            self.arm(&timers).await?;
            context.record(Actor::Relay, Step::Armed, &ids);
            if page.len() < search.limit as usize {
                return Ok(());
            }
            search.after = page.last().copied();
        }
    }
}
