//! The shop's processes: starting, freezing and killing them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::channel::oneshot;
use futures::future::try_join_all;

use super::plan::schema_of;
use crate::evidence::Recorder;
use crate::gateway::{Gateway, Merchant};
use crate::ports::{Engine, OrderId, Process, Result, Role};
use crate::scenario::{RowSpec, Via};
use crate::shop::{self, Checkout, Closer, Context, Replica, Timers};
use crate::strategy::{self, Definition, Strategy, TimerStore};

pub struct Deployment {
    /// What every process starts from.
    base: Context,
    definition: &'static Definition,
    has_outbox: bool,
    strategy: RefCell<Rc<dyn Strategy>>,
    processes: RefCell<BTreeMap<Role, Process>>,
    shop: RefCell<Option<Rc<Checkout>>>,
    closers: RefCell<Vec<Rc<Closer>>>,
}

impl Deployment {
    /// Connects the shop and its closers. The closers wait for `run_closers`.
    pub async fn connect(engine: &Engine, spec: &RowSpec, evidence: Rc<dyn Recorder>) -> Result<Rc<Self>> {
        let (settings, runtime, schema) = (&spec.settings, &engine.runtime, schema_of(spec));
        let definition = strategy::definition(spec.strategy);
        let base = Context {
            settings: Rc::new(settings.clone()),
            runtime: runtime.clone(),
            network: engine.network.clone(),
            gateway: (settings.payment.via == Via::Gateway)
                .then(|| Gateway::new(settings, runtime.clone(), evidence.clone())),
            evidence,
            replica: Rc::new(Replica::new(settings.db.replica_lag.0, schema.deadline_index)),
            role: Role::Shop,
            process: Process::new(runtime.clone()),
        };
        let strategy = (definition.build)(settings);
        strategy.prepare(&base).await?;
        let deployment = Rc::new(Self {
            base,
            definition,
            has_outbox: schema.outbox,
            strategy: RefCell::new(strategy),
            processes: RefCell::default(),
            shop: RefCell::default(),
            closers: RefCell::default(),
        });
        let (shop, closers) = (deployment.new_shop(), deployment.new_closers());
        futures::try_join!(shop.connect(), try_join_all(closers.iter().map(|closer| closer.connect())))?;
        Ok(deployment)
    }

    pub fn context_of_shop(&self) -> &Context {
        &self.base
    }

    pub fn timers_for_shop(&self) -> Option<Rc<dyn Timers>> {
        self.strategy.borrow().clone().timers(&self.base)
    }

    pub fn gateway(&self) -> Option<&Rc<Gateway>> {
        self.base.gateway.as_ref()
    }

    /// Unless it is down.
    pub fn shop(&self) -> Option<Rc<Checkout>> {
        self.shop.borrow().clone()
    }

    pub fn timer_memory(&self) -> Option<u64> {
        self.strategy.borrow().memory_bytes()
    }

    /// Timers in memory make the shop and its closer one process.
    pub fn is_one_process(&self) -> bool {
        self.definition.store == TimerStore::Memory
    }

    /// The roles that share this one's fate.
    pub fn with(&self, role: Role) -> Vec<Role> {
        if self.is_one_process() { Role::ALL.into() } else { vec![role] }
    }

    fn context(&self, role: Role) -> Context {
        let process = Process::new(self.base.runtime.clone());
        self.processes.borrow_mut().insert(role, process.clone());
        Context { role, process, ..self.base.clone() }
    }

    fn new_shop(&self) -> Rc<Checkout> {
        let context = self.context(Role::Shop);
        let timers = self.strategy.borrow().clone().timers(&context);
        self.shop.borrow_mut().insert(Checkout::new(context, timers)).clone()
    }

    fn new_closers(&self) -> Vec<Rc<Closer>> {
        let context = self.context(Role::Closer);
        let closer = |instance| {
            Closer::new(context.clone(), instance, self.strategy.borrow().clone().timers(&context))
        };
        self.closers.replace((0..context.settings.close.instances).map(closer).collect());
        self.closers.borrow().clone()
    }

    pub fn run_closers(&self) {
        for closer in self.closers.borrow().iter().cloned() {
            let context = closer.context.clone();
            context.process.spawn(strategy::keep_feeding(self.strategy.borrow().clone(), closer.clone()));
            // One instance does the jobs that a lock or a leader would give to one.
            let Some(timers) = closer.timers.clone().filter(|_| closer.instance == 0) else { continue };
            if self.has_outbox {
                context.process.spawn(shop::relay_for_ever(context.clone(), timers));
            }
            if let Some(interval) = context.settings.close.backstop {
                context
                    .process
                    .spawn(async move { match strategy::scan_for_ever(closer, interval.0).await {} });
            }
        }
    }

    /// Its memory and connections go, with no clean-up.
    pub fn kill(&self, role: Role) {
        self.processes.borrow()[&role].kill();
        match role {
            Role::Shop => drop(self.shop.take()),
            Role::Closer => {
                self.closers.take();
                self.strategy.replace((self.definition.build)(&self.base.settings));
            }
        }
    }

    /// Returns once no request is left to record its outcome.
    pub async fn stop(&self) {
        for &role in Role::ALL {
            self.kill(role);
            let process = self.processes.borrow()[&role].clone();
            process.ended().await;
        }
    }

    pub fn restart(&self, role: Role) {
        match role {
            Role::Shop => drop(self.new_shop()),
            Role::Closer => {
                self.new_closers();
                self.run_closers();
            }
        }
    }

    pub fn set_paused(&self, role: Role, paused: bool) {
        self.processes.borrow()[&role].set_paused(paused);
    }

    /// Starts no more closes. True once those under way have ended.
    pub fn wind_down(&self) -> bool {
        self.closers.borrow().iter().filter(|closer| !closer.wind_down()).count() == 0
    }
}

impl Merchant for Deployment {
    fn call_back(&self, ids: Vec<OrderId>) -> oneshot::Receiver<()> {
        self.shop().map_or_else(|| oneshot::channel().1, |shop| shop.call_back(ids))
    }
}
