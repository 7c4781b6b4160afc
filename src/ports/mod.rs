//! What an engine offers the shop. Ports speak each server's own language, in batches of ids.

pub mod amqp;
pub mod db;
mod process;
pub mod redis;
pub mod rocketmq;
mod signal;

use std::pin::pin;
use std::rc::Rc;

use async_trait::async_trait;
use futures::future::{Either, LocalBoxFuture, select};

pub use process::Process;
pub use signal::Signal;

use crate::names::named_enum;
pub use crate::scenario::Role;
use crate::scenario::Server;
use crate::time::Micros;

/// Orders are numbered from zero in the order of their planned arrival.
pub type OrderId = u32;

pub type Task = LocalBoxFuture<'static, ()>;

/// A failed request. A write may still have taken effect.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{server}: {message}")]
pub struct Error {
    pub server: Server,
    pub message: String,
}

impl Error {
    pub fn new(server: Server, message: impl ToString) -> Self {
        Self { server, message: message.to_string() }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// The clock and the executor. Everything runs on one thread.
pub trait Runtime {
    fn now(&self) -> Micros;
    fn sleep_until(&self, at: Micros) -> Task;
    fn spawn(&self, task: Task);

    fn sleep(&self, length: Micros) -> Task {
        self.sleep_until(self.now() + length)
    }
}

impl dyn Runtime {
    /// The work's outcome, unless this instant comes first.
    pub async fn by<T>(&self, give_up: Micros, work: impl Future<Output = T>) -> Option<T> {
        let timeout = async { self.sleep_until(give_up).await };
        match select(pin!(work), pin!(timeout)).await {
            Either::Left((value, _)) => Some(value),
            Either::Right(_) => None,
        }
    }
}

/// Opens connections. Dropping one closes it.
#[async_trait(?Send)]
pub trait Network {
    async fn db(&self, role: Role) -> Result<Box<dyn db::Connection>>;
    async fn redis(&self, role: Role) -> Result<Rc<dyn redis::Connection>>;
    async fn amqp(&self, role: Role) -> Result<Rc<dyn amqp::Connection>>;
    async fn rocketmq(&self, role: Role) -> Result<Rc<dyn rocketmq::Connection>>;
}

/// The harness's own view of the servers, which neither the shop nor a strategy has.
#[async_trait(?Send)]
pub trait Inspector {
    /// Starts the run's clock, once set-up is done. Returns how far a server's clock may be off.
    async fn set_clock(&self, now: Micros) -> Result<Micros>;
    /// Totals since the run began.
    async fn db_counters(&self) -> Result<db::Counters>;
    /// What Redis or RabbitMQ holds beyond what it did when empty, if that can be seen.
    async fn timer_memory(&self, server: Server) -> Option<u64>;
    /// Every order in the store, by rising id.
    async fn stored_orders(&self, visit: &mut dyn FnMut(db::StoredOrder)) -> Result<()>;
}

/// Breaks servers, and the lines to them.
#[async_trait(?Send)]
pub trait Saboteur {
    /// Kills the server with no chance to clean up.
    fn crash(&self, server: Server) -> Result<()>;
    /// Starts it again on its data, and returns once it accepts connections.
    async fn restart(&self, server: Server) -> Result<()>;
    fn set_paused(&self, server: Server, paused: bool) -> Result<()>;
    /// A cut breaks connections and refuses new ones. What was sent arrives, and its reply is lost.
    /// Cuts nest: the line is whole when each has been undone.
    fn set_cut(&self, role: Role, server: Server, cut: bool);
}

named_enum! {
    /// `Mixed` is only ever a report of several runs.
    EngineKind as "engine" { Model = "model", Live = "live", Mixed = "mixed" }
}

/// The model or the real servers.
#[derive(Clone)]
pub struct Engine {
    /// For labelling results. The shop and the strategies never see it.
    pub kind: EngineKind,
    pub runtime: Rc<dyn Runtime>,
    pub network: Rc<dyn Network>,
    pub inspector: Rc<dyn Inspector>,
    pub saboteur: Rc<dyn Saboteur>,
}
