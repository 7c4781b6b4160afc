//! Runs rows on the model, one for each core as memory allows.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use nix::time::ClockId;
use rayon::prelude::*;

use super::Unobserved;
use super::drive::{Start, drive};
use super::plan::{objection, schema_of};
use super::restart::add_restart_loss;
use super::room::threads_for;
use super::tap::{Tap, Tracer};
use super::{Interrupted, Observer, Outcome, Phase, Stopwatch};
use crate::evidence::History;
use crate::model::{self, profile::Profile};
use crate::ports::{EngineKind, OrderId};
use crate::result::{Row, format};
use crate::scenario::{RowSpec, Shard};
use crate::strategy;

pub fn run_model(rows: &[RowSpec], observer: &dyn Observer) -> Result<Outcome> {
    let profiles = rows.iter().map(|row| &row.settings.model.profile);
    let servers = profiles
        .map(|name| Ok((format!("profile {name}"), Profile::describe(name)?)))
        .collect::<Result<_>>()?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads_for(rows)?).build()?;
    let run_row = |spec: &RowSpec| match observer.is_interrupted() {
        true => Ok(Row::skipped(spec, EngineKind::Model, Interrupted.to_string())),
        false => run_model_row(spec, observer),
    };
    let rows = pool.install(|| rows.par_iter().with_max_len(1).map(run_row).collect::<Result<_>>())?;
    Ok(Outcome { rows, servers, ..Outcome::default() })
}

fn run_model_row(spec: &RowSpec, observer: &dyn Observer) -> Result<Row> {
    if let Some(reason) = objection(spec) {
        return Ok(Row::skipped(spec, EngineKind::Model, reason));
    }
    let stopwatch = Stopwatch::start(ClockId::CLOCK_THREAD_CPUTIME_ID);
    let mut row = stopwatch.charge(play(spec, observer, None)?);
    // Keeping every order's history would cost more than playing the row again for a few.
    if !row.witnesses.is_empty() && !row.partial {
        let tracer = Rc::new(Tracer::of_witnesses(&row));
        if !play(spec, &Replaying(observer), Some(tracer.clone()))?.partial {
            tracer.tell_witnesses(&mut row);
        }
    }
    add_restart_loss(spec, &mut row)?;
    row.beyond_profile = beyond_profile(&row)?;
    observer.progress(&spec.label, Phase::Done);
    Ok(row)
}

/// The ways in which the row is larger than anything that its profile measured.
fn beyond_profile(row: &Row) -> Result<Vec<String>> {
    let (settings, load) = (&row.settings, &row.figures.load);
    let range = Profile::load(&settings.model.profile)?.measured_up_to;
    let peak_qps = settings.load.qps + settings.load.bursts.iter().map(|burst| burst.qps).fold(0.0, f64::max);
    let sizes = [
        ("orders/s", peak_qps, range.qps),
        ("timers waiting", load.peak_pending as f64, range.timers_waiting as f64),
        ("table rows", load.table_rows as f64, range.table_rows as f64),
    ];
    let beyond = sizes
        .into_iter()
        .filter(|(_, size, most)| size > most)
        .map(|(what, _, most)| format!("over {} {what}", format::number(most)));
    Ok(beyond
        .chain(
            (settings.model.scale != 1.0).then(|| format!("servers {} times the size", settings.model.scale)),
        )
        .collect())
}

/// The figures alone: no progress, and no histories.
pub fn play_unwatched(spec: &RowSpec) -> Result<Row> {
    play(spec, &Unobserved, None)
}

fn play(spec: &RowSpec, observer: &dyn Observer, tap: Option<Rc<dyn Tap>>) -> Result<Row> {
    let work = async |engine| drive(engine, spec, observer, tap, Start::default()).await;
    model::run(&spec.settings, &Profile::load(&spec.settings.model.profile)?, schema_of(spec), work)
}

/// Passes on interrupts, but not progress.
struct Replaying<'a>(&'a dyn Observer);

impl Observer for Replaying<'_> {
    fn is_interrupted(&self) -> bool {
        self.0.is_interrupted()
    }
}

/// Plays a saved row again, watching one order.
pub fn replay(saved: &Row, order: OrderId) -> Result<Option<History>> {
    ensure!(!saved.partial, "the row was interrupted, so it cannot be played again");
    let strategy = strategy::names().into_iter().find(|name| *name == saved.strategy);
    let spec = RowSpec {
        label: saved.label.clone(),
        strategy: strategy.with_context(|| format!("this version has no strategy `{}`", saved.strategy))?,
        named: true,
        swept: Vec::new(),
        settings: saved.settings.clone(),
        shard: Shard::WHOLE,
    };
    threads_for(std::slice::from_ref(&spec))?;
    let tracer = Rc::new(Tracer::new(&spec.settings, [order]));
    let (again, saved) = (play(&spec, &Unobserved, Some(tracer.clone()))?.figures, &saved.figures);
    ensure!(
        (&again.orders, &again.latency_ms) == (&saved.orders, &saved.latency_ms),
        "this version plays the row differently; use the version that saved it, or run it again"
    );
    Ok(tracer.history(order))
}
