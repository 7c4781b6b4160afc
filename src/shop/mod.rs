//! The shop: create, pay and close. The same code runs on the model and on real servers.

mod checkout;
mod closer;
mod context;
mod pool;

use async_trait::async_trait;

pub use checkout::Checkout;
pub use closer::{Closer, Worker};
pub use context::{Backoff, Context};

use crate::ports::{OrderId, Result};
use crate::time::Micros;

#[derive(Clone, Copy, Debug)]
pub struct Timer {
    pub id: OrderId,
    pub deadline: Micros,
    pub timeout: Micros,
}

/// The side of a strategy that the shop calls.
#[async_trait(?Send)]
pub trait Timers {
    /// Connects ahead of the first order.
    async fn connect(&self) -> Result<()> {
        Ok(())
    }

    async fn arm(&self, timers: &[Timer]) -> Result<()>;
}
