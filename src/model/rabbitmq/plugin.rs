//! An exchange of the delayed-message plugin.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::{Arrival, Broker, LARGEST_BURST, Queue};
use crate::alarms::Alarms;
use crate::ports::{OrderId, Runtime};
use crate::time::{MS, Micros, SECOND, round_up};

/// Mnesia's log is written every 64 KiB, which is about this many messages, or after two seconds.
const LOG_BUFFER: usize = 100;
const LOG_DELAY: Micros = 2 * SECOND;

pub struct DelayedExchange {
    target: Rc<Queue>,
    pub waiting: Alarms,
    /// When the log's buffer was last empty, and what is in it.
    unlogged: RefCell<(Micros, Vec<OrderId>)>,
    lost: RefCell<FxHashSet<OrderId>>,
}

impl DelayedExchange {
    pub fn new(target: Rc<Queue>) -> Self {
        Self { target, waiting: Alarms::default(), unlogged: RefCell::default(), lost: RefCell::default() }
    }

    pub fn store(&self, ids: &[OrderId], delay_ms: u64, now: Micros) {
        // The plugin routes a delay that its timer cannot hold at once.
        let due = round_up(now + u32::try_from(delay_ms).map_or(0, Micros::from) * MS, MS);
        self.waiting.set(ids.iter().map(|&id| (due, id)));
        let (since, unlogged) = &mut *self.unlogged.borrow_mut();
        if unlogged.is_empty() || unlogged.len() >= LOG_BUFFER || now - *since > LOG_DELAY {
            unlogged.clear();
            *since = now;
        }
        unlogged.extend(ids);
    }

    pub fn lose_log_buffer(&self, crashed_at: Micros) {
        let (since, unlogged) = self.unlogged.take();
        if crashed_at - since <= LOG_DELAY && unlogged.len() < LOG_BUFFER {
            self.lost.borrow_mut().extend(unlogged);
        }
    }

    pub async fn release_for_ever(self: Rc<Self>, broker: Rc<Broker>) {
        let Broker { clock, host, profile, plugin, .. } = &*broker;
        let mut burst = 1;
        loop {
            if self.waiting.wait(clock, MS).await {
                burst = 1;
            }
            host.running().await;
            let mut due = self.waiting.take_due(clock.now(), burst);
            due.retain(|id| !self.lost.borrow_mut().remove(id));
            burst = (2 * burst).min(LARGEST_BURST);
            clock
                .until(broker.work(
                    clock.now(),
                    Some(plugin),
                    profile.plugin_release_us,
                    profile.deliver_us,
                    due.len(),
                ))
                .await;
            self.target.push(
                &due,
                Arrival { at: clock.now(), transient: !broker.config.persistent, ..Arrival::default() },
            );
        }
    }
}
