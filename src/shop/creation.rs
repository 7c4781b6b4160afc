//! Creating orders: refusing repeats, storing the rest, and handing over their timers.

use std::rc::Rc;

use super::checkout::Reply;
use super::{Checkout, Timer, Timers};
use crate::evidence::{Plan, Step};
use crate::ports::db::NewOrder;
use crate::ports::{OrderId, Result, redis};
use crate::scenario::{Dedupe, Handoff};
use crate::time::Micros;

/// The buyers whose request is still being served.
struct Request {
    plans: Vec<Plan>,
    reply: Reply,
    give_up: Micros,
}

impl Request {
    fn refuse(&mut self, repeats: Vec<OrderId>) {
        if !repeats.is_empty() {
            self.plans.retain(|plan| repeats.binary_search(&plan.id).is_err());
            self.reply.answer(Step::Deduplicated, repeats);
        }
    }
}

impl Checkout {
    /// Takes the request and returns at once, as the load is open-loop.
    pub fn create(self: &Rc<Self>, plans: Vec<Plan>) {
        let reply = self.reply(plans.iter().map(|plan| plan.id).collect(), Step::CheckoutFailed);
        let (shop, mut request) = (self.clone(), Request { plans, reply, give_up: self.give_up() });
        self.context.process.spawn(async move {
            if shop.check_out(&mut request).await.is_some() {
                request.reply.told(Step::CheckedOut);
            }
        });
    }

    async fn check_out(&self, request: &mut Request) -> Option<()> {
        let orders = &self.context.settings.orders;
        let _handler = match self.handlers.try_acquire() {
            Ok(handler) => handler,
            Err(_) => self.by(request.give_up, self.handlers.acquire()).await?.ok()?,
        };
        if orders.dedupe.uses_redis() {
            let repeats = self.by(request.give_up, Box::pin(self.known_to_redis(&request.plans))).await?;
            request.refuse(repeats.inspect_err(|error| self.context.note_failure(error)).ok()?);
        }
        let Some(timers) = self.timers.as_deref() else { return self.store(request).await };
        match orders.handoff {
            Handoff::Outbox => self.store(request).await?,
            Handoff::AfterCommit => {
                self.store(request).await?;
                self.arm(timers, request).await;
            }
            Handoff::BeforeCommit => {
                self.by(request.give_up, self.arm(timers, request)).await?;
                self.store(request).await?;
            }
            Handoff::Compensate => {
                self.store(request).await?;
                if self.by(self.give_up(), self.arm(timers, request)).await.is_none() {
                    let (ids, mut lease) = (&request.reply.ids, self.connection().await);
                    self.context.persist(async || lease.run(async |db| db.delete(ids).await).await).await;
                    self.record(Step::Voided, ids);
                    return None;
                }
            }
        }
        Some(())
    }

    /// It is not tried again: after a lost reply, a request would find its own key.
    async fn known_to_redis(&self, plans: &[Plan]) -> Result<Vec<OrderId>> {
        let (context, requests) = (&self.context, plans.iter().map(Plan::request).collect::<Vec<_>>());
        let are_new = async |redis: &(dyn redis::Connection + 'static)| {
            if context.settings.orders.dedupe == Dedupe::SetIfAbsent {
                return redis.add_requests(&requests).await;
            }
            let known = redis.has_requests(&requests).await?;
            redis.add_requests(&requests).await?;
            Ok(known.into_iter().map(|known| !known).collect())
        };
        let are_new =
            self.request_keys.run(async || context.network.redis(context.role).await, are_new).await?;
        Ok(plans.iter().zip(are_new).filter(|&(_, is_new)| !is_new).map(|(plan, _)| plan.id).collect())
    }

    async fn store(&self, request: &mut Request) -> Option<()> {
        let keyed = self.context.settings.orders.dedupe == Dedupe::UniqueKey;
        let order = |plan: &Plan| NewOrder {
            id: plan.id,
            request: if keyed { plan.request() } else { plan.id },
            deadline: plan.deadline,
            coupon: plan.coupon,
        };
        let orders: Vec<NewOrder> = request.plans.iter().map(order).collect();
        let mut lease = self.connection_by(request.give_up).await?;
        self.context.replica.inserting(&orders);
        self.record(Step::InsertSent, &request.reply.ids);
        request.refuse(
            self.context.persist(async || lease.run(async |db| db.insert(&orders).await).await).await,
        );
        self.record(Step::Inserted, &request.reply.ids);
        Some(())
    }

    async fn arm(&self, strategy: &dyn Timers, request: &Request) {
        let timers: Vec<Timer> =
            request.plans.iter().map(|plan| self.context.timer(plan.id, plan.deadline, 0)).collect();
        self.record(Step::ArmSent, &request.reply.ids);
        self.context.persist(async || strategy.arm(&timers).await).await;
        self.record(Step::Armed, &request.reply.ids);
    }
}
