//! The live engine: the ports on real servers, in real time.

mod claim;
mod endpoint;
mod mysql;
mod postgres;
mod rabbitmq;
mod redis;
mod rocketmq;
mod runtime;
mod store;
mod usage;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use async_trait::async_trait;

pub use claim::DeadRun;
pub use endpoint::Endpoint;
pub use runtime::{Clock, block_on};

use crate::ports::db::{Counters, Schema, StoredOrder};
use crate::ports::{self, Engine, Error, Inspector, Network, Result, Role, Saboteur};
use crate::scenario::{FaultKind, Product, Scenario, Schedule, Server, Shard, Target};
use crate::servers::{PrivateServer, Relay};
use crate::time::{MS, Micros, SECOND};
use claim::{ClaimFile, unique_name};
use rabbitmq::Rabbitmq;
use redis::Redis;

use store::Store;

/// What only some strategies need of their server.
#[derive(Clone, Copy)]
pub struct Extras {
    pub plugin: bool,
    pub expiry_events: bool,
}

/// What a user's server lacks for this scenario. We never reconfigure it ourselves.
pub async fn unmet_need(endpoint: &Endpoint, settings: &Scenario, extras: Extras) -> Result<Option<String>> {
    endpoint.version().await?;
    match endpoint.product {
        Product::Postgres => postgres::unmet_need(endpoint).await,
        Product::Mysql => mysql::unmet_need(endpoint).await,
        Product::Redis if extras.expiry_events => {
            redis::unmet_need(endpoint, &unique_name(), &settings.redis).await
        }
        Product::Rabbitmq if extras.plugin => {
            Rabbitmq::new(endpoint.clone(), &unique_name()).lacks_plugin().await
        }
        Product::Rocketmq => rocketmq::unmet_need(endpoint, &settings.rocketmq).await,
        Product::Redis | Product::Rabbitmq => Ok(None),
    }
}

/// One row's use of its servers. All that it creates carries its unique name.
pub struct Session {
    name: String,
    endpoints: Vec<Endpoint>,
    claim: Cell<Option<ClaimFile>>,
    /// Only where a cut is to come, since a relay adds to latency.
    relays: RefCell<BTreeMap<(Role, Server), (Relay, Endpoint)>>,
    clock: Rc<Clock>,
    db: Option<Box<dyn Store>>,
    /// The database's clock at the run's time zero.
    db_epoch: Cell<Micros>,
    redis: Option<Redis>,
    rabbitmq: Option<Rabbitmq>,
}

fn started<T>(server: Server, part: &Option<T>) -> Result<&T> {
    part.as_ref().ok_or_else(|| not_in_row(server))
}

fn not_in_row(server: Server) -> Error {
    Error::new(server, "not one of this row's servers")
}

impl Session {
    pub fn new(endpoints: Vec<Endpoint>) -> Rc<Self> {
        Self::named(unique_name(), endpoints)
    }

    fn named(name: String, endpoints: Vec<Endpoint>) -> Rc<Self> {
        let endpoint = |server| endpoints.iter().find(|endpoint| endpoint.server == server).cloned();
        Rc::new(Self {
            relays: RefCell::default(),
            clock: Rc::default(),
            db: endpoint(Server::Db).map(|endpoint| store::open(endpoint, &name)),
            claim: Cell::new(None),
            db_epoch: Cell::new(0),
            redis: endpoint(Server::Redis).map(|endpoint| Redis::new(endpoint, &name)),
            rabbitmq: endpoint(Server::Rabbitmq).map(|endpoint| Rabbitmq::new(endpoint, &name)),
            endpoints,
            name,
        })
    }

    /// Creates the tables and other keys. Returns each server's version.
    pub async fn prepare(
        &self,
        settings: &Scenario,
        schema: Schema,
        shard: Shard,
    ) -> anyhow::Result<BTreeMap<String, String>> {
        let listing = claim::listing(self.users_servers());
        match self.users_db() {
            Some(db) => db.claim(&listing).await?,
            None if !listing.is_empty() => self.claim.set(Some(ClaimFile::new(&self.name, &listing)?)),
            None => {}
        }
        let mut versions = BTreeMap::new();
        for endpoint in &self.endpoints {
            let is_cut = settings
                .faults
                .iter()
                .any(|fault| fault.kind == FaultKind::Cut && fault.can_fail(Target::Server(endpoint.server)));
            for &role in Role::ALL.iter().filter(|_| is_cut) {
                let relayed = endpoint.relayed().await?;
                self.relays.borrow_mut().insert((role, endpoint.server), relayed);
            }
            let owner = if endpoint.is_private() { "private".into() } else { format!("at {endpoint}") };
            versions.insert(endpoint.server.to_string(), format!("{} ({owner})", endpoint.version().await?));
        }
        if let Some(broker) = self.endpoint(Server::Rocketmq).ok().filter(|broker| broker.is_private()) {
            rocketmq::warm_up(broker).await?;
        }
        if let Some(db) = &self.db {
            db.prepare(schema).await?;
            if shard != Shard::WHOLE {
                versions.insert("the shared database".into(), db.identity().await?);
            }
        }
        if let Some(redis) = &self.redis {
            let schedule = Schedule::of(settings);
            redis
                .prepare(
                    shard.part_of(settings.redis.other_keys),
                    (2 * (schedule.horizon - schedule.start) / SECOND) as u64,
                )
                .await?;
        }
        Ok(versions)
    }

    pub fn engine(self: &Rc<Self>) -> Engine {
        Engine {
            kind: ports::EngineKind::Live,
            runtime: self.clock.clone(),
            network: self.clone(),
            inspector: self.clone(),
            saboteur: self.clone(),
        }
    }

    fn endpoint(&self, server: Server) -> Result<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.server == server).ok_or_else(|| not_in_row(server))
    }

    /// How this side reaches the server.
    fn route(&self, role: Role, server: Server) -> Result<Endpoint> {
        match self.relays.borrow().get(&(role, server)) {
            Some((_, relayed)) => Ok(relayed.clone()),
            None => self.endpoint(server).cloned(),
        }
    }

    fn control(
        &self,
        server: Server,
        action: impl FnOnce(&mut PrivateServer) -> anyhow::Result<()>,
    ) -> Result<()> {
        let process = self.endpoint(server)?.process().context("it is not ours to signal");
        process
            .and_then(|mut process| action(&mut process))
            .map_err(|error| Error::new(server, format!("{error:#}")))
    }

    /// Removes what the row left on the user's servers, and last its claim. Private ones go whole.
    pub async fn clean_up(&self) -> anyhow::Result<()> {
        let mut outcome = Ok(());
        for endpoint in self.users_servers() {
            let removal = async {
                match endpoint.server {
                    Server::Db => started(Server::Db, &self.db)?.clean_up().await,
                    Server::Redis => started(Server::Redis, &self.redis)?.clean_up().await,
                    Server::Rabbitmq => started(Server::Rabbitmq, &self.rabbitmq)?.clean_up().await,
                    Server::Rocketmq => rocketmq::connect(endpoint, &self.name).await?.clean_up().await,
                }
            };
            let removed = tokio::time::timeout(Duration::from_secs(300), removal)
                .await
                .map_err(|_| anyhow!("no answer"));
            let removed = removed.and_then(|removed| Ok(removed?));
            outcome = outcome.and(removed.with_context(|| {
                format!(
                    "could not remove what is named {}* from {endpoint}; try `simulate servers clean`",
                    self.name
                )
            }));
        }
        outcome?;
        self.claim.take().map(ClaimFile::remove).transpose()?;
        if let Some(db) = self.users_db() {
            db.drop_claim().await?;
        }
        Ok(())
    }

    fn users_servers(&self) -> impl Iterator<Item = &Endpoint> {
        self.endpoints.iter().filter(|endpoint| !endpoint.is_private())
    }

    fn users_db(&self) -> Option<&dyn Store> {
        self.db.as_deref().filter(|_| self.users_servers().any(|endpoint| endpoint.server == Server::Db))
    }
}

#[async_trait(?Send)]
impl Network for Session {
    async fn db(&self, role: Role) -> Result<Box<dyn ports::db::Connection>> {
        started(Server::Db, &self.db)?.connect(&self.route(role, Server::Db)?, role).await
    }

    async fn redis(&self, role: Role) -> Result<Rc<dyn ports::redis::Connection>> {
        started(Server::Redis, &self.redis)?.connect(&self.route(role, Server::Redis)?).await
    }

    async fn rocketmq(&self, role: Role) -> Result<Rc<dyn ports::rocketmq::Connection>> {
        Ok(rocketmq::connect(&self.route(role, Server::Rocketmq)?, &self.name).await?)
    }

    async fn amqp(&self, role: Role) -> Result<Rc<dyn ports::amqp::Connection>> {
        started(Server::Rabbitmq, &self.rabbitmq)?.connect(&self.route(role, Server::Rabbitmq)?).await
    }
}

#[async_trait(?Send)]
impl Inspector for Session {
    async fn set_clock(&self, now: Micros) -> Result<Micros> {
        // Not before, as other shards may still be loading their keys.
        if let Some(redis) = &self.redis {
            redis.count_memory_from_now().await;
        }
        self.clock.set(now);
        let (epoch, error) = store::compare_clocks(&**started(Server::Db, &self.db)?, &*self.clock).await?;
        self.db_epoch.set(epoch);
        // Timer servers keep whole milliseconds.
        Ok(MS + error)
    }

    async fn db_counters(&self) -> Result<Counters> {
        started(Server::Db, &self.db)?.counters().await
    }

    async fn timer_memory(&self, server: Server) -> Option<u64> {
        match server {
            Server::Db | Server::Rocketmq => None,
            Server::Redis => self.redis.as_ref()?.timer_memory().await,
            Server::Rabbitmq => self.rabbitmq.as_ref()?.timer_memory(),
        }
    }

    async fn stored_orders(&self, visit: &mut dyn FnMut(StoredOrder)) -> Result<()> {
        let mut by_our_clock = |order: StoredOrder| {
            visit(StoredOrder { closed_at: order.closed_at.map(|at| at - self.db_epoch.get()), ..order })
        };
        started(Server::Db, &self.db)?.stored_orders(&mut by_our_clock).await
    }
}

#[async_trait(?Send)]
impl Saboteur for Session {
    fn crash(&self, server: Server) -> Result<()> {
        self.db.iter().filter(|_| server == Server::Db).for_each(|db| db.counters_will_reset());
        self.control(server, PrivateServer::crash)
    }

    async fn restart(&self, server: Server) -> Result<()> {
        self.control(server, PrivateServer::restart)?;
        self.endpoint(server)?
            .wait_until_ready()
            .await
            .map_err(|error| Error::new(server, format!("{error:#}")))
    }

    fn set_paused(&self, server: Server, paused: bool) -> Result<()> {
        self.control(server, |process| process.set_paused(paused))
    }

    fn set_cut(&self, role: Role, server: Server, cut: bool) {
        self.relays.borrow()[&(role, server)].0.set_cut(cut);
    }
}
