//! The model engine: servers imitated by their mechanisms, in virtual time.

mod agenda;
mod db;
mod executor;
mod host;
pub mod profile;
mod rabbitmq;
mod redis;
mod rocketmq;
mod station;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use async_trait::async_trait;

use crate::ports::db::{Counters, Schema, StoredOrder};
use crate::ports::{self, Engine, Inspector, Network, Result, Role, Runtime, Saboteur};
use crate::random::{Purpose, Streams};
use crate::scenario::{Scenario, Schedule, Server};
use crate::time::{Micros, SECOND};
use executor::Executor;
use host::Host;
use profile::Profile;
use station::Station;

/// Runs `work` against fresh model servers.
pub fn run<T>(
    settings: &Scenario,
    profile: &Profile,
    schema: Schema,
    work: impl AsyncFnOnce(Engine) -> T,
) -> T {
    let clock = Executor::starting_at(Schedule::of(settings).start - SECOND);
    let random = |purpose| Streams::new(settings.seed, purpose).stream(0);
    let hosts: BTreeMap<_, _> = Server::ALL.iter().map(|&server| (server, Host::new(server))).collect();
    let size = profile.cores * settings.model.scale;
    let broker_processors = Rc::new(Station::new(size));
    // On shared cores the database's few connections get their turns, and it is the broker that queues.
    let db_processors = Station::new(size).borrowing(profile.shared.then(|| broker_processors.clone()));
    let servers = Rc::new(Servers {
        db: db::Database::new(
            &clock,
            db_processors,
            profile.db(settings.db.kind),
            settings,
            schema,
            random(Purpose::Database),
        ),
        broker: rabbitmq::Broker::new(
            &clock,
            broker_processors.clone(),
            &hosts[&Server::Rabbitmq],
            &profile.rabbitmq,
            settings,
            random(Purpose::Broker),
        ),
        rocketmq: rocketmq::Broker::start(
            &clock,
            broker_processors.clone(),
            &hosts[&Server::Rocketmq],
            &profile.rocketmq,
            settings,
            random(Purpose::Broker),
        ),
        hosts,
        broker_crashed: Cell::new(0),
        redis: OnceCell::new(),
        clock: clock.clone(),
        profile: profile.clone(),
        settings: settings.clone(),
    });
    clock.block_on(work(Engine {
        kind: ports::EngineKind::Model,
        runtime: Rc::new(clock.clone()),
        network: servers.clone(),
        inspector: servers.clone(),
        saboteur: servers,
    }))
}

struct Servers {
    clock: Executor,
    profile: Profile,
    settings: Scenario,
    hosts: BTreeMap<Server, Rc<Host>>,
    broker_crashed: Cell<Micros>,
    db: Rc<db::Database>,
    broker: Rc<rabbitmq::Broker>,
    rocketmq: Rc<rocketmq::Broker>,
    /// Started on first use, since `redis.other_keys` may be many.
    redis: OnceCell<Rc<redis::Redis>>,
}

impl Servers {
    fn redis_server(&self) -> &Rc<redis::Redis> {
        let Self { clock, profile, settings, .. } = self;
        self.redis
            .get_or_init(|| redis::Redis::start(clock, &self.hosts[&Server::Redis], &profile.redis, settings))
    }
}

#[async_trait(?Send)]
impl Network for Servers {
    async fn db(&self, role: Role) -> Result<Box<dyn ports::db::Connection>> {
        Ok(self.db.connect(self.hosts[&Server::Db].connect(role).await?, role))
    }

    async fn redis(&self, role: Role) -> Result<Rc<dyn ports::redis::Connection>> {
        Ok(self.redis_server().connect(self.hosts[&Server::Redis].connect(role).await?))
    }

    async fn rocketmq(&self, role: Role) -> Result<Rc<dyn ports::rocketmq::Connection>> {
        Ok(self.rocketmq.connect(self.hosts[&Server::Rocketmq].connect(role).await?))
    }

    async fn amqp(&self, role: Role) -> Result<Rc<dyn ports::amqp::Connection>> {
        Ok(self.broker.connect(self.hosts[&Server::Rabbitmq].connect(role).await?))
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
            Server::Db | Server::Rocketmq => None,
            Server::Redis => Some(self.redis_server().timer_memory()),
            Server::Rabbitmq => Some(self.broker.timer_memory()),
        }
    }

    async fn stored_orders(&self, visit: &mut dyn FnMut(StoredOrder)) -> Result<()> {
        self.db.stored_orders(visit);
        Ok(())
    }
}

#[async_trait(?Send)]
impl Saboteur for Servers {
    fn crash(&self, server: Server) -> Result<()> {
        match server {
            Server::Rabbitmq => self.broker_crashed.set(self.clock.now()),
            Server::Rocketmq => self.rocketmq.forget_progress(),
            Server::Db | Server::Redis => {}
        }
        self.hosts[&server].set_down(true);
        Ok(())
    }

    async fn restart(&self, server: Server) -> Result<()> {
        let Profile { redis, rabbitmq, rocketmq, .. } = &self.profile;
        match server {
            Server::Db => self.clock.sleep(self.profile.db(self.settings.db.kind).restart_us).await,
            Server::Rocketmq => self.clock.sleep(rocketmq.restart_us).await,
            Server::Redis => {
                self.clock.sleep(redis.restart_us).await;
                self.redis_server().recover();
            }
            Server::Rabbitmq => {
                self.clock.sleep(rabbitmq.restart_us).await;
                self.broker.recover(self.broker_crashed.get());
            }
        }
        self.hosts[&server].set_down(false);
        Ok(())
    }

    fn set_paused(&self, server: Server, paused: bool) -> Result<()> {
        self.hosts[&server].set_paused(paused);
        Ok(())
    }

    fn set_cut(&self, role: Role, server: Server, cut: bool) {
        self.hosts[&server].set_cut(role, cut);
    }
}
