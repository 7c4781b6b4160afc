//! One row from start to finish, on either engine.

use std::cell::RefCell;
use std::rc::Rc;

use super::buyers::Buyers;
use super::deployment::Deployment;
use super::nemesis::{Cue, Nemesis};
use super::plan::store_of;
use super::sampler::Sampler;
use super::tap::{Tap, Tee};
use super::{Observer, Phase};
use crate::audit::{Audit, Settlement};
use crate::evidence::Recorder;
use crate::ports::{Engine, Process, Result};
use crate::result::Row;
use crate::scenario::{RowSpec, Schedule};
use crate::strategy::TimerStore;
use crate::time::{MS, Micros, SECOND};
use crate::workload::{Dispatch, Workload};

/// The closer gets this long to subscribe before the first order.
const HEAD_START: Micros = 250 * MS;

pub async fn drive(
    engine: Engine,
    spec: &RowSpec,
    observer: &dyn Observer,
    tap: Option<Rc<dyn Tap>>,
) -> Result<Row> {
    let schedule = Schedule::of(&spec.settings);
    let (store, runtime) = (store_of(spec), &engine.runtime);
    let audit = Rc::new(RefCell::new(Audit::new(&spec.settings, store != TimerStore::Table)));
    let (cue, mut taps) = (Rc::new(Cue::default()), Vec::from_iter(tap.clone()));
    if !spec.settings.faults.is_empty() {
        taps.push(cue.clone());
    }
    let evidence: Rc<dyn Recorder> = Rc::new(Tee(audit.clone(), taps));

    let deployment = Deployment::connect(&engine, spec, evidence.clone()).await?;
    let clock_error = engine.inspector.set_clock(schedule.start - HEAD_START).await?;
    audit.borrow_mut().allow_clock_error(clock_error);

    let workload = Rc::new(Workload::new(&spec.settings));
    let (traffic, harness) = (Process::new(runtime.clone()), Process::new(runtime.clone()));
    let sampler = Sampler::new(&engine, &deployment, store.server());
    let buyers = Rc::new(Buyers {
        runtime: runtime.clone(),
        process: traffic.clone(),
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
    traffic.spawn(buyers.clone().send(Dispatch::new(workload.clone())));

    let step = (schedule.nominal_length() / 4000).clamp(100 * MS, SECOND);
    let wait_until = async |done: &dyn Fn(Micros) -> bool| {
        while !observer.is_interrupted() && !nemesis.has_failed() {
            let now = runtime.now();
            observer.progress(&spec.label, Phase::at(now, &schedule));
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
    let mut row = Row { partial: !complete, ..Row::new(spec, engine.kind) };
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
    Ok(row)
}
