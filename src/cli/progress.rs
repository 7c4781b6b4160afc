//! Progress on standard error, and Ctrl-C.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::metrics::Metrics;
use super::note;
use crate::audit::Snapshot;
use crate::gate::Exit;
use crate::run::{Observer, Phase};

const STEPS: f64 = 1000.0;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Progress {
    bar: ProgressBar,
    done: Mutex<BTreeMap<String, (f64, &'static str)>>,
    /// Where a bar cannot be drawn, a slow run says in plain lines what it is doing.
    in_lines: bool,
    metrics: Option<Metrics>,
}

impl Progress {
    pub fn start(rows: usize, slow: bool, metrics: Option<Metrics>) -> Result<Self> {
        let mut first: Option<Instant> = None;
        ctrlc::set_handler(move || {
            // `timeout` and some CI runners send one interrupt twice.
            if first.get_or_insert_with(Instant::now).elapsed() > Duration::from_secs(1) {
                std::process::exit(Exit::Interrupted as i32);
            }
            if !INTERRUPTED.swap(true, Ordering::Relaxed) {
                note("\nstopping and saving a partial result; interrupt again to quit without cleaning up");
            }
        })?;
        let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {elapsed} {wide_msg}")?;
        let bar = ProgressBar::new(rows as u64 * STEPS as u64)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        Ok(Self { in_lines: slow && bar.is_hidden(), bar, done: Mutex::default(), metrics })
    }
}

impl Observer for Progress {
    fn progress(&self, label: &str, phase: Phase) {
        let (share, doing) = match phase {
            Phase::Preparing => (0.0, "preparing servers"),
            Phase::LoadingRows(share) => (share, "loading rows"),
            Phase::ArmingTimers(share) => (share, "arming timers"),
            Phase::WarmingUp(share) => (share, "warming up"),
            Phase::Measuring(share) => (share, "measuring"),
            Phase::Draining => (1.0, "waiting for overdue orders"),
            Phase::Auditing => (1.0, "auditing"),
            Phase::Done => (1.0, "done"),
        };
        let mut done = self.done.lock().expect("no thread panicked while holding it");
        let before = done.insert(label.into(), (share, doing));
        let tenth = |share: f64| (10.0 * share) as u32;
        let is_loading = matches!(phase, Phase::LoadingRows(_) | Phase::ArmingTimers(_));
        if self.in_lines && is_loading && before.is_some_and(|(was, _)| tenth(was) < tenth(share)) {
            note(&format!("{label}: {doing}, {}0%", tenth(share)));
        }
        if before.is_none_or(|(_, was_doing)| was_doing != doing) {
            self.bar.set_message(format!("{label}: {doing}"));
            if self.in_lines {
                note(&format!("{label}: {doing}"));
            }
        }
        self.bar.set_position((done.values().map(|(share, _)| share).sum::<f64>() * STEPS) as u64);
    }

    fn tell(&self, message: &str) {
        self.bar.suspend(|| note(message));
    }

    fn wants_snapshots(&self) -> bool {
        self.metrics.is_some()
    }

    fn snapshot(&self, label: &str, snapshot: &Snapshot) {
        self.metrics.iter().for_each(|metrics| metrics.update(label, snapshot));
    }

    fn is_interrupted(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed)
    }
}
