//! A run's clock, with every `auto` worked out.

use std::ops::Range;

use super::Scenario;
use crate::time::{MS, Micros, SECOND, round_up};

const LONGEST_RESTART: Micros = 120 * SECOND;

#[derive(Clone, Debug)]
pub struct Schedule {
    /// When traffic starts: the warm-up, negated.
    pub start: Micros,
    pub duration: Micros,
    pub drain: Micros,
    /// Every distinct timeout, shortest first.
    pub timeouts: Vec<Micros>,
    /// Traffic never goes on past this.
    pub horizon: Micros,
    /// How long after a deadline the closer is meant to act.
    pub grace: Micros,
}

impl Schedule {
    pub fn of(scenario: &Scenario) -> Self {
        let load = &scenario.load;
        let steady = scenario.orders.timeout.0.iter().map(|timeout| timeout.after);
        let bursts = load.bursts.iter().filter_map(|burst| burst.timeout);
        let mut timeouts: Vec<Micros> = steady.chain(bursts).map(|span| span.0).collect();
        timeouts.sort_unstable();
        timeouts.dedup();
        let longest = timeouts[timeouts.len() - 1];
        let three_scans = 3 * scenario.scan.interval.max(scenario.close.backstop.unwrap_or_default()).0;
        let auto_drain = (2 * longest).max(three_scans).max(15 * SECOND) + scenario.timer_shift().max(0);
        let mut schedule = Self {
            start: -load.warmup.map_or(round_up(longest * 2 / 3, MS), |span| span.0),
            duration: load.duration.0,
            drain: load.drain.map_or(auto_drain, |span| span.0),
            timeouts,
            horizon: 0,
            grace: scenario.timer_shift().max(0),
        };
        // Faults on one target take turns, so their lengths may add up.
        let last_fault = scenario.faults.iter().map(|fault| fault.start(&schedule)).max();
        let outages: Micros = scenario.faults.iter().map(|fault| fault.length.0 + LONGEST_RESTART).sum();
        let healed = last_fault.unwrap_or(0) + outages;
        schedule.horizon = schedule.closing().end.max(healed) + schedule.drain.max(three_scans) + 2 * SECOND;
        schedule
    }

    pub fn shortest(&self) -> Micros {
        self.timeouts[0]
    }

    pub fn longest(&self) -> Micros {
        self.timeouts[self.timeouts.len() - 1]
    }

    /// When the measured orders are planned.
    pub fn measured(&self) -> Range<Micros> {
        0..self.duration
    }

    /// When the measured orders fall due.
    pub fn due(&self) -> Range<Micros> {
        self.shortest()..self.duration + self.longest()
    }

    /// When the closer is meant to act on them.
    pub fn closing(&self) -> Range<Micros> {
        self.due().start + self.grace..self.due().end + self.grace
    }

    /// How long the run takes if every order closes on time.
    pub fn nominal_length(&self) -> Micros {
        self.closing().end - self.start
    }

    /// How long a buyer waits for checkout to begin before giving up.
    pub fn patience(&self) -> Micros {
        self.shortest().clamp(2 * SECOND, 10 * SECOND)
    }
}
