//! The buyer's side of the shop: creating an order and paying for it.

use std::pin::pin;
use std::rc::Rc;

use futures::future::{Either, select};
use tokio::sync::Semaphore;

use super::pool::{Lease, Pool};
use super::{Backoff, Context, Timer, Timers};
use crate::evidence::Plan;
use crate::evidence::{Actor, Step};
use crate::ports::db::NewOrder;
use crate::ports::{OrderId, Result};
use crate::scenario::Schedule;
use crate::time::Micros;

const CONNECTIONS: u32 = 4;
/// Like a web server's threads: when the broker blocks, so in the end does checkout.
const CONCURRENT_CREATES: usize = 1024;

pub struct Checkout {
    context: Context,
    pool: Rc<Pool>,
    handlers: Semaphore,
    timers: Option<Rc<dyn Timers>>,
    patience: Micros,
}

impl Checkout {
    pub fn new(context: Context, timers: Option<Rc<dyn Timers>>) -> Rc<Self> {
        Rc::new(Self {
            pool: Pool::new(&context, CONNECTIONS),
            handlers: Semaphore::new(CONCURRENT_CREATES),
            timers,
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

    /// Takes the request and returns at once, as the load is open-loop.
    pub fn create(self: &Rc<Self>, plans: Vec<Plan>) {
        let shop = self.clone();
        let ids = plans.iter().map(|plan| plan.id).collect();
        let mut reply = self.reply(ids, Step::CheckoutFailed);
        self.context.process.spawn(async move {
            if shop.check_out(&plans, &reply.ids).await.is_some() {
                reply.told(Step::CheckedOut);
            }
        });
    }

    pub fn pay(self: &Rc<Self>, ids: Vec<OrderId>, planned: Vec<Micros>) {
        let shop = self.clone();
        let mut reply = self.reply(ids, Step::PayFailed);
        self.context.process.spawn(async move {
            let give_up = shop.context.now() + shop.patience;
            let Some(mut lease) = shop.connection_by(give_up).await else { return };
            shop.record(Step::PaySent, &reply.ids);
            reply.told(Step::PayUnknown);
            match lease.run(async |db| db.pay(&reply.ids).await).await {
                Ok(mut accepted) => {
                    shop.record(Step::PayAccepted, &accepted);
                    shop.context.evidence.payments_answered(shop.context.now(), &planned);
                    remove_all(&mut reply.ids, &mut accepted);
                    reply.told(Step::PayRefused);
                }
                Err(error) => shop.context.note_failure(&error),
            }
        });
    }

    async fn check_out(&self, plans: &[Plan], ids: &[OrderId]) -> Option<()> {
        let give_up = self.context.now() + self.patience;
        let _handler = self.by(give_up, self.handlers.acquire()).await?;
        let mut lease = self.connection_by(give_up).await?;
        let order = |plan: &Plan| NewOrder { id: plan.id, deadline: plan.deadline, coupon: plan.coupon };
        let orders: Vec<NewOrder> = plans.iter().map(order).collect();
        self.record(Step::InsertSent, ids);
        self.context.persist(async || lease.run(async |db| db.insert(&orders).await).await).await;
        drop(lease);
        self.record(Step::Inserted, ids);

        if let Some(strategy) = &self.timers {
            let timer = |plan: &Plan| Timer {
                id: plan.id,
                deadline: plan.deadline,
                timeout: plan.deadline - plan.created,
            };
            let timers: Vec<Timer> = plans.iter().map(timer).collect();
            self.context.persist(async || strategy.arm(&timers).await).await;
            self.record(Step::Armed, ids);
        }
        Some(())
    }

    async fn connection_by(&self, give_up: Micros) -> Option<Lease> {
        let mut lease = self.by(give_up, self.pool.lease()).await?;
        let mut backoff = Backoff::default();
        while let Err(error) = lease.connect().await {
            self.by(give_up, backoff.after(&self.context, &error)).await?;
        }
        Some(lease)
    }

    /// The wait's outcome, unless the buyer gives up first.
    async fn by<T>(&self, give_up: Micros, wait: impl Future<Output = T>) -> Option<T> {
        let timeout = async { self.context.runtime.sleep_until(give_up).await };
        match select(pin!(wait), pin!(timeout)).await {
            Either::Left((value, _)) => Some(value),
            Either::Right(_) => None,
        }
    }

    fn record(&self, step: Step, ids: &[OrderId]) {
        self.context.record(Actor::Shop, step, ids);
    }

    fn reply(self: &Rc<Self>, ids: Vec<OrderId>, unanswered: Step) -> Reply {
        Reply { shop: self.clone(), ids, outcome: unanswered }
    }
}

/// What the buyers learn. It is recorded on drop, so a request that dies still has an outcome.
struct Reply {
    shop: Rc<Checkout>,
    ids: Vec<OrderId>,
    outcome: Step,
}

impl Reply {
    fn told(&mut self, outcome: Step) {
        self.outcome = outcome;
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        self.shop.record(self.outcome, &self.ids);
    }
}

fn remove_all(ids: &mut Vec<OrderId>, removed: &mut [OrderId]) {
    if removed.len() == ids.len() {
        return ids.clear();
    }
    removed.sort_unstable();
    ids.retain(|id| removed.binary_search(id).is_err());
}
