//! The order store on PostgreSQL.

use std::cell::Cell;
use std::rc::Rc;

use async_trait::async_trait;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{PgConnection, Postgres, Row, SqlStr};

use super::sql::Statements;
use crate::ports::db::{self, Condition, NewOrder, Order, Search, Status};
use crate::ports::{OrderId, Result};
use crate::time::Micros;

/// What the server has said that it did for one side.
#[derive(Default)]
pub struct Tally {
    pub statements: Cell<u64>,
    pub rows_written: Cell<u64>,
}

pub struct Connection {
    pub connection: PgConnection,
    pub statements: Rc<Statements>,
    pub tally: Rc<Tally>,
}

impl Connection {
    async fn fetch(&mut self, query: Query<'_, Postgres, PgArguments>) -> sqlx::Result<Vec<PgRow>> {
        self.tally.statements.update(|count| count + 1);
        query.fetch_all(&mut self.connection).await
    }
}

fn keys(ids: &[OrderId]) -> Vec<i64> {
    ids.iter().map(|&id| id.into()).collect()
}

fn code(status: Status) -> i16 {
    status.into_bits().into()
}

pub fn id(row: &PgRow) -> OrderId {
    row.get::<i64, _>(0) as OrderId
}

pub fn status(row: &PgRow) -> Status {
    Status::from_bits(row.get::<i16, _>(1) as u8)
}

fn order(row: &PgRow) -> Order {
    Order { id: id(row), status: status(row), deadline: row.get(2) }
}

#[async_trait(?Send)]
impl db::Connection for Connection {
    async fn insert(&mut self, orders: &[NewOrder]) -> Result<()> {
        let (ids, coupons, deadlines): (Vec<i64>, Vec<bool>, Vec<Micros>) =
            orders.iter().map(|order| (i64::from(order.id), order.coupon, order.deadline)).collect();
        let query =
            |statement: &SqlStr| sqlx::query(statement.clone()).bind(&ids).bind(&coupons).bind(&deadlines);
        match self.fetch(query(&self.statements.insert)).await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                self.fetch(query(&self.statements.insert_missing)).await?
            }
            outcome => outcome?,
        };
        Ok(())
    }

    async fn pay(&mut self, ids: &[OrderId]) -> Result<Vec<OrderId>> {
        let query = sqlx::query(self.statements.pay.clone())
            .bind(keys(ids))
            .bind(code(Status::Paid))
            .bind(code(Status::Unpaid));
        Ok(self.fetch(query).await?.iter().map(id).collect())
    }

    async fn read(&mut self, ids: &[OrderId]) -> Result<Vec<Order>> {
        Ok(self
            .fetch(sqlx::query(self.statements.read.clone()).bind(keys(ids)))
            .await?
            .iter()
            .map(order)
            .collect())
    }

    async fn close(&mut self, ids: &[OrderId], condition: Condition) -> Result<Vec<OrderId>> {
        let expected = match condition {
            Condition::Always => None,
            Condition::Is(status) => Some(code(status)),
        };
        let query = sqlx::query(self.statements.close.clone())
            .bind(keys(ids))
            .bind(code(Status::Closed))
            .bind(expected);
        let closed = self.fetch(query).await?;
        let written: u64 = closed.iter().map(|row| 3 + u64::from(row.get::<bool, _>(1))).sum();
        self.tally.rows_written.update(|count| count + written);
        Ok(closed.iter().map(id).collect())
    }

    async fn search(&mut self, search: Search) -> Result<Vec<Order>> {
        let (deadline, id) =
            search.after.map_or((Micros::MIN, i64::MIN), |order| (order.deadline, order.id.into()));
        let query = sqlx::query(self.statements.search.clone())
            .bind(search.due_by)
            .bind(deadline)
            .bind(id)
            .bind(i64::from(search.limit));
        Ok(self.fetch(query).await?.iter().map(order).collect())
    }
}
