//! What the shop and its closer are given to work with.

use super::{Replica, Timer};
use crate::gateway::Gateway;
use std::rc::Rc;

use crate::evidence::{Actor, Event, Recorder, Step};
use crate::ports::{Error, Network, OrderId, Process, Result, Role, Runtime};
use crate::scenario::{Scenario, Ticket};
use crate::time::{MS, Micros, SECOND};

#[derive(Clone)]
pub struct Context {
    pub settings: Rc<Scenario>,
    pub runtime: Rc<dyn Runtime>,
    pub network: Rc<dyn Network>,
    pub evidence: Rc<dyn Recorder>,
    /// Only if buyers pay through one.
    pub gateway: Option<Rc<Gateway>>,
    pub replica: Rc<Replica>,
    pub role: Role,
    pub process: Process,
}

impl Context {
    pub fn now(&self) -> Micros {
        self.runtime.now()
    }

    pub fn record(&self, actor: Actor, step: Step, orders: &[OrderId]) {
        if !orders.is_empty() {
            self.evidence.record(Event { at: self.now(), actor, step }, orders);
            if matches!(step, Step::PayAccepted | Step::Closed) {
                self.replica.finished(orders, self.now());
            }
        }
    }

    /// The latest deadline for which the closer takes this stage to be due. `None` is the close.
    pub fn due_by(&self, stage: Option<u8>) -> Micros {
        self.now() - self.settings.stage_shift(stage.map_or(usize::MAX, usize::from))
    }

    /// The next timer of an order that has had `stage` reminders.
    pub fn timer(&self, id: OrderId, deadline: Micros, stage: u8) -> Timer {
        let reminders_left = self.settings.orders.reminders.len().saturating_sub(stage.into());
        Timer {
            id: Ticket::join(id, reminders_left),
            due: deadline + self.settings.stage_shift(stage.into()),
        }
    }

    pub fn note_failure(&self, error: &Error) {
        self.evidence.request_failed(self.now(), error);
    }

    /// Tries until it works. Only for requests that are safe to repeat.
    pub async fn persist<T>(&self, mut attempt: impl AsyncFnMut() -> Result<T>) -> T {
        let mut backoff = Backoff::default();
        loop {
            match attempt().await {
                Ok(value) => return value,
                Err(error) => backoff.after(self, &error).await,
            }
        }
    }
}

/// Waits between attempts: 50 ms, doubling to one second.
#[derive(Default)]
pub struct Backoff {
    last_wait: Micros,
}

impl Backoff {
    pub async fn after(&mut self, context: &Context, error: &Error) {
        context.note_failure(error);
        self.last_wait = (2 * self.last_wait).clamp(50 * MS, SECOND);
        context.runtime.sleep(self.last_wait).await;
    }
}
