//! Keeps the orders in a Redis sorted set by deadline, and polls for those that are due.

use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;

use super::{Definition, Strategy, TimerStore};
use crate::ports::redis::{Connection, Taking};
use crate::ports::{OrderId, Result};
use crate::scenario::Claim;
use crate::shop::{Closer, Context, Link, Timer, Timers};
use crate::time::{Micros, SECOND};

pub const DEFINITION: Definition = Definition {
    name: "redis-zset",
    summary: "Polls a Redis sorted set of deadlines",
    store: TimerStore::RedisSet,
    objection: |_| None,
    build: |_| Rc::new(RedisZset),
};

/// An order whose closer has not finished within this long is handed out again.
const LEASE: Micros = 10 * SECOND;
/// Redis serves nobody else while a script runs.
const MOST_AT_ONCE: usize = 2000;

struct RedisZset;

#[async_trait(?Send)]
impl Strategy for RedisZset {
    fn timers(self: Rc<Self>, context: &Context) -> Option<Rc<dyn Timers>> {
        Some(Rc::new(Members { context: context.clone(), link: Link::default() }))
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        let (context, settings) = (&closer.context, &closer.context.settings);
        let redis = context.network.redis(context.role).await?;
        let most = (closer.batch() * settings.close.workers as usize).min(MOST_AT_ONCE);
        loop {
            let now = context.now();
            // A member that has been given another score meanwhile, as when it is put back, stays.
            let (taking, remove_after) = match settings.redis_zset.claim {
                Claim::Lease => (Taking::Rescore(now + LEASE), Some(now + LEASE..=now + LEASE)),
                Claim::Pop => (Taking::Remove, None),
                Claim::ReadThenRemove => (Taking::Leave, Some(Micros::MIN..=now)),
            };
            let due = redis.take_scored(now, most, taking).await?;
            let _ = closer.close_all(&due).await;
            if let Some(scores) = remove_after.filter(|_| !due.is_empty()) {
                redis.remove_scored(&due, scores).await?;
            }
            if due.len() < most {
                context.runtime.sleep_until(now + settings.redis_zset.poll.0).await;
            }
        }
    }
}

struct Members {
    context: Context,
    link: Link<dyn Connection>,
}

impl Members {
    async fn open(&self) -> Result<Rc<dyn Connection>> {
        self.context.network.redis(self.context.role).await
    }
}

#[async_trait(?Send)]
impl Timers for Members {
    async fn arm(&self, timers: &[Timer]) -> Result<()> {
        let members: Vec<_> = timers.iter().map(|timer| (timer.due, timer.id)).collect();
        self.link.run(async || self.open().await, async |redis| redis.add_scored(&members).await).await
    }

    async fn cancel(&self, ids: &[OrderId]) -> Result<bool> {
        let remove = async |redis: &(dyn Connection + 'static)| {
            redis.remove_scored(ids, Micros::MIN..=Micros::MAX).await
        };
        self.link.run(async || self.open().await, remove).await.map(|()| true)
    }
}
