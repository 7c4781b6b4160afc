//! The plans as a stream of requests, batched by `load.tick`.

use std::collections::VecDeque;
use std::rc::Rc;

use super::Workload;
use crate::calendar::Calendar;
use crate::evidence::Plan;
use crate::ports::OrderId;
use crate::scenario::Shard;
use crate::time::{Micros, SECOND, round_up};

#[derive(Debug)]
pub enum Request {
    Create(Vec<Plan>),
    /// The orders to pay, and when each payment was planned.
    Pay(Vec<OrderId>, Vec<Micros>),
}

/// Yields each request with the instant at which to send it.
pub struct Dispatch {
    workload: Rc<Workload>,
    shard: Shard,
    tick: Micros,
    next_second: i64,
    orders: VecDeque<Plan>,
    payments: Calendar,
    /// These go singly at their own instant, or a batch would blur the race they are aimed at.
    aimed: Calendar,
}

impl Dispatch {
    pub fn new(workload: Rc<Workload>, shard: Shard) -> Self {
        Self {
            shard,
            tick: workload.scenario.load.tick.0,
            next_second: workload.seconds.start,
            workload,
            orders: VecDeque::new(),
            payments: Calendar::default(),
            aimed: Calendar::default(),
        }
    }

    fn plan_next_second(&mut self) {
        let end = self.workload.seconds.end * SECOND;
        let mut plans = self.workload.second(self.next_second);
        plans.retain(|plan| self.shard.owns(plan.request().into()));
        for plan in &plans {
            match plan.pays_at {
                Some(at) if at >= end => {}
                Some(at) if plan.aimed => self.aimed.push(at, plan.id),
                Some(at) => self.payments.push(at, plan.id),
                None => {}
            }
        }
        self.orders.extend(plans);
        self.next_second += 1;
    }
}

fn payments_due(calendar: &mut Calendar, now: Micros, most: usize) -> Request {
    let expected = most.min(64);
    let (mut ids, mut planned) = (Vec::with_capacity(expected), Vec::with_capacity(expected));
    calendar.take_due(now, most, |at, id| {
        ids.push(id);
        planned.push(at);
    });
    Request::Pay(ids, planned)
}

impl Iterator for Dispatch {
    type Item = (Micros, Request);

    fn next(&mut self) -> Option<Self::Item> {
        let (step, most) = if self.tick == 0 { (1, 1) } else { (self.tick, usize::MAX) };
        loop {
            let create = self.orders.front().map(|plan| round_up(plan.created, step));
            let pay = self.payments.next_time().map(|at| round_up(at, step));
            let next = [create, pay, self.aimed.next_time()].into_iter().flatten().min();
            let all_planned = self.next_second >= self.workload.seconds.end;
            if !all_planned && next.is_none_or(|at| at >= self.next_second * SECOND) {
                self.plan_next_second();
                continue;
            }
            let at = next?;
            let request = if create == next {
                let count = self.orders.iter().take(most).take_while(|plan| plan.created <= at).count();
                let repeat = self.orders.get(count).is_some_and(|plan| plan.repeat);
                Request::Create(self.orders.drain(..count + usize::from(repeat)).collect())
            } else if pay == next {
                payments_due(&mut self.payments, at, most)
            } else {
                payments_due(&mut self.aimed, at, 1)
            };
            return Some((at, request));
        }
    }
}
