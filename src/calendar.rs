//! A priority queue of orders by time, at eight bytes an entry.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rustc_hash::FxHashMap;

use crate::ports::OrderId;
use crate::time::Micros;

/// A bucket spans about a quarter of a second.
const BUCKET_BITS: u32 = 18;

/// Entries wait unsorted in buckets of time; only the earliest bucket is kept in order.
#[derive(Clone, Default)]
pub struct Calendar {
    buckets: FxHashMap<i64, Bucket>,
    keys: BinaryHeap<Reverse<i64>>,
    last_opened: i64,
    len: usize,
}

#[derive(Clone, Default)]
struct Bucket {
    /// The offset within the bucket in the high half, the order in the low.
    entries: VecDeque<u64>,
    sorted: bool,
}

impl Calendar {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> u64 {
        (self.len * size_of::<u64>()) as u64
    }

    pub fn push(&mut self, at: Micros, order: OrderId) {
        let key = at >> BUCKET_BITS;
        let entry = ((at - (key << BUCKET_BITS)) as u64) << 32 | u64::from(order);
        let bucket = match self.buckets.get_mut(&key) {
            Some(bucket) => bucket,
            None => self.open_bucket(key),
        };
        if bucket.sorted {
            let place = bucket.entries.partition_point(|&other| other <= entry);
            bucket.entries.insert(place, entry);
        } else {
            bucket.entries.push_back(entry);
        }
        self.len += 1;
    }

    fn open_bucket(&mut self, key: i64) -> &mut Bucket {
        // With equal delays, the one opened before will get no more entries.
        self.buckets
            .entry(std::mem::replace(&mut self.last_opened, key))
            .and_modify(|before| before.entries.shrink_to_fit());
        self.keys.push(Reverse(key));
        self.buckets.entry(key).or_default()
    }

    pub fn next_time(&mut self) -> Option<Micros> {
        let (start, entries) = self.earliest()?;
        entries.front().map(|entry| start + (entry >> 32) as Micros)
    }

    /// Removes up to `most` entries due by `now`, earliest first.
    pub fn take_due(&mut self, now: Micros, most: usize, mut take: impl FnMut(Micros, OrderId)) {
        let mut left = most;
        while let Some((start, entries)) = self.earliest() {
            let time = |entry: u64| start + (entry >> 32) as Micros;
            let due = entries.iter().take(left);
            let count = due.take_while(|&&entry| time(entry) <= now).count();
            for entry in entries.drain(..count) {
                take(time(entry), entry as OrderId);
            }
            let emptied = entries.is_empty();
            self.len -= count;
            left -= count;
            if !emptied {
                return;
            }
            self.keys.pop();
            self.buckets.remove(&(start >> BUCKET_BITS));
        }
    }

    fn earliest(&mut self) -> Option<(Micros, &mut VecDeque<u64>)> {
        let &Reverse(key) = self.keys.peek()?;
        let bucket = self.buckets.get_mut(&key)?;
        if !bucket.sorted {
            bucket.entries.make_contiguous().sort_unstable();
            bucket.sorted = true;
        }
        Some((key << BUCKET_BITS, &mut bucket.entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(200))]
        #[test]
        fn behaves_like_a_sorted_list(steps in prop::collection::vec((-900_000..900_000i64, 0..6usize), 0..200)) {
            let mut calendar = Calendar::default();
            let mut list = Vec::new();
            for (order, (time, most)) in steps.into_iter().enumerate() {
                if most < 3 {
                    calendar.push(time, order as u32);
                    list.push((time, order as u32));
                    list.sort();
                } else {
                    let mut taken = Vec::new();
                    calendar.take_due(time, most, |at, order| taken.push((at, order)));
                    let due = list.partition_point(|&(at, _)| at <= time).min(most);
                    prop_assert_eq!(taken, list.drain(..due).collect::<Vec<_>>());
                }
                prop_assert_eq!(calendar.next_time(), list.first().map(|entry| entry.0));
                prop_assert_eq!(calendar.len(), list.len());
            }
        }
    }
}
