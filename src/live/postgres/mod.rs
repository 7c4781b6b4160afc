//! PostgreSQL through sqlx: one run's tables, and the load that the server counts on them.

mod connection;
mod sql;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use async_trait::async_trait;
use futures::TryStreamExt;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Executor, PgConnection, Row};

use super::store::{self, Store, Tally};
use super::{Endpoint, usage};
use crate::ports::db::{self, Counters, Schema, StoredOrder};
use crate::ports::{Error, Result, Role};
use crate::scenario::Server;
use crate::time::Micros;
use connection::Connection;
use sql::{Statements, statement};

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::new(Server::Db, error)
    }
}

/// A plan chosen while the table is empty would be kept when it has millions of rows, so the
/// shop's sessions are held to the plans that a large table gets.
const SESSION_SETTINGS: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
    SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off; SET max_parallel_workers_per_gather = 0;
    SET default_transaction_isolation = 'read committed'";

async fn open(endpoint: &Endpoint, application: &str) -> Result<PgConnection> {
    let options: PgConnectOptions = endpoint.url().parse()?;
    Ok(options.application_name(application).disable_statement_logging().connect().await?)
}

pub async fn version(endpoint: &Endpoint) -> Result<String> {
    let version: String =
        sqlx::query_scalar("SHOW server_version").fetch_one(&mut open(endpoint, "simulate").await?).await?;
    Ok(format!("PostgreSQL {version}"))
}

pub async fn unmet_need(endpoint: &Endpoint) -> Result<Option<String>> {
    let major =
        endpoint.connecting(open(endpoint, "simulate")).await?.server_version_num().unwrap_or(0) / 10_000;
    Ok((major < 15)
        .then(|| format!("PostgreSQL at {endpoint} is version {major}, and 15 or later is needed")))
}

pub struct Postgres {
    endpoint: Endpoint,
    run: String,
    schema: Cell<Schema>,
    /// The rows read and seconds busy at the last look, and when the server last crashed.
    last_seen: Cell<[f64; 2]>,
    before_crash: Cell<[f64; 2]>,
    closers: Rc<Tally>,
    /// The harness's own connection, when idle.
    inspection: RefCell<Option<PgConnection>>,
    has_statement_times: Cell<bool>,
    /// The last CPU time seen of each closer's backend, as some may have ended since.
    backend_cpu_s: RefCell<BTreeMap<u32, f64>>,
}

impl Postgres {
    pub fn new(endpoint: Endpoint, run: &str) -> Self {
        Self {
            endpoint,
            run: run.into(),
            schema: Cell::default(),
            last_seen: Cell::default(),
            before_crash: Cell::default(),
            closers: Rc::default(),
            inspection: RefCell::new(None),
            has_statement_times: Cell::new(false),
            backend_cpu_s: RefCell::default(),
        }
    }

    async fn open_as(&self, who: &str) -> Result<PgConnection> {
        self.endpoint.connecting(open(&self.endpoint, &format!("{}-{who}", self.run))).await
    }

    async fn inspect<T>(&self, work: impl AsyncFnOnce(&mut PgConnection) -> sqlx::Result<T>) -> Result<T> {
        let mut connection = match self.inspection.take() {
            Some(connection) => connection,
            None => self.open_as("harness").await?,
        };
        let value = work(&mut connection).await?;
        self.inspection.replace(Some(connection));
        Ok(value)
    }

    /// PostgreSQL does not count CPU time, so it is known only for a server of our own.
    async fn closers_cpu_s(&self, db: &mut PgConnection) -> sqlx::Result<Option<f64>> {
        if !self.endpoint.is_private() {
            return Ok(None);
        }
        let backends =
            sqlx::query_scalar("SELECT pid FROM pg_stat_activity WHERE application_name = $1 || '-closer'");
        let pids: Vec<i32> = backends.bind(&self.run).fetch_all(db).await?;
        let mut cpu_s = self.backend_cpu_s.borrow_mut();
        cpu_s.extend(
            usage::of(pids.into_iter().map(|pid| pid as u32)).iter().map(|usage| (usage.pid, usage.cpu_s)),
        );
        Ok(Some(cpu_s.values().sum()))
    }
}

#[async_trait(?Send)]
impl Store for Postgres {
    async fn prepare(&self, schema: Schema) -> Result<()> {
        self.schema.set(schema);
        self.inspect(async |db| {
            if self.endpoint.is_private() {
                db.execute("CREATE EXTENSION IF NOT EXISTS pg_stat_statements").await?;
            }
            self.has_statement_times.set(db.execute("SELECT FROM pg_stat_statements LIMIT 1").await.is_ok());
            for step in sql::create_tables(&self.run, schema) {
                db.execute(statement(step)).await?;
            }
            Ok(())
        })
        .await
    }

    async fn connect(&self, route: &Endpoint, role: Role) -> Result<Box<dyn db::Connection>> {
        let mut connection = route.connecting(open(route, &format!("{}-{role}", self.run))).await?;
        connection.execute(SESSION_SETTINGS).await?;
        let tally = if role == Role::Closer { self.closers.clone() } else { Rc::default() };
        let statements = Statements::new(&self.run, self.schema.get(), role);
        Ok(Box::new(Connection { connection, statements, tally }))
    }

    async fn identity(&self) -> Result<String> {
        let query =
            "SELECT 'up since ' || date_trunc('milliseconds', pg_postmaster_start_time() AT TIME ZONE 'UTC')";
        self.inspect(async |db| sqlx::query_scalar(query).fetch_one(db).await).await
    }

    async fn now(&self) -> Result<Micros> {
        self.inspect(async |db| {
            sqlx::query_scalar(statement(format!("SELECT {}", sql::NOW))).fetch_one(db).await
        })
        .await
    }

    fn counters_will_reset(&self) {
        self.before_crash.set(self.last_seen.get());
    }

    async fn counters(&self) -> Result<Counters> {
        self.inspect(async |db| {
            let mut number = async |query: String| {
                sqlx::query_scalar::<_, f64>(statement(query)).fetch_one(&mut *db).await
            };
            let [rows_before, busy_before] = self.before_crash.get();
            let rows_read = rows_before + number(sql::rows_read(&self.run)).await?;
            let busy_s = match self.has_statement_times.get() {
                true => Some(busy_before + number(sql::busy_seconds(&self.run)).await?),
                false => None,
            };
            self.last_seen.set([rows_read, busy_s.unwrap_or(0.0)]);
            Ok(Counters {
                statements: Some(self.closers.statements.get() as f64),
                rows_read: Some(rows_read + self.closers.outbox_rows_read.get() as f64),
                rows_written: Some(self.closers.rows_written.get() as f64),
                busy_s,
                cpu_s: self.closers_cpu_s(db).await?,
            })
        })
        .await
    }

    async fn stored_orders(&self, visit: &mut dyn FnMut(StoredOrder)) -> Result<()> {
        let mut db = self.open_as("audit").await?;
        let mut rows = sqlx::query(statement(store::stored_orders_query(&self.run, "bigint"))).fetch(&mut db);
        while let Some(row) = rows.try_next().await? {
            visit(store::stored_order(|column| row.get(column)));
        }
        Ok(())
    }

    /// The harness's own connection, which carries the run's name, is what shows it alive.
    async fn claim(&self, text: &str) -> Result<()> {
        let create = statement(format!("CREATE TABLE {}_claim AS SELECT $1::text AS servers", self.run));
        self.inspect(async |db| sqlx::query(create).bind(text).execute(db).await.map(drop)).await
    }

    async fn drop_claim(&self) -> Result<()> {
        let remove = statement(format!("DROP TABLE IF EXISTS {}_claim", self.run));
        Ok(self.open_as("cleanup").await?.execute(remove).await.map(drop)?)
    }

    async fn abandoned_claims(&self) -> Result<Vec<(String, String)>> {
        self.inspect(async |db| {
            let unattended = "SELECT tablename::text FROM pg_tables
                WHERE schemaname = current_schema() AND pg_has_role(tableowner, 'USAGE') AND NOT EXISTS (
                    SELECT FROM pg_stat_activity WHERE starts_with(application_name, left(tablename, 16)))";
            let (tables, mut claims) =
                (sqlx::query_scalar(unattended).fetch_all(&mut *db).await?, Vec::new());
            for run in store::claimants(&tables) {
                let text = sqlx::query_scalar(statement(format!("SELECT servers FROM {run}_claim")));
                claims.push((run.into(), text.fetch_one(&mut *db).await?));
            }
            Ok(claims)
        })
        .await
    }

    async fn clean_up(&self) -> Result<()> {
        let mut db = self.open_as("cleanup").await?;
        // An abandoned statement of ours would hold its locks until it had finished.
        let end_sessions = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                            WHERE starts_with(application_name, $1) AND pid <> pg_backend_pid() AND state <> 'idle'";
        sqlx::query(end_sessions).bind(&self.run).execute(&mut db).await?;
        db.execute(statement(sql::drop_tables(&self.run))).await?;
        Ok(())
    }
}
