//! What a killed Redis finds on its disk.

use super::Data;
use crate::scenario::Persistence;
use crate::time::{Micros, SECOND};

/// The server's default `save` rules: after so long, with at least so many changes.
const SAVE_RULES: [(Micros, usize); 3] = [(3600 * SECOND, 1), (300 * SECOND, 100), (60 * SECOND, 10_000)];

pub struct Disk {
    persistence: Persistence,
    snapshot: Data,
    saved_at: Micros,
    changes: usize,
}

impl Disk {
    pub fn new(persistence: Persistence, empty: Data, now: Micros) -> Self {
        Self { persistence, snapshot: empty, saved_at: now, changes: 0 }
    }

    pub fn note_changes(&mut self, changes: usize, data: &Data, now: Micros) {
        self.changes += changes;
        let is_due =
            SAVE_RULES.iter().any(|&(after, least)| now - self.saved_at > after && self.changes >= least);
        if is_due && self.persistence == Persistence::Rdb {
            (self.snapshot, self.saved_at, self.changes) = (data.clone(), now, 0);
        }
    }

    /// The append-only file is written before each reply, so killing the process loses none of it.
    pub fn load(&mut self, data: &mut Data, now: Micros) {
        if self.persistence != Persistence::Aof {
            *data = self.snapshot.clone();
            data.keys.drop_overdue(now);
            (self.saved_at, self.changes) = (now, 0);
        }
    }
}
