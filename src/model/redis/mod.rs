//! Redis: keys expire only when the periodic sweep happens upon them, and events go only to
//! those subscribed at that moment.

mod expires;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use async_trait::async_trait;

use super::executor::Executor;
use super::profile::RedisProfile;
use super::station::Station;
use crate::ports::{OrderId, Result, Runtime, Signal, redis};
use crate::scenario;
use crate::time::{MS, Micros, SECOND};
use expires::Expires;

type Inbox = RefCell<VecDeque<OrderId>>;

pub struct Redis {
    clock: Executor,
    profile: RedisProfile,
    config: scenario::Redis,
    thread: Station,
    keys: RefCell<Expires>,
    key_set: Signal,
    subscribers: RefCell<Vec<Weak<Inbox>>>,
    published: Signal,
}

impl Redis {
    pub fn start(clock: &Executor, profile: &RedisProfile, config: &scenario::Redis, salt: u64) -> Rc<Self> {
        let mut keys = Expires::new(salt);
        for other in 0..config.other_keys {
            keys.set(OrderId::MAX - other, Micros::MAX);
        }
        let redis = Rc::new(Self {
            clock: clock.clone(),
            profile: profile.clone(),
            config: config.clone(),
            thread: Station::new(1),
            keys: RefCell::new(keys),
            key_set: Signal::default(),
            subscribers: RefCell::default(),
            published: Signal::default(),
        });
        clock.spawn(Box::pin(redis.clone().sweep_for_ever()));
        redis
    }

    pub fn connect(self: &Rc<Self>) -> Rc<dyn redis::Connection> {
        Rc::new(Client(self.clone()))
    }

    pub fn timer_memory(&self) -> u64 {
        (self.keys.borrow().len() as u64 - u64::from(self.config.other_keys)) * self.profile.key_bytes
    }

    async fn sweep_for_ever(self: Rc<Self>) {
        // The server sets its timer in whole milliseconds, after each cycle has ended.
        let period = (SECOND / MS / Micros::from(self.config.hz)) * MS;
        let mut deleted = Vec::new();
        loop {
            self.key_set.until(|| self.keys.borrow().len() > 0).await;
            self.clock.until(self.clock.now() + period).await;
            let cost = self.expire_cycle(period, &mut deleted);
            self.clock.until(self.thread.serve(self.clock.now(), cost)).await;
            self.subscribers.borrow_mut().retain(|inbox| {
                inbox.upgrade().inspect(|inbox| inbox.borrow_mut().extend(&deleted)).is_some()
            });
            deleted.clear();
            self.published.notify();
        }
    }

    /// One slow cycle of active expiry, with the server's own constants. Returns its cost.
    fn expire_cycle(&self, period: Micros, deleted: &mut Vec<OrderId>) -> f64 {
        let extra_effort = self.config.effort as usize - 1;
        let batch = 20 + 5 * extra_effort;
        let tolerated_percent = 10 - extra_effort;
        let budget = period as f64 * (25 + 2 * extra_effort) as f64 / 100.0;
        let mut keys = self.keys.borrow_mut();
        let mut cost = 0.0;
        loop {
            let sample = keys.sample(batch, self.clock.now(), deleted);
            cost += sample.seen as f64 * self.profile.sample_key_us
                + sample.expired as f64 * self.profile.expire_key_us;
            if sample.wrapped || sample.expired * 100 / sample.seen <= tolerated_percent || cost > budget {
                return cost;
            }
        }
    }

    async fn run_commands(&self, count: usize) {
        let arrival = self.clock.now() + self.profile.round_trip_us;
        self.clock.until(self.thread.serve(arrival, count as f64 * self.profile.command_us)).await;
    }
}

struct Client(Rc<Redis>);

#[async_trait(?Send)]
impl redis::Connection for Client {
    async fn set_expiring(&self, ids: &[OrderId], ttl_ms: u64) -> Result<()> {
        let redis = &self.0;
        redis.run_commands(ids.len()).await;
        let expires = redis.clock.now() + ttl_ms as Micros * MS;
        let mut keys = redis.keys.borrow_mut();
        ids.iter().for_each(|&id| keys.set(id, expires));
        redis.key_set.notify();
        Ok(())
    }

    async fn subscribe_expired(&self) -> Result<Box<dyn redis::Subscription>> {
        self.0.run_commands(1).await;
        let inbox = Rc::new(Inbox::default());
        self.0.subscribers.borrow_mut().push(Rc::downgrade(&inbox));
        Ok(Box::new(Subscriber { redis: self.0.clone(), inbox }))
    }
}

struct Subscriber {
    redis: Rc<Redis>,
    inbox: Rc<Inbox>,
}

#[async_trait(?Send)]
impl redis::Subscription for Subscriber {
    async fn next(&mut self, most: usize) -> Result<Vec<OrderId>> {
        self.redis.published.until(|| !self.inbox.borrow().is_empty()).await;
        let mut inbox = self.inbox.borrow_mut();
        let count = most.min(inbox.len());
        Ok(inbox.drain(..count).collect())
    }
}
