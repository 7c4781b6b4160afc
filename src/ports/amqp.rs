//! RabbitMQ: durable queues, with one message for each order.

use std::rc::Rc;

use async_trait::async_trait;

use super::{OrderId, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Queue<'a> {
    pub name: &'a str,
    /// `x-message-ttl`
    pub ttl_ms: Option<u64>,
    /// The queue that expired messages are dead-lettered to.
    pub dead_letter_to: Option<&'a str>,
    /// A quorum queue dead-letters at least once, and so refuses messages when it is full.
    pub quorum: bool,
    /// A full classic queue dead-letters its head.
    pub max_length: Option<u32>,
    pub max_priority: Option<u8>,
}

#[derive(Clone, Copy, Debug)]
pub enum Route<'a> {
    /// Straight to a queue, through the default exchange.
    Queue { name: &'a str, expiration_ms: Option<u64>, priority: Option<u8> },
    /// To an `x-delayed-message` exchange, with an `x-delay` header.
    Delayed { exchange: &'a str, delay_ms: u64 },
}

/// Messages with consecutive delivery tags, which count from 1.
#[derive(Debug)]
pub struct Deliveries {
    pub ids: Vec<OrderId>,
    pub last_tag: u64,
}

#[async_trait(?Send)]
pub trait Connection {
    async fn declare_queue(&self, queue: Queue<'_>) -> Result<()>;
    /// Declares an `x-delayed-message` exchange and binds a queue to it.
    async fn declare_delayed_exchange(&self, exchange: &str, queue: &str) -> Result<()>;
    async fn enable_confirms(&self) -> Result<()>;
    /// Returns when the broker has confirmed every message or, without confirms, when they are sent.
    async fn publish(&self, route: Route<'_>, ids: &[OrderId], persistent: bool) -> Result<()>;
    /// With no prefetch, messages count as acknowledged once they are sent.
    async fn consume(&self, queue: &str, prefetch: Option<u16>) -> Result<Rc<dyn Consumer>>;
}

/// When a consumer is dropped, what it has not acknowledged goes back to the queue.
#[async_trait(?Send)]
pub trait Consumer {
    /// Waits for one message, and returns up to `most` of those that have arrived.
    async fn next(&self, most: usize) -> Result<Deliveries>;
    /// Acknowledges every message up to this tag.
    async fn ack(&self, tag: u64) -> Result<()>;
}
