//! MySQL and MariaDB through sqlx: one run's tables, and the load that the server counts on them.

mod connection;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use async_trait::async_trait;
use futures::TryStreamExt;
use sqlx::mysql::{MySqlConnectOptions, MySqlRow};
use sqlx::{AssertSqlSafe, ConnectOptions, MySqlConnection, Row};

use super::Endpoint;
use super::store::{self, Store, Tally};
use crate::ports::db::{self, Counters, Schema, StoredOrder};
use crate::ports::{Result, Role};
use crate::time::Micros;
use connection::Connection;

const NOW: &str = "CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED)";

async fn open(endpoint: &Endpoint) -> Result<MySqlConnection> {
    let options: MySqlConnectOptions = endpoint.url().parse()?;
    Ok(options.disable_statement_logging().connect().await?)
}

/// Takes several statements at once. Only numbers and the run's generated name are ever put into them.
async fn run(db: &mut MySqlConnection, statements: String) -> sqlx::Result<Vec<MySqlRow>> {
    sqlx::raw_sql(AssertSqlSafe(statements)).fetch_all(db).await
}

fn integer(row: &MySqlRow, column: usize) -> i64 {
    row.get_unchecked::<Option<i64>, _>(column).unwrap_or(0)
}

pub async fn version(endpoint: &Endpoint) -> Result<String> {
    let version: String =
        sqlx::query_scalar("SELECT VERSION()").fetch_one(&mut open(endpoint).await?).await?;
    let product = if version.contains("MariaDB") { "MariaDB" } else { "MySQL" };
    Ok(format!("{product} {}", version.split('-').next().unwrap_or_default()))
}

pub async fn unmet_need(endpoint: &Endpoint) -> Result<Option<String>> {
    let mut db = endpoint.connecting(open(endpoint)).await?;
    let database: Option<String> = sqlx::query_scalar("SELECT DATABASE()").fetch_one(&mut db).await?;
    let skips_locks =
        run(&mut db, "SELECT 1 FROM (SELECT 1) AS probe FOR UPDATE SKIP LOCKED".into()).await.is_ok();
    Ok(match database {
        None => Some("--db-url must end in the name of a database to put the tables in".into()),
        Some(_) if !skips_locks => {
            Some(format!("the database at {endpoint} is too old: MySQL 8.0 or MariaDB 10.6 is needed"))
        }
        Some(_) => None,
    })
}

/// Rows examined, and microseconds busy and on a processor.
type Load = [i64; 3];

pub struct Mysql {
    endpoint: Endpoint,
    run: String,
    schema: Cell<Schema>,
    closers: Rc<Tally>,
    /// The harness's own connection, when idle.
    inspection: RefCell<Option<MySqlConnection>>,
    /// The last load seen of each closer's connection, as some may have ended since.
    loads: RefCell<BTreeMap<i64, Load>>,
    before_crash: Cell<Load>,
    /// How much of a `Load` this server shows.
    figures_shown: Cell<usize>,
}

impl Mysql {
    pub fn new(endpoint: Endpoint, run: &str) -> Self {
        Self {
            endpoint,
            run: run.into(),
            schema: Cell::default(),
            closers: Rc::default(),
            inspection: RefCell::default(),
            loads: RefCell::default(),
            before_crash: Cell::default(),
            figures_shown: Cell::new(0),
        }
    }

    async fn inspect(&self, statements: String) -> Result<Vec<MySqlRow>> {
        let mut connection = match self.inspection.take() {
            Some(connection) => connection,
            None => {
                let mut connection = self.endpoint.connecting(open(&self.endpoint)).await?;
                // Shows that the run is alive.
                run(&mut connection, format!("DO GET_LOCK('{}', 1)", self.run)).await?;
                connection
            }
        };
        let rows = run(&mut connection, statements).await?;
        self.inspection.replace(Some(connection));
        Ok(rows)
    }

    /// Of finished statements and those still running, without the wait for a commit's flush.
    async fn loads_of(&self, connections: &str, with_cpu: bool) -> Result<Vec<MySqlRow>> {
        let cpu = if with_cpu { "SUM(SUM_CPU_TIME)" } else { "0" };
        self.inspect(format!(
            "SELECT PROCESSLIST_ID, CAST(SUM(SUM_ROWS_EXAMINED) AS SIGNED),
                (SUM(IF(EVENT_NAME = 'statement/sql/commit', 0, SUM_TIMER_WAIT)) + (
                    SELECT COALESCE(SUM(TIMER_WAIT), 0) FROM performance_schema.events_statements_current AS running
                    WHERE running.THREAD_ID = threads.THREAD_ID AND END_EVENT_ID IS NULL AND EVENT_NAME <> 'statement/sql/commit')) DIV 1000000,
                {cpu} DIV 1000000
            FROM performance_schema.threads JOIN performance_schema.events_statements_summary_by_thread_by_event_name USING (THREAD_ID)
            WHERE PROCESSLIST_ID IN ({connections}) GROUP BY threads.THREAD_ID, PROCESSLIST_ID"
        ))
        .await
    }

    fn total_load(&self) -> Load {
        std::array::from_fn(|index| {
            self.before_crash.get()[index] + self.loads.borrow().values().map(|load| load[index]).sum::<i64>()
        })
    }
}

#[async_trait(?Send)]
impl Store for Mysql {
    async fn prepare(&self, schema: Schema) -> Result<()> {
        self.schema.set(schema);
        let (run, history) = (&self.run, i64::from(schema.history));
        self.inspect(format!(
            "CREATE TABLE {run}_orders (
                id bigint PRIMARY KEY, order_no bigint NOT NULL, buyer bigint NOT NULL, amount integer NOT NULL,
                coupon tinyint NOT NULL, status tinyint NOT NULL DEFAULT 0, deadline bigint NOT NULL,
                created_at datetime(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6), paid_at datetime(6), closed_at bigint,
                version integer NOT NULL DEFAULT 0, stage tinyint NOT NULL DEFAULT 0, stray integer NOT NULL DEFAULT 0,
                UNIQUE KEY by_order_no (order_no) {}) ENGINE = InnoDB;
            CREATE TABLE {run}_ledger (id bigint AUTO_INCREMENT PRIMARY KEY, order_id bigint NOT NULL, kind tinyint NOT NULL) ENGINE = InnoDB;
            CREATE TABLE {run}_outbox (id bigint PRIMARY KEY, deadline bigint NOT NULL) ENGINE = InnoDB",
            if schema.deadline_index { ", KEY by_deadline (status, deadline)" } else { "" }
        ))
        .await?;
        // History has negative ids, so that the run's orders keep their own numbers.
        let digits = format!(
            "(SELECT {})",
            (0..10).map(|digit| format!("{digit} AS digit")).collect::<Vec<_>>().join(" UNION ALL SELECT ")
        );
        for first in (-history..0).step_by(100_000) {
            self.inspect(format!(
                "INSERT INTO {run}_orders (id, order_no, buyer, amount, coupon, status, deadline, paid_at)
                SELECT id, id, -id % 1000003, 4990, 0, 1, id, NOW(6) FROM (
                    SELECT {first} + a.digit * 10000 + b.digit * 1000 + c.digit * 100 + d.digit * 10 + e.digit AS id
                    FROM {digits} a, {digits} b, {digits} c, {digits} d, {digits} e) AS numbers WHERE id < 0 ORDER BY id"
            ))
            .await?;
        }
        for (with_cpu, figures) in [(false, 2), (true, 3)] {
            let own = self.loads_of("CONNECTION_ID()", with_cpu).await.unwrap_or_default();
            if own.first().is_some_and(|load| integer(load, figures) > 0) {
                self.figures_shown.set(figures);
            }
        }
        Ok(())
    }

    async fn connect(&self, route: &Endpoint, role: Role) -> Result<Box<dyn db::Connection>> {
        let mut connection = route.connecting(open(route)).await?;
        let start = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SELECT CONNECTION_ID()";
        let id = integer(&run(&mut connection, start.into()).await?[0], 0);
        if role == Role::Closer {
            self.loads.borrow_mut().insert(id, Load::default());
        }
        let tally = if role == Role::Closer { self.closers.clone() } else { Rc::default() };
        Ok(Box::new(Connection::new(connection, &self.run, self.schema.get(), role, tally)))
    }

    async fn identity(&self) -> Result<String> {
        Ok(self.inspect("SELECT CONCAT(@@hostname, ':', @@port)".into()).await?[0].get_unchecked(0))
    }

    async fn now(&self) -> Result<Micros> {
        Ok(integer(&self.inspect(format!("SELECT {NOW}")).await?[0], 0))
    }

    async fn counters(&self) -> Result<Counters> {
        let (shown, connections) = (self.figures_shown.get(), connection::list(self.loads.borrow().keys()));
        if shown > 0 && !connections.is_empty() {
            let loads = self.loads_of(&connections, shown == 3).await?;
            self.loads.borrow_mut().extend(
                loads.iter().map(|row| (integer(row, 0), [1, 2, 3].map(|column| integer(row, column)))),
            );
        }
        if shown == 0 {
            // An idle connection could be closed, and the lock that shows the run alive with it.
            self.inspect("DO 0".into()).await?;
        }
        let figure =
            |index: usize, unit: f64| (index < shown).then(|| self.total_load()[index] as f64 / unit);
        Ok(Counters {
            statements: Some(self.closers.statements.get() as f64),
            rows_written: Some(self.closers.rows_written.get() as f64),
            rows_read: figure(0, 1.0),
            busy_s: figure(1, 1e6),
            cpu_s: figure(2, 1e6),
        })
    }

    fn counters_will_reset(&self) {
        self.before_crash.set(self.total_load());
        self.loads.take();
    }

    async fn stored_orders(&self, visit: &mut dyn FnMut(StoredOrder)) -> Result<()> {
        let mut db = self.endpoint.connecting(open(&self.endpoint)).await?;
        let mut rows =
            sqlx::query(AssertSqlSafe(store::stored_orders_query(&self.run, "SIGNED"))).fetch(&mut db);
        while let Some(row) = rows.try_next().await? {
            visit(store::stored_order(|column| row.get(column)));
        }
        Ok(())
    }

    async fn claim(&self, text: &str) -> Result<()> {
        let create = format!(
            "CREATE TABLE {}_claim (id int PRIMARY KEY) SELECT 1 AS id, CONVERT(X'{}' USING ascii) AS servers",
            self.run,
            hex::encode(text)
        );
        self.inspect(create).await.map(drop)
    }

    async fn drop_claim(&self) -> Result<()> {
        self.inspect(format!("DROP TABLE IF EXISTS {}_claim", self.run)).await.map(drop)
    }

    async fn abandoned_claims(&self) -> Result<Vec<(String, String)>> {
        let text = |row: &MySqlRow| row.get_unchecked::<String, _>(0);
        let tables: Vec<String> = self.inspect("SHOW TABLES".into()).await?.iter().map(text).collect();
        let mut claims = Vec::new();
        for run in store::claimants(&tables) {
            let rows =
                self.inspect(format!("SELECT servers FROM {run}_claim WHERE IS_FREE_LOCK('{run}')")).await?;
            claims.extend(rows.iter().map(|row| (run.into(), text(row))));
        }
        Ok(claims)
    }

    async fn clean_up(&self) -> Result<()> {
        self.inspect(format!("DROP TABLE IF EXISTS {0}_orders, {0}_ledger, {0}_outbox", self.run))
            .await
            .map(drop)
    }
}
