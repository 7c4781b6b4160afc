//! The shop: create, pay and close. The same code runs on the model and on real servers.

mod attempt;
mod checkout;
mod closer;
mod context;
mod creation;
mod link;
mod outbox;
mod payment;
mod pool;
mod reminder;
mod replica;

use async_trait::async_trait;

pub use checkout::Checkout;
pub use closer::Closer;
pub use context::{Backoff, Context};
pub use link::Link;
pub use outbox::relay_for_ever;
pub use replica::Replica;

use crate::ports::{OrderId, Result};
use crate::time::Micros;

#[derive(Clone, Copy, Debug)]
pub struct Timer {
    /// A `Ticket`, which a strategy hands back as it is.
    pub id: OrderId,
    pub due: Micros,
}

/// The side of a strategy that the shop calls.
#[async_trait(?Send)]
pub trait Timers {
    /// Connects ahead of the first order.
    async fn connect(&self) -> Result<()> {
        self.arm(&[]).await
    }

    async fn arm(&self, timers: &[Timer]) -> Result<()>;

    /// Returns whether this strategy can take a timer back.
    async fn cancel(&self, _ids: &[OrderId]) -> Result<bool> {
        Ok(false)
    }
}

/// Keeps the order of those that stay.
fn remove_all(ids: &mut Vec<OrderId>, removed: &mut [OrderId]) {
    removed.sort_unstable();
    ids.retain(|id| removed.binary_search(id).is_err());
}
