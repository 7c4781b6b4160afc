//! Runs rows on real servers, one at a time, each on fresh tables and fresh private servers.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::time::ClockId;

use super::drive::{Start, drive};
use super::journal::Journal;
use super::plan::{schema_of, servers_of, store_of};
use super::preload::TooSlow;
use super::restart::add_restart_loss;
use super::skip::Skip;
use super::{Interrupted, LiveOptions, Observer, Outcome, Phase, Stopwatch, http};
use crate::live::{self, Session};
use crate::ports::EngineKind;
use crate::result::{Row, stored};
use crate::scenario::{RowSpec, Schedule, Shard, Span};
use crate::strategy::TimerStore;
use crate::time::{Micros, SECOND};

/// Journals are written in `folder`.
pub fn run_live(
    rows: &[RowSpec],
    options: &LiveOptions,
    folder: &Path,
    observer: &dyn Observer,
) -> Result<Outcome> {
    // Every row is checked first, so that a long run does not fail near its end.
    let obstacles = live::block_on(async {
        let mut obstacles = Vec::new();
        for spec in rows {
            match options.obstacle(spec).await? {
                Some(obstacle) if spec.named => bail!("cannot run `{}`: {obstacle}", spec.label),
                obstacle => obstacles.push(obstacle),
            }
        }
        Ok(obstacles)
    })?;
    let runnable: Vec<&RowSpec> = rows
        .iter()
        .zip(&obstacles)
        .filter(|(_, obstacle)| obstacle.is_none())
        .map(|(spec, _)| spec)
        .collect();
    options.foresee(&runnable, observer)?;

    let (mut outcome, mut at) = (Outcome::default(), options.start_at);
    for (spec, obstacle) in rows.iter().zip(obstacles) {
        let obstacle = obstacle.or(outcome.failure.as_ref().map(|_| "an earlier row could not run".into()));
        let row = match obstacle {
            Some(obstacle) => Row::skipped(spec, EngineKind::Live, obstacle),
            None => {
                let start = Start { skip: Skip::plan(spec).ok().filter(|_| options.skip_ahead), at };
                // Shards that share servers go from row to row by the clock alone.
                at = at.filter(|_| spec.shard != Shard::WHOLE).map(|at| at + time_slot(spec, start.skip));
                let ran = run_row_in_time(spec, options, start, folder, observer, &mut outcome.servers)
                    .and_then(|(row, journal)| complete(spec, row, &journal, observer, &mut outcome));
                match ran.with_context(|| format!("cannot run `{}`", spec.label)) {
                    Ok(row) => row,
                    Err(error) if outcome.rows.iter().all(|row| row.skipped.is_some()) => return Err(error),
                    Err(error) => {
                        outcome.failure = Some(error);
                        Row::skipped(spec, EngineKind::Live, "it could not run")
                    }
                }
            }
        };
        outcome.rows.push(row);
        observer.progress(&spec.label, Phase::Done);
    }
    Ok(outcome)
}

/// Adds what a restart loses, and the journal.
fn complete(
    spec: &RowSpec,
    mut row: Row,
    journal: &Journal,
    observer: &dyn Observer,
    outcome: &mut Outcome,
) -> Result<Row> {
    if !spec.is_http() {
        add_restart_loss(spec, &mut row)?;
    }
    let number = outcome.rows.len() + 1;
    match journal.finish(&mut row) {
        Ok(file) => {
            row.journal = Some(number);
            outcome.journals.push((stored::journal_name(number), file));
        }
        Err(error) => observer.warn(&format!("`{}` has no journal for `explain`: {error:#}", spec.label)),
    }
    Ok(row)
}

/// Long enough for a row that loses orders to its end, its audit, and the next row's set-up.
fn time_slot(spec: &RowSpec, skip: Option<Skip>) -> Duration {
    let (settings, schedule) = (&spec.settings, Schedule::of(&spec.settings));
    let loaded = f64::from(settings.orders.history) + f64::from(settings.redis.other_keys);
    let handling = 10 * SECOND + 20 * (settings.orders_within(schedule.nominal_length()) + loaded) as Micros;
    let start = skip.map_or(schedule.start, |skip| skip.to - 2 * skip.loading(spec));
    // Once traffic stops, orders that are overdue or met a fault get a drain of their own.
    let following = schedule.drain + if settings.faults.is_empty() { 0 } else { schedule.longest() };
    Duration::from_micros((schedule.horizon + following - start + handling) as u64)
}

/// Starts again with more time, if a backlog took longer to arm than was allowed for.
fn run_row_in_time(
    spec: &RowSpec,
    options: &LiveOptions,
    mut start: Start,
    folder: &Path,
    observer: &dyn Observer,
    versions: &mut BTreeMap<String, String>,
) -> Result<(Row, Rc<Journal>)> {
    let mut tries_left = if start.at.is_some() { 0 } else { 2 };
    loop {
        let journal = Rc::new(Journal::new_in(folder));
        let outcome = match spec.is_http() {
            true => live::block_on(http::run_row(spec, options, observer, journal.clone())),
            false => live::block_on(run_row(spec, options, start, observer, journal.clone(), versions)),
        };
        let error = match outcome {
            Ok(row) => return Ok((row, journal)),
            Err(error) if error.is::<Interrupted>() => {
                return Ok((Row::skipped(spec, EngineKind::Live, error.to_string()), journal));
            }
            Err(error) => error,
        };
        let Some(&TooSlow { needs }) = error.downcast_ref().filter(|_| tries_left > 0) else {
            return Err(error);
        };
        observer.warn(&format!(
            "`{}`: {error}; starting again with {} for it",
            spec.label,
            Span(needs / SECOND * SECOND)
        ));
        (start.skip, tries_left) = (start.skip.map(|skip| Skip { arming: needs, ..skip }), tries_left - 1);
    }
}

async fn run_row(
    spec: &RowSpec,
    options: &LiveOptions,
    start: Start,
    observer: &dyn Observer,
    journal: Rc<Journal>,
    versions: &mut BTreeMap<String, String>,
) -> Result<Row> {
    observer.progress(&spec.label, Phase::Preparing);
    let with_plugin = store_of(spec) == TimerStore::RabbitmqPlugin;
    let starting =
        servers_of(spec).into_iter().map(|server| options.endpoint(server, &spec.settings, with_plugin));
    let session =
        Session::new(unless_interrupted(observer, 0, futures::future::try_join_all(starting)).await?);
    let measure = async {
        versions.extend(
            unless_interrupted(observer, 0, session.prepare(&spec.settings, schema_of(spec), spec.shard))
                .await?,
        );
        let stopwatch = Stopwatch::start(ClockId::CLOCK_PROCESS_CPUTIME_ID);
        // After an interrupt the audit still needs the store, but not at any price.
        let row =
            unless_interrupted(observer, 30, drive(session.engine(), spec, observer, Some(journal), start))
                .await?;
        Ok(stopwatch.charge(row))
    };
    let row = measure.await;
    if let Err(error) = session.clean_up().await {
        observer.warn(&format!("{error:#}"));
    }
    row
}

pub async fn unless_interrupted<T>(
    observer: &dyn Observer,
    grace_s: u64,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let interrupted = async {
        while !observer.is_interrupted() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if grace_s > 0 {
            tokio::time::sleep(Duration::from_secs(grace_s)).await;
        }
    };
    tokio::select! {
        biased;
        () = interrupted => Err(Interrupted.into()),
        outcome = work => outcome,
    }
}
