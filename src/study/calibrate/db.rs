//! A database's service times.

use anyhow::Result;

use super::probe::{self, Bench, CALLS};
use crate::model::profile::DbProfile;
use crate::ports::db::{Condition, NewOrder, Search, Status};
use crate::ports::{OrderId, Role};
use crate::scenario::Product;

pub const HISTORY: u32 = 1_000_000;
/// Enough that the rows' cost stands clear of the noise in a statement's.
const MANY: u32 = 300;
/// The orders that a pair of samples uses.
const SPAN: u32 = CALLS * (1 + MANY);

pub async fn measure(bench: &Bench, profile: &mut DbProfile) -> Result<()> {
    let (engine, unpaid) = (&bench.engine, Condition::Is(Status::Unpaid));
    let (mut shop, mut closer) =
        (engine.network.db(Role::Shop).await?, engine.network.db(Role::Closer).await?);
    let line = |one, many| probe::line(one, many, MANY);
    let mut insert = async |ids: &[OrderId]| {
        let orders: Vec<NewOrder> =
            ids.iter().map(|&id| NewOrder { id, request: id, deadline: 0, coupon: false }).collect();
        shop.insert(&orders).await.map(drop)
    };
    // The first also warms the server up.
    bench.pair(0, MANY, &mut insert).await?;
    let inserts = bench.pair(SPAN, MANY, &mut insert).await?;

    let busy_us = async || {
        engine
            .inspector
            .db_counters()
            .await
            .map(|counters| counters.busy_s.map(|busy| 1e6 * busy / f64::from(CALLS)))
    };
    let executing =
        |before: Option<f64>, after: Option<f64>| after.zip(before).map(|(after, before)| after - before);
    let before = busy_us().await?;
    let read_one = bench.sample(0, 1, async |ids| closer.read(ids).await.map(drop)).await?;
    let reading = executing(before, busy_us().await?);
    let read_many = bench.sample(0, MANY, async |ids| closer.read(ids).await.map(drop)).await?;
    let mut update = async |ids: &[OrderId]| closer.close(ids, unpaid, false).await.map(drop);
    let before = busy_us().await?;
    let update_one = bench.sample(0, 1, &mut update).await?;
    let updating = executing(before, busy_us().await?);
    let updates = [update_one, bench.sample(CALLS, MANY, &mut update).await?];
    let closes = bench.pair(SPAN, MANY, async |ids| closer.close(ids, unpaid, true).await.map(drop)).await?;

    let (statement, lookup) = line(read_one.server, read_many.server);
    profile.lookup_row_us = lookup;
    profile.execute_us = reading.map_or(statement / 2.0, |executing| (executing - lookup).max(1.0));
    profile.overhead_us = (statement - profile.execute_us).max(1.0);
    profile.client_us = read_one.client.max(0.01);
    profile.round_trip_us = (read_one.median - read_one.total()).max(10.0) as i64;

    // On MySQL the model itself adds BEGIN, UPDATE and COMMIT, and a second lookup.
    let (more_statements, lookups) =
        if bench.endpoint.product == Product::Mysql { (3.0, 2.0) } else { (0.0, 1.0) };
    let (update, update_row) = line(updates[0].server, updates[1].server);
    let writing = (update - statement - more_statements * profile.execute_us).max(3.0);
    let beyond_a_read =
        updating.map(|updating| updating - (1.0 + more_statements) * profile.execute_us - update_row);
    profile.write_us = beyond_a_read.unwrap_or(writing / 3.0).clamp(1.0, writing - 1.0);
    profile.commit_us = writing - profile.write_us;
    profile.update_row_us = (update_row - lookups * lookup).max(0.1);
    profile.ledger_row_us = ((line(closes[0].server, closes[1].server).1 - update_row) / 2.0).max(0.1);
    // The client's part in an order's later life is charged to its insert.
    let client_rows = [inserts, updates].map(|[one, many]| line(one.client, many.client).1);
    profile.insert_row_us =
        line(inserts[0].server, inserts[1].server).1 + client_rows[0] + 2.0 * client_rows[1];
    profile.flush = updates[0]
        .wait_beyond(updates[0].server + profile.client_us + lookups * profile.round_trip_us as f64);

    let mut fastest = i64::MAX;
    for _ in 0..3 {
        let began = engine.runtime.now();
        closer.search(Search { limit: 1, ..Search::default() }).await?;
        fastest = fastest.min(engine.runtime.now() - began);
    }
    profile.scan_row_us = fastest as f64 / f64::from(HISTORY + 2 * SPAN);
    bench.time_restart(&mut profile.restart_us).await
}
