//! A sorted set of orders by time.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;

use crate::calendar::Calendar;
use crate::ports::OrderId;
use crate::ports::redis::Taking;
use crate::time::Micros;

const BLOCK: usize = 256;

/// The low six bytes of a time, which span nine years.
type Score = [u8; 6];
const ABSENT: Micros = -1 << 47;

fn packed(time: Micros) -> Score {
    std::array::from_fn(|index| time.to_le_bytes()[index])
}

fn unpacked([a, b, c, d, e, f]: Score) -> Micros {
    Micros::from_le_bytes([0, 0, a, b, c, d, e, f]) >> 16
}

#[derive(Clone, Default)]
pub struct SortedSet {
    /// Members have neighbouring ids, so scores are kept in blocks, each with a count of its members.
    scores: FxHashMap<usize, (usize, Box<[Score; BLOCK]>)>,
    len: usize,
    /// May still hold a member under a score that it no longer has.
    order: Calendar,
}

impl SortedSet {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn add(&mut self, score: Micros, id: OrderId) {
        let empty = || (0, Box::new([packed(ABSENT); BLOCK]));
        let (members, block) = self.scores.entry(id as usize / BLOCK).or_insert_with(empty);
        let before = unpacked(std::mem::replace(&mut block[id as usize % BLOCK], packed(score)));
        *members += usize::from(before == ABSENT);
        self.len += usize::from(before == ABSENT);
        if before != score {
            self.order.push(score, id);
        }
    }

    pub fn take(&mut self, up_to: Micros, most: usize, taking: Taking) -> Vec<OrderId> {
        let mut found = Vec::new();
        while found.len() < most && self.order.next_time().is_some_and(|first| first <= up_to) {
            let mut due = Vec::new();
            self.order.take_due(up_to, most - found.len(), |score, id| due.push((score, id)));
            found.extend(due.into_iter().filter(|&(score, id)| self.remove(id, &(score..=score))));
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

    /// Returns whether it was a member with such a score.
    pub fn remove(&mut self, id: OrderId, scores: &RangeInclusive<Micros>) -> bool {
        let Some((members, block)) = self.scores.get_mut(&(id as usize / BLOCK)) else { return false };
        let score = unpacked(block[id as usize % BLOCK]);
        if score == ABSENT || !scores.contains(&score) {
            return false;
        }
        block[id as usize % BLOCK] = packed(ABSENT);
        (*members, self.len) = (*members - 1, self.len - 1);
        if *members == 0 {
            self.scores.remove(&(id as usize / BLOCK));
        }
        true
    }
}
