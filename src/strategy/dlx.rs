//! Parks a message in a queue with no consumer, until its TTL dead-letters it to the due queue.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;

use super::rabbitmq::{self, DUE, Publisher, Router};
use super::{Definition, Group, Strategy, TimerStore};
use crate::ports::Result;
use crate::ports::amqp::{Queue, Route};
use crate::random::scramble;
use crate::scenario::{Scenario, TtlMode};
use crate::shop::{Closer, Context, Timers};
use crate::time::{MS, Micros};

pub const DEFINITION: Definition = Definition {
    name: "dlx",
    summary: "Lets a RabbitMQ message's TTL dead-letter it to a consumed queue",
    store: TimerStore::Rabbitmq,
    objection: |_| None,
    takes_any_delay: true,
    build: |settings| Rc::new(Dlx::new(settings)),
};

/// A timer armed later than this, as after an outage, is not made to wait its queue's whole TTL.
const ARMED_LATE: Micros = 250 * MS;

struct Dlx {
    mode: TtlMode,
    /// Messages are spread evenly over the priorities.
    max_priority: Option<u8>,
    /// The name and queue TTL of the waiting queue for each delay.
    queues: BTreeMap<Micros, (String, Option<Micros>)>,
}

impl Dlx {
    fn new(settings: &Scenario) -> Self {
        let (mode, fixed_ttl) = (settings.dlx.ttl, settings.dlx.queue_ttl.map(|ttl| ttl.0));
        let queue = |timeout: Micros| match mode {
            TtlMode::Queue => (format!("wait.{}", timeout / MS), fixed_ttl.or(Some(timeout))),
            TtlMode::Message => ("wait".into(), fixed_ttl),
        };
        let timeouts = settings.timer_delays().into_iter();
        Self {
            mode,
            max_priority: settings.dlx.max_priority,
            queues: timeouts.map(|timeout| (timeout, queue(timeout))).collect(),
        }
    }
}

impl Router for Dlx {
    fn route(&self, group: &Group, now: Micros) -> Route<'_> {
        let left = group.latest - now;
        let longest = || self.queues.last_key_value().expect("there is a timeout");
        let (delay, (name, _)) = self.queues.range(left..).next().unwrap_or_else(longest);
        let own_ttl = self.mode == TtlMode::Message || delay - left > ARMED_LATE;
        Route::Queue {
            name,
            expiration_ms: own_ttl.then(|| group.delay_ms(now)),
            priority: self
                .max_priority
                .map(|most| (scramble(group.ids[0].into()) % (u64::from(most) + 1)) as u8),
        }
    }
}

#[async_trait(?Send)]
impl Strategy for Dlx {
    async fn prepare(&self, context: &Context) -> Result<()> {
        let broker = context.network.amqp(context.role).await?;
        let (dlx, in_ms) = (&context.settings.dlx, |ttl: Micros| (ttl / MS) as u64);
        broker
            .declare_queue(Queue {
                ttl_ms: dlx.due_queue_ttl.map(|ttl| in_ms(ttl.0)),
                ..rabbitmq::queue(context, DUE)
            })
            .await?;
        for (name, ttl) in self.queues.values() {
            let waiting = Queue {
                ttl_ms: ttl.map(in_ms),
                dead_letter_to: Some(DUE),
                max_length: dlx.max_length,
                max_priority: dlx.max_priority,
                ..rabbitmq::queue(context, name)
            };
            broker.declare_queue(waiting).await?;
        }
        Ok(())
    }

    fn timers(self: Rc<Self>, context: &Context) -> Option<Rc<dyn Timers>> {
        Some(Publisher::client(context, self))
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        rabbitmq::consume(closer).await
    }
}
