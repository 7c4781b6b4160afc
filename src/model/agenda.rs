//! The executor's alarms, earliest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::time::Micros;

/// Three years on, which no run reaches.
const FAR_FUTURE: Micros = 3 << 45;
/// Most alarms are a request's next step, and a short sorted list spares those the heap.
const SHORT_LIST: usize = 24;
const SOON: Micros = 50_000;

/// The time, the order of setting and the sleeper in one number, so that ties break the same way in every run.
type Alarm = i128;

#[derive(Default)]
pub struct Agenda {
    /// Latest first.
    soon: Vec<Alarm>,
    later: BinaryHeap<Reverse<Alarm>>,
    set: u64,
}

impl Agenda {
    pub fn push(&mut self, now: Micros, at: Micros, sleeper: u32) {
        self.set += 1;
        let alarm =
            Alarm::from(at.min(FAR_FUTURE)) << 80 | Alarm::from(self.set) << 32 | Alarm::from(sleeper);
        if at - now > SOON || self.soon.len() == SHORT_LIST {
            return self.later.push(Reverse(alarm));
        }
        let mut place = self.soon.len();
        self.soon.push(alarm);
        while place > 0 && self.soon[place - 1] < alarm {
            self.soon[place] = self.soon[place - 1];
            place -= 1;
        }
        self.soon[place] = alarm;
    }

    pub fn pop(&mut self) -> Option<(Micros, u32)> {
        let later = self.later.peek().map_or(Alarm::MAX, |first| first.0);
        let alarm = self.soon.pop_if(|first| *first < later).or_else(|| Some(self.later.pop()?.0))?;
        Some(((alarm >> 80) as Micros, alarm as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(100))]
        #[test]
        fn alarms_ring_by_time_and_then_in_order_of_setting(times in prop::collection::vec(-40..80i64, 0..100)) {
            let (mut agenda, mut list) = (Agenda::default(), Vec::new());
            for (time, sleeper) in times.into_iter().zip((0..1000).rev()) {
                agenda.push(0, time * 1000, sleeper);
                list.push((time * 1000, sleeper));
            }
            list.sort_by_key(|alarm| alarm.0);
            prop_assert_eq!(std::iter::from_fn(|| agenda.pop()).collect::<Vec<_>>(), list);
        }
    }
}
