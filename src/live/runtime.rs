//! Real time, on a single-threaded tokio runtime.

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::ports::{Runtime, Task};
use crate::time::Micros;

/// Runs `work`, then drops every task that it left.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async { tokio::task::LocalSet::new().run_until(work).await });
    // A name lookup that never returns must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

pub struct Clock {
    /// An instant, and the run's time at it.
    anchor: Cell<(Instant, Micros)>,
}

impl Default for Clock {
    fn default() -> Self {
        Self { anchor: Cell::new((Instant::now(), 0)) }
    }
}

impl Clock {
    pub fn set(&self, now: Micros) {
        self.anchor.set((Instant::now(), now));
    }
}

impl Runtime for Clock {
    fn now(&self) -> Micros {
        let (instant, time) = self.anchor.get();
        time + instant.elapsed().as_micros() as Micros
    }

    fn sleep_until(&self, at: Micros) -> Task {
        match u64::try_from(at - self.now()) {
            Ok(wait @ 1..) => Box::pin(tokio::time::sleep(Duration::from_micros(wait))),
            // A task that is always behind must still let the others run.
            _ => Box::pin(tokio::task::coop::consume_budget()),
        }
    }

    fn spawn(&self, task: Task) {
        tokio::task::spawn_local(task);
    }
}
