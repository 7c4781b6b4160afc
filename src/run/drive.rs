//! One row from start to finish, on either engine.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};

use super::buyers::{Buyers, Impatient};
use super::deployment::Deployment;
use super::nemesis::{Cue, Nemesis};
use super::plan::{schema_of, store_of};
use super::preload::Preload;
use super::sampler::Sampler;
use super::skip::Skip;
use super::tap::{Tap, Tee};
use super::{Interrupted, Observer, Phase};
use crate::audit::{Audit, Settlement};
use crate::evidence::Recorder;
use crate::ports::{Engine, Process, Runtime};
use crate::result::{Part, Row};
use crate::scenario::{RowSpec, Schedule, Shard};
use crate::strategy::TimerStore;
use crate::time::{MS, Micros, SECOND, to_seconds};
use crate::workload::{Dispatch, Workload};

/// The closer gets this long to subscribe before the first order.
const HEAD_START: Micros = 250 * MS;

#[derive(Clone, Copy, Default)]
pub struct Start {
    pub skip: Option<Skip>,
    /// When to start the clock, so that shards run in step.
    pub at: Option<SystemTime>,
}

async fn wait_for_start(
    at: Option<SystemTime>,
    runtime: &dyn Runtime,
    observer: &dyn Observer,
) -> Result<()> {
    let Some(at) = at else { return Ok(()) };
    if let Ok(late) = at.elapsed() {
        bail!("it was ready {:.1} s after its start time; choose a later --start-at", late.as_secs_f64());
    }
    while let Ok(left) = at.duration_since(SystemTime::now()) {
        ensure!(!observer.is_interrupted(), Interrupted);
        runtime.sleep((left.as_micros() as Micros).min(100 * MS)).await;
    }
    Ok(())
}

pub async fn drive(
    engine: Engine,
    spec: &RowSpec,
    observer: &dyn Observer,
    tap: Option<Rc<dyn Tap>>,
    Start { skip, at }: Start,
) -> Result<Row> {
    let schedule = Schedule::of(&spec.settings);
    let (store, runtime) = (store_of(spec), &engine.runtime);
    let audit = Rc::new(RefCell::new(Audit::new(&spec.settings, store != TimerStore::Table)));
    let (cue, mut taps) = (Rc::new(Cue::default()), Vec::from_iter(tap.clone()));
    let impatient = Rc::new(Impatient::default());
    taps.push(impatient.clone());
    if !spec.settings.faults.is_empty() {
        taps.push(cue.clone());
    }
    let evidence: Rc<dyn Recorder> = Rc::new(Tee(audit.clone(), taps));

    let deployment = Deployment::connect(&engine, spec, evidence.clone()).await?;
    let sampler = Sampler::new(&engine, &deployment, store.server());
    let workload = Rc::new(Workload::new(&spec.settings));
    let mut requests = Dispatch::new(workload.clone(), spec.shard).peekable();
    let set_clock = async |now| {
        engine.inspector.set_clock(now).await.map(|error| audit.borrow_mut().allow_clock_error(error))
    };
    match skip {
        None => {
            wait_for_start(at, &**runtime, observer).await?;
            set_clock(schedule.start - HEAD_START).await?;
        }
        Some(skip) => {
            audit.borrow_mut().skip_to(skip.to);
            set_clock(schedule.start).await?;
            let preload =
                Preload { spec, skip, context: deployment.context_of_shop(), audit: &audit, observer };
            // The first sample is what the timer store's memory is counted from.
            sampler.sample_memory().await;
            let waiting = preload.rows(&mut requests).await?;
            wait_for_start(at, &**runtime, observer).await?;
            set_clock(skip.to - skip.arming).await?;
            if let Some(timers) = deployment.timers_for_shop() {
                preload.timers(&*timers, waiting).await?;
            }
            ensure!(!observer.is_interrupted(), Interrupted);
        }
    }
    let start = skip.map_or(schedule.start, |skip| skip.to);
    let (traffic, harness) = (Process::new(runtime.clone()), Process::new(runtime.clone()));

    let buyers = Rc::new(Buyers {
        runtime: runtime.clone(),
        impatient,
        audit: audit.clone(),
        evidence,
        deployment: deployment.clone(),
    });
    deployment.run_closers();
    let nemesis = Nemesis::start(&engine, spec, deployment.clone(), audit.clone(), cue);
    if let Some(gateway) = deployment.gateway() {
        harness.spawn(gateway.clone().call_back_for_ever(harness.clone(), deployment.clone()));
    }
    harness.spawn(sampler.clone().every((schedule.nominal_length() / (20_000 * SECOND) + 1) * SECOND));
    traffic.spawn(buyers.clone().send(requests));
    traffic.spawn(buyers.pay_after_checkout());

    let step = (schedule.nominal_length() / 4000).clamp(100 * MS, SECOND);
    let wait_until = async |done: &dyn Fn(Micros) -> bool| {
        while !observer.is_interrupted() && !nemesis.has_failed() {
            let now = runtime.now();
            observer.progress(&spec.label, Phase::at(now, start, &schedule));
            if observer.wants_snapshots() {
                observer.snapshot(&spec.label, &audit.borrow_mut().snapshot(now));
            }
            if done(now) {
                return true;
            }
            runtime.sleep(step).await;
        }
        false
    };
    wait_until(&|now| audit.borrow_mut().has_measured_all(now)).await;
    traffic.kill();
    audit.borrow_mut().end_traffic(runtime.now());
    let last_callback = runtime.now() + schedule.drain;
    let callbacks_settled =
        || deployment.gateway().is_none_or(|gateway| gateway.is_quiet_until(last_callback));
    let complete = wait_until(&|now| audit.borrow_mut().has_followed_all(now) && callbacks_settled()).await;
    nemesis.heal_all().await?;
    // A close cut off half-way would be held against the strategy.
    let give_up = runtime.now() + schedule.drain;
    wait_until(&|now| deployment.wind_down() || now > give_up).await;
    harness.kill();
    let end = runtime.now();
    // Before the closers' connections go, and their counters with them.
    sampler.sample().await;
    deployment.stop().await;

    observer.progress(&spec.label, Phase::Auditing);
    let mut row = Row {
        partial: !complete,
        skipped_ahead_to_s: skip.map(|skip| to_seconds(skip.to)),
        ..Row::new(spec, engine.kind)
    };
    row.figures.load.table_rows = schema_of(spec).history.into();
    row.figures.timer_memory_bytes = sampler.peak_timer_memory.get();
    let mut audit = audit.replace(Audit::new(&spec.settings, false));
    let plan = |id| workload.plan(id);
    let mut settlement = Settlement::new(&mut audit, &mut row, &plan, end);
    let mut visit = |order| {
        settlement.stored(order);
        tap.iter().for_each(|tap| tap.stored(order));
    };
    engine.inspector.stored_orders(&mut visit).await?;
    settlement.finish(&sampler.db.borrow(), store.server());
    row.part = (spec.shard != Shard::WHOLE)
        .then(|| Part { histograms: audit.histograms(), shares_timer_server: store.server().is_some() });
    Ok(row)
}
