//! The buyer's side of the shop: what creating an order and paying for it share.

use std::rc::Rc;

use tokio::sync::Semaphore;

use super::pool::{Lease, Pool};
use super::{Backoff, Context, Link, Timers};
use crate::evidence::{Actor, Step};
use crate::ports::{OrderId, Result, redis};
use crate::scenario::Schedule;
use crate::time::Micros;

const CONNECTIONS: u32 = 4;
/// Like a web server's threads: when the broker blocks, so in the end does checkout.
const CONCURRENT_CREATES: usize = 1024;

pub struct Checkout {
    pub context: Context,
    pub(super) handlers: Semaphore,
    pub(super) timers: Option<Rc<dyn Timers>>,
    pub(super) request_keys: Link<dyn redis::Connection>,
    pool: Rc<Pool>,
    patience: Micros,
}

impl Checkout {
    pub fn new(context: Context, timers: Option<Rc<dyn Timers>>) -> Rc<Self> {
        Rc::new(Self {
            pool: Pool::new(&context, CONNECTIONS),
            handlers: Semaphore::new(CONCURRENT_CREATES),
            timers,
            request_keys: Link::default(),
            patience: Schedule::of(&context.settings).patience(),
            context,
        })
    }

    pub async fn connect(&self) -> Result<()> {
        self.pool.connect().await?;
        match &self.timers {
            Some(timers) => timers.connect().await,
            None => Ok(()),
        }
    }

    /// When the sender of a request that arrives now gives up.
    pub(super) fn give_up(&self) -> Micros {
        self.context.now() + self.patience
    }

    /// The wait's outcome, unless the sender gives up first.
    pub(super) async fn by<T>(&self, give_up: Micros, wait: impl Future<Output = T>) -> Option<T> {
        let outcome = self.context.runtime.by(give_up, wait).await;
        outcome.filter(|_| self.context.now() <= give_up)
    }

    pub(super) async fn connection_by(&self, give_up: Micros) -> Option<Lease> {
        let mut lease = match self.pool.idle_lease() {
            Some(lease) if self.context.now() <= give_up => lease,
            _ => self.by(give_up, self.pool.lease()).await?,
        };
        let mut backoff = Backoff::default();
        while !lease.is_connected()
            && let Err(error) = Box::pin(lease.connect()).await
        {
            self.by(give_up, backoff.after(&self.context, &error)).await?;
        }
        Some(lease)
    }

    pub(super) async fn connection(&self) -> Lease {
        self.pool.lease().await
    }

    pub(super) fn record(&self, step: Step, ids: &[OrderId]) {
        self.context.record(Actor::Shop, step, ids);
    }

    pub(super) fn reply(self: &Rc<Self>, ids: Vec<OrderId>, unanswered: Step) -> Reply {
        Reply { shop: self.clone(), ids, outcome: unanswered }
    }
}

/// What the buyers learn. It is recorded on drop, so a request that dies still has an outcome.
pub struct Reply {
    shop: Rc<Checkout>,
    pub ids: Vec<OrderId>,
    outcome: Step,
}

impl Reply {
    pub fn told(&mut self, outcome: Step) {
        self.outcome = outcome;
    }

    /// Answers some of the buyers now.
    pub fn answer(&mut self, outcome: Step, mut ids: Vec<OrderId>) {
        self.shop.record(outcome, &ids);
        match ids.len() {
            0 => {}
            all if all == self.ids.len() => self.ids.clear(),
            _ => super::remove_all(&mut self.ids, &mut ids),
        }
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.shop.record(self.outcome, &self.ids);
    }
}
