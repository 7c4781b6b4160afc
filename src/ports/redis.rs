//! Redis, with one key for each order or one sorted set of them all.

use std::ops::RangeInclusive;

use async_trait::async_trait;

use super::{OrderId, Result};
use crate::time::Micros;

/// What reading the members that are due does to them, in the same script.
#[derive(Clone, Copy, Debug)]
pub enum Taking {
    Leave,
    Remove,
    Rescore(Micros),
}

#[async_trait(?Send)]
pub trait Connection {
    /// `SET key PX ttl` for each order, in one pipeline.
    async fn set_expiring(&self, ids: &[OrderId], ttl_ms: u64) -> Result<()>;
    async fn delete_expiring(&self, ids: &[OrderId]) -> Result<()>;
    /// `EXISTS` on each request's key.
    async fn has_requests(&self, requests: &[OrderId]) -> Result<Vec<bool>>;
    /// `SET key NX` for each request. True for each key that was absent.
    async fn add_requests(&self, requests: &[OrderId]) -> Result<Vec<bool>>;
    /// `ZADD`
    async fn add_scored(&self, members: &[(Micros, OrderId)]) -> Result<()>;
    /// The members with the lowest scores, up to this one.
    async fn take_scored(&self, up_to: Micros, most: usize, taking: Taking) -> Result<Vec<OrderId>>;
    /// Removes those of the members whose score is still in this range.
    async fn remove_scored(&self, ids: &[OrderId], scores: RangeInclusive<Micros>) -> Result<()>;
    /// Subscribes to `expired` events. Those sent before now are gone.
    async fn subscribe_expired(&self) -> Result<Box<dyn Subscription>>;
}

#[async_trait(?Send)]
pub trait Subscription {
    /// Waits for one event, and returns up to `most` of those that have arrived.
    async fn next(&mut self, most: usize) -> Result<Vec<OrderId>>;
}
