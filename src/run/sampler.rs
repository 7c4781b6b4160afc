//! Reads the servers' counters at intervals.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::deployment::Deployment;
use crate::audit::DbSamples;
use crate::ports::Engine;
use crate::scenario::Server;

use crate::time::{Micros, round_up};

pub struct Sampler {
    engine: Engine,
    deployment: Rc<Deployment>,
    timer_server: Option<Server>,
    pub db: RefCell<DbSamples>,
    pub peak_timer_memory: Cell<Option<u64>>,
}

impl Sampler {
    pub fn new(engine: &Engine, deployment: &Rc<Deployment>, timer_server: Option<Server>) -> Rc<Self> {
        Rc::new(Self {
            engine: engine.clone(),
            deployment: deployment.clone(),
            timer_server,
            db: RefCell::default(),
            peak_timer_memory: Cell::new(None),
        })
    }

    pub async fn every(self: Rc<Self>, period: Micros) {
        loop {
            self.sample().await;
            let runtime = &self.engine.runtime;
            runtime.sleep_until(round_up(runtime.now() + 1, period)).await;
        }
    }

    pub async fn sample(&self) {
        let Engine { runtime, inspector, .. } = &self.engine;
        // A server that is down has no counters; the samples either side cover the gap.
        if let Ok(counters) = inspector.db_counters().await {
            self.db.borrow_mut().push(runtime.now(), counters);
        }
        self.sample_memory().await;
    }

    pub async fn sample_memory(&self) {
        let memory = match self.timer_server {
            Some(server) => self.engine.inspector.timer_memory(server).await,
            None => self.deployment.timer_memory(),
        };
        self.peak_timer_memory.update(|peak| peak.max(memory));
    }
}
