//! Closing the orders that a strategy hands over, under the scenario's guard.

use std::cell::Cell;
use std::rc::Rc;

use super::Context;
use super::pool::{Lease, Pool};
use crate::evidence::{Actor, Step};
use crate::ports::db::{Condition, Connection, Order, Search, Status};
use crate::ports::{OrderId, Result};
use crate::scenario::Guard;
use crate::time::Micros;

pub struct Closer {
    pub context: Context,
    pool: Rc<Pool>,
    closing: Cell<u32>,
    stopping: Cell<bool>,
}

impl Closer {
    pub fn new(context: Context) -> Rc<Self> {
        Rc::new(Self {
            pool: Pool::new(&context, context.settings.close.workers),
            context,
            closing: Cell::new(0),
            stopping: Cell::new(false),
        })
    }

    pub async fn connect(&self) -> Result<()> {
        self.pool.connect().await
    }

    /// The most orders that a worker takes at once.
    pub fn batch(&self) -> usize {
        self.context.settings.close.batch as usize
    }

    /// Waits for a free worker. Ask before taking work, so that a batch holds all that is ready.
    pub async fn worker(self: &Rc<Self>) -> Worker {
        Worker { lease: self.pool.lease().await, closer: self.clone() }
    }

    /// Starts no more closes. True once those under way have ended.
    pub fn wind_down(&self) -> bool {
        self.stopping.set(true);
        self.closing.get() == 0
    }
}

pub struct Worker {
    closer: Rc<Closer>,
    lease: Lease,
}

impl Worker {
    pub async fn search(&mut self, search: Search) -> Vec<Order> {
        let attempt = async || self.lease.run(async |db| db.search(search).await).await;
        self.closer.context.persist(attempt).await
    }

    /// Closes in the background.
    pub fn start(self, ids: Vec<OrderId>) {
        let process = self.closer.context.process.clone();
        process.spawn(async move { self.close(&ids).await });
    }

    pub async fn close(mut self, ids: &[OrderId]) {
        let closer = &self.closer;
        if closer.stopping.get() {
            return std::future::pending().await;
        }
        let attempt = Attempt { context: &closer.context, actor: Actor::Worker(self.lease.number()) };
        closer.closing.update(|count| count + 1);
        attempt.record(Step::Fired, ids);
        closer.context.persist(async || self.lease.run(async |db| attempt.close(db, ids).await).await).await;
        attempt.record(Step::Handled, ids);
        closer.closing.update(|count| count - 1);
    }
}

struct Attempt<'a> {
    context: &'a Context,
    actor: Actor,
}

impl Attempt<'_> {
    async fn close(&self, db: &mut dyn Connection, ids: &[OrderId]) -> Result<()> {
        let close = &self.context.settings.close;
        let (looks_first, condition) = match close.guard {
            // Work is only worth doing for an order that is still unpaid.
            Guard::Cas => (close.work.0 > 0, Condition::Is(Status::Unpaid)),
            Guard::CheckThenAct => (true, Condition::Always),
            Guard::None => (false, Condition::Always),
        };
        let unpaid;
        let targets = if looks_first {
            unpaid = self.unpaid_among(db, ids).await?;
            &unpaid
        } else {
            ids
        };
        if targets.is_empty() {
            return Ok(());
        }
        if close.work.0 > 0 {
            self.context.runtime.sleep(close.work.0 * targets.len() as Micros).await;
        }
        self.record(Step::CloseSent, targets);
        let closed = db.close(targets, condition).await?;
        self.record(Step::Closed, &closed);
        Ok(())
    }

    async fn unpaid_among(&self, db: &mut dyn Connection, ids: &[OrderId]) -> Result<Vec<OrderId>> {
        let (mut unpaid, mut finished) = (Vec::new(), Vec::new());
        for order in db.read(ids).await? {
            match order.status {
                Status::Unpaid => unpaid.push(order.id),
                Status::Paid | Status::Closed => finished.push(order.id),
            }
        }
        self.record(Step::ReadUnpaid, &unpaid);
        self.record(Step::ReadFinished, &finished);
        Ok(unpaid)
    }

    fn record(&self, step: Step, ids: &[OrderId]) {
        self.context.record(self.actor, step, ids);
    }
}
