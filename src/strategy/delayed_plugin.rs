//! Publishes to an exchange of the delayed-message plugin, which routes each message when due.

use std::convert::Infallible;
use std::rc::Rc;

use async_trait::async_trait;

use super::rabbitmq::{self, DUE, Publisher, Router};
use super::{Definition, Group, Strategy, TimerStore, past_limit};
use crate::ports::Result;
use crate::ports::amqp::Route;
use crate::shop::{Closer, Context, Timers};
use crate::time::{MS, Micros};

pub const DEFINITION: Definition = Definition {
    name: "delayed-plugin",
    summary: "Publishes through RabbitMQ's delayed-message exchange plugin",
    store: TimerStore::RabbitmqPlugin,
    objection: |settings| {
        past_limit(
            settings,
            (Micros::from(u32::MAX) - 1) * MS,
            "the plugin would deliver it at once, with no error",
        )
    },
    takes_any_delay: true,
    build: |_| Rc::new(DelayedPlugin),
};

const EXCHANGE: &str = "delayed";

struct DelayedPlugin;

impl Router for DelayedPlugin {
    fn route(&self, group: &Group, now: Micros) -> Route<'_> {
        Route::Delayed { exchange: EXCHANGE, delay_ms: group.delay_ms(now) }
    }
}

#[async_trait(?Send)]
impl Strategy for DelayedPlugin {
    async fn prepare(&self, context: &Context) -> Result<()> {
        let broker = context.network.amqp(context.role).await?;
        broker.declare_queue(rabbitmq::queue(context, DUE)).await?;
        broker.declare_delayed_exchange(EXCHANGE, DUE).await
    }

    fn timers(self: Rc<Self>, context: &Context) -> Option<Rc<dyn Timers>> {
        Some(Publisher::client(context, self))
    }

    async fn feed(&self, closer: &Rc<Closer>) -> Result<Infallible> {
        rabbitmq::consume(closer).await
    }
}
