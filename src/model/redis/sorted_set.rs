//! A sorted set of orders by time.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::calendar::Calendar;
use crate::ports::OrderId;
use crate::ports::redis::Taking;
use crate::time::Micros;

#[derive(Clone, Default)]
pub struct SortedSet {
    scores: FxHashMap<OrderId, Micros>,
    /// May still hold a member under a score that it no longer has.
    order: Calendar,
}

impl SortedSet {
    pub fn len(&self) -> usize {
        self.scores.len()
    }

    pub fn add(&mut self, score: Micros, id: OrderId) {
        if self.scores.insert(id, score) != Some(score) {
            self.order.push(score, id);
        }
    }

    pub fn take(&mut self, up_to: Micros, most: usize, taking: Taking) -> Vec<OrderId> {
        let mut found = Vec::new();
        while found.len() < most && self.order.next_time().is_some_and(|first| first <= up_to) {
            self.order.take_due(up_to, most - found.len(), |score, id| {
                if self.scores.get(&id) == Some(&score) {
                    self.scores.remove(&id);
                    found.push((score, id));
                }
            });
        }
        for &(score, id) in &found {
            match taking {
                Taking::Leave => self.add(score, id),
                Taking::Rescore(new) => self.add(new, id),
                Taking::Remove => {}
            }
        }
        found.into_iter().map(|(_, id)| id).collect()
    }

    pub fn remove(&mut self, id: OrderId, scores: &RangeInclusive<Micros>) {
        if self.scores.get(&id).is_some_and(|score| scores.contains(score)) {
            self.scores.remove(&id);
        }
    }
}
