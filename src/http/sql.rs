//! Reading statuses, and the load, from the service's own database. Nothing is written.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use futures::channel::oneshot;
use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, Row};
use tokio::sync::Mutex;

use super::client::Failure;
use super::template::{Values, text_of};
use crate::live::Endpoint;
use crate::ports::Signal;
use crate::ports::db::Counters;
use crate::scenario::Product;

const COLUMNS: [&str; 4] = ["id", "status", "created_at", "closed_at"];
const IDS_AT_ONCE: usize = 500;
const BETWEEN_QUERIES: Duration = Duration::from_millis(50);
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

type Found = [Option<String>; 4];
type Asker = oneshot::Sender<Result<Found, String>>;

enum Database {
    Postgres(PgConnection),
    Mysql(MySqlConnection),
}

pub struct Sql {
    endpoint: Endpoint,
    query: String,
    connection: Mutex<Option<Database>>,
    asked: RefCell<Vec<(String, Asker)>>,
    wanted: Signal,
}

impl Sql {
    pub fn start(endpoint: &Endpoint, query: &str) -> Rc<Self> {
        let query = query.trim().trim_end_matches(';').into();
        let sql = Rc::new(Self {
            endpoint: endpoint.clone(),
            query,
            connection: Mutex::default(),
            asked: RefCell::default(),
            wanted: Signal::default(),
        });
        tokio::task::spawn_local(sql.clone().answer_for_ever());
        sql
    }

    /// Adds the order's row to its values.
    pub async fn read(&self, order: &mut Values) -> Result<(), Failure> {
        let (asker, answer) = oneshot::channel();
        self.asked.borrow_mut().push((order.get("id").map(text_of).unwrap_or_default().into(), asker));
        self.wanted.notify();
        let found = answer.await.unwrap_or_else(|_| Err("it found no row with the order's id".into()));
        let found = found.map_err(|cause| Failure::Refused(format!("http.sql: {cause}")))?;
        COLUMNS.into_iter().zip(found).skip(1).for_each(|(name, value)| order.set(name, value));
        Ok(())
    }

    async fn answer_for_ever(self: Rc<Self>) {
        loop {
            self.wanted.until(|| !self.asked.borrow().is_empty()).await;
            let count = self.asked.borrow().len().min(IDS_AT_ONCE);
            let asked: Vec<_> = self.asked.borrow_mut().drain(..count).collect();
            let rows = self.rows(&asked.iter().map(|(id, _)| id.as_str()).collect::<Vec<_>>()).await;
            for (id, asker) in asked {
                let own =
                    rows.as_ref().map(|rows| rows.iter().find(|row| row[0].as_ref() == Some(&id)).cloned());
                if let Some(answer) = own.map_err(|error| format!("{error:#}")).transpose() {
                    asker.send(answer).ok();
                }
            }
            tokio::time::sleep(BETWEEN_QUERIES).await;
        }
    }

    async fn on_database<T>(&self, work: impl AsyncFnOnce(&mut Database) -> sqlx::Result<T>) -> Result<T> {
        let mut held = self.connection.lock().await;
        let attempt = async {
            let mut database = match held.take() {
                Some(database) => database,
                None if self.endpoint.product == Product::Mysql => {
                    let mut db = MySqlConnection::connect(self.endpoint.url()).await?;
                    sqlx::raw_sql("SET SESSION TRANSACTION READ ONLY").execute(&mut db).await?;
                    Database::Mysql(db)
                }
                None => {
                    let mut db = PgConnection::connect(self.endpoint.url()).await?;
                    sqlx::raw_sql("SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY")
                        .execute(&mut db)
                        .await?;
                    Database::Postgres(db)
                }
            };
            work(&mut database).await.inspect(|_| *held = Some(database))
        };
        Ok(tokio::time::timeout(QUERY_TIMEOUT, attempt).await??)
    }

    async fn rows(&self, ids: &[&str]) -> Result<Vec<Found>> {
        let statement = |text_type: &str, marks: Vec<String>| {
            let columns = COLUMNS.map(|column| format!("CAST({column} AS {text_type})")).join(", ");
            AssertSqlSafe(format!(
                "SELECT {columns} FROM ({}\n) AS found",
                self.query.replace("{ids}", &marks.join(","))
            ))
        };
        self.on_database(async |database| match database {
            // Quoted literals take the type of the column, be it a number, text or a UUID; parameters would not.
            Database::Postgres(db) => {
                let literals = ids
                    .iter()
                    .map(|id| format!("E'{}'", id.replace('\\', "\\\\").replace('\'', "''")))
                    .collect();
                let rows = sqlx::query(statement("text", literals)).persistent(false).fetch_all(db).await?;
                Ok(rows.iter().map(|row| [0, 1, 2, 3].map(|column| row.get(column))).collect())
            }
            Database::Mysql(db) => {
                let query = ids
                    .iter()
                    .fold(sqlx::query(statement("CHAR", vec!["?".into(); ids.len()])), |query, id| {
                        query.bind(*id)
                    });
                let rows = query.persistent(false).fetch_all(db).await?;
                Ok(rows.iter().map(|row| [0, 1, 2, 3].map(|column| row.get(column))).collect())
            }
        })
        .await
    }

    /// Of the whole database, since the closer's part cannot be told from the rest.
    pub async fn counters(&self) -> Result<Counters> {
        self.on_database(async |database| match database {
            Database::Postgres(db) => {
                let query = "SELECT tup_returned::float8, (tup_inserted + tup_updated + tup_deleted)::float8, active_time / 1000
                    FROM pg_stat_database WHERE datname = current_database()";
                let (rows_read, rows_written, busy_s) = sqlx::query_as(query).fetch_one(db).await?;
                Ok(Counters { rows_read, rows_written, busy_s, ..Counters::default() })
            }
            Database::Mysql(db) => {
                let rows = sqlx::raw_sql("SHOW GLOBAL STATUS").fetch_all(db).await?;
                let total = |names: &[&str]| {
                    let named = rows.iter().filter(|row| names.iter().any(|name| row.get_unchecked::<&str, _>(0).starts_with(name)));
                    named.filter_map(|row| row.get_unchecked::<&str, _>(1).parse::<f64>().ok()).reduce(|a, b| a + b)
                };
                let rows_written = total(&["Handler_write", "Handler_update", "Handler_delete"]);
                Ok(Counters { statements: total(&["Questions"]), rows_read: total(&["Handler_read_"]), rows_written, ..Counters::default() })
            }
        })
        .await
    }
}
