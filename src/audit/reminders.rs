//! How late each stage's reminders were, and which orders got theirs wrongly.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::ports::OrderId;
use crate::ports::db::StoredOrder;
use crate::result::{LatencyTally, TimeoutFigures};
use crate::scenario::{Scenario, Span};
use crate::time::Micros;

pub struct Reminders {
    pub stages: Vec<(Span, LatencyTally)>,
    early: FxHashSet<OrderId>,
}

impl Reminders {
    pub fn new(settings: &Scenario) -> Self {
        let stages = settings.orders.reminders.iter().map(|&after| (after, LatencyTally::default()));
        Self { stages: stages.collect(), early: FxHashSet::default() }
    }

    /// Takes the order's age when the reminder was committed.
    pub fn sent(&mut self, id: OrderId, stage: u8, age: Micros, clock_error: Micros, measured: bool) {
        let (after, tally) = &mut self.stages[usize::from(stage)];
        if age + clock_error < after.0 {
            self.early.insert(id);
        }
        if measured {
            tally.record(age - after.0);
        }
    }

    /// Whether any was wrong. `owed_all` is for an order that reached its deadline unpaid.
    pub fn settle(&mut self, order: StoredOrder, owed_all: bool, measured: bool) -> bool {
        let missed =
            self.stages.get_mut(usize::from(order.reminders)..).filter(|_| owed_all).unwrap_or_default();
        missed.iter_mut().for_each(|(_, tally)| tally.unclosed += u64::from(measured));
        !missed.is_empty() || order.stray_reminder || self.early.contains(&order.id)
    }

    pub fn figures(&self) -> BTreeMap<String, TimeoutFigures> {
        self.stages
            .iter()
            .map(|(after, tally)| (after.to_string(), TimeoutFigures { latency_ms: tally.summary() }))
            .collect()
    }
}
