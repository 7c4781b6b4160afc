//! The baseline: the bare order model as a plain loop over a binary heap, with no queues, locks or audit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use ordersim::random::Random;
use ordersim::time::{HOUR, MINUTE, MS, Micros};
use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;

const TIMEOUT: Micros = 30 * MINUTE;
const MEAN_GAP_US: f64 = 100.0;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Arrive,
    Commit,
    Pay,
    Timer,
    Read,
    Close,
}

/// Asks for the loop in a process of its own, since children would inherit its peak memory.
pub const ALONE: &str = "heap-loop";
pub const ORDERS: f64 = HOUR as f64 / MEAN_GAP_US;

pub fn check() -> anyhow::Result<()> {
    let (orders, closed) = run();
    let is_near = |count: u64, expected: f64| (count as f64 / expected - 1.0).abs() < 0.01;
    anyhow::ensure!(
        is_near(orders, ORDERS) && is_near(closed, 0.15 * ORDERS),
        "it closed {closed} of {orders}"
    );
    Ok(())
}

/// Runs for as long as `standard` does, at 10,000 orders a second. Returns the orders made and closed.
fn run() -> (u64, u64) {
    let (mut random, mut paid, mut closed) = (Random::seed_from_u64(1), Vec::new(), 0);
    let mut events = BinaryHeap::from([Reverse((0, 0u32, Event::Arrive))]);
    while let Some(Reverse((now, order, event))) = events.pop().filter(|next| next.0.0 < HOUR) {
        let mut after = |wait: Micros, order, event| events.push(Reverse((now + wait, order, event)));
        match event {
            Event::Arrive => {
                paid.push(false);
                after(MS, order, Event::Commit);
                after(
                    (MEAN_GAP_US * random.sample::<f64, _>(Exp1)).round() as Micros,
                    order + 1,
                    Event::Arrive,
                );
            }
            Event::Commit => {
                after(TIMEOUT, order, Event::Timer);
                if random.random_bool(0.7) {
                    after(random.random_range(0..TIMEOUT), order, Event::Pay);
                }
            }
            Event::Pay => paid[order as usize] = true,
            Event::Timer => after(MS, order, Event::Read),
            Event::Read if !paid[order as usize] => after(MS, order, Event::Close),
            Event::Read => {}
            Event::Close => closed += 1,
        }
    }
    (paid.len() as u64, closed)
}
