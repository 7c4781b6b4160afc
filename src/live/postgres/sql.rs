//! The statements of one run, on its own tables.
//!
//! Buyers find orders by `order_no` and closers by `id` or deadline, so the server's counters
//! for each index tell the two sides apart. Statuses are parameters wherever the partial index
//! must not tempt the planner.

use std::sync::Arc;

use sqlx::{AssertSqlSafe, SqlSafeStr, SqlStr};

use crate::ports::db::Schema;

const TAKE_STOCK: u8 = 0;
const RETURN_STOCK: u8 = 1;
const RETURN_COUPON: u8 = 2;
const NOTICE: u8 = 3;

/// A session otherwise holds its counters back for up to ten seconds.
const FLUSH_COUNTERS: &str = "(SELECT pg_stat_force_next_flush()::text) = ''";
pub const NOW: &str = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

/// The only text put into a statement is the run's name, which is generated.
pub fn statement(text: String) -> SqlStr {
    AssertSqlSafe(Arc::<str>::from(text)).into_sql_str()
}

pub struct Statements {
    pub insert: SqlStr,
    /// Twice the index work, so it is kept for a retry.
    pub insert_missing: SqlStr,
    pub pay: SqlStr,
    pub read: SqlStr,
    pub close: SqlStr,
    pub search: SqlStr,
}

impl Statements {
    pub fn new(run: &str, schema: Schema) -> Self {
        // The alias marks the closer's statements in `pg_stat_statements`.
        let closers_orders = format!("{run}_orders AS {run}_closer");
        let columns = "id, status, deadline";
        let page = match schema.deadline_index {
            true => "(deadline, id) > ($2, $3) ORDER BY deadline, id",
            false => "$2 = $2 AND id > $3 ORDER BY id",
        };
        let insert = |on_conflict: &str| {
            statement(format!(
                "WITH stored AS (
                 INSERT INTO {run}_orders (id, order_no, buyer, amount, coupon, deadline)
                 SELECT id, id, id % 1000003, 4990, coupon, deadline
                 FROM unnest($1::bigint[], $2::bool[], $3::bigint[]) AS new (id, coupon, deadline)
                 {on_conflict} RETURNING id)
             INSERT INTO {run}_ledger SELECT id, {TAKE_STOCK} FROM stored"
            ))
        };
        Self { insert: insert(""),
            insert_missing: insert("ON CONFLICT (order_no) DO NOTHING"),
            pay: statement(format!(
                "UPDATE {run}_orders SET status = $2, paid_at = now() WHERE order_no = ANY($1) AND status = $3 RETURNING id"
            )),
            read: statement(format!("SELECT {columns} FROM {closers_orders} WHERE id = ANY($1) AND {FLUSH_COUNTERS}")),
            close: statement(format!(
                "WITH closed AS (
                     UPDATE {closers_orders} SET status = $2, closed_at = coalesce(closed_at, {NOW})
                     WHERE id = ANY($1) AND ($3 IS NULL OR status = $3) AND {FLUSH_COUNTERS} RETURNING id, coupon),
                 released AS (
                     INSERT INTO {run}_ledger
                     SELECT id, kind FROM closed, unnest('{{{RETURN_STOCK},{RETURN_COUPON},{NOTICE}}}'::smallint[]) AS kind
                     WHERE kind <> {RETURN_COUPON} OR coupon)
                 SELECT id, coupon FROM closed"
            )),
            // `created_at` is not in the index, so each order found is a row read.
            search: statement(format!(
                "SELECT {columns}, created_at FROM {closers_orders}
                 WHERE status = 0 AND deadline <= $1 AND {FLUSH_COUNTERS} AND {page} LIMIT $4"
            )),
        }
    }
}

pub fn create_tables(run: &str, schema: Schema) -> Vec<String> {
    let mut steps = vec![
        format!(
            "CREATE TABLE {run}_orders (
                 id bigint NOT NULL, order_no bigint NOT NULL, buyer bigint NOT NULL, amount integer NOT NULL,
                 coupon boolean NOT NULL, status smallint NOT NULL DEFAULT 0, deadline bigint NOT NULL,
                 created_at timestamptz NOT NULL DEFAULT now(), paid_at timestamptz, closed_at bigint)"
        ),
        format!("CREATE TABLE {run}_ledger (order_id bigint NOT NULL, kind smallint NOT NULL)"),
        // History has negative ids, so that the run's orders keep their own numbers.
        format!(
            "INSERT INTO {run}_orders (id, order_no, buyer, amount, coupon, status, deadline, paid_at)
             SELECT id, id, -id % 1000003, 4990, false, 1, id, now() FROM generate_series(-{}::bigint, -1) AS id",
            schema.history
        ),
        format!("ALTER TABLE {run}_orders ADD PRIMARY KEY (id), ADD CONSTRAINT {run}_order_no UNIQUE (order_no)"),
        // Every new row is updated once; room on its page spares the indexes that update.
        format!("ALTER TABLE {run}_orders SET (fillfactor = 45)"),
    ];
    if schema.deadline_index {
        steps.push(format!("CREATE INDEX {run}_unpaid ON {run}_orders (deadline, id) WHERE status = 0"));
    }
    if schema.history > 0 {
        steps.push(format!("VACUUM ANALYZE {run}_orders"));
    }
    steps.push("SELECT pg_stat_force_next_flush()".into());
    steps
}

pub fn drop_tables(run: &str) -> String {
    format!("DROP TABLE IF EXISTS {run}_orders, {run}_ledger")
}

pub fn rows_read(run: &str) -> String {
    format!(
        "SELECT (pg_stat_get_tuples_returned(indrelid) + sum(pg_stat_get_tuples_fetched(indexrelid)))::float8
         FROM pg_index WHERE indrelid = '{run}_orders'::regclass AND indexrelid <> '{run}_order_no'::regclass
         GROUP BY indrelid"
    )
}

/// Finished statements, and those still running.
pub fn busy_seconds(run: &str) -> String {
    format!(
        "SELECT (SELECT coalesce(sum(total_exec_time), 0) / 1000 FROM pg_stat_statements WHERE strpos(query, 'AS {run}' || '_closer') > 0)
              + (SELECT coalesce(sum(extract(epoch FROM clock_timestamp() - query_start)), 0)::float8
                 FROM pg_stat_activity WHERE application_name = '{run}-closer' AND state = 'active')"
    )
}

pub fn stored_orders(run: &str) -> String {
    format!(
        "SELECT id, status, paid_at IS NOT NULL, closed_at, coalesce(stock, 0), coalesce(coupons, 0), coalesce(notices, 0)
         FROM {run}_orders LEFT JOIN (
             SELECT order_id, count(*) FILTER (WHERE kind = {RETURN_STOCK}) AS stock,
                    count(*) FILTER (WHERE kind = {RETURN_COUPON}) AS coupons, count(*) FILTER (WHERE kind = {NOTICE}) AS notices
             FROM {run}_ledger WHERE kind <> {TAKE_STOCK} GROUP BY order_id) AS moves ON order_id = id
         WHERE id >= 0 ORDER BY id"
    )
}
