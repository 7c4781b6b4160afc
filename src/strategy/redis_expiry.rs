//! Sets a key that expires at the deadline, and listens for Redis's `expired` events.

use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;

use super::{Definition, Group, Strategy, TimerStore};
use crate::ports::redis::Connection;
use crate::ports::{OrderId, Result};
use crate::shop::{Closer, Context, Link, Timer, Timers};

pub const DEFINITION: Definition = Definition {
    name: "redis-expiry",
    summary: "Sets an expiring Redis key for each order and listens for `expired` events",
    store: TimerStore::RedisKeys,
    objection: |_| None,
    takes_any_delay: true,
    build: |_| Rc::new(RedisExpiry),
};

struct RedisExpiry;

#[async_trait(?Send)]
impl Strategy for RedisExpiry {
    fn timers(self: Rc<Self>, context: &Context) -> Option<Rc<dyn Timers>> {
        Some(Rc::new(Keys { context: context.clone(), link: Link::default() }))
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        let redis = closer.context.network.redis(closer.context.role).await?;
        let mut events = redis.subscribe_expired().await?;
        loop {
            let worker = closer.worker().await;
            worker.start(events.next(closer.batch()).await?);
        }
    }
}

struct Keys {
    context: Context,
    link: Link<dyn Connection>,
}

#[async_trait(?Send)]
impl Timers for Keys {
    async fn cancel(&self, ids: &[OrderId]) -> Result<bool> {
        let connect = async || self.context.network.redis(self.context.role).await;
        self.link.run(connect, async |redis| redis.delete_expiring(ids).await).await.map(|()| true)
    }

    async fn arm(&self, timers: &[Timer]) -> Result<()> {
        let context = &self.context;
        let set = async |redis: &(dyn Connection + 'static)| {
            for group in Group::split(timers, context) {
                redis.set_expiring(&group.ids, group.delay_ms(context.now())).await?;
            }
            Ok(())
        };
        self.link.run(async || context.network.redis(context.role).await, set).await
    }
}
