//! Overdue orders and close latency over time, and whether the backlog was still growing.

use std::ops::Range;

use crate::result::Distribution;
use crate::scenario::Schedule;
use crate::time::{DAY, HOUR, MINUTE, MS, Micros, SECOND};

/// A smaller rise in the mean wait is not told apart from a busy machine.
const SMALLEST_GROWTH: f64 = 100.0 * MS as f64;

#[derive(Clone, Default)]
struct Bucket {
    fell_due: u64,
    /// The change in the backlog over this bucket.
    net: i64,
    /// The order-microseconds that those changes add within it.
    partial_wait: f64,
    latency: Option<Distribution>,
}

pub struct Backlog {
    origin: Micros,
    pub step: Micros,
    first_deadline: Micros,
    pub skipped_to: Micros,
    buckets: Vec<Bucket>,
}

impl Backlog {
    pub fn new(schedule: &Schedule) -> Self {
        let least = (schedule.nominal_length() / 240).max((schedule.horizon - schedule.start) / 1500);
        let steps =
            [SECOND, MINUTE].into_iter().flat_map(|unit| [1, 2, 5, 10, 15, 30].map(|count| count * unit));
        let step = [250 * MS, 500 * MS]
            .into_iter()
            .chain(steps)
            .chain([HOUR, 3 * HOUR, 12 * HOUR])
            .find(|&step| step >= least)
            .unwrap_or(2 * DAY);
        Self {
            origin: schedule.start.div_euclid(step) * step,
            step,
            first_deadline: schedule.start + schedule.shortest(),
            skipped_to: Micros::MIN,
            buckets: Vec::new(),
        }
    }

    /// The bucket that holds this instant, and the time left in it.
    fn bucket(&mut self, at: Micros) -> (&mut Bucket, Micros) {
        let elapsed = (at - self.origin).max(0);
        let index = (elapsed / self.step) as usize;
        if index >= self.buckets.len() {
            self.buckets.resize(index + 1, Bucket::default());
        }
        (&mut self.buckets[index], self.step - elapsed % self.step)
    }

    pub fn was_overdue(&mut self, from: Micros, until: Micros) {
        if from < until {
            for (at, change) in [(from, 1), (until, -1)] {
                let (bucket, left) = self.bucket(at);
                bucket.fell_due += u64::from(change > 0);
                bucket.net += change;
                bucket.partial_wait += (change * left) as f64;
            }
        }
    }

    pub fn closed(&mut self, at: Micros, lateness: Micros) {
        self.bucket(at).0.latency.get_or_insert_with(|| Distribution::with_digits(2)).record(lateness, 1);
    }

    /// Each step's span, mean backlog and bucket.
    fn steps(&self) -> impl Iterator<Item = (Range<Micros>, f64, &Bucket)> {
        let mut level = 0;
        self.buckets.iter().zip(0..).map(move |(bucket, index)| {
            let mean = level as f64 + bucket.partial_wait / self.step as f64;
            level += bucket.net;
            let start = self.origin + index * self.step;
            (start..start + self.step, mean.max(0.0), bucket)
        })
    }

    /// Each step up to `end`: its span, mean backlog and latencies.
    pub fn timeline(&mut self, end: Micros) -> impl Iterator<Item = (Range<Micros>, f64, Distribution)> {
        self.bucket(end);
        let from = self.skipped_to;
        let steps = self
            .steps()
            .skip_while(move |(span, ..)| span.start < from)
            .take_while(move |(span, ..)| span.start < end);
        steps.map(|(span, mean, bucket)| {
            (span, mean, bucket.latency.clone().unwrap_or_else(|| Distribution::with_digits(2)))
        })
    }

    /// The mean backlog in a span, and how many orders joined it.
    fn over(&self, span: Range<Micros>) -> (f64, f64) {
        let (mut wait, mut joined) = (0.0, 0.0);
        for (step, mean, bucket) in self.steps() {
            let overlap = (step.end.min(span.end) - step.start.max(span.start)).max(0) as f64;
            wait += mean * overlap;
            joined += bucket.fell_due as f64 * overlap / self.step as f64;
        }
        (wait / (span.end - span.start) as f64, joined)
    }

    /// Compares the halves of `span`, each a whole number of periods.
    ///
    /// A backlog that swings about a level rises at times too. One that cannot be cleared keeps
    /// near the pace it has had since the first deadline, and is at its height at the end.
    pub fn is_growing(&self, span: Range<Micros>, period: Option<Micros>) -> bool {
        let period = period.unwrap_or(1);
        let half = (span.end - span.start) / 2 / period * period;
        if half <= 0 {
            return false;
        }
        let middle = span.end - half;
        let ((early, early_orders), (late, late_orders)) =
            (self.over(middle - half..middle), self.over(middle..span.end));
        let orders = early_orders.min(late_orders);
        if orders < 1.0 {
            return false;
        }
        // By Little's law, so that a change in the rate of orders is not taken for growth.
        let (early_wait, late_wait) = (early * half as f64 / early_orders, late * half as f64 / late_orders);
        let lifelong_pace = late_wait * half as f64 / (middle + half / 2 - self.first_deadline) as f64;
        let chance = 3.0 * late_wait / orders.sqrt();
        let last_stretch = (half / 4 / period).max(1) * period;
        late_wait - early_wait > (lifelong_pace / 2.0).max(chance).max(SMALLEST_GROWTH)
            && self.over(span.end - last_stretch..span.end).0 >= 0.95 * late
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Scenario;

    /// Ten orders a second fall due from minute 10; the measured ones in minutes 30 to 40.
    fn grows(period: Option<Micros>, wait: impl Fn(Micros) -> Micros) -> bool {
        let mut backlog = Backlog::new(&Schedule::of(&Scenario::default()));
        for deadline in (10 * MINUTE..50 * MINUTE).step_by(100_000) {
            backlog.was_overdue(deadline, deadline + wait(deadline));
        }
        backlog.is_growing(30 * MINUTE..45 * MINUTE, period)
    }

    #[test]
    fn a_closer_that_is_slightly_too_slow_is_growing() {
        assert!(grows(None, |deadline| (deadline - 10 * MINUTE) / 100));
    }

    #[test]
    fn a_sawtooth_a_swing_and_a_cleared_stall_are_not() {
        assert!(!grows(Some(MINUTE), |deadline| MINUTE - deadline % MINUTE));
        assert!(!grows(None, |deadline| (340e6 + 30e6 * (deadline as f64 / 110e6).sin()) as Micros));
        assert!(!grows(None, |deadline| if deadline / MINUTE == 39 { 40 * MINUTE - deadline } else { MS }));
    }
}
