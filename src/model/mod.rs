//! The model engine: servers imitated by their mechanisms, in virtual time.

mod db;
mod executor;
pub mod profile;
mod rabbitmq;
mod redis;
mod station;

use std::cell::OnceCell;
use std::rc::Rc;

use async_trait::async_trait;

use crate::ports::db::{Counters, Schema, StoredOrder};
use crate::ports::{self, Engine, Inspector, Network, Result, Role};
use crate::random::{Purpose, Streams, scramble};
use crate::scenario::{Scenario, Schedule, Server};
use crate::time::{Micros, SECOND};
use executor::Executor;
use profile::Profile;

/// Runs `work` against fresh model servers.
pub fn run<T>(
    settings: &Scenario,
    profile: &Profile,
    schema: Schema,
    work: impl AsyncFnOnce(Engine) -> T,
) -> T {
    let clock = Executor::starting_at(Schedule::of(settings).start - SECOND);
    let random = |purpose| Streams::new(settings.seed, purpose).stream(0);
    let servers = Rc::new(Servers {
        db: db::Database::new(&clock, &profile.db, schema, random(Purpose::Database)),
        broker: rabbitmq::Broker::new(&clock, &profile.rabbitmq, random(Purpose::Broker)),
        redis: OnceCell::new(),
        clock: clock.clone(),
        profile: profile.clone(),
        settings: settings.clone(),
    });
    clock.block_on(work(Engine {
        kind: ports::EngineKind::Model,
        runtime: Rc::new(clock.clone()),
        network: servers.clone(),
        inspector: servers,
    }))
}

struct Servers {
    clock: Executor,
    profile: Profile,
    settings: Scenario,
    db: Rc<db::Database>,
    broker: Rc<rabbitmq::Broker>,
    /// Started on first use, since `redis.other_keys` may be many.
    redis: OnceCell<Rc<redis::Redis>>,
}

impl Servers {
    fn redis_server(&self) -> &Rc<redis::Redis> {
        let Self { clock, profile, settings, .. } = self;
        self.redis.get_or_init(|| {
            redis::Redis::start(clock, &profile.redis, &settings.redis, scramble(settings.seed))
        })
    }
}

#[async_trait(?Send)]
impl Network for Servers {
    async fn db(&self, role: Role) -> Result<Box<dyn ports::db::Connection>> {
        Ok(self.db.connect(role))
    }

    async fn redis(&self, _role: Role) -> Result<Rc<dyn ports::redis::Connection>> {
        Ok(self.redis_server().connect())
    }

    async fn amqp(&self, _role: Role) -> Result<Rc<dyn ports::amqp::Connection>> {
        Ok(self.broker.connect())
    }
}

#[async_trait(?Send)]
impl Inspector for Servers {
    async fn set_clock(&self, now: Micros) -> Result<Micros> {
        self.clock.until(now).await;
        Ok(0)
    }

    async fn db_counters(&self) -> Result<Counters> {
        Ok(self.db.counters())
    }

    async fn timer_memory(&self, server: Server) -> Option<u64> {
        match server {
            Server::Db => None,
            Server::Redis => Some(self.redis_server().timer_memory()),
            Server::Rabbitmq => Some(self.broker.timer_memory()),
        }
    }

    async fn stored_orders(&self, visit: &mut dyn FnMut(StoredOrder)) -> Result<()> {
        self.db.stored_orders(visit);
        Ok(())
    }
}
