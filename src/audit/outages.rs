//! When each fault held, what that excuses, and how long recovery took.

use std::ops::Range;

use crate::result::Outage;
use crate::scenario::{Fault, Scenario, Schedule, Target};
use crate::time::{Micros, SECOND, to_ms, to_seconds};

/// Later than any run, and safe to add to.
const NOT_YET: Micros = 1 << 55;

/// The moments of a fault's life.
#[derive(Clone, Copy)]
pub enum Moment {
    Began,
    Ended,
    /// Its target answers again.
    Back,
}

struct Record {
    fault: Fault,
    planned: Micros,
    began: Micros,
    ended: Micros,
    back: Micros,
    last_close: Micros,
    exposed: u64,
    lost: u64,
}

pub struct Outages {
    records: Vec<Record>,
    patience: Micros,
    /// When the last target was back.
    pub healed: Micros,
}

impl Outages {
    pub fn new(settings: &Scenario, schedule: &Schedule) -> Self {
        let record = |&fault: &Fault| Record {
            fault,
            planned: fault.start(schedule),
            began: NOT_YET,
            ended: NOT_YET,
            back: NOT_YET,
            last_close: -NOT_YET,
            exposed: 0,
            lost: 0,
        };
        Self {
            records: settings.faults.iter().map(record).collect(),
            patience: schedule.patience(),
            healed: if settings.faults.is_empty() { -NOT_YET } else { NOT_YET },
        }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn note(&mut self, index: usize, moment: Moment, at: Micros) {
        let record = &mut self.records[index];
        *match moment {
            Moment::Began => &mut record.began,
            Moment::Ended => &mut record.ended,
            Moment::Back => &mut record.back,
        } = at;
        self.healed = self.records.iter().map(|record| record.back).fold(at, Micros::max);
    }

    /// Whether an order planned at this instant may be served slowly, or not at all.
    pub fn excuses_service(&self, planned: Micros) -> bool {
        self.records
            .iter()
            .any(|record| (record.planned - SECOND..record.back + self.patience).contains(&planned))
    }

    /// An idle connection is found broken only when it is next used, however much later.
    pub fn excuses_failure(&self, target: Target, at: Micros) -> bool {
        self.records.iter().any(|record| at >= record.began && record.fault.can_fail(target))
    }

    /// Takes an unpaid order's wait from creation until it was due, and its close if it had one.
    pub fn settle(&mut self, wait: Range<Micros>, closed_at: Option<Micros>) {
        for record in &mut self.records {
            if wait.start <= record.back && closed_at.is_none_or(|at| at >= record.began) {
                record.exposed += 1;
                record.lost += u64::from(closed_at.is_none());
                if let Some(at) = closed_at.filter(|_| wait.end <= record.back) {
                    record.last_close = record.last_close.max(at);
                }
            }
        }
    }

    /// When the last backlog that a fault left was cleared.
    pub fn recovered(&self) -> Micros {
        let recovered =
            |record: &Record| if record.lost > 0 { NOT_YET } else { record.last_close.max(record.back) };
        self.records.iter().map(recovered).max().unwrap_or(-NOT_YET)
    }

    pub fn results(&self) -> Vec<Outage> {
        let result = |record: &Record| Outage {
            fault: record.fault,
            began_s: to_seconds(record.began),
            ended_s: to_seconds(record.ended),
            back_s: to_seconds(record.back),
            recovery_ms: (record.lost == 0).then(|| to_ms(record.last_close.max(record.back) - record.ended)),
            exposed: record.exposed,
            lost: record.lost,
        };
        self.records.iter().filter(|record| record.back < NOT_YET).map(result).collect()
    }
}
