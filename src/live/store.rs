//! What the harness needs of either database.

use std::cell::Cell;

use async_trait::async_trait;

use super::Endpoint;
use super::claim::is_run_name;
use super::mysql::Mysql;
use super::postgres::Postgres;
use crate::ports::db::{self, Counters, Schema, StoredOrder};
use crate::ports::{Result, Role, Runtime};
use crate::scenario::Product;
use crate::time::Micros;

// The kinds of ledger row.
pub const TAKE_STOCK: u8 = 0;
pub const RETURN_STOCK: u8 = 1;
pub const RETURN_COUPON: u8 = 2;
pub const NOTICE: u8 = 3;

#[async_trait(?Send)]
pub trait Store {
    async fn prepare(&self, schema: Schema) -> Result<()>;
    async fn connect(&self, route: &Endpoint, role: Role) -> Result<Box<dyn db::Connection>>;
    /// Tells this server from another that has the same address on another machine.
    async fn identity(&self) -> Result<String>;
    /// The server's own clock, in microseconds.
    async fn now(&self) -> Result<Micros>;
    async fn counters(&self) -> Result<Counters>;
    fn counters_will_reset(&self);
    /// With close times by the server's clock.
    async fn stored_orders(&self, visit: &mut dyn FnMut(StoredOrder)) -> Result<()>;
    async fn clean_up(&self) -> Result<()>;
    /// Keeps this text in a table of the run's, and shows from now on that the run is alive.
    async fn claim(&self, text: &str) -> Result<()>;
    async fn drop_claim(&self) -> Result<()>;
    /// The name and text of each claim whose run is not alive.
    async fn abandoned_claims(&self) -> Result<Vec<(String, String)>>;
}

pub fn open(endpoint: Endpoint, run: &str) -> Box<dyn Store> {
    match endpoint.product {
        Product::Mysql => Box::new(Mysql::new(endpoint, run)),
        _ => Box::new(Postgres::new(endpoint, run)),
    }
}

/// The runs that these tables are the claims of.
pub fn claimants(tables: &[String]) -> impl Iterator<Item = &str> {
    tables.iter().filter_map(|table| table.strip_suffix("_claim")).filter(|run| is_run_name(run))
}

/// What one side has sent, and what the server has said that it did for it.
#[derive(Default)]
pub struct Tally {
    pub statements: Cell<u64>,
    pub rows_written: Cell<u64>,
    pub outbox_rows_read: Cell<u64>,
}

impl Tally {
    pub fn wrote(&self, rows: usize) {
        self.rows_written.update(|count| count + rows as u64);
    }
}

/// The server's clock at the run's time zero, and how far out that may be.
pub async fn compare_clocks(store: &dyn Store, clock: &dyn Runtime) -> Result<(Micros, Micros)> {
    let mut best = (0, Micros::MAX);
    for _ in 0..3 {
        let sent = clock.now();
        let theirs = store.now().await?;
        let error = (clock.now() - sent) / 2;
        if error < best.1 {
            best = (theirs - sent - error, error);
        }
    }
    Ok(best)
}

/// The orders of a query with the columns that both databases give it.
pub fn stored_order(column: impl Fn(usize) -> Option<i64>) -> StoredOrder {
    let count = |index| column(index).unwrap_or(0).min(u8::MAX.into()) as u8;
    StoredOrder {
        id: column(0).unwrap_or(0) as u32,
        status: db::Status::from_bits(count(1)),
        was_paid: count(2) > 0,
        closed_at: column(3),
        stock_returns: count(4),
        coupon_returns: count(5),
        notices: count(6),
        reminders: count(7),
        stray_reminder: count(8) > 0,
    }
}

/// Takes the database's name for a 64-bit integer in a cast.
pub fn stored_orders_query(run: &str, integer: &str) -> String {
    let moves = [("stock", RETURN_STOCK), ("coupons", RETURN_COUPON), ("notices", NOTICE)];
    let moves =
        moves.map(|(name, kind)| format!("count(CASE WHEN kind = {kind} THEN 1 END) AS {name}")).join(", ");
    let columns = [
        "id",
        "status",
        "CASE WHEN paid_at IS NULL THEN 0 ELSE 1 END",
        "closed_at",
        "stock",
        "coupons",
        "notices",
        "stage",
        "stray",
    ];
    let columns = columns.map(|column| format!("CAST({column} AS {integer})")).join(", ");
    format!(
        "SELECT {columns} FROM {run}_orders LEFT JOIN (
            SELECT order_id, {moves} FROM {run}_ledger WHERE kind <> {TAKE_STOCK} GROUP BY order_id) AS moves ON order_id = id
        WHERE id >= 0 ORDER BY {run}_orders.id"
    )
}
