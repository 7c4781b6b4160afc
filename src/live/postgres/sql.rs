//! The statements of one run, on its own tables.
//!
//! Buyers find orders by `order_no` and closers by `id` or deadline, so the server's counters
//! for each index tell the two sides apart. Statuses are parameters wherever the partial index
//! must not tempt the planner.

use std::sync::Arc;

use sqlx::{AssertSqlSafe, SqlSafeStr, SqlStr};

use crate::live::store::{NOTICE, RETURN_COUPON, RETURN_STOCK, TAKE_STOCK};
use crate::ports::Role;
use crate::ports::db::Schema;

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
    pub delete: SqlStr,
    pub pay: SqlStr,
    pub read: SqlStr,
    pub read_for_update: SqlStr,
    pub close: SqlStr,
    pub release: SqlStr,
    pub remind: SqlStr,
    pub search: SqlStr,
    pub claim: SqlStr,
    pub outbox: SqlStr,
    pub clear_outbox: SqlStr,
}

impl Statements {
    pub fn new(run: &str, schema: Schema, role: Role) -> Self {
        // The alias marks the closer's statements in `pg_stat_statements`.
        let (orders, outbox) =
            (format!("{run}_orders AS {run}_{role}"), format!("{run}_outbox AS {run}_{role}"));
        let chosen = match role {
            Role::Shop => "order_no = ANY($1)".into(),
            Role::Closer => format!("id = ANY($1) AND {FLUSH_COUNTERS}"),
        };
        let columns = "id, status, deadline, version, stage";
        let page = match schema.deadline_index {
            true => "(deadline, id) > ($2, $3) ORDER BY deadline, id",
            false => "$2 = $2 AND id > $3 ORDER BY id",
        };
        let queued = match schema.outbox {
            true => format!(", queued AS (INSERT INTO {run}_outbox SELECT id, deadline FROM stored)"),
            false => String::new(),
        };
        let insert = |on_conflict: &str, returning: &str| {
            statement(format!(
                "WITH stored AS (
                    INSERT INTO {run}_orders (id, order_no, buyer, amount, coupon, deadline)
                    SELECT id, request, id % 1000003, 4990, coupon, deadline
                    FROM unnest($1::bigint[], $2::bigint[], $3::bool[], $4::bigint[]) AS new (id, request, coupon, deadline)
                    {on_conflict} RETURNING id, deadline){queued}
                INSERT INTO {run}_ledger SELECT id, {TAKE_STOCK} FROM stored {returning}"
            ))
        };
        let released = format!(
            "released AS (
                INSERT INTO {run}_ledger SELECT id, kind
                FROM changed, unnest('{{{RETURN_STOCK},{RETURN_COUPON},{NOTICE}}}'::smallint[]) AS kind
                WHERE $2 AND (kind <> {RETURN_COUPON} OR coupon))
            SELECT id, coupon FROM changed"
        );
        // `created_at` is not in the index, so each order found is a row read.
        let search = format!(
            "SELECT {columns}, created_at FROM {orders}
            WHERE status = 0 AND deadline <= $1 AND {FLUSH_COUNTERS} AND ($6 IS NULL OR stage = $6) AND {page}
            LIMIT $4 OFFSET $5"
        );
        Self {
            insert: insert("", ""),
            insert_missing: insert("ON CONFLICT DO NOTHING", "RETURNING order_id"),
            delete: statement(format!("DELETE FROM {orders} WHERE {chosen}")),
            pay: statement(format!(
                "UPDATE {orders} SET status = $2, paid_at = now(), version = version + 1
                WHERE {chosen} AND status = $3 RETURNING id"
            )),
            read: statement(format!("SELECT {columns} FROM {orders} WHERE {chosen}")),
            read_for_update: statement(format!("SELECT {columns} FROM {orders} WHERE {chosen} FOR UPDATE")),
            close: statement(format!(
                "WITH changed AS (
                    UPDATE {orders} SET status = $3, closed_at = coalesce(closed_at, {NOW}), version = version + 1
                    WHERE {chosen} AND ($4 IS NULL OR status = $4) AND ($5 IS NULL OR version = $5)
                    RETURNING id, coupon),
                {released}"
            )),
            release: statement(format!("WITH changed AS (SELECT id, coupon FROM {orders} WHERE {chosen}), {released}")),
            remind: statement(format!(
                "UPDATE {orders} SET stage = greatest(stage, $2 + 1), stray = stray + (status <> 0 OR stage <> $2)::int
                WHERE {chosen} AND (NOT $3 OR (status = $4 AND stage = $2)) RETURNING id"
            )),
            claim: statement(format!("{search} FOR UPDATE SKIP LOCKED")),
            search: statement(search),
            outbox: statement(format!("SELECT id, deadline FROM {outbox} ORDER BY id LIMIT $1")),
            clear_outbox: statement(format!("DELETE FROM {outbox} WHERE id = ANY($1)")),
        }
    }
}

pub fn create_tables(run: &str, schema: Schema) -> Vec<String> {
    let mut steps = vec![
        format!(
            "CREATE TABLE {run}_orders (
                 id bigint NOT NULL, order_no bigint NOT NULL, buyer bigint NOT NULL, amount integer NOT NULL,
                 coupon boolean NOT NULL, status smallint NOT NULL DEFAULT 0, deadline bigint NOT NULL,
                 created_at timestamptz NOT NULL DEFAULT now(), paid_at timestamptz, closed_at bigint,
                version integer NOT NULL DEFAULT 0, stage smallint NOT NULL DEFAULT 0, stray smallint NOT NULL DEFAULT 0)"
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
    if schema.outbox {
        steps.push(format!("CREATE TABLE {run}_outbox (id bigint PRIMARY KEY, deadline bigint NOT NULL)"));
    }
    if schema.history > 0 {
        steps.push(format!("VACUUM ANALYZE {run}_orders"));
    }
    steps.push("SELECT pg_stat_force_next_flush()".into());
    steps
}

pub fn drop_tables(run: &str) -> String {
    format!("DROP TABLE IF EXISTS {run}_orders, {run}_ledger, {run}_outbox")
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
