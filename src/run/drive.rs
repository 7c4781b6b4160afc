//! One row from start to finish, on either engine.

use std::cell::RefCell;
use std::rc::Rc;

use super::buyers::Buyers;
use super::sampler::Sampler;
use super::tap::{Tap, Tee};
use super::{Observer, Phase};
use crate::audit::{Audit, Settlement};
use crate::evidence::Recorder;
use crate::ports::{Engine, Process, Result, Role};
use crate::result::Row;
use crate::scenario::{RowSpec, Schedule};
use crate::shop::{Checkout, Closer, Context};
use crate::strategy::{self, TimerStore};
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
    let definition = strategy::definition(spec.strategy);
    let strategy = (definition.build)(&spec.settings);
    let audit = Rc::new(RefCell::new(Audit::new(&spec.settings, definition.store != TimerStore::Table)));
    let runtime = &engine.runtime;
    let evidence: Rc<dyn Recorder> = match &tap {
        Some(tap) => Rc::new(Tee(audit.clone(), tap.clone())),
        None => audit.clone(),
    };
    let context = |role| Context {
        settings: Rc::new(spec.settings.clone()),
        runtime: runtime.clone(),
        network: engine.network.clone(),
        evidence: evidence.clone(),
        role,
        process: Process::new(runtime.clone()),
    };

    let shop_context = context(Role::Shop);
    strategy.prepare(&shop_context).await?;
    let shop = Checkout::new(shop_context.clone(), strategy.clone().timers(&shop_context));
    let closer = Closer::new(context(Role::Closer));
    futures::try_join!(shop.connect(), closer.connect())?;
    let clock_error = engine.inspector.set_clock(schedule.start - HEAD_START).await?;
    audit.borrow_mut().allow_clock_error(clock_error);

    let workload = Rc::new(Workload::new(&spec.settings));
    let (traffic, harness) = (Process::new(runtime.clone()), Process::new(runtime.clone()));
    let sampler = Sampler::new(&engine, &strategy, definition.store.server());
    let buyers =
        Rc::new(Buyers { runtime: runtime.clone(), process: traffic.clone(), audit: audit.clone(), shop });
    closer.context.process.spawn(strategy::keep_feeding(strategy, closer.clone()));
    harness.spawn(sampler.clone().every((schedule.nominal_length() / (20_000 * SECOND) + 1) * SECOND));
    traffic.spawn(buyers.clone().send(Dispatch::new(workload.clone())));

    let step = (schedule.nominal_length() / 4000).clamp(100 * MS, SECOND);
    let wait_until = async |done: &dyn Fn(Micros) -> bool| {
        while !observer.is_interrupted() {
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
    let complete = wait_until(&|now| audit.borrow_mut().has_followed_all(now)).await;
    // A close cut off half-way would be held against the strategy.
    let give_up = runtime.now() + schedule.drain;
    wait_until(&|now| closer.wind_down() || now > give_up).await;
    for process in [&harness, &closer.context.process, &shop_context.process] {
        process.kill();
    }
    let end = runtime.now();
    runtime.sleep(MS).await;
    sampler.sample().await;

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
    settlement.finish(&sampler.db.borrow(), definition.store.server());
    Ok(row)
}
