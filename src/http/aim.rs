//! Learns when a service closes orders, so that payments can meet the close.
//!
//! Closes that were seen give a first guess: a usual lateness, or the beat of a periodic sweep. The payments
//! themselves refine it: one that was taken came too soon, and one that was refused came too late.

use std::collections::BTreeMap;

use crate::time::{MS, Micros};

/// How many closes are kept, and how often the guess is made again.
const REMEMBERED: usize = 2000;
const REFIT_EVERY: usize = 16;
const SMALLEST_STEP: Micros = MS / 2;
const LARGEST_STEP: Micros = 500 * MS;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Guess {
    Lateness(Micros),
    Sweep { last: Micros, period: Micros },
}

pub struct Aim {
    /// The deadline of each close, by its time.
    closes: BTreeMap<(Micros, usize), Micros>,
    seen: usize,
    guess: Guess,
    correction: Micros,
    step: Micros,
    /// Positive for a run of payments that came too soon, negative for too late.
    streak: i32,
    /// Counts corrections, so that payments made before the latest do not correct it again.
    pub round: u32,
}

impl Default for Aim {
    fn default() -> Self {
        Self {
            closes: BTreeMap::new(),
            seen: 0,
            guess: Guess::Lateness(0),
            correction: 0,
            step: 8 * MS,
            streak: 0,
            round: 0,
        }
    }
}

fn median(mut values: Vec<Micros>) -> Option<Micros> {
    values.sort_unstable();
    values.get(values.len() / 2).copied()
}

impl Aim {
    pub fn at(&self, deadline: Micros) -> Micros {
        self.correction
            + match self.guess {
                Guess::Lateness(lateness) => deadline + lateness,
                Guess::Sweep { last, period } => last + crate::time::round_up(deadline - last, period),
            }
    }

    pub fn paid(&mut self, round: u32, too_soon: bool) {
        if round != self.round {
            return;
        }
        let direction = if too_soon { 1 } else { -1 };
        self.streak = if self.streak.signum() == direction { self.streak + direction } else { direction };
        self.step = match self.streak.abs() {
            1 => self.step / 2,
            2 => self.step,
            _ => 2 * self.step,
        }
        .clamp(SMALLEST_STEP, LARGEST_STEP);
        self.correction += Micros::from(direction) * self.step;
        self.round += 1;
    }

    /// `error` is how far out the close's time may be.
    pub fn closed(&mut self, deadline: Micros, at: Micros, error: Micros) {
        self.seen += 1;
        self.closes.insert((at, self.seen), deadline);
        if self.closes.len() > REMEMBERED {
            self.closes.pop_first();
        }
        if !self.seen.is_multiple_of(REFIT_EVERY) {
            return;
        }
        let lateness =
            median(self.closes.iter().map(|(&(at, _), deadline)| at - deadline).collect()).unwrap_or(0);
        let guess = self.sweep(lateness, error).unwrap_or(Guess::Lateness(lateness));
        match (self.guess, guess) {
            // The payments know better than a lateness that they have already been corrected against.
            (Guess::Lateness(_), Guess::Lateness(_)) if self.seen > REFIT_EVERY => return,
            (Guess::Sweep { .. }, Guess::Sweep { .. }) => {}
            _ => {
                (self.correction, self.step, self.streak, self.round) =
                    (0, error.clamp(8 * MS, LARGEST_STEP), 0, self.round + 1)
            }
        }
        self.guess = guess;
    }

    /// A sweep leaves orders half its period late, in bunches a period apart.
    fn sweep(&self, lateness: Micros, error: Micros) -> Option<Guess> {
        let times: Vec<Micros> = self.closes.keys().map(|&(at, _)| at).collect();
        let bunches =
            times.chunk_by(|a, b| b - a < lateness.max(2 * error) / 2).filter(|bunch| bunch.len() >= 3);
        let beats: Vec<Micros> = bunches.map(|bunch| bunch[bunch.len() / 2]).collect();
        let rough = median(beats.windows(2).map(|pair| pair[1] - pair[0]).collect())?;
        let (first, last) = (beats[0], beats[beats.len() - 1]);
        let period = (last - first) / ((last - first + rough / 2) / rough).max(1);
        (lateness < period && period < 4 * lateness).then_some(Guess::Sweep { last, period })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{SECOND, round_up};

    /// The share of the last payments that come within a millisecond of the close.
    fn hits(close: impl Fn(Micros) -> Micros, error: Micros) -> f64 {
        let (mut aim, mut hits) = (Aim::default(), 0);
        for order in 0..2000 {
            let deadline = order * 10_007;
            let miss = aim.at(deadline) - close(deadline);
            hits += u32::from(order >= 1000 && miss.abs() <= MS);
            aim.paid(aim.round, miss < 0);
            aim.closed(deadline, close(deadline) + error / 2, error);
        }
        f64::from(hits) / 1000.0
    }

    #[test]
    fn payments_find_a_timer_and_a_sweep() {
        assert!(hits(|deadline| deadline + 3 * SECOND + 7 * MS, 125 * MS) > 0.9);
        assert!(hits(|deadline| round_up(deadline + 1, 2 * SECOND) + 30 * MS, MS) > 0.5);
    }
}
