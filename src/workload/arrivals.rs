//! When orders arrive. Each second is seeded on its own, so any can be made without the others.

use std::ops::Range;

use rand::RngExt;
use rand_distr::{Exp1, Poisson};

use crate::random::{Random, Streams};
use crate::scenario::Arrival;
use crate::time::{Micros, SECOND, to_seconds};

/// The steady traffic, or one burst.
pub struct Source {
    pub active: Range<Micros>,
    pub qps: f64,
    /// The rate climbs evenly from zero over this long.
    pub ramp: Micros,
    pub arrival: Arrival,
    pub streams: Streams,
}

impl Source {
    pub fn count(&self, second: i64) -> u32 {
        self.draw_count(second, &mut self.streams.stream(second as u64))
    }

    /// The arrival times in this second, in order.
    pub fn times(&self, second: i64) -> Vec<Micros> {
        let mut random = self.streams.stream(second as u64);
        let count = self.draw_count(second, &mut random);
        if count == 0 {
            return Vec::new();
        }
        let span = self.span(second);
        let (before, after) = (self.expected_by(span.start), self.expected_by(span.end));
        let place = |expected: f64| self.time_of(expected).clamp(span.start, span.end - 1);
        match self.arrival {
            Arrival::Uniform => (0..count).map(|nth| place(before.ceil() + f64::from(nth))).collect(),
            Arrival::Poisson => {
                // Exponential gaps, scaled to fit, are sorted uniform draws without the sort.
                let mut total = 0.0;
                let mut gap = || {
                    total += random.sample::<f64, _>(Exp1);
                    total
                };
                let sums: Vec<f64> = (0..count).map(|_| gap()).collect();
                let scale = (after - before) / gap();
                sums.into_iter().map(|sum| place(before + sum * scale)).collect()
            }
        }
    }

    fn span(&self, second: i64) -> Range<Micros> {
        (second * SECOND).max(self.active.start)..((second + 1) * SECOND).min(self.active.end)
    }

    fn draw_count(&self, second: i64, random: &mut Random) -> u32 {
        let span = self.span(second);
        if span.is_empty() {
            return 0;
        }
        let (before, after) = (self.expected_by(span.start), self.expected_by(span.end));
        match self.arrival {
            Arrival::Uniform => (after.ceil() - before.ceil()) as u32,
            Arrival::Poisson => {
                Poisson::new(after - before).map_or(0, |poisson| random.sample(poisson) as u32)
            }
        }
    }

    /// Steady traffic counts from time zero, so that the warm-up's length does not shift it.
    fn origin(&self) -> Micros {
        self.active.start.max(0)
    }

    fn expected_by(&self, time: Micros) -> f64 {
        let (elapsed, ramp) = (to_seconds(time - self.origin()), to_seconds(self.ramp));
        if self.ramp > 0 && elapsed < ramp {
            self.qps * elapsed * elapsed / (2.0 * ramp)
        } else {
            self.qps * (elapsed - ramp / 2.0)
        }
    }

    /// The inverse of `expected_by`.
    fn time_of(&self, expected: f64) -> Micros {
        let (at_full_rate, ramp) = (expected * SECOND as f64 / self.qps, self.ramp as f64);
        let elapsed = if self.ramp > 0 && at_full_rate < ramp / 2.0 {
            (2.0 * ramp * at_full_rate).sqrt()
        } else {
            at_full_rate + ramp / 2.0
        };
        self.origin() + elapsed as Micros
    }
}
