//! Runs rows on real servers, one at a time, each on fresh tables and fresh private servers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use nix::time::ClockId;

use super::drive::{Start, drive};
use super::http::{self, FaultCommand};
use super::journal::Journal;
use super::plan::{objection, schema_of, servers_of, store_of};
use super::preload::TooSlow;
use super::restart::add_restart_loss;
use super::skip::Skip;
use super::{Interrupted, Observer, Outcome, Phase, Stopwatch};
use crate::live::{self, Endpoint, Extras, Session};
use crate::ports::EngineKind;
use crate::result::Row;
use crate::result::stored;
use crate::scenario::{DbKind, FaultKind, RowSpec, Scenario, Schedule, Server, Shard, Span};
use crate::servers::{self, PrivateServer};
use crate::strategy::TimerStore;
use crate::time::{MINUTE, Micros, SECOND};

#[derive(Clone, Default)]
pub struct LiveOptions {
    /// The user's own servers. Any other is started privately.
    pub urls: BTreeMap<Server, Endpoint>,
    pub rabbitmq_plugin: Option<PathBuf>,
    pub skip_ahead: bool,
    pub start_at: Option<SystemTime>,
    pub fault_commands: Vec<FaultCommand>,
}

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
        let row = match obstacle {
            Some(obstacle) => Row::skipped(spec, EngineKind::Live, obstacle),
            None => {
                let start = Start { skip: Skip::plan(spec).ok().filter(|_| options.skip_ahead), at };
                // Shards that share servers go from row to row by the clock alone.
                at = at.filter(|_| spec.shard != Shard::WHOLE).map(|at| at + time_slot(spec, start.skip));
                let (mut row, journal) =
                    run_row_in_time(spec, options, start, folder, observer, &mut outcome.servers)
                        .with_context(|| format!("cannot run `{}`", spec.label))?;
                if !spec.is_http() {
                    add_restart_loss(spec, &mut row)?;
                }
                let number = outcome.rows.len() + 1;
                match journal.finish(&mut row) {
                    Ok(file) => {
                        row.journal = Some(number);
                        outcome.journals.push((stored::journal_name(number), file));
                    }
                    Err(error) => {
                        observer.warn(&format!("`{}` has no journal for `explain`: {error:#}", spec.label))
                    }
                }
                row
            }
        };
        outcome.rows.push(row);
        observer.progress(&spec.label, Phase::Done);
    }
    Ok(outcome)
}

impl LiveOptions {
    pub fn db_kind(&self) -> Option<DbKind> {
        self.urls.get(&Server::Db)?.product.db_kind()
    }

    /// Refuses what we would have to do to a server that is not ours.
    pub fn admit(&self, settings: &Scenario) -> Result<()> {
        for fault in settings.faults.iter().filter(|fault| fault.kind != FaultKind::Cut) {
            if let Some(server) = fault.target.server().filter(|server| self.urls.contains_key(server)) {
                bail!(
                    "`{fault}` would signal your own {}; use `cut`, or leave out {} for a private one",
                    settings.product(server),
                    server.url_flag()
                );
            }
        }
        if let Some(db) = self.urls.get(&Server::Db).filter(|db| db.product != settings.product(Server::Db)) {
            bail!(
                "the scenario has db.kind = \"{}\", and the database URL is for {}",
                settings.db.kind,
                db.product
            );
        }
        if settings.model.scale != 1.0 {
            bail!("model.scale does not apply to real servers");
        }
        if settings.rabbitmq.memory_limit.is_some() && self.urls.contains_key(&Server::Rabbitmq) {
            bail!(
                "rabbitmq.memory_limit would reconfigure your own RabbitMQ; leave out --amqp-url for a private one"
            );
        }
        Ok(())
    }

    /// Says how long a long run will take, and checks that what is to be loaded will fit.
    fn foresee(&self, rows: &[&RowSpec], observer: &dyn Observer) -> Result<()> {
        let (mut waiting, mut skipping) = (0, 0);
        for spec in rows {
            let (schedule, skip) = (Schedule::of(&spec.settings), Skip::plan(spec));
            waiting += schedule.nominal_length();
            skipping += skip.map_or(schedule.nominal_length(), |skip| {
                skip.loading(spec) + schedule.closing().end - skip.to
            });
            match skip {
                _ if !self.skip_ahead => {}
                Err(reason) => observer.warn(&format!("`{}` runs in real time: {reason}", spec.label)),
                Ok(skip) if servers_of(spec).iter().any(|server| !self.urls.contains_key(server)) => {
                    skip.check_room(spec).with_context(|| format!("cannot run `{}`", spec.label))?
                }
                Ok(_) => {}
            }
        }
        let about = |length: Micros| Span((length / MINUTE + 1) * MINUTE);
        match if self.skip_ahead { skipping } else { waiting } {
            short if short < 180 * SECOND => {}
            long if 4 * skipping < 3 * long => observer.warn(&format!(
                "this will take about {}; with --skip-ahead, about {}",
                about(long),
                about(skipping)
            )),
            long => observer.warn(&format!("this will take about {}", about(long))),
        }
        Ok(())
    }

    /// What is missing for this row, with the remedy. A server that was named must answer.
    async fn obstacle(&self, spec: &RowSpec) -> Result<Option<String>> {
        if spec.is_http() {
            return Ok(None);
        }
        let needs_plugin = store_of(spec) == TimerStore::RabbitmqPlugin;
        if let Some(reason) = objection(spec) {
            return Ok(Some(reason));
        }
        for server in servers_of(spec) {
            let obstacle = match self.urls.get(&server) {
                Some(endpoint) => {
                    live::unmet_need(
                        endpoint,
                        &spec.settings,
                        Extras {
                            plugin: needs_plugin,
                            expiry_events: store_of(spec) == TimerStore::RedisKeys,
                        },
                    )
                    .await?
                }
                None if spec.shard != Shard::WHOLE => Some(format!(
                    "the shards must share one {}: pass {}",
                    spec.settings.product(server),
                    server.url_flag()
                )),
                None if server == Server::Rabbitmq && needs_plugin && self.rabbitmq_plugin.is_none() => {
                    Some(servers::PLUGIN_REMEDY.into())
                }
                None => servers::find(spec.settings.product(server)).err().map(|missing| missing.to_string()),
            };
            if obstacle.is_some() {
                return Ok(obstacle);
            }
        }
        Ok(None)
    }

    /// The user's server, or a private one that is ready for connections.
    pub async fn endpoint(&self, server: Server, settings: &Scenario, with_plugin: bool) -> Result<Endpoint> {
        match self.urls.get(&server) {
            Some(endpoint) => Ok(endpoint.clone()),
            None => {
                let plugin = self.rabbitmq_plugin.as_deref().filter(|_| with_plugin);
                Endpoint::private(PrivateServer::start(settings.product(server), settings, plugin)?).await
            }
        }
    }
}

/// Long enough for a row whose orders run out of drain, its audit, and the next row's set-up.
fn time_slot(spec: &RowSpec, skip: Option<Skip>) -> Duration {
    let schedule = Schedule::of(&spec.settings);
    let rows =
        spec.settings.orders_within(schedule.nominal_length()) + f64::from(spec.settings.orders.history);
    let start = skip.map_or(schedule.start, |skip| skip.to - 2 * skip.loading(spec));
    Duration::from_micros((schedule.horizon - start + 10 * SECOND + 20 * rows as Micros) as u64)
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
