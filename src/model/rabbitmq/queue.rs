//! A classic queue: first in, first out, and only the head can expire.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use crate::ports::{OrderId, Signal};
use crate::time::{Micros, SECOND};

pub struct Queue {
    pub ttl: Option<Micros>,
    pub dead_letter_to: Option<Rc<Queue>>,
    pub changed: Signal,
    messages: RefCell<Messages>,
}

#[derive(Default)]
struct Messages {
    ids: VecDeque<OrderId>,
    /// The expiry and length of each run of messages that share one.
    runs: VecDeque<(Micros, usize)>,
    /// Delivered and not yet acknowledged.
    unacked: usize,
    /// How many of the newest are only in the write buffer, and when the last came.
    unflushed: usize,
    last_push: Micros,
}

const NEVER: Micros = Micros::MAX;
/// With no confirm to send, a queue writes when its buffer holds this many, or it has been idle this long.
const WRITE_BUFFER: usize = 4096;
const IDLE_FLUSH: Micros = SECOND;

impl Messages {
    fn unflushed_at(&self, now: Micros) -> usize {
        if now - self.last_push > IDLE_FLUSH { 0 } else { self.unflushed.min(self.ids.len() + self.unacked) }
    }
}

impl Queue {
    pub fn new(ttl: Option<Micros>, dead_letter_to: Option<Rc<Queue>>) -> Self {
        Self { ttl, dead_letter_to, changed: Signal::default(), messages: RefCell::default() }
    }

    pub fn len(&self) -> usize {
        self.messages.borrow().ids.len()
    }

    /// The smaller of the queue's TTL and the message's own applies.
    pub fn push(&self, ids: &[OrderId], expiration: Option<Micros>, now: Micros, confirmed: bool) {
        let expires = self.ttl.into_iter().chain(expiration).min().map_or(NEVER, |ttl| now + ttl);
        let mut messages = self.messages.borrow_mut();
        messages.unflushed =
            if confirmed { 0 } else { (messages.unflushed_at(now) + ids.len()) % WRITE_BUFFER };
        messages.last_push = now;
        messages.ids.extend(ids);
        match messages.runs.back_mut() {
            Some((last, count)) if *last == expires => *count += ids.len(),
            _ if ids.is_empty() => {}
            _ => messages.runs.push_back((expires, ids.len())),
        }
        self.changed.notify();
    }

    /// Unacknowledged messages go back to the head.
    pub fn requeue(&self, ids: VecDeque<OrderId>) {
        let mut messages = self.messages.borrow_mut();
        messages.unacked -= ids.len();
        if !ids.is_empty() {
            messages.runs.push_front((NEVER, ids.len()));
        }
        ids.into_iter().rev().for_each(|id| messages.ids.push_front(id));
        self.changed.notify();
    }

    pub fn head_expiry(&self) -> Option<Micros> {
        self.messages.borrow().runs.front().map(|run| run.0).filter(|&expires| expires != NEVER)
    }

    /// Takes up to `most` messages from the head, stopping at the first that expires after `by`.
    pub fn take_expired(&self, by: Micros, most: usize) -> Vec<OrderId> {
        let mut messages = self.messages.borrow_mut();
        let mut count = 0;
        while let Some((_, length)) = messages.runs.front_mut().filter(|run| run.0 <= by && count < most) {
            let part = (*length).min(most - count);
            *length -= part;
            count += part;
            if *length == 0 {
                messages.runs.pop_front();
            }
        }
        messages.ids.drain(..count).collect()
    }

    pub fn deliver(&self, most: usize) -> Vec<OrderId> {
        let ids = self.take_expired(NEVER, most);
        self.messages.borrow_mut().unacked += ids.len();
        ids
    }

    pub fn acknowledge(&self, count: usize) {
        self.messages.borrow_mut().unacked -= count;
        self.changed.notify();
    }

    pub fn lose_write_buffer(&self, crashed_at: Micros) {
        let messages = &mut *self.messages.borrow_mut();
        let mut lost = messages.unflushed_at(crashed_at).min(messages.ids.len());
        messages.ids.truncate(messages.ids.len() - lost);
        messages.unflushed = 0;
        while let Some((expires, length)) = messages.runs.pop_back_if(|_| lost > 0) {
            messages.runs.extend((length > lost).then(|| (expires, length - lost)));
            lost = lost.saturating_sub(length);
        }
    }
}
