//! Whether a run will fit in memory and on disk.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use super::plan::{servers_of, store_of};
use super::skip::timer_cost;
use crate::live::Endpoint;
use crate::scenario::{Product, RowSpec, Schedule, Server, Via};

const MB: f64 = 1e6;
/// Generous sizes on disk, with indexes, ledger and log.
const ROW_BYTES: f64 = 600.0;
const MESSAGE_BYTES: f64 = 600.0;
const REMEDY: &str = "lower load.qps, load.duration or orders.timeout";

/// How many orders this process runs, and how many of them wait at once.
fn orders(spec: &RowSpec) -> (f64, f64) {
    let schedule = Schedule::of(&spec.settings);
    let within = |length| spec.settings.orders_within(length) / f64::from(spec.shard.count);
    (within(schedule.nominal_length()), within(schedule.longest() + schedule.grace))
}

/// What the shop, the gateway and the audit hold, on either engine.
fn harness_bytes(spec: &RowSpec) -> f64 {
    let (settings, (all, waiting)) = (&spec.settings, orders(spec));
    // Requests pile up for as long as buyers are patient.
    let requests = match settings.load.tick.0 {
        0 => 1500.0 * settings.orders_within(Schedule::of(settings).patience()).min(all),
        _ => 0.0,
    };
    let parts = [
        (true, all + 7.0 * waiting),
        (settings.orders.timeout.0.len() > 1, 4.0 * waiting),
        (settings.payment.via == Via::Gateway, 14.0 * all),
        (settings.db.replica_lag.0 > 0, 10.0 * all),
        (settings.payment.cancel_timer, 12.0 * waiting),
        (!settings.faults.is_empty(), 40.0 * waiting),
    ];
    // These are kept by order number, so a shard has room for the others' too.
    let by_number: f64 = parts.iter().filter(|part| part.0).map(|part| part.1).sum();
    48.0 * MB + requests + by_number * f64::from(spec.shard.count)
}

fn model_bytes(spec: &RowSpec) -> f64 {
    let (settings, (all, waiting)) = (&spec.settings, orders(spec));
    let timers = match store_of(spec).server() {
        Some(Server::Redis) => 4.0 * all + 35.0 * waiting + 20.0 * f64::from(settings.redis.other_keys),
        Some(Server::Rabbitmq) if settings.load.tick.0 == 0 => 40.0 * waiting,
        _ => 12.0 * waiting,
    };
    harness_bytes(spec)
        + 8.0 * all
        + timers
        + if settings.orders.dedupe.uses_redis() { 12.0 * all } else { 0.0 }
}

/// How many model rows can run at once.
pub fn threads_for(rows: &[RowSpec]) -> Result<usize> {
    let needed = rows.iter().map(model_bytes).fold(1.0, f64::max);
    Ok(std::thread::available_parallelism()?.get().min((check_memory(needed)? / needed) as usize))
}

/// Private servers take this machine's memory too, and keep their data under the temporary folder.
pub fn check_live(spec: &RowSpec, urls: &BTreeMap<Server, Endpoint>) -> Result<()> {
    let (settings, (all, waiting)) = (&spec.settings, orders(spec));
    let (mut memory, mut disk) = (harness_bytes(spec) + 12.0 * waiting, 40.0 * all);
    for server in servers_of(spec).into_iter().filter(|server| !urls.contains_key(server)) {
        let timers = if store_of(spec).server() == Some(server) { waiting } else { 0.0 };
        let held = timers * timer_cost(spec).1 as f64;
        memory += match settings.product(server) {
            Product::Postgres => 150.0 * MB,
            Product::Mysql => 500.0 * MB,
            Product::Redis => held + 100.0 * f64::from(settings.redis.other_keys),
            Product::Rabbitmq => (150.0 * MB + held)
                .min(settings.rabbitmq.memory_limit.map_or(f64::MAX, |limit| limit.0 as f64)),
            Product::Rocketmq => 500.0 * MB,
        };
        disk += match server {
            Server::Db => (all + f64::from(settings.orders.history)) * ROW_BYTES,
            _ => timers * MESSAGE_BYTES,
        };
    }
    check_memory(memory)?;
    let folder = std::env::temp_dir();
    let Ok(volume) = nix::sys::statvfs::statvfs(&folder) else { return Ok(()) };
    let free = volume.blocks_available() as f64 * volume.fragment_size() as f64;
    ensure!(
        disk <= free,
        "this run needs about {} in {} and {} is free; {REMEDY}, or set TMPDIR",
        ByteSize(disk as u64),
        folder.display(),
        ByteSize(free as u64)
    );
    Ok(())
}

/// Returns what is free.
fn check_memory(needed: f64) -> Result<f64> {
    let mut system = System::new().map_err(|error| anyhow!("cannot read the free memory: {error}"))?;
    let own = Pid::from_u32(std::process::id());
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[own]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let groups = [system.cgroup_limits(), system.process(own).and_then(|process| process.cgroup_limits())];
    let in_groups = groups.into_iter().flatten().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    let free = in_groups.fold(system.available_memory(), u64::min);
    ensure!(
        needed <= free as f64,
        "this run needs about {} of memory and {} is free; {REMEDY}",
        ByteSize(needed as u64),
        ByteSize(free)
    );
    Ok(free as f64)
}
