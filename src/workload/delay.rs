//! Draws from the distributions of waiting times.

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use crate::random::Random;
use crate::scenario::Delay;
use crate::time::{DAY, Micros, SECOND};

/// Longer than any run, and safe to add to any instant.
const FOREVER: Micros = 1000 * DAY;

pub fn draw(delay: &Delay, timeout: Micros, random: &mut Random) -> Micros {
    let micros = match delay {
        // Most buyers pay at once and a few come back later; docs/scenarios.md gives the source.
        Delay::Typical {} if random.random::<f64>() < 0.936 => lognormal(9 * SECOND, 0.74, random),
        Delay::Typical {} => lognormal(940 * SECOND, 1.86, random),
        Delay::Uniform { min, max } => {
            let max = max.map_or(timeout, |max| max.0);
            min.0 as f64 + random.random::<f64>() * (max - min.0) as f64
        }
        Delay::Exponential { mean } => mean.0 as f64 * random.sample::<f64, _>(Exp1),
        Delay::Lognormal { median, sigma } => lognormal(median.0, *sigma, random),
        Delay::Quantiles { points } => {
            let share: f64 = random.random();
            let above = points.partition_point(|(point, _)| point.0 <= share);
            let point = |index: usize| (points[index].0.0, points[index].1.0 as f64);
            let (low, high) = (above.checked_sub(1).map_or((0.0, 0.0), point), point(above));
            low.1 + (high.1 - low.1) * (share - low.0) / (high.0 - low.0)
        }
    };
    (micros as Micros).min(FOREVER)
}

fn lognormal(median: Micros, sigma: f64, random: &mut Random) -> f64 {
    median as f64 * (sigma * random.sample::<f64, _>(StandardNormal)).exp()
}
