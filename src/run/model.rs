//! Runs rows on the model, one for each core as memory allows.

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use nix::time::ClockId;
use rayon::prelude::*;

use super::drive::drive;
use super::{INTERRUPTED, Observer, Outcome, Phase, Stopwatch, schema_of, store_of};
use crate::model::{self, profile};
use crate::result::Row;
use crate::scenario::{RowSpec, Schedule, Server};

pub fn run_model(rows: &[RowSpec], observer: &dyn Observer) -> Result<Outcome> {
    let (needed, available) = (rows.iter().map(memory_needed).max().unwrap_or(1), available_memory()?);
    ensure!(
        needed <= available,
        "this run needs about {} of memory and {} is free; lower load.qps, load.duration or orders.timeout",
        ByteSize(needed),
        ByteSize(available)
    );
    let threads = std::thread::available_parallelism()?.get().min((available / needed) as usize);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let run_row = |spec: &RowSpec| match observer.is_interrupted() {
        true => Ok(Row::skipped(spec, INTERRUPTED)),
        false => run_model_row(spec, observer),
    };
    let rows = pool.install(|| rows.par_iter().with_max_len(1).map(run_row).collect::<Result<_>>())?;
    Ok(Outcome { rows, servers: [("profile".into(), profile::DEFAULT.measured_on.clone())].into() })
}

pub fn run_model_row(spec: &RowSpec, observer: &dyn Observer) -> Result<Row> {
    let stopwatch = Stopwatch::start(ClockId::CLOCK_THREAD_CPUTIME_ID);
    let row = model::run(&spec.settings, &profile::DEFAULT, schema_of(spec), async |engine| {
        drive(engine, spec, observer).await
    })?;
    observer.progress(&spec.label, Phase::Done);
    Ok(stopwatch.charge(row))
}

fn memory_needed(spec: &RowSpec) -> u64 {
    let (settings, schedule) = (&spec.settings, Schedule::of(&spec.settings));
    let (all, waiting) =
        (settings.orders_within(schedule.nominal_length()), settings.orders_within(schedule.longest()));
    let bytes = match store_of(spec).server() {
        Some(Server::Redis) => 14.0 * all + 45.0 * waiting + 30.0 * f64::from(settings.redis.other_keys),
        _ => 10.0 * all + 28.0 * waiting,
    };
    bytes as u64 + (32 << 20)
}

fn available_memory() -> Result<u64> {
    let mut system =
        sysinfo::System::new().map_err(|error| anyhow!("cannot read the free memory: {error}"))?;
    system.refresh_memory();
    let in_container = system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    Ok(system.available_memory().min(in_container.unwrap_or(u64::MAX)))
}
