//! The order store on PostgreSQL.

use std::rc::Rc;

use async_trait::async_trait;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{PgConnection, Postgres, Row, SqlStr};

use super::sql::Statements;
use crate::live::store::Tally;
use crate::ports::db::{self, Condition, NewOrder, Order, Search, Status};
use crate::ports::{OrderId, Result};
use crate::time::Micros;

pub struct Connection {
    pub connection: PgConnection,
    pub statements: Statements,
    pub tally: Rc<Tally>,
}

impl Connection {
    async fn fetch(&mut self, query: Query<'_, Postgres, PgArguments>) -> sqlx::Result<Vec<PgRow>> {
        self.tally.statements.update(|count| count + 1);
        query.fetch_all(&mut self.connection).await
    }
}

fn by_ids(statement: &SqlStr, ids: &[OrderId]) -> Query<'static, Postgres, PgArguments> {
    sqlx::query(statement.clone()).bind(keys(ids))
}

fn ledger_rows(released: &[PgRow]) -> usize {
    released.iter().map(|row| 2 + usize::from(row.get::<bool, _>(1))).sum()
}

fn keys(ids: &[OrderId]) -> Vec<i64> {
    ids.iter().map(|&id| id.into()).collect()
}

fn code(status: Status) -> i16 {
    status.into_bits().into()
}

fn id(row: &PgRow) -> OrderId {
    row.get::<i64, _>(0) as OrderId
}

fn status(row: &PgRow) -> Status {
    Status::from_bits(row.get::<i16, _>(1) as u8)
}

fn order(row: &PgRow) -> Order {
    Order {
        id: id(row),
        status: status(row),
        deadline: row.get(2),
        version: row.get::<i32, _>(3) as u8,
        stage: row.get::<i16, _>(4) as u8,
    }
}

#[async_trait(?Send)]
impl db::Connection for Connection {
    async fn begin(&mut self) -> Result<()> {
        Ok(self.fetch(sqlx::query("BEGIN")).await.map(drop)?)
    }

    async fn commit(&mut self) -> Result<()> {
        Ok(self.fetch(sqlx::query("COMMIT")).await.map(drop)?)
    }

    async fn insert(&mut self, orders: &[NewOrder]) -> Result<Vec<OrderId>> {
        let columns = orders
            .iter()
            .map(|order| (i64::from(order.id), i64::from(order.request), order.coupon, order.deadline));
        let (ids, requests, coupons, deadlines): (Vec<i64>, Vec<i64>, Vec<bool>, Vec<Micros>) =
            columns.collect();
        let query = |statement: &SqlStr| {
            sqlx::query(statement.clone()).bind(&ids).bind(&requests).bind(&coupons).bind(&deadlines)
        };
        match self.fetch(query(&self.statements.insert)).await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                let stored: Vec<OrderId> =
                    self.fetch(query(&self.statements.insert_missing)).await?.iter().map(id).collect();
                let repeats =
                    orders.iter().filter(|order| order.request != order.id && !stored.contains(&order.id));
                Ok(repeats.map(|order| order.id).collect())
            }
            outcome => Ok(outcome.map(|_| Vec::new())?),
        }
    }

    async fn delete(&mut self, ids: &[OrderId]) -> Result<()> {
        Ok(self.fetch(by_ids(&self.statements.delete, ids)).await.map(drop)?)
    }

    async fn pay(&mut self, ids: &[OrderId], from: Status) -> Result<Vec<OrderId>> {
        let paid =
            self.fetch(by_ids(&self.statements.pay, ids).bind(code(Status::Paid)).bind(code(from))).await?;
        self.tally.wrote(paid.len());
        Ok(paid.iter().map(id).collect())
    }

    async fn read(&mut self, ids: &[OrderId]) -> Result<Vec<Order>> {
        Ok(self.fetch(by_ids(&self.statements.read, ids)).await?.iter().map(order).collect())
    }

    async fn read_for_update(&mut self, ids: &[OrderId]) -> Result<Vec<Order>> {
        Ok(self.fetch(by_ids(&self.statements.read_for_update, ids)).await?.iter().map(order).collect())
    }

    async fn close(
        &mut self,
        ids: &[OrderId],
        condition: Condition,
        and_release: bool,
    ) -> Result<Vec<OrderId>> {
        let (status, version) = match condition {
            Condition::Always => (None, None),
            Condition::Is(status) => (Some(code(status)), None),
            Condition::Version(version) => (None, Some(i32::from(version))),
        };
        let query = by_ids(&self.statements.close, ids).bind(and_release).bind(code(Status::Closed));
        let closed = self.fetch(query.bind(status).bind(version)).await?;
        self.tally.wrote(closed.len() + if and_release { ledger_rows(&closed) } else { 0 });
        Ok(closed.iter().map(id).collect())
    }

    async fn release(&mut self, ids: &[OrderId]) -> Result<()> {
        let released = self.fetch(by_ids(&self.statements.release, ids).bind(true)).await?;
        self.tally.wrote(ledger_rows(&released));
        Ok(())
    }

    async fn remind(&mut self, ids: &[OrderId], stage: u8, guarded: bool) -> Result<Vec<OrderId>> {
        let query = by_ids(&self.statements.remind, ids)
            .bind(i16::from(stage))
            .bind(guarded)
            .bind(code(Status::Unpaid));
        let reminded = self.fetch(query).await?;
        self.tally.wrote(reminded.len());
        Ok(reminded.iter().map(id).collect())
    }

    async fn search(&mut self, search: Search) -> Result<Vec<Order>> {
        let (deadline, id) =
            search.after.map_or((Micros::MIN, i64::MIN), |order| (order.deadline, order.id.into()));
        let statement = if search.claim { &self.statements.claim } else { &self.statements.search };
        let query = sqlx::query(statement.clone()).bind(search.due_by).bind(deadline).bind(id);
        Ok(self
            .fetch(
                query
                    .bind(i64::from(search.limit))
                    .bind(i64::from(search.offset))
                    .bind(search.stage.map(i16::from)),
            )
            .await?
            .iter()
            .map(order)
            .collect())
    }

    async fn outbox(&mut self, limit: u32) -> Result<Vec<(OrderId, Micros)>> {
        let rows = self.fetch(sqlx::query(self.statements.outbox.clone()).bind(i64::from(limit))).await?;
        self.tally.outbox_rows_read.update(|count| count + rows.len() as u64);
        Ok(rows.iter().map(|row| (id(row), row.get(1))).collect())
    }

    async fn clear_outbox(&mut self, ids: &[OrderId]) -> Result<()> {
        self.fetch(by_ids(&self.statements.clear_outbox, ids)).await?;
        self.tally.outbox_rows_read.update(|count| count + ids.len() as u64);
        self.tally.wrote(ids.len());
        Ok(())
    }
}
