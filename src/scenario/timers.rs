//! When an order's timers fall due: its reminders, and then its close.

use super::{Scenario, Schedule};
use crate::time::{MS, Micros};

/// What a timer carries: its order, and how many reminders are still to come, its own included.
/// With none it is the order's own number.
pub struct Ticket;

impl Ticket {
    const ORDER_BITS: u32 = 29;
    pub const MOST_ORDERS: u32 = 1 << Self::ORDER_BITS;
    pub const MOST_REMINDERS: usize = 6;

    pub fn join(order: u32, reminders_left: usize) -> u32 {
        order | (reminders_left as u32) << Self::ORDER_BITS
    }

    /// Only for a scenario with reminders; in any other, orders may use every bit.
    pub fn split(ticket: u32) -> (u32, usize) {
        (ticket % Self::MOST_ORDERS, (ticket >> Self::ORDER_BITS) as usize)
    }
}

impl Scenario {
    /// How long after its deadline the closer takes an order to be due.
    pub fn timer_shift(&self) -> Micros {
        self.close.grace.0 - self.close.clock_offset.0
    }

    /// From the deadline to when the closer takes this stage to be due. The stage after the last reminder is the close.
    pub fn stage_shift(&self, stage: usize) -> Micros {
        match self.orders.reminders.get(stage) {
            Some(after) => after.0 - self.orders.timeout.0[0].after.0 - self.close.clock_offset.0,
            None => self.timer_shift(),
        }
    }

    /// The delays that timers are armed with.
    pub fn timer_delays(&self) -> Vec<Micros> {
        let first = Schedule::of(self).timeouts.into_iter().map(|timeout| timeout + self.stage_shift(0));
        let later = (0..self.orders.reminders.len())
            .map(|stage| self.stage_shift(stage + 1) - self.stage_shift(stage));
        first.chain(later).map(|delay| delay.max(MS)).collect()
    }

    pub fn longest_timer(&self) -> Micros {
        self.timer_delays().into_iter().fold(0, Micros::max)
    }
}
