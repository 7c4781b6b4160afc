//! Learns when a service closes orders, so that payments can meet the close.
//!
//! Closes that were seen give a first guess: a usual lateness, or the beat of a periodic sweep. The payments
//! themselves refine it: one that was taken came too soon, and one that was refused came too late.

use std::collections::BTreeMap;

use crate::ports::OrderId;
use crate::random::scramble;
use crate::time::{MS, Micros, round_up};

/// How many closes are kept, and how often the guess is made again.
const REMEMBERED: usize = 2000;
const REFIT_EVERY: usize = 16;

/// A payment's time, and the state of the aim that gave it.
#[derive(Clone, Copy)]
pub struct Shot {
    pub at: Micros,
    lateness: Micros,
}

/// For a timer: steps later after a payment is taken, and earlier after one is refused.
struct Staircase {
    lateness: Micros,
    step: Micros,
    /// Positive for a run of payments that came too soon, negative for too late.
    streak: i32,
}

impl Staircase {
    fn from(lateness: Micros, error: Micros) -> Self {
        Self { lateness, step: error.max(8 * MS), streak: 0 }
    }

    fn learn(&mut self, shot: Shot, too_soon: bool) {
        // One that was timed before the last step must not cause another.
        if shot.lateness == self.lateness {
            let direction = if too_soon { 1 } else { -1 };
            self.streak = if self.streak.signum() == direction { self.streak + direction } else { direction };
            let step = match self.streak.abs() {
                1 => self.step / 2,
                2 => self.step,
                _ => 2 * self.step,
            };
            self.step = step.clamp(MS / 2, 500 * MS);
            self.lateness += Micros::from(direction) * self.step;
        }
    }
}

/// For a sweep: spreads the payments around each beat, and finds the beat between the taken and the refused.
struct Sweep {
    beat: Micros,
    period: Micros,
    spread: Micros,
    /// The first beat that payments found.
    first_found: Option<Micros>,
    /// Of the beat under way: when it was expected, the last payment taken and the first refused.
    volley: (Micros, Option<Micros>, Option<Micros>),
}

impl Sweep {
    fn learn(&mut self, at: Micros, too_soon: bool) {
        let expected = self.beat + round_up(at - self.beat - self.period / 2, self.period);
        if expected - self.volley.0 > self.period / 2 {
            // Until this beat is found too, the next is looked for more widely.
            (self.volley, self.spread) = ((expected, None, None), (2 * self.spread).min(self.period / 4));
        }
        let (expected, taken, refused) = &mut self.volley;
        match too_soon {
            _ if (at - *expected).abs() > self.period / 2 => return,
            true => *taken = Some(taken.unwrap_or(at).max(at)),
            false => *refused = Some(refused.unwrap_or(at).min(at)),
        }
        let (Some(taken), Some(refused)) = (*taken, *refused) else { return };
        self.beat = taken.midpoint(refused);
        self.spread =
            ((self.beat - *expected).abs() + (refused - taken).abs()).max(2 * MS).min(self.period / 4);
        let since_first = self.beat - *self.first_found.get_or_insert(self.beat);
        if let beats @ 1.. = (since_first + self.period / 2) / self.period {
            self.period = (since_first / beats).max(4 * MS);
        }
    }
}

pub struct Aim {
    /// The deadline of each close, by its time.
    closes: BTreeMap<(Micros, usize), Micros>,
    seen: usize,
    staircase: Staircase,
    sweep: Option<Sweep>,
}

impl Default for Aim {
    fn default() -> Self {
        Self { closes: BTreeMap::new(), seen: 0, staircase: Staircase::from(0, 0), sweep: None }
    }
}

fn median(mut values: Vec<Micros>) -> Option<Micros> {
    values.sort_unstable();
    values.get(values.len() / 2).copied()
}

impl Aim {
    pub fn shot(&self, order: OrderId, deadline: Micros) -> Shot {
        let lateness = self.staircase.lateness;
        let at = self.sweep.as_ref().map_or(deadline + lateness, |Sweep { beat, period, spread, .. }| {
            beat + round_up(deadline - beat, *period)
                + spread * (scramble(order.into()) % 2001) as Micros / 1000
                - spread
        });
        Shot { at, lateness }
    }

    pub fn paid(&mut self, shot: Shot, too_soon: bool) {
        match &mut self.sweep {
            Some(sweep) => sweep.learn(shot.at, too_soon),
            None => self.staircase.learn(shot, too_soon),
        }
    }

    /// `error` is how far out the close's time may be.
    pub fn closed(&mut self, deadline: Micros, at: Micros, error: Micros) {
        self.seen += 1;
        self.closes.insert((at, self.seen), deadline);
        if self.closes.len() > REMEMBERED {
            self.closes.pop_first();
        }
        if !self.seen.is_multiple_of(REFIT_EVERY)
            || self.sweep.as_ref().is_some_and(|sweep| sweep.first_found.is_some())
        {
            return;
        }
        let lateness =
            median(self.closes.iter().map(|(&(at, _), deadline)| at - deadline).collect()).unwrap_or(0);
        if self.seen == REFIT_EVERY {
            self.staircase = Staircase::from(lateness, error);
        }
        self.sweep = self.find_sweep(lateness, error);
    }

    /// A sweep leaves orders half its period late, in bunches a period apart.
    fn find_sweep(&self, lateness: Micros, error: Micros) -> Option<Sweep> {
        let times: Vec<Micros> = self.closes.keys().map(|&(at, _)| at).collect();
        let bunches =
            times.chunk_by(|a, b| b - a < lateness.max(2 * error) / 2).filter(|bunch| bunch.len() >= 3);
        let beats: Vec<Micros> = bunches.map(|bunch| bunch[bunch.len() / 2]).collect();
        let period = median(beats.windows(2).map(|pair| pair[1] - pair[0]).collect())?;
        let (beat, spread) = (beats[beats.len() - 1], (error + 20 * MS).min(period / 4));
        (lateness < period && period < 4 * lateness).then_some(Sweep {
            beat,
            period,
            spread,
            first_found: None,
            volley: (beat, None, None),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::SECOND;

    /// The share of the later payments that come in the last millisecond before the close.
    fn hits(close: impl Fn(Micros) -> Micros, error: Micros) -> f64 {
        let (mut aim, mut hits) = (Aim::default(), 0);
        for order in 0..4000 {
            let deadline = Micros::from(order) * 10_007;
            let shot = aim.shot(order, deadline);
            hits += u32::from(order >= 2000 && (1..=MS).contains(&(close(deadline) - shot.at)));
            aim.paid(shot, shot.at < close(deadline));
            aim.closed(deadline, close(deadline) + error / 2, error);
        }
        f64::from(hits) / 2000.0
    }

    #[test]
    fn payments_find_a_timer_and_a_sweep() {
        assert!(hits(|deadline| deadline + 3 * SECOND + 7 * MS, 125 * MS) > 0.3);
        assert!(hits(|deadline| round_up(deadline + 1, 2 * SECOND) + 30 * MS, 125 * MS) > 0.05);
    }
}
