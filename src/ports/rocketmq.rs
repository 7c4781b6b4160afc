//! A RocketMQ broker, with one topic and one consumer group.

use async_trait::async_trait;

use super::{OrderId, Result};

#[derive(Clone, Copy, Debug)]
pub enum Delay {
    None,
    /// One of the broker's fixed delays, counted from 1.
    Level(usize),
    /// `TIMER_DELAY_MS`, for the timer wheel of 5.x.
    Millis(u64),
}

#[derive(Debug)]
pub struct Pulled {
    pub ids: Vec<OrderId>,
    pub next_offset: u64,
}

#[async_trait(?Send)]
pub trait Connection {
    async fn create_topic(&self, queues: u32) -> Result<()>;
    /// One request for each message, as a batch cannot be delayed.
    async fn send(&self, queue: u32, delay: Delay, ids: &[OrderId]) -> Result<()>;
    async fn committed_offset(&self, queue: u32) -> Result<u64>;
    /// Commits an offset, and waits up to five seconds for messages from another.
    async fn pull(&self, queue: u32, from: u64, most: usize, commit: u64) -> Result<Pulled>;
}
