//! Inflicts the scenario's faults, and heals them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use tokio::sync::Mutex;

use super::deployment::Deployment;
use super::plan::servers_of;
use super::tap::Tap;
use crate::audit::{Audit, Moment};
use crate::evidence::{Event, Step};

use crate::ports::{Engine, Error, OrderId, Result, Role, Signal};
use crate::scenario::{Fault, FaultKind, RowSpec, Schedule, Server, Target};
use crate::time::{MS, Micros};

/// How long a fault waits for work to be in flight, so that it does not pass by falling in a gap.
const LONGEST_AIM: Micros = 250 * MS;

/// Counts the steps after which an order depends on one target alone.
#[derive(Default)]
pub struct Cue {
    inserts: Cell<u64>,
    arms: Cell<u64>,
    fires: Cell<u64>,
    stepped: Signal,
}

impl Cue {
    async fn next(&self, target: Target) {
        let count = match target {
            Target::Process(Role::Shop) | Target::Server(Server::Db) => &self.inserts,
            Target::Process(Role::Closer) => &self.fires,
            Target::Server(_) => &self.arms,
        };
        let before = count.get();
        self.stepped.until(|| count.get() > before).await;
    }
}

impl Tap for Cue {
    fn step(&self, event: Event, _orders: &[OrderId]) {
        let count = match event.step {
            Step::InsertSent => &self.inserts,
            Step::ArmSent => &self.arms,
            Step::Fired => &self.fires,
            _ => return,
        };
        count.update(|count| count + 1);
        self.stepped.notify();
    }
}

pub struct Nemesis {
    engine: Engine,
    deployment: Rc<Deployment>,
    audit: Rc<RefCell<Audit>>,
    cue: Rc<Cue>,
    servers: Vec<Server>,
    /// Faults on one target take turns.
    turns: BTreeMap<Target, Mutex<()>>,
    unfinished: Cell<usize>,
    hurried: Cell<bool>,
    changed: Signal,
    failure: RefCell<Option<Error>>,
}

impl Nemesis {
    pub fn start(
        engine: &Engine,
        spec: &RowSpec,
        deployment: Rc<Deployment>,
        audit: Rc<RefCell<Audit>>,
        cue: Rc<Cue>,
    ) -> Rc<Self> {
        let (servers, faults) = (servers_of(spec), &spec.settings.faults);
        let nemesis = Rc::new(Self {
            engine: engine.clone(),
            deployment,
            audit,
            cue,
            turns: Target::with(&servers).into_iter().map(|target| (target, Mutex::new(()))).collect(),
            servers,
            unfinished: Cell::new(faults.len()),
            hurried: Cell::new(false),
            changed: Signal::default(),
            failure: RefCell::default(),
        });
        for (index, &fault) in faults.iter().enumerate() {
            let (nemesis, start) = (nemesis.clone(), fault.start(&Schedule::of(&spec.settings)));
            engine.runtime.spawn(Box::pin(async move {
                if let Err(error) = nemesis.inflict(index, fault, start).await {
                    nemesis.failure.replace(Some(error));
                }
                nemesis.unfinished.update(|count| count - 1);
                nemesis.changed.notify();
            }));
        }
        nemesis
    }

    pub fn has_failed(&self) -> bool {
        self.failure.borrow().is_some()
    }

    /// Ends any fault that still holds, and starts no more.
    pub async fn heal_all(&self) -> Result<()> {
        self.hurried.set(true);
        self.changed.notify();
        self.changed.until(|| self.unfinished.get() == 0).await;
        self.failure.take().map_or(Ok(()), Err)
    }

    async fn inflict(&self, index: usize, fault: Fault, start: Micros) -> Result<()> {
        let runtime = &self.engine.runtime;
        let wait_until = |at| runtime.by(at, self.changed.until(|| self.hurried.get()));
        let note = |moment| self.audit.borrow_mut().fault(index, moment, runtime.now());
        let owner = match fault.target {
            Target::Process(role) => Target::Process(self.deployment.with(role)[0]),
            server => server,
        };

        wait_until(start).await;
        let _turn = self.turns[&owner].lock().await;
        if self.hurried.get() {
            return Ok(());
        }
        runtime.by(runtime.now() + LONGEST_AIM, self.cue.next(fault.target)).await;
        note(Moment::Began);
        self.set(fault, true).await?;
        wait_until(runtime.now() + fault.length.0).await;
        note(Moment::Ended);
        self.set(fault, false).await?;
        note(Moment::Back);
        Ok(())
    }

    async fn set(&self, fault: Fault, holds: bool) -> Result<()> {
        let (saboteur, deployment) = (&self.engine.saboteur, &self.deployment);
        match fault.target {
            Target::Server(server) => match fault.kind {
                FaultKind::Crash if holds => saboteur.crash(server)?,
                FaultKind::Crash => saboteur.restart(server).await?,
                FaultKind::Pause => saboteur.set_paused(server, holds)?,
                FaultKind::Cut | FaultKind::Command => {
                    Role::ALL.iter().for_each(|&role| saboteur.set_cut(role, server, holds))
                }
            },
            Target::Process(role) => {
                for role in deployment.with(role) {
                    match fault.kind {
                        FaultKind::Crash if holds => deployment.kill(role),
                        FaultKind::Crash => deployment.restart(role),
                        FaultKind::Pause => deployment.set_paused(role, holds),
                        FaultKind::Cut | FaultKind::Command => {
                            self.servers.iter().for_each(|&server| saboteur.set_cut(role, server, holds))
                        }
                    }
                }
                if holds && fault.kind == FaultKind::Crash && deployment.is_one_process() {
                    self.audit.borrow_mut().timers_lost();
                }
            }
        }
        Ok(())
    }
}
