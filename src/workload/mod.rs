//! Turns the seed into each order's arrival, timeout and payment.

mod arrivals;
pub mod delay;
mod dispatch;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::ops::Range;

use rand::RngExt;

pub use dispatch::{Dispatch, Request};

use crate::evidence::Plan;
use crate::ports::OrderId;
use crate::random::{Purpose, Streams};
use crate::scenario::{Scenario, Schedule, Timeouts};
use crate::time::{Micros, SECOND};
use arrivals::Source;

struct Buyers {
    source: Source,
    timeouts: Timeouts,
    total_weight: f64,
    never: f64,
}

pub struct Workload {
    scenario: Scenario,
    buyers: Vec<Buyers>,
    order_streams: Streams,
    repeat_streams: Streams,
    seconds: Range<i64>,
    /// The number of the first order of each second, as far as anyone has asked.
    first_ids: RefCell<Vec<OrderId>>,
    last_looked_up: RefCell<Vec<Plan>>,
}

impl Workload {
    pub fn new(scenario: &Scenario) -> Self {
        let schedule = Schedule::of(scenario);
        let arrivals = Streams::new(scenario.seed, Purpose::Arrivals);
        let load = &scenario.load;
        let steady = (schedule.start..schedule.horizon, load.qps, 0, None, None);
        let bursts = load.bursts.iter().map(|burst| {
            (burst.at.0..burst.at.0 + burst.length.0, burst.qps, burst.ramp.0, burst.timeout, burst.never)
        });
        let sources = [steady].into_iter().chain(bursts).zip(0..);
        let buyers = sources.map(|((active, qps, ramp, timeout, never), index)| {
            let timeouts = timeout.map_or_else(|| scenario.orders.timeout.clone(), Timeouts::single);
            Buyers {
                source: Source { active, qps, ramp, arrival: load.arrival, streams: arrivals.branch(index) },
                total_weight: timeouts.0.iter().map(|timeout| timeout.weight).sum(),
                timeouts,
                never: never.unwrap_or(scenario.payment.never).0,
            }
        });
        Self {
            scenario: scenario.clone(),
            buyers: buyers.collect(),
            order_streams: Streams::new(scenario.seed, Purpose::Order),
            repeat_streams: Streams::new(scenario.seed, Purpose::Repeats),
            seconds: schedule.start.div_euclid(SECOND)..schedule.horizon.div_euclid(SECOND) + 1,
            first_ids: RefCell::new(vec![0]),
            last_looked_up: RefCell::default(),
        }
    }

    /// The orders planned in this second, in order.
    pub fn second(&self, second: i64) -> Vec<Plan> {
        let mut arrivals: Vec<(Micros, &Buyers)> = Vec::new();
        for buyers in &self.buyers {
            arrivals.extend(buyers.source.times(second).into_iter().map(|time| (time, buyers)));
        }
        arrivals.sort_by_key(|&(time, _)| time);
        let (first, mut repeats) = (self.first_id(second), self.repeats(second));
        let mut plans = Vec::with_capacity(arrivals.len());
        for (created, buyers) in arrivals {
            let plan = self.draw(first + plans.len() as OrderId, created, buyers);
            plans.push(plan);
            if repeats() {
                plans.push(Plan { id: plan.id + 1, pays_at: None, aimed: false, repeat: true, ..plan });
            }
        }
        plans
    }

    /// Says of each of this second's requests in turn whether it is sent twice.
    fn repeats(&self, second: i64) -> impl FnMut() -> bool + use<> {
        let (share, mut random) =
            (self.scenario.orders.repeat_share.0, self.repeat_streams.stream(second as u64));
        move || share > 0.0 && random.random::<f64>() < share
    }

    /// One order's plan. Quick only when asked for by rising id.
    pub fn plan(&self, id: OrderId) -> Option<Plan> {
        let find = |plans: &[Plan]| plans.get(id.checked_sub(plans.first()?.id)? as usize).copied();
        let mut plans = self.last_looked_up.borrow_mut();
        find(&plans).or_else(|| {
            let known = self.first_ids.borrow().partition_point(|&first| first <= id);
            let mut seconds = self.seconds.start + known as i64 - 1..self.seconds.end;
            *plans = self.second(seconds.find(|second| self.first_id(second + 1) > id)?);
            find(&plans)
        })
    }

    fn first_id(&self, second: i64) -> OrderId {
        let index = (second - self.seconds.start) as usize;
        let mut first_ids = self.first_ids.borrow_mut();
        for known in first_ids.len() - 1..index {
            let second = self.seconds.start + known as i64;
            let count: u32 = self.buyers.iter().map(|buyers| buyers.source.count(second)).sum();
            let mut repeats = self.repeats(second);
            let next = first_ids[known] + count + (0..count).filter(|_| repeats()).count() as u32;
            first_ids.push(next);
        }
        first_ids[index]
    }

    fn draw(&self, id: OrderId, created: Micros, buyers: &Buyers) -> Plan {
        let mut random = self.order_streams.stream(id.into());
        let payment = &self.scenario.payment;
        let coupon = random.random::<f64>() < self.scenario.orders.coupon_share.0;
        let mut weight = random.random::<f64>() * buyers.total_weight;
        let timeouts = &buyers.timeouts.0;
        let chosen = timeouts.iter().find(|timeout| {
            weight -= timeout.weight;
            weight < 0.0
        });
        let timeout = chosen.unwrap_or(&timeouts[0]).after.0;
        let deadline = created + timeout;

        let kind = random.random::<f64>() - buyers.never;
        let aimed = (0.0..payment.near_deadline.share.0).contains(&kind);
        let pays_at = if kind < 0.0 {
            None
        } else if aimed {
            let within = payment.near_deadline.within.0;
            Some(deadline + random.random_range(-within.min(timeout)..=within))
        } else {
            Some(created + delay::draw(&payment.delay, timeout, &mut random))
        };
        Plan { id, created, deadline, pays_at, aimed, coupon, repeat: false }
    }
}

/// Whether closing this order always fails.
pub fn is_poison(scenario: &Scenario, id: OrderId) -> bool {
    Streams::new(scenario.seed, Purpose::Poison).stream(id.into()).random::<f64>()
        < scenario.close.poison_share.0
}
