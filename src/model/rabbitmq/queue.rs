//! A queue: first in, first out within each priority, and only the head can expire.

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;
use std::rc::Rc;

use crate::ports::{OrderId, Signal, amqp};
use crate::time::{MS, Micros, SECOND};

const NEVER: Micros = Micros::MAX;
/// With no confirm to send, a classic queue writes when its buffer holds this many, or it has been idle this long.
const WRITE_BUFFER: usize = 4096;
const IDLE_FLUSH: Micros = SECOND;

pub struct Queue {
    ttl: Option<Micros>,
    max_length: usize,
    pub quorum: bool,
    pub dead_letter_to: Option<Rc<Queue>>,
    pub changed: Signal,
    /// By rising priority.
    levels: RefCell<Vec<Level>>,
}

/// How a message enters a queue.
#[derive(Clone, Copy, Default)]
pub struct Arrival {
    pub at: Micros,
    pub expiration: Option<Micros>,
    pub priority: u8,
    pub confirmed: bool,
    pub transient: bool,
}

#[derive(Clone, Default)]
struct Level {
    ids: VecDeque<OrderId>,
    /// The expiry and length of each run of messages that share one.
    runs: VecDeque<(Micros, usize)>,
    /// Delivered and not yet acknowledged.
    unacked: usize,
    /// How many of the newest are only in the write buffer.
    unflushed: usize,
    last: Arrival,
}

impl Level {
    fn unflushed_at(&self, now: Micros) -> usize {
        if now - self.last.at > IDLE_FLUSH { 0 } else { self.unflushed.min(self.ids.len() + self.unacked) }
    }

    fn take(&mut self, by: Micros, most: usize) -> Vec<OrderId> {
        let mut count = 0;
        while let Some((_, length)) = self.runs.front_mut().filter(|run| run.0 <= by && count < most) {
            let part = (*length).min(most - count);
            *length -= part;
            count += part;
            if *length == 0 {
                self.runs.pop_front();
            }
        }
        self.ids.drain(..count).collect()
    }

    fn lose_newest(&mut self, count: usize) {
        let mut left = count.min(self.ids.len());
        self.ids.truncate(self.ids.len() - left);
        while let Some((expires, length)) = self.runs.pop_back_if(|_| left > 0) {
            self.runs.extend((length > left).then(|| (expires, length - left)));
            left = left.saturating_sub(length);
        }
    }
}

impl Queue {
    pub fn new(spec: amqp::Queue<'_>, dead_letter_to: Option<Rc<Queue>>) -> Self {
        Self {
            ttl: spec.ttl_ms.map(|ttl| ttl as Micros * MS),
            max_length: spec.max_length.map_or(usize::MAX, |most| most as usize),
            quorum: spec.quorum,
            dead_letter_to,
            changed: Signal::default(),
            levels: RefCell::new(vec![Level::default(); usize::from(spec.max_priority.unwrap_or(0)) + 1]),
        }
    }

    pub fn len(&self) -> usize {
        self.levels.borrow().iter().map(|level| level.ids.len()).sum()
    }

    /// The highest priority that holds a message, or else the lowest.
    fn head(&self) -> RefMut<'_, Level> {
        RefMut::map(self.levels.borrow_mut(), |levels| {
            let index = levels.iter().rposition(|level| !level.ids.is_empty()).unwrap_or(0);
            &mut levels[index]
        })
    }

    pub fn refuses_more(&self) -> bool {
        self.quorum && self.len() > self.max_length
    }

    /// The smaller of the queue's TTL and the message's own applies.
    pub fn push(&self, ids: &[OrderId], arrival: Arrival) {
        if ids.is_empty() {
            return;
        }
        let expires =
            self.ttl.into_iter().chain(arrival.expiration).min().map_or(NEVER, |ttl| arrival.at + ttl);
        let mut levels = self.levels.borrow_mut();
        let index = usize::from(arrival.priority).min(levels.len() - 1);
        let level = &mut levels[index];
        level.unflushed =
            if arrival.confirmed { 0 } else { (level.unflushed_at(arrival.at) + ids.len()) % WRITE_BUFFER };
        level.last = arrival;
        level.ids.extend(ids);
        match level.runs.back_mut() {
            Some((last, count)) if *last == expires => *count += ids.len(),
            _ => level.runs.push_back((expires, ids.len())),
        }
        drop(levels);
        while !self.quorum && self.len() > self.max_length {
            self.dead_letter(&self.take_expired(NEVER, self.len() - self.max_length), arrival.at);
        }
        self.changed.notify();
    }

    pub fn dead_letter(&self, ids: &[OrderId], at: Micros) {
        let transient = self.levels.borrow().iter().any(|level| level.last.transient);
        self.dead_letter_to
            .iter()
            .for_each(|target| target.push(ids, Arrival { at, transient, ..Arrival::default() }));
    }

    /// Unacknowledged messages go back to the head.
    pub fn requeue(&self, ids: VecDeque<OrderId>) {
        let mut level = self.head();
        level.unacked -= ids.len();
        if !ids.is_empty() {
            let expires =
                level.runs.front().map_or(self.ttl.map_or(NEVER, |ttl| level.last.at + ttl), |run| run.0);
            level.runs.push_front((expires, ids.len()));
        }
        ids.into_iter().rev().for_each(|id| level.ids.push_front(id));
        self.changed.notify();
    }

    pub fn head_expiry(&self) -> Option<Micros> {
        self.head().runs.front().map(|run| run.0).filter(|&expires| expires != NEVER)
    }

    /// Takes up to `most` messages from the head, stopping at the first that expires after `by`.
    pub fn take_expired(&self, by: Micros, most: usize) -> Vec<OrderId> {
        self.head().take(by, most)
    }

    /// Only for a queue with no priorities.
    pub fn deliver(&self, most: usize) -> Vec<OrderId> {
        let ids = self.take_expired(NEVER, most);
        self.head().unacked += ids.len();
        ids
    }

    pub fn acknowledge(&self, count: usize) {
        self.head().unacked -= count;
        self.changed.notify();
    }

    pub fn recover(&self, crashed_at: Micros) {
        for level in self.levels.borrow_mut().iter_mut().filter(|_| !self.quorum) {
            level.lose_newest(if level.last.transient { usize::MAX } else { level.unflushed_at(crashed_at) });
            level.unflushed = 0;
        }
    }
}
