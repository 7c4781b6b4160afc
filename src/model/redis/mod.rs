//! Redis: keys expire only when the periodic sweep happens upon them, and events go only to
//! those subscribed at that moment.

mod disk;
mod expires;
mod sorted_set;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::rc::{Rc, Weak};

use async_trait::async_trait;
use rustc_hash::FxHashSet;

use super::executor::Executor;
use super::host::{Host, Wire};
use super::profile::RedisProfile;
use super::station::Station;
use crate::ports::{OrderId, Result, Runtime, Signal, redis};
use crate::random::scramble;
use crate::scenario::{self, FaultKind, Scenario, Server, Target};
use crate::time::{MS, Micros, SECOND};
use disk::Disk;
use expires::Expires;
use sorted_set::SortedSet;

type Inbox = RefCell<VecDeque<OrderId>>;

#[derive(Clone)]
struct Data {
    keys: Expires,
    requests: FxHashSet<OrderId>,
    set: SortedSet,
}

pub struct Redis {
    host: Rc<Host>,
    clock: Executor,
    profile: RedisProfile,
    config: scenario::Redis,
    thread: Station,
    data: RefCell<Data>,
    /// Kept only if a crash is to come.
    disk: Option<RefCell<Disk>>,
    key_set: Signal,
    subscribers: RefCell<Vec<Weak<Inbox>>>,
    published: Signal,
}

impl Redis {
    pub fn start(clock: &Executor, host: &Rc<Host>, profile: &RedisProfile, settings: &Scenario) -> Rc<Self> {
        let (config, mut data) = (
            &settings.redis,
            Data {
                keys: Expires::new(scramble(settings.seed)),
                requests: FxHashSet::default(),
                set: SortedSet::default(),
            },
        );
        let will_crash = settings
            .faults
            .iter()
            .any(|fault| (fault.kind, fault.target) == (FaultKind::Crash, Target::Server(Server::Redis)));
        let disk = will_crash.then(|| RefCell::new(Disk::new(config.persistence, data.clone(), clock.now())));
        for other in 0..config.other_keys {
            data.keys.set(OrderId::MAX - other, Micros::MAX);
        }
        let redis = Rc::new(Self {
            host: host.clone(),
            clock: clock.clone(),
            profile: profile.clone(),
            config: config.clone(),
            thread: Station::new(settings.model.scale),
            data: RefCell::new(data),
            disk,
            key_set: Signal::default(),
            subscribers: RefCell::default(),
            published: Signal::default(),
        });
        redis.changed(config.other_keys as usize);
        clock.spawn(Box::pin(redis.clone().sweep_for_ever()));
        redis
    }

    pub fn connect(self: &Rc<Self>, wire: Wire) -> Rc<dyn redis::Connection> {
        Rc::new(Client { redis: self.clone(), wire })
    }

    pub fn timer_memory(&self) -> u64 {
        (self.data.borrow().keys.len() as u64).saturating_sub(self.config.other_keys.into())
            * self.profile.key_bytes
            + self.data.borrow().set.len() as u64 * self.profile.member_bytes
    }

    pub fn recover(&self) {
        self.disk
            .iter()
            .for_each(|disk| disk.borrow_mut().load(&mut self.data.borrow_mut(), self.clock.now()));
        self.key_set.notify();
    }

    fn changed(&self, keys: usize) {
        self.disk
            .iter()
            .for_each(|disk| disk.borrow_mut().note_changes(keys, &self.data.borrow(), self.clock.now()));
    }

    async fn sweep_for_ever(self: Rc<Self>) {
        // The server sets its timer in whole milliseconds, after each cycle has ended.
        let period = (SECOND / MS / Micros::from(self.config.hz)) * MS;
        let mut deleted = Vec::new();
        loop {
            self.key_set.until(|| self.data.borrow().keys.len() > 0).await;
            self.clock.until(self.clock.now() + period).await;
            self.host.running().await;
            let cost = self.expire_cycle(period, &mut deleted);
            self.changed(deleted.len());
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
        let keys = &mut self.data.borrow_mut().keys;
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
}

struct Client {
    redis: Rc<Redis>,
    wire: Wire,
}

impl Client {
    /// Sends a pipeline of `count` commands, which take effect together.
    async fn run<T>(&self, count: usize, effect: impl FnOnce(&mut Data, Micros) -> T) -> Result<T> {
        let Redis { clock, profile, thread, data, .. } = &*self.redis;
        self.wire
            .ask(async {
                clock
                    .until(
                        thread.serve(clock.now() + profile.round_trip_us, count as f64 * profile.command_us),
                    )
                    .await;
                effect(&mut data.borrow_mut(), clock.now())
            })
            .await
    }

    /// One command or script over this many members of the sorted set.
    async fn on_members<T>(&self, count: usize, effect: impl FnOnce(&mut SortedSet) -> T) -> Result<T> {
        let profile = &self.redis.profile;
        let reply = self
            .run(1 + (count as f64 * profile.member_us / profile.command_us) as usize, |data, _| {
                effect(&mut data.set)
            })
            .await;
        self.redis.changed(count);
        reply
    }

    async fn write<T>(&self, count: usize, effect: impl FnOnce(&mut Data, Micros) -> T) -> Result<T> {
        let reply = self.run(count, effect).await;
        self.redis.changed(count);
        self.redis.key_set.notify();
        reply
    }
}

#[async_trait(?Send)]
impl redis::Connection for Client {
    async fn set_expiring(&self, ids: &[OrderId], ttl_ms: u64) -> Result<()> {
        self.write(ids.len(), |data, now| {
            ids.iter().for_each(|&id| data.keys.set(id, now + ttl_ms as Micros * MS))
        })
        .await
    }

    async fn delete_expiring(&self, ids: &[OrderId]) -> Result<()> {
        self.write(ids.len(), |data, _| ids.iter().for_each(|&id| data.keys.remove(id))).await
    }

    async fn has_requests(&self, requests: &[OrderId]) -> Result<Vec<bool>> {
        self.run(requests.len(), |data, _| {
            requests.iter().map(|request| data.requests.contains(request)).collect()
        })
        .await
    }

    async fn add_requests(&self, requests: &[OrderId]) -> Result<Vec<bool>> {
        self.write(requests.len(), |data, _| {
            requests.iter().map(|&request| data.requests.insert(request)).collect()
        })
        .await
    }

    async fn add_scored(&self, members: &[(Micros, OrderId)]) -> Result<()> {
        self.on_members(members.len(), |set| members.iter().for_each(|&(score, id)| set.add(score, id))).await
    }

    async fn take_scored(&self, up_to: Micros, most: usize, taking: redis::Taking) -> Result<Vec<OrderId>> {
        let taken = self.on_members(0, |set| set.take(up_to, most, taking)).await?;
        if !taken.is_empty() {
            self.on_members(taken.len(), |_| ()).await?;
        }
        Ok(taken)
    }

    async fn remove_scored(&self, ids: &[OrderId], scores: RangeInclusive<Micros>) -> Result<()> {
        self.on_members(ids.len(), |set| ids.iter().for_each(|&id| _ = set.remove(id, &scores))).await
    }

    async fn subscribe_expired(&self) -> Result<Box<dyn redis::Subscription>> {
        self.run(1, |_, _| ()).await?;
        let inbox = Rc::new(Inbox::default());
        self.redis.subscribers.borrow_mut().push(Rc::downgrade(&inbox));
        Ok(Box::new(Subscriber { redis: self.redis.clone(), wire: self.wire.clone(), inbox }))
    }
}

struct Subscriber {
    redis: Rc<Redis>,
    wire: Wire,
    inbox: Rc<Inbox>,
}

#[async_trait(?Send)]
impl redis::Subscription for Subscriber {
    async fn next(&mut self, most: usize) -> Result<Vec<OrderId>> {
        self.wire.listen(self.redis.published.until(|| !self.inbox.borrow().is_empty())).await?;
        let mut inbox = self.inbox.borrow_mut();
        let count = most.min(inbox.len());
        Ok(inbox.drain(..count).collect())
    }
}
