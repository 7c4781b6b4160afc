//! One row against a user's own service.

mod commands;
mod order;
mod verdict;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use nix::time::ClockId;

pub use commands::FaultCommand;

use super::journal::Journal;
use super::tap::Tee;
use super::{LiveOptions, Observer, Phase, Stopwatch, unless_interrupted};
use crate::audit::{Audit, DbSamples};
use crate::evidence::Plan;
use crate::http::{Aim, Failure, Service, Sql, Values};
use crate::live::Clock;
use crate::ports::{Process, Runtime};
use crate::result::{Row, Violation, format};
use crate::scenario::{RowSpec, Schedule, Server};
use crate::time::{MS, SECOND};
use crate::workload::Workload;
use order::Buyers;

/// The service answered, but not as the scenario says it should.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Misdescribed(String);

/// The service, one order that it has taken, and all that was said.
async fn rehearsed(spec: &RowSpec, options: &LiveOptions) -> Result<(Service, Values, String)> {
    let query = spec.settings.http.as_ref().and_then(|http| http.sql.as_ref());
    let sql = query.map(|query| {
        Ok::<_, anyhow::Error>(Sql::start(
            options.urls.get(&Server::Db).context("http.sql needs --db-url")?,
            query,
        ))
    });
    let mut service = Service::new(&spec.settings, sql.transpose()?)?;
    let (transcript, outcome) = service.rehearse().await;
    match outcome {
        Ok(order) => Ok((service, order, transcript)),
        Err(Failure::NotSent(cause)) => {
            Err(anyhow!("{cause}, at {}. No load was sent", service.settings.url))
        }
        Err(failure) => {
            Err(Misdescribed(format!("{failure}. No load was sent. What was said:\n{transcript}")).into())
        }
    }
}

pub async fn dry_run(spec: &RowSpec, options: &LiveOptions) -> Result<String> {
    Ok(rehearsed(spec, options).await?.2)
}

/// Unlike a shop of ours, a user's gets no order after the measured ones.
fn plans(spec: &RowSpec) -> Vec<Plan> {
    let (workload, schedule) = (Workload::new(&spec.settings), Schedule::of(&spec.settings));
    let all = (schedule.start.div_euclid(SECOND)..=schedule.duration / SECOND)
        .flat_map(|second| workload.second(second));
    all.take_while(|plan| plan.created < schedule.duration)
        .map(|plan| Plan { coupon: false, ..plan })
        .collect()
}

pub async fn run_row(
    spec: &RowSpec,
    options: &LiveOptions,
    observer: &dyn Observer,
    journal: Rc<Journal>,
) -> Result<Row> {
    let (plans, schedule) = (plans(spec), Schedule::of(&spec.settings));
    let url = spec.settings.http.as_ref().map_or("", |http| &http.url);
    observer.tell(&format!(
        "{}: will create {} orders at {url}, after one to check each step",
        spec.label,
        format::count(plans.len() as u64)
    ));
    let (mut service, rehearsal, _) = unless_interrupted(observer, 0, rehearsed(spec, options)).await?;
    service.log_in_the_rest().await.map_err(|failure| {
        Misdescribed(format!("{failure}, for a user after the first. No load was sent"))
    })?;
    let stock_before = service.stock().await?;

    let stopwatch = Stopwatch::start(ClockId::CLOCK_PROCESS_CPUTIME_ID);
    let clock = Rc::new(Clock::default());
    let audit = Rc::new(RefCell::new(Audit::new(&spec.settings, false)));
    let buyers = Rc::new(Buyers {
        service,
        clock: clock.clone(),
        evidence: Tee(audit.clone(), vec![journal.clone()]),
        aim: RefCell::new(Aim::default()),
        orders: RefCell::new(plans.iter().map(|_| Default::default()).collect()),
        unfinished: Cell::new(plans.len()),
    });
    let (process, db) = (Process::new(clock.clone()), Rc::new(RefCell::new(DbSamples::default())));
    clock.set(schedule.start - 50 * MS);
    if let Some(sql) = buyers.service.sql.clone() {
        let (db, clock) = (db.clone(), clock.clone());
        process.spawn(async move {
            loop {
                if let Ok(counters) = sql.counters().await {
                    db.borrow_mut().push(clock.now(), counters);
                }
                clock.sleep(SECOND).await;
            }
        });
    }
    process.spawn(buyers.clone().arrive(plans.clone(), process.clone()));

    let watch = async {
        while buyers.unfinished.get() > 0 {
            observer.progress(&spec.label, Phase::at(clock.now(), schedule.start, &schedule));
            if observer.wants_snapshots() {
                observer.snapshot(&spec.label, &audit.borrow_mut().snapshot(clock.now()));
            }
            clock.sleep(100 * MS).await;
        }
        Ok(())
    };
    let whole = async {
        let stock = async {
            Ok(verdict::stock_is_disturbed(&buyers, stock_before, schedule.start + schedule.shortest()).await)
        };
        let ((), (), disturbed) = futures::try_join!(
            watch,
            commands::run_all(&options.fault_commands, &schedule, &buyers, &rehearsal),
            stock
        )?;
        if disturbed {
            observer.warn(
                "stock came back before any order of this run was due, so wrong_release is not checked",
            );
        }
        observer.progress(&spec.label, Phase::Auditing);
        buyers.read_the_paid_again(&plans).await;
        Ok(verdict::wrong_releases(&buyers, stock_before.filter(|_| !disturbed)).await)
    };
    let outcome = unless_interrupted(observer, 0, whole).await;
    process.kill();
    process.ended().await;
    let wrong_releases = match outcome {
        Err(_) if observer.is_interrupted() => None,
        outcome => outcome?,
    };
    let mut row = verdict::settle(spec, &plans, &buyers, &db.borrow(), &*journal, wrong_releases);
    // The paid orders were not read again.
    if observer.is_interrupted() && row.figures.violations.get(Violation::WronglyCancelled) == 0 {
        row.figures.violations.set(Violation::WronglyCancelled, None);
    }
    Ok(stopwatch.charge(Row { partial: observer.is_interrupted(), ..row }))
}
