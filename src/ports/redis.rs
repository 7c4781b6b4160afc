//! Redis, with one key for each order.

use async_trait::async_trait;

use super::{OrderId, Result};

#[async_trait(?Send)]
pub trait Connection {
    /// `SET key PX ttl` for each order, in one pipeline.
    async fn set_expiring(&self, ids: &[OrderId], ttl_ms: u64) -> Result<()>;
    async fn delete_expiring(&self, ids: &[OrderId]) -> Result<()>;
    /// `EXISTS` on each request's key.
    async fn has_requests(&self, requests: &[OrderId]) -> Result<Vec<bool>>;
    /// `SET key NX` for each request. True for each key that was absent.
    async fn add_requests(&self, requests: &[OrderId]) -> Result<Vec<bool>>;
    /// Subscribes to `expired` events. Those sent before now are gone.
    async fn subscribe_expired(&self) -> Result<Box<dyn Subscription>>;
}

#[async_trait(?Send)]
pub trait Subscription {
    /// Waits for one event, and returns up to `most` of those that have arrived.
    async fn next(&mut self, most: usize) -> Result<Vec<OrderId>>;
}
