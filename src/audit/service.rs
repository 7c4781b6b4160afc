//! Whether the traffic was really sent and served at the planned rate.

use std::ops::Range;

use crate::result::{CheckoutTimes, Distribution};
use crate::scenario::{Scenario, Schedule};
use crate::time::{MS, Micros, SECOND, to_ms, to_seconds};

/// While the measured orders are created, or while they fall due.
struct Window {
    span: Range<Micros>,
    /// Neither counts the orders that a fault excuses.
    planned: u64,
    served: u64,
    dispatch_lag: Distribution,
}

pub struct Service {
    windows: [Window; 2],
    /// An order still in checkout this long after its window has ended was not kept up with.
    allowance: Micros,
    measured_served: u64,
    pub create: Distribution,
    pub pay: Distribution,
    checkout_time: f64,
    /// Orders whose timer is being armed, and the sum of `armed − inserted` over the rest.
    arming: i64,
    arming_time: f64,
}

impl Service {
    pub fn new(settings: &Scenario) -> Self {
        let schedule = Schedule::of(settings);
        let window = |span| Window { span, planned: 0, served: 0, dispatch_lag: Distribution::default() };
        Self {
            windows: [schedule.measured(), schedule.due()].map(window),
            allowance: settings.load.tick.0 + 500 * MS,
            measured_served: 0,
            create: Distribution::default(),
            pay: Distribution::default(),
            checkout_time: 0.0,
            arming: 0,
            arming_time: 0.0,
        }
    }

    /// If the measured orders were all loaded, the rate is taken while they fall due.
    pub fn skip_to(&mut self, at: Micros) {
        self.windows.iter_mut().for_each(|window| window.span.start = window.span.start.max(at));
        if self.windows[0].span.end - at < SECOND {
            self.windows[0].span = self.windows[1].span.clone();
        }
    }

    fn windows_at(&mut self, at: Micros) -> impl Iterator<Item = &mut Window> {
        self.windows.iter_mut().filter(move |window| window.span.contains(&at))
    }

    fn is_timed(&self, planned: Micros) -> bool {
        (0..self.windows[1].span.end).contains(&planned)
    }

    pub fn dispatched(&mut self, planned: Micros, now: Micros, requests: usize) {
        self.windows_at(planned)
            .for_each(|window| window.dispatch_lag.record(now - planned, requests as u64));
    }

    pub fn order_planned(&mut self, planned: Micros) {
        self.windows_at(planned).for_each(|window| window.planned += 1);
    }

    /// A positive count starts arming, a negative one ends it.
    pub fn arming(&mut self, now: Micros, count: i64) {
        self.arming += count;
        self.arming_time -= count as f64 * now as f64;
    }

    pub fn checkout_ended(&mut self, planned: Micros, now: Micros, succeeded: bool, excused: bool) {
        self.checkout_time += (now - planned) as f64;
        let (allowance, measured) = (self.allowance, &self.windows[0].span);
        self.measured_served +=
            u64::from(succeeded && measured.contains(&planned) && now <= measured.end + allowance);
        if succeeded && !excused {
            self.windows_at(planned)
                .for_each(|window| window.served += u64::from(now <= window.span.end + allowance));
        }
        if self.is_timed(planned) {
            self.create.record(now - planned, 1);
        }
    }

    pub fn payment_ended(&mut self, planned: Micros, now: Micros) {
        if self.is_timed(planned) {
            self.pay.record(now - planned, 1);
        }
    }

    pub fn achieved_qps(&self, end: Micros) -> f64 {
        let span = &self.windows[0].span;
        self.measured_served as f64 / to_seconds((end.min(span.end) - span.start).max(1))
    }

    pub fn served_share(&self) -> Option<f64> {
        let used = self.windows.iter().filter(|window| window.planned > 0);
        used.map(|window| window.served as f64 / window.planned as f64).reduce(f64::min)
    }

    pub fn dispatch_p99_ms(&self) -> f64 {
        to_ms(
            self.windows.iter().filter_map(|window| window.dispatch_lag.quantile(0.99, 0)).max().unwrap_or(0),
        )
    }

    /// A blocked timer server also makes orders queue for a handler, so its share can look small.
    pub fn waited_on_timers(&self, end: Micros) -> bool {
        self.arming_time + self.arming as f64 * end as f64 > self.checkout_time / 4.0
    }

    pub fn checkout_times(&self) -> CheckoutTimes {
        CheckoutTimes { create_p99: self.create.p99_ms(), pay_p99: self.pay.p99_ms() }
    }
}
