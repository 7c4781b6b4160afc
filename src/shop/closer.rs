//! One instance of the closer: its workers, and what it does with orders that did not close.

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow;
use std::rc::Rc;

use futures::future::join_all;
use rustc_hash::FxHashSet;

use super::attempt::{Attempt, Leftovers};
use super::pool::{Lease, Pool};
use super::reminder::remind;
use super::{Context, Timer, Timers};
use crate::evidence::{Actor, Step};
use crate::ports::db::{Order, Search};
use crate::ports::{OrderId, Result};
use crate::scenario::{OnError, Ticket};
use crate::time::{MS, Micros, SECOND};

/// Before each retry of a close that failed. After the last, the order is set aside.
const RETRY_WAITS: [Micros; 3] = [SECOND, 2 * SECOND, 4 * SECOND];

pub struct Closer {
    pub context: Context,
    /// Numbered from 0.
    pub instance: u32,
    pub timers: Option<Rc<dyn Timers>>,
    pool: Rc<Pool>,
    closing: Cell<u32>,
    stopping: Cell<bool>,
    /// Being retried or given up on, so not taken again.
    set_aside: RefCell<FxHashSet<OrderId>>,
}

impl Closer {
    pub fn new(context: Context, instance: u32, timers: Option<Rc<dyn Timers>>) -> Rc<Self> {
        Rc::new(Self {
            pool: Pool::new(&context, context.settings.close.workers),
            context,
            instance,
            timers,
            closing: Cell::new(0),
            stopping: Cell::new(false),
            set_aside: RefCell::default(),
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

    /// Closes in batches, on all workers, until a failure ends the pass.
    pub async fn close_all(self: &Rc<Self>, tickets: &[OrderId]) -> ControlFlow<()> {
        let flow = Cell::new(ControlFlow::Continue(()));
        let close = async |batch| {
            let worker = self.worker().await;
            if flow.get().is_continue() && worker.close(batch).await.is_break() {
                flow.set(ControlFlow::Break(()));
            }
        };
        join_all(tickets.chunks(self.batch()).map(close)).await;
        flow.get()
    }

    pub fn wants(&self, id: &OrderId) -> bool {
        !self.set_aside.borrow().contains(id)
    }

    async fn unless_stopping<T>(&self, work: impl Future<Output = T>) -> T {
        if self.stopping.get() {
            return std::future::pending().await;
        }
        self.closing.update(|count| count + 1);
        let value = work.await;
        self.closing.update(|count| count - 1);
        value
    }

    /// Breaks if a failure is to end the whole pass.
    async fn deal_with(self: &Rc<Self>, actor: Actor, mut left: Leftovers) -> ControlFlow<()> {
        let (context, mut flow) = (&self.context, ControlFlow::Continue(()));
        match context.settings.close.on_error {
            _ if left.failed.is_empty() => {}
            OnError::Retry => {
                self.set_aside.borrow_mut().extend(&left.failed);
                context.process.spawn(self.clone().retry(actor, left.failed));
            }
            OnError::Requeue => {
                left.early.extend(left.failed.iter().map(|&id| Timer { id, due: context.now() + MS }))
            }
            OnError::Drop => context.record(actor, Step::Dropped, &left.failed),
            OnError::Abort => {
                context.record(actor, Step::Dropped, &[left.failed, left.untried].concat());
                flow = ControlFlow::Break(());
            }
        }
        // With no timers, the next scan finds them.
        if let Some(timers) = self.timers.as_ref().filter(|_| !left.early.is_empty()) {
            context.persist(async || timers.arm(&left.early).await).await;
            context.record(
                actor,
                Step::PutBack,
                &left.early.iter().map(|timer| timer.id).collect::<Vec<_>>(),
            );
        }
        flow
    }

    async fn retry(self: Rc<Self>, actor: Actor, mut ids: Vec<OrderId>) {
        for wait in RETRY_WAITS {
            self.context.runtime.sleep(wait).await;
            ids = self.worker().await.attempt(&ids).await.failed;
        }
        self.context.record(actor, Step::SetAside, &ids);
    }
}

pub struct Worker {
    closer: Rc<Closer>,
    lease: Lease,
}

impl Worker {
    fn actor(&self) -> Actor {
        Actor::Worker(self.closer.instance * self.closer.context.settings.close.workers + self.lease.number())
    }

    pub async fn search(&mut self, search: Search) -> Vec<Order> {
        let context = &self.closer.context;
        let mut page =
            context.persist(async || self.lease.run(async |db| db.search(search).await).await).await;
        context.replica.age_page(search, &mut page, context.now());
        page
    }

    /// Closes in the background.
    pub fn start(self, ids: Vec<OrderId>) {
        let process = self.closer.context.process.clone();
        process.spawn(async move {
            let _ = self.close(&ids).await;
        });
    }

    /// Takes tickets, so it sends the reminders among them too.
    pub async fn close(mut self, tickets: &[OrderId]) -> ControlFlow<()> {
        let stages = self.closer.context.settings.orders.reminders.len();
        if stages == 0 {
            return self.close_orders(tickets).await;
        }
        let with = |left| {
            tickets
                .iter()
                .map(|&ticket| Ticket::split(ticket))
                .filter(|split| split.1 == left)
                .map(|split| split.0)
                .collect::<Vec<_>>()
        };
        for (stage, ids) in
            (0..stages).map(|stage| (stage, with(stages - stage))).filter(|(_, ids)| !ids.is_empty())
        {
            let (actor, closer) = (self.actor(), &self.closer);
            closer.unless_stopping(remind(closer, &mut self.lease, actor, ids, stage)).await;
        }
        self.close_orders(&with(0)).await
    }

    async fn close_orders(&mut self, ids: &[OrderId]) -> ControlFlow<()> {
        let actor = self.actor();
        self.closer.context.record(actor, Step::Fired, ids);
        let left = self.attempt(ids).await;
        let flow = self.closer.deal_with(actor, left).await;
        self.closer.context.record(actor, Step::Handled, ids);
        flow
    }

    /// Finds a page with `SKIP LOCKED` and closes it.
    pub async fn claim(mut self, search: Search) -> ControlFlow<(), Vec<Order>> {
        let (actor, closer) = (self.actor(), &self.closer);
        let context = &closer.context;
        let once = async || {
            self.lease
                .run(async |db| Attempt::new(context, actor, db).claim(search, |id| closer.wants(id)).await)
                .await
        };
        let (page, left) = closer.unless_stopping(context.persist(once)).await;
        closer.deal_with(actor, left).await.map_continue(|()| page)
    }

    async fn attempt(&mut self, ids: &[OrderId]) -> Leftovers {
        let (actor, context) = (self.actor(), &self.closer.context);
        let once =
            async || self.lease.run(async |db| Attempt::new(context, actor, db).close(ids).await).await;
        self.closer.unless_stopping(context.persist(once)).await
    }
}
