//! The ways of getting a due order to a closer. Each is one file, and one line in `ALL`.

mod delay_queue;
mod delayed_plugin;
mod dlx;
mod rabbitmq;
mod redis_expiry;
mod redis_zset;
mod rocketmq;
mod rocketmq_levels;
mod rocketmq_timer;
mod scan;
mod window;

use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;

pub use scan::scan_for_ever;

use crate::ports::{OrderId, Result};
use crate::scenario::{MOST_TIMEOUTS, Scenario, Server, Span};
use crate::shop::{Backoff, Closer, Context, Timer, Timers};
use crate::time::{MS, Micros, SECOND, round_up};

pub const ALL: &[Definition] = &[
    scan::DEFINITION,
    delay_queue::DEFINITION,
    redis_expiry::DEFINITION,
    redis_zset::DEFINITION,
    dlx::DEFINITION,
    delayed_plugin::DEFINITION,
    rocketmq_levels::DEFINITION,
    rocketmq_timer::DEFINITION,
];

pub struct Definition {
    pub name: &'static str,
    pub summary: &'static str,
    pub store: TimerStore,
    /// Why its server would refuse this scenario's delays, or silently change them.
    pub objection: fn(&Scenario) -> Option<String>,
    pub takes_any_delay: bool,
    pub build: fn(&Scenario) -> Rc<dyn Strategy>,
}

/// Where a strategy's timers wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimerStore {
    /// There are none: the orders table is searched.
    Table,
    Memory,
    RedisKeys,
    RedisSet,
    Rabbitmq,
    RabbitmqPlugin,
    Rocketmq,
}

impl TimerStore {
    /// The server needed beside the database.
    pub fn server(self) -> Option<Server> {
        match self {
            Self::Table | Self::Memory => None,
            Self::RedisKeys | Self::RedisSet => Some(Server::Redis),
            Self::Rocketmq => Some(Server::Rocketmq),
            Self::Rabbitmq | Self::RabbitmqPlugin => Some(Server::Rabbitmq),
        }
    }
}

pub fn names() -> Vec<&'static str> {
    ALL.iter().map(|definition| definition.name).collect()
}

/// Takes a name from `names`.
pub fn definition(name: &str) -> &'static Definition {
    ALL.iter().find(|definition| definition.name == name).expect("rows hold known strategies")
}

#[async_trait(?Send)]
pub trait Strategy {
    /// Declares what the strategy needs on its server.
    async fn prepare(&self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// A client for arming timers, if the strategy has any.
    fn timers(self: Rc<Self>, context: &Context) -> Option<Rc<dyn Timers>>;

    /// Hands due orders to the closer until a connection fails.
    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible>;

    /// Memory held in the shop's own process, if that is where its timers are and it can tell.
    fn memory_bytes(&self) -> Option<u64> {
        None
    }
}

/// Feeds the closer for ever, reconnecting after each failure.
pub async fn keep_feeding(strategy: Rc<dyn Strategy>, closer: Rc<Closer>) {
    let mut backoff = Backoff::default();
    loop {
        let began = closer.context.now();
        let Err(error) = strategy.feed(&closer).await;
        if closer.context.now() - began > 5 * SECOND {
            backoff = Backoff::default();
        }
        backoff.after(&closer.context, &error).await;
    }
}

/// An objection, if some delay is longer than `longest`.
fn past_limit(settings: &Scenario, longest: Micros, what_happens: &str) -> Option<String> {
    let delay = settings.longest_timer();
    (delay > longest)
        .then(|| format!("a delay of {} is past the limit of {}: {what_happens}", Span(delay), Span(longest)))
}

/// Timers that can share one relative delay.
pub struct Group {
    earliest: Micros,
    latest: Micros,
    ids: Vec<OrderId>,
}

impl Group {
    /// Splits so that no timer is moved by more than a tick.
    fn split(timers: &[Timer], context: &Context) -> Vec<Self> {
        let tick = context.settings.load.tick.0;
        let mut groups: Vec<Self> = Vec::new();
        for &Timer { id, due } in timers {
            let mut recent = groups.iter_mut().rev().take(MOST_TIMEOUTS);
            match recent.find(|group| group.latest.max(due) - group.earliest.min(due) <= tick) {
                Some(group) => {
                    (group.earliest, group.latest) = (group.earliest.min(due), group.latest.max(due));
                    group.ids.push(id);
                }
                None => {
                    let mut ids = Vec::with_capacity(timers.len().min(64));
                    ids.push(id);
                    groups.push(Self { earliest: due, latest: due, ids });
                }
            }
        }
        groups
    }

    /// The time left, and one millisecond more because servers round their clocks down.
    fn delay_ms(&self, now: Micros) -> u64 {
        (round_up((self.latest - now).max(0), MS) / MS) as u64 + 1
    }
}
