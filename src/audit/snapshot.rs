//! The state of a run at one instant, for a dashboard.

use super::Audit;
use crate::time::Micros;

pub struct Snapshot {
    pub at: Micros,
    pub waiting: u64,
    /// How long the oldest open order has been overdue.
    pub oldest_overdue: Micros,
    /// The lateness of each close since the snapshot before.
    pub closes: Vec<Micros>,
}

impl Audit {
    pub fn snapshot(&mut self, now: Micros) -> Snapshot {
        self.abandoned.retain(|&(id, _)| self.book.facts(id).is_open());
        let mut oldest = self.abandoned.iter().map(|&(_, deadline)| deadline).fold(now, Micros::min);
        for (_, facts, terms) in self.book.unsettled(0) {
            if self.created(terms) + self.schedule.shortest() >= oldest {
                break;
            }
            if facts.is_open() {
                oldest = oldest.min(terms.deadline());
            }
        }
        Snapshot {
            at: now,
            waiting: self.pending.level.max(0) as u64,
            oldest_overdue: now - oldest,
            closes: self.recent_closes.replace(Vec::new()).unwrap_or_default(),
        }
    }
}
