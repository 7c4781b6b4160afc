//! Keeps the timers in the shop's own memory.

use std::cell::RefCell;
use std::convert::Infallible;
use std::pin::pin;
use std::rc::Rc;

use async_trait::async_trait;
use futures::future::select;

use super::{Definition, Strategy, TimerStore};
use crate::calendar::Calendar;
use crate::ports::{Result, Signal};
use crate::shop::{Closer, Context, Timer, Timers};
use crate::time::{MS, round_up};

pub const DEFINITION: Definition = Definition {
    name: "delay-queue",
    summary: "Keeps a timer for each order in the shop's own memory",
    store: TimerStore::Memory,
    build: |_| Rc::new(DelayQueue::default()),
};

#[derive(Default)]
struct DelayQueue {
    waiting: RefCell<Calendar>,
    armed: Signal,
}

#[async_trait(?Send)]
impl Timers for DelayQueue {
    async fn arm(&self, timers: &[Timer]) -> Result<()> {
        let mut waiting = self.waiting.borrow_mut();
        for timer in timers {
            waiting.push(timer.deadline, timer.id);
        }
        self.armed.notify();
        Ok(())
    }
}

#[async_trait(?Send)]
impl Strategy for DelayQueue {
    fn timers(self: Rc<Self>, _context: &Context) -> Option<Rc<dyn Timers>> {
        Some(self)
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        let context = &closer.context;
        let next_time = || self.waiting.borrow_mut().next_time();
        loop {
            let head = self.armed.wait_for(next_time).await;
            if head > context.now() {
                let overtaken = self.armed.until(|| next_time() != Some(head));
                select(context.runtime.sleep_until(round_up(head, MS)), pin!(overtaken)).await;
                continue;
            }
            let worker = closer.worker().await;
            let mut due = Vec::with_capacity(16);
            self.waiting.borrow_mut().take_due(context.now(), closer.batch(), |_, id| due.push(id));
            if !due.is_empty() {
                worker.start(due);
            }
        }
    }

    fn memory_bytes(&self) -> u64 {
        self.waiting.borrow().bytes()
    }
}
