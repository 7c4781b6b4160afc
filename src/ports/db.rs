//! The order store: an orders table, and a ledger of stock moves, coupons and notices.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{OrderId, Result};
use crate::time::Micros;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Unpaid,
    Paid,
    Closed,
}

impl Status {
    pub const fn from_bits(bits: u8) -> Self {
        match bits {
            0 => Self::Unpaid,
            1 => Self::Paid,
            _ => Self::Closed,
        }
    }

    pub const fn into_bits(self) -> u8 {
        self as u8
    }
}

/// The table that a run starts with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Schema {
    /// Finished orders already there.
    pub history: u32,
    /// An index on the deadline of unpaid orders.
    pub deadline_index: bool,
    /// Each insert also writes a row for a relay to arm the timer from.
    pub outbox: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct NewOrder {
    pub id: OrderId,
    /// The value of the unique key.
    pub request: OrderId,
    pub deadline: Micros,
    pub coupon: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Order {
    pub id: OrderId,
    pub status: Status,
    pub deadline: Micros,
    /// How many times its status has been written.
    pub version: u8,
    /// How many reminders it has had.
    pub stage: u8,
}

/// What a row must satisfy for an update to touch it.
#[derive(Clone, Copy, Debug)]
pub enum Condition {
    Always,
    Is(Status),
    Version(u8),
}

/// A page of unpaid orders: by deadline if that is indexed, else by id.
#[derive(Clone, Copy, Debug, Default)]
pub struct Search {
    pub due_by: Micros,
    /// The last order of the page before.
    pub after: Option<Order>,
    pub offset: u32,
    pub limit: u32,
    /// `FOR UPDATE SKIP LOCKED`
    pub claim: bool,
    /// Only orders that have had just this many reminders.
    pub stage: Option<u8>,
}

/// Outside a transaction, each call is committed on its own. Dropping the connection rolls back.
#[async_trait(?Send)]
pub trait Connection {
    async fn begin(&mut self) -> Result<()>;
    async fn commit(&mut self) -> Result<()>;
    /// Stores orders and takes their stock. An order that is already there is left alone.
    /// Returns those refused because another order holds their request's key.
    async fn insert(&mut self, orders: &[NewOrder]) -> Result<Vec<OrderId>>;
    async fn delete(&mut self, ids: &[OrderId]) -> Result<()>;
    /// Marks as paid the orders that have this status, and returns those.
    async fn pay(&mut self, ids: &[OrderId], from: Status) -> Result<Vec<OrderId>>;
    async fn read(&mut self, ids: &[OrderId]) -> Result<Vec<Order>>;
    async fn read_for_update(&mut self, ids: &[OrderId]) -> Result<Vec<Order>>;
    /// Closes the orders that meet the condition, and returns them.
    async fn close(
        &mut self,
        ids: &[OrderId],
        condition: Condition,
        and_release: bool,
    ) -> Result<Vec<OrderId>>;
    /// Returns the stock and coupon, and sends the notice, whatever the status.
    async fn release(&mut self, ids: &[OrderId]) -> Result<()>;
    /// Sends this stage's reminder: if `guarded`, only to unpaid orders whose turn it is. Returns those reminded.
    async fn remind(&mut self, ids: &[OrderId], stage: u8, guarded: bool) -> Result<Vec<OrderId>>;
    async fn search(&mut self, search: Search) -> Result<Vec<Order>>;
    /// The first orders in the outbox, with their deadlines.
    async fn outbox(&mut self, limit: u32) -> Result<Vec<(OrderId, Micros)>>;
    async fn clear_outbox(&mut self, ids: &[OrderId]) -> Result<()>;
}

/// An order and its ledger rows, as the audit finds them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredOrder {
    pub id: OrderId,
    pub status: Status,
    /// Whether a payment was ever written, whatever the status is now.
    pub was_paid: bool,
    pub closed_at: Option<Micros>,
    pub stock_returns: u8,
    pub coupon_returns: u8,
    pub notices: u8,
    pub reminders: u8,
    /// One was written out of turn, or when the order was no longer unpaid.
    pub stray_reminder: bool,
}

/// The closing side's work so far. `None` is what this server does not show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    pub statements: Option<f64>,
    pub rows_read: Option<f64>,
    pub rows_written: Option<f64>,
    pub busy_s: Option<f64>,
    pub cpu_s: Option<f64>,
}
