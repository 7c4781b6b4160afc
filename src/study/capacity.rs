//! The highest rate at which a row still passes: separate trials, doubling and then bisecting.

use anyhow::Result;

use crate::gate;
use crate::result::{CheckKind, Row, Verdict, format};
use crate::scenario::{RowSpec, Swept};

/// The search ends when the rate that failed is within this factor of the rate that passed.
const PRECISION: f64 = 1.1;
const SLOWEST_QPS: f64 = 1.0;

#[derive(Default)]
pub struct Capacity {
    /// By rising rate.
    pub trials: Vec<Row>,
}

fn holds(row: &Row) -> bool {
    row.verdict == Verdict::Pass && row.steady
}

fn qps(row: &Row) -> f64 {
    row.settings.load.qps
}

impl Capacity {
    /// Starts from the row's own rate, and ends at a trial that is skipped or cut short.
    pub fn search(design: &RowSpec, mut run: impl FnMut(&RowSpec) -> Result<Row>) -> Result<Self> {
        let (mut found, mut rate) = (Self::default(), design.settings.load.qps);
        loop {
            let mut spec = design.clone();
            spec.settings.load.qps = rate;
            spec.label += &format!(", load.qps={rate}");
            spec.swept.push(Swept { key: "load.qps".into(), value: rate.to_string() });
            if spec.settings.check_limits().is_err() {
                return Ok(found);
            }
            let mut row = run(&spec)?;
            gate::judge_row(&mut row);
            let has_ended = row.skipped.is_some() || row.partial;
            found.trials.insert(found.trials.partition_point(|other| qps(other) < rate), row);
            rate = match (found.highest_held().map(qps), found.lowest_failed().map(qps)) {
                _ if has_ended => return Ok(found),
                (Some(held), None) => 2.0 * held,
                (None, Some(failed)) if failed / 2.0 >= SLOWEST_QPS => (failed / 2.0).round(),
                (Some(held), Some(failed)) if failed > (PRECISION * held).max(held + 1.0) => {
                    held.midpoint(failed).round()
                }
                _ => return Ok(found),
            };
        }
    }

    pub fn highest_held(&self) -> Option<&Row> {
        self.trials.iter().rfind(|row| holds(row))
    }

    fn lowest_failed(&self) -> Option<&Row> {
        self.trials.iter().find(|row| !holds(row) && row.skipped.is_none() && !row.partial)
    }

    /// The bracket, and what gave out.
    pub fn summary(&self) -> String {
        let held = self.highest_held().map_or("passes at no rate tried".into(), |row| {
            format!("holds {} orders/s", format::number(qps(row)))
        });
        match (self.lowest_failed(), self.trials.iter().find_map(|row| row.skipped.as_ref())) {
            (Some(row), _) => format!("{held}; at {}, {}", format::number(qps(row)), what_gave_out(row)),
            (None, Some(reason)) if self.highest_held().is_none() => format!("skipped: {reason}"),
            (None, _) => format!("{held}; no higher rate was tried to its end"),
        }
    }
}

fn what_gave_out(row: &Row) -> String {
    let failed = |kind| row.checks.iter().find(|check| check.kind == kind && check.verdict == Verdict::Fail);
    let missed =
        row.checks.iter().find(|check| matches!(check.verdict, Verdict::Fail | Verdict::Inconclusive));
    match missed {
        _ if !gate::timings_hold(row) => "the harness gave out".into(),
        _ if failed(CheckKind::Load).is_some() => {
            format!(
                "{} gave out",
                row.name_of(row.failed_requests.first().map_or(row.slowest_server, |failed| failed.server))
            )
        }
        Some(check) => format!("the closer missed {}: {}", check.rule, check.observed),
        None => "the closer gave out: its backlog kept growing".into(),
    }
}
