//! The order store on MySQL.
//!
//! With no `UPDATE … RETURNING`, an update locks and reads the rows that meet its condition, then writes them.

use std::fmt::{Display, Write};
use std::rc::Rc;

use async_trait::async_trait;
use rustc_hash::FxHashMap;
use sqlx::MySqlConnection;
use sqlx::mysql::MySqlRow;

use super::{NOW, integer};
use crate::live::store::{NOTICE, RETURN_COUPON, RETURN_STOCK, TAKE_STOCK, Tally};

use crate::ports::db::{self, Condition, NewOrder, Order, Schema, Search, Status};
use crate::ports::{OrderId, Result, Role};
use crate::time::Micros;

const COLUMNS: &str = "id, status, deadline, version, stage";

pub struct Connection {
    connection: MySqlConnection,
    run: String,
    schema: Schema,
    role: Role,
    tally: Rc<Tally>,
    in_transaction: bool,
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        write!(text, "{item},").expect("a string takes any text");
    }
    text.pop();
    text
}

fn id(row: &MySqlRow) -> OrderId {
    integer(row, 0) as OrderId
}

fn order(row: &MySqlRow) -> Order {
    let small = |column| integer(row, column) as u8;
    Order {
        id: id(row),
        status: Status::from_bits(small(1)),
        deadline: integer(row, 2),
        version: small(3),
        stage: small(4),
    }
}

impl Connection {
    pub fn new(connection: MySqlConnection, run: &str, schema: Schema, role: Role, tally: Rc<Tally>) -> Self {
        Self { connection, run: run.into(), schema, role, tally, in_transaction: false }
    }

    /// Sends the statements in one packet. Empty ones are left out.
    async fn send(&mut self, statements: &[&str]) -> sqlx::Result<Vec<MySqlRow>> {
        let statements: Vec<&str> =
            statements.iter().copied().filter(|statement| !statement.is_empty()).collect();
        self.tally.statements.update(|count| count + statements.len() as u64);
        if statements.is_empty() {
            Ok(Vec::new())
        } else {
            super::run(&mut self.connection, statements.join(";")).await
        }
    }

    /// The index is named, as the optimiser would walk a table that is still small.
    fn chosen(&self, columns: &str, ids: &[OrderId]) -> String {
        let (index, key) =
            if self.role == Role::Shop { ("by_order_no", "order_no") } else { ("PRIMARY", "id") };
        format!(
            "SELECT {columns} FROM {}_orders FORCE INDEX ({index}) WHERE {key} IN ({})",
            self.run,
            list(ids)
        )
    }

    /// Takes rows of id and coupon.
    fn releasing(&self, rows: &[MySqlRow]) -> String {
        let kinds =
            |row| [RETURN_STOCK, NOTICE].into_iter().chain((integer(row, 1) != 0).then_some(RETURN_COUPON));
        let moves: Vec<String> =
            rows.iter().flat_map(|row| kinds(row).map(|kind| format!("({},{kind})", id(row)))).collect();
        self.tally.wrote(moves.len());
        if moves.is_empty() {
            String::new()
        } else {
            format!("INSERT INTO {}_ledger (order_id, kind) VALUES {}", self.run, list(moves))
        }
    }

    async fn update(
        &mut self,
        ids: &[OrderId],
        condition: &str,
        changes: &str,
        and_release: bool,
    ) -> Result<Vec<OrderId>> {
        let (begin, commit) = if self.in_transaction { ("", "") } else { ("BEGIN", "COMMIT") };
        let rows = self
            .send(&[begin, &format!("{} AND {condition} FOR UPDATE", self.chosen("id, coupon", ids))])
            .await?;
        let changed: Vec<OrderId> = rows.iter().map(id).collect();
        let update = match changed.is_empty() {
            true => String::new(),
            false => format!(
                "UPDATE {}_orders FORCE INDEX (PRIMARY) SET {changes} WHERE id IN ({})",
                self.run,
                list(&changed)
            ),
        };
        self.send(&[&update, &self.releasing(if and_release { &rows } else { &[] }), commit]).await?;
        self.tally.wrote(changed.len());
        Ok(changed)
    }

    async fn insert_new(&mut self, orders: &[NewOrder]) -> sqlx::Result<()> {
        let into = |table: &str, row: fn(&NewOrder) -> String| {
            format!("INSERT INTO {}_{table} VALUES {}", self.run, list(orders.iter().map(row)))
        };
        let stored = into("orders (id, order_no, buyer, amount, coupon, deadline)", |order| {
            format!(
                "({},{},{},4990,{},{})",
                order.id,
                order.request,
                order.id % 1_000_003,
                order.coupon,
                order.deadline
            )
        });
        let taken = into("ledger (order_id, kind)", |order| format!("({},{TAKE_STOCK})", order.id));
        let queued = if self.schema.outbox {
            into("outbox", |order| format!("({},{})", order.id, order.deadline))
        } else {
            String::new()
        };
        self.send(&["BEGIN", &stored, &taken, &queued, "COMMIT"]).await.map(drop)
    }
}

#[async_trait(?Send)]
impl db::Connection for Connection {
    async fn begin(&mut self) -> Result<()> {
        self.in_transaction = true;
        Ok(self.send(&["BEGIN"]).await.map(drop)?)
    }

    async fn commit(&mut self) -> Result<()> {
        self.in_transaction = false;
        Ok(self.send(&["COMMIT"]).await.map(drop)?)
    }

    async fn insert(&mut self, orders: &[NewOrder]) -> Result<Vec<OrderId>> {
        match self.insert_new(orders).await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {}
            outcome => return Ok(outcome.map(|()| Vec::new())?),
        }
        let requests: Vec<OrderId> = orders.iter().map(|order| order.request).collect();
        let held = self.send(&["ROLLBACK", &self.chosen("id, order_no", &requests)]).await?;
        let mut holders: FxHashMap<OrderId, OrderId> =
            held.iter().map(|row| (integer(row, 1) as OrderId, id(row))).collect();
        let mut missing: Vec<NewOrder> =
            orders.iter().copied().filter(|order| !holders.contains_key(&order.request)).collect();
        missing.retain(|order| *holders.entry(order.request).or_insert(order.id) == order.id);
        if !missing.is_empty() {
            self.insert_new(&missing).await?;
        }
        Ok(orders.iter().filter(|order| holders[&order.request] != order.id).map(|order| order.id).collect())
    }

    async fn delete(&mut self, ids: &[OrderId]) -> Result<()> {
        Ok(self
            .send(&[&format!("DELETE FROM {}_orders WHERE id IN ({})", self.run, list(ids))])
            .await
            .map(drop)?)
    }

    async fn pay(&mut self, ids: &[OrderId], from: Status) -> Result<Vec<OrderId>> {
        let changes =
            format!("status = {}, paid_at = NOW(6), version = version + 1", Status::Paid.into_bits());
        self.update(ids, &format!("status = {}", from.into_bits()), &changes, false).await
    }

    async fn read(&mut self, ids: &[OrderId]) -> Result<Vec<Order>> {
        Ok(self.send(&[&self.chosen(COLUMNS, ids)]).await?.iter().map(order).collect())
    }

    async fn read_for_update(&mut self, ids: &[OrderId]) -> Result<Vec<Order>> {
        Ok(self
            .send(&[&format!("{} FOR UPDATE", self.chosen(COLUMNS, ids))])
            .await?
            .iter()
            .map(order)
            .collect())
    }

    async fn close(
        &mut self,
        ids: &[OrderId],
        condition: Condition,
        and_release: bool,
    ) -> Result<Vec<OrderId>> {
        let condition = match condition {
            Condition::Always => "TRUE".into(),
            Condition::Is(status) => format!("status = {}", status.into_bits()),
            Condition::Version(version) => format!("version = {version}"),
        };
        let changes = format!(
            "status = {}, closed_at = COALESCE(closed_at, {NOW}), version = version + 1",
            Status::Closed.into_bits()
        );
        self.update(ids, &condition, &changes, and_release).await
    }

    async fn release(&mut self, ids: &[OrderId]) -> Result<()> {
        let rows = self.send(&[&self.chosen("id, coupon", ids)]).await?;
        Ok(self.send(&[&self.releasing(&rows)]).await.map(drop)?)
    }

    async fn remind(&mut self, ids: &[OrderId], stage: u8, guarded: bool) -> Result<Vec<OrderId>> {
        let its_turn = format!("(status = 0 AND stage = {stage})");
        let changes = format!("stray = stray + (NOT {its_turn}), stage = GREATEST(stage, {stage} + 1)");
        self.update(ids, if guarded { &its_turn } else { "TRUE" }, &changes, false).await
    }

    async fn search(
        &mut self,
        Search { due_by, after, offset, limit, claim, stage }: Search,
    ) -> Result<Vec<Order>> {
        let (index, order_by, after) = match self.schema.deadline_index {
            true => (
                "by_deadline",
                "deadline, id",
                after.map(|Order { id, deadline, .. }| {
                    format!("AND (deadline > {deadline} OR deadline = {deadline} AND id > {id})")
                }),
            ),
            false => ("PRIMARY", "id", after.map(|order| format!("AND id > {}", order.id))),
        };
        let query = format!(
            "SELECT {COLUMNS} FROM {}_orders FORCE INDEX ({index}) WHERE status = 0 AND deadline <= {due_by} {} {}
            ORDER BY {order_by} LIMIT {limit} OFFSET {offset} {}",
            self.run,
            after.unwrap_or_default(),
            stage.map(|stage| format!("AND stage = {stage}")).unwrap_or_default(),
            if claim { "FOR UPDATE SKIP LOCKED" } else { "" },
        );
        Ok(self.send(&[&query]).await?.iter().map(order).collect())
    }

    async fn outbox(&mut self, limit: u32) -> Result<Vec<(OrderId, Micros)>> {
        let rows = self
            .send(&[&format!("SELECT id, deadline FROM {}_outbox ORDER BY id LIMIT {limit}", self.run)])
            .await?;
        Ok(rows.iter().map(|row| (id(row), integer(row, 1))).collect())
    }

    async fn clear_outbox(&mut self, ids: &[OrderId]) -> Result<()> {
        self.tally.wrote(ids.len());
        Ok(self
            .send(&[&format!("DELETE FROM {}_outbox WHERE id IN ({})", self.run, list(ids))])
            .await
            .map(drop)?)
    }
}
