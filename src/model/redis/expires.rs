//! Redis's table of keys that have a TTL, which a cursor sweeps in hash order.

use crate::ports::OrderId;
use crate::random::scramble;
use crate::time::Micros;

/// Segments split when they hold this many keys on average.
const SEGMENT_KEYS: usize = 512;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Key {
    id: OrderId,
    expires: Micros,
}

#[derive(Clone, Default)]
struct Segment {
    keys: Vec<Key>,
    /// Keys are appended as they come, and put in hash order when the cursor arrives.
    sorted: usize,
}

#[derive(Clone)]
pub struct Expires {
    /// One for each value of a hash's leading bits.
    segments: Vec<Segment>,
    len: usize,
    cursor: u64,
    salt: u64,
}

pub struct Sample {
    pub seen: usize,
    pub expired: usize,
    /// The cursor came round to the start.
    pub wrapped: bool,
}

const HASHES: u64 = 1 << 32;

fn hash(salt: u64, id: OrderId) -> u64 {
    scramble(salt ^ u64::from(id)) % HASHES
}

impl Expires {
    pub fn new(salt: u64) -> Self {
        Self { segments: vec![Segment::default()], len: 0, cursor: 0, salt }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn set(&mut self, id: OrderId, expires: Micros) {
        if self.len >= self.segments.len() * SEGMENT_KEYS {
            self.split();
        }
        self.place(Key { id, expires });
        self.len += 1;
    }

    fn place(&mut self, key: Key) {
        let segment = self.segment_of(hash(self.salt, key.id));
        let keys = &mut self.segments[segment].keys;
        // Doubling would leave a third of the largest table in the model unused.
        if keys.len() == keys.capacity() {
            keys.reserve_exact(32);
        }
        keys.push(key);
    }

    pub fn remove(&mut self, id: OrderId) {
        let segment = self.segment_of(hash(self.salt, id));
        self.len -= self.segments[segment].remove_if(|key| key.id == id);
    }

    /// As loading a snapshot does, with no event.
    pub fn drop_overdue(&mut self, now: Micros) {
        for segment in &mut self.segments {
            self.len -= segment.sort(self.salt) + segment.remove_if(|key| key.expires < now);
        }
    }

    /// Looks at `wanted` keys and the rest of the last one's bucket, deleting those overdue.
    pub fn sample(&mut self, wanted: usize, now: Micros, deleted: &mut Vec<OrderId>) -> Sample {
        let bucket_width = HASHES / self.len.next_power_of_two().max(4) as u64;
        let (before, mut seen) = (deleted.len(), 0);
        while seen < wanted && self.cursor < HASHES {
            let index = self.segment_of(self.cursor);
            let segment_end = (index as u64 + 1) * (HASHES / self.segments.len() as u64);
            let segment = &mut self.segments[index];
            self.len -= segment.sort(self.salt);
            let keys = &mut segment.keys;
            let from = keys.partition_point(|key| hash(self.salt, key.id) < self.cursor);
            let last_wanted = from + (wanted - seen) - 1;
            self.cursor = keys.get(last_wanted).map_or(segment_end, |last| {
                ((hash(self.salt, last.id) / bucket_width + 1) * bucket_width).min(segment_end)
            });
            let count = keys[from..].iter().take_while(|key| hash(self.salt, key.id) < self.cursor).count();
            deleted.extend(keys.extract_if(from..from + count, |key| key.expires < now).map(|key| key.id));
            segment.sorted = keys.len();
            seen += count;
        }
        let wrapped = self.cursor == HASHES;
        self.cursor %= HASHES;
        let expired = deleted.len() - before;
        self.len -= expired;
        Sample { seen, expired, wrapped }
    }

    fn segment_of(&self, hash: u64) -> usize {
        ((hash * self.segments.len() as u64) >> 32) as usize
    }

    fn split(&mut self) {
        let doubled = vec![Segment::default(); 2 * self.segments.len()];
        for segment in std::mem::replace(&mut self.segments, doubled) {
            segment.keys.into_iter().for_each(|key| self.place(key));
        }
    }
}

impl Segment {
    fn remove_if(&mut self, goes: impl Fn(&Key) -> bool) -> usize {
        self.sorted -= self.keys[..self.sorted].iter().filter(|key| goes(key)).count();
        self.keys.extract_if(.., |key| goes(key)).count()
    }

    /// Returns how many keys went because a later `SET` replaced them.
    fn sort(&mut self, salt: u64) -> usize {
        let before = self.keys.len();
        if self.sorted < before {
            self.keys.sort_by_cached_key(|key| hash(salt, key.id) as u32);
            self.keys.dedup_by(|later, earlier| {
                let same = later.id == earlier.id;
                if same {
                    *earlier = *later;
                }
                same
            });
            self.sorted = self.keys.len();
        }
        before - self.keys.len()
    }
}
