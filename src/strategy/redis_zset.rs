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
    takes_any_delay: true,
    build: |_| Rc::new(RedisZset),
};

/// An order whose closer has not finished within this long is handed out again.
const LEASE: Micros = 10 * SECOND;
/// Redis serves nobody else while a script runs.
const MOST_AT_ONCE: usize = 1000;

struct RedisZset;

#[async_trait(?Send)]
impl Strategy for RedisZset {
    fn timers(self: Rc<Self>, context: &Context) -> Option<Rc<dyn Timers>> {
        Some(Rc::new(Members { context: context.clone(), link: Link::default() }))
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        let (context, settings) = (&closer.context, &closer.context.settings.redis_zset);
        let redis = context.network.redis(context.role).await?;
        loop {
            let next_poll = context.now() + settings.poll.0;
            let more_are_due = match settings.claim {
                Claim::Lease | Claim::Pop => claim(closer, &redis).await?,
                Claim::ReadThenRemove => read_then_remove(closer, &*redis).await?,
            };
            if !more_are_due {
                context.runtime.sleep_until(next_poll).await;
            }
        }
    }
}

/// Takes a batch for the next free worker. Returns whether it was full.
async fn claim(closer: &Rc<Closer>, redis: &Rc<dyn Connection>) -> Result<bool> {
    let (context, most, worker) =
        (closer.context.clone(), closer.batch().min(MOST_AT_ONCE), closer.worker().await);
    let lease_end = (context.settings.redis_zset.claim == Claim::Lease).then(|| context.now() + LEASE);
    let due =
        redis.take_scored(context.now(), most, lease_end.map_or(Taking::Remove, Taking::Rescore)).await?;
    let (is_full, redis) = (due.len() == most, redis.clone());
    if !due.is_empty() {
        closer.context.process.spawn(async move {
            let _ = worker.close(&due).await;
            // A member that has been given another score meanwhile, as when it is put back, stays.
            if let Some(end) = lease_end
                && let Err(error) = redis.remove_scored(&due, end..=end).await
            {
                context.note_failure(&error);
            }
        });
    }
    Ok(is_full)
}

/// Nothing marks what has been read, so all of it must be closed before the next read.
async fn read_then_remove(closer: &Rc<Closer>, redis: &dyn Connection) -> Result<bool> {
    let now = closer.context.now();
    let due = redis.take_scored(now, MOST_AT_ONCE, Taking::Leave).await?;
    if !due.is_empty() {
        let _ = closer.close_all(&due).await;
        redis.remove_scored(&due, Micros::MIN..=now).await?;
    }
    Ok(due.len() == MOST_AT_ONCE)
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
