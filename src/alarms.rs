//! A calendar that a task can wait on.

use std::cell::{RefCell, RefMut};

use crate::calendar::Calendar;
use crate::ports::{OrderId, Runtime, Signal};
use crate::time::{Micros, round_up};

#[derive(Default)]
pub struct Alarms {
    calendar: RefCell<Calendar>,
    added: Signal,
}

impl Alarms {
    pub fn calendar(&self) -> RefMut<'_, Calendar> {
        self.calendar.borrow_mut()
    }

    pub fn set(&self, alarms: impl IntoIterator<Item = (Micros, OrderId)>) {
        let mut calendar = self.calendar();
        alarms.into_iter().for_each(|(at, id)| calendar.push(at, id));
        self.added.notify();
    }

    /// Waits, in whole steps, until an alarm is due. Returns whether it had to.
    pub async fn wait(&self, runtime: &(dyn Runtime + 'static), step: Micros) -> bool {
        let next_time = || self.calendar().next_time();
        let mut waited = false;
        loop {
            let head = self.added.wait_for(next_time).await;
            if head <= runtime.now() {
                return waited;
            }
            runtime.by(round_up(head, step), self.added.until(|| next_time() != Some(head))).await;
            waited = true;
        }
    }

    pub fn take_due(&self, now: Micros, most: usize) -> Vec<OrderId> {
        let mut due = Vec::with_capacity(most.min(16));
        self.calendar().take_due(now, most, |_, id| due.push(id));
        due
    }
}
