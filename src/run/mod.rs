//! Wires rows to an engine and returns their results.

mod buyers;
mod deployment;
mod drive;
pub mod http;
mod journal;
mod live;
mod live_options;
mod model;
mod nemesis;
mod plan;
mod preload;
mod restart;
mod room;
mod sampler;
mod skip;
mod tap;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::time::{ClockId, clock_gettime};

pub use journal::read_journal;
pub use live::{run_live, unless_interrupted};
pub use live_options::LiveOptions;
pub use model::{play_unwatched, replay, run_model};
pub use plan::{objection, plan, servers_of, strategy_names};

use crate::audit::Snapshot;
use crate::result::Row;
use crate::scenario::{RowSpec, Schedule};
use crate::time::Micros;

/// On real servers, given their options, or else on the model. Live journals are written in `folder`.
pub fn run_rows(
    rows: &[RowSpec],
    live: Option<&LiveOptions>,
    folder: &Path,
    observer: &dyn Observer,
) -> Result<Outcome> {
    live.map_or_else(|| run_model(rows, observer), |options| run_live(rows, options, folder, observer))
}

/// Watches a run, and may stop it.
pub trait Observer: Sync {
    fn progress(&self, _label: &str, _phase: Phase) {}

    fn tell(&self, _message: &str) {}

    fn warn(&self, message: &str) {
        self.tell(&format!("warning: {message}"));
    }

    fn wants_snapshots(&self) -> bool {
        false
    }

    fn snapshot(&self, _label: &str, _snapshot: &Snapshot) {}

    fn is_interrupted(&self) -> bool {
        false
    }
}

pub struct Unobserved;

impl Observer for Unobserved {}

#[derive(Clone, Copy, Debug)]
pub enum Phase {
    Preparing,
    /// With the share that is done.
    LoadingRows(f64),
    ArmingTimers(f64),
    /// With the share of the row's nominal length that has passed.
    WarmingUp(f64),
    Measuring(f64),
    Draining,
    Auditing,
    Done,
}

impl Phase {
    fn at(now: Micros, start: Micros, schedule: &Schedule) -> Self {
        let share = (now - start).max(0) as f64 / (schedule.closing().end - start) as f64;
        match now {
            ..0 => Self::WarmingUp(share),
            _ if share < 1.0 => Self::Measuring(share),
            _ => Self::Draining,
        }
    }
}

#[derive(Default)]
pub struct Outcome {
    pub rows: Vec<Row>,
    pub servers: BTreeMap<String, String>,
    /// Of live rows, by file name, to be kept when the result is saved.
    pub journals: Vec<(String, tempfile::NamedTempFile)>,
    /// What ended the run after some rows, which are still worth saving.
    pub failure: Option<anyhow::Error>,
}

#[derive(Debug, thiserror::Error)]
#[error("the run was interrupted before this row")]
struct Interrupted;

/// Times a row by the wall and by a CPU clock.
struct Stopwatch {
    cpu_clock: ClockId,
    cpu: Duration,
    wall: Instant,
}

impl Stopwatch {
    fn start(cpu_clock: ClockId) -> Self {
        Self { cpu_clock, cpu: cpu_time(cpu_clock), wall: Instant::now() }
    }

    fn charge(&self, mut row: Row) -> Row {
        row.figures.cost.wall_s = self.wall.elapsed().as_secs_f64();
        row.figures.cost.cpu_s = (cpu_time(self.cpu_clock) - self.cpu).as_secs_f64();
        row
    }
}

fn cpu_time(clock: ClockId) -> Duration {
    clock_gettime(clock).expect("Linux and macOS have CPU clocks").into()
}
