//! Timing one kind of request, paced as traffic is, since a server that is never idle flatters it.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use nix::time::ClockId;

use crate::live::Endpoint;
use crate::model::profile::Wait;
use crate::ports::{self, Engine, OrderId};
use crate::time::{MS, Micros, to_seconds};

pub const PACE: Micros = 5 * MS;
pub const CALLS: u32 = 400;
/// The orders in a large request, which makes 10,000 a second.
pub const MANY: u32 = 50;

pub struct Bench {
    pub engine: Engine,
    pub endpoint: Endpoint,
    /// Whether the client's processor time counts too.
    pub shared: bool,
}

/// Microseconds for one call.
#[derive(Clone, Copy)]
pub struct Sample {
    pub median: f64,
    p90: f64,
    /// The server's processor time or, where that cannot be seen, the whole wait.
    pub server: f64,
    pub client: f64,
}

impl Sample {
    pub fn total(self) -> f64 {
        self.server + self.client
    }

    /// What is left of the wait after `explained`.
    pub fn wait_beyond(self, explained: f64) -> Wait {
        let median_us = (self.median - explained).max(20.0);
        // The 90th percentile of a normal distribution is 1.28 deviations out.
        Wait { median_us, sigma: (((self.p90 - self.median + median_us) / median_us).ln() / 1.28).min(1.2) }
    }
}

/// The cost of a request, and of each order in it, from a request of one and a request of `size`.
pub fn line(one: f64, many: f64, size: u32) -> (f64, f64) {
    let each = ((many - one) / f64::from(size - 1)).max(0.05);
    ((one - each).max(1.0), each)
}

pub fn ids(range: Range<OrderId>) -> Vec<OrderId> {
    range.collect()
}

fn own_cpu_s() -> Result<f64> {
    Ok(Duration::from(ClockId::CLOCK_PROCESS_CPUTIME_ID.now()?).as_secs_f64())
}

impl Bench {
    /// The server's and the client's microseconds of processor time during the work.
    pub async fn spent(&self, work: impl Future<Output = ports::Result<()>>) -> Result<(Option<f64>, f64)> {
        let (server, client) = (self.endpoint.cpu_s(), own_cpu_s()?);
        work.await?;
        let client = if self.shared { 1e6 * (own_cpu_s()? - client) } else { 0.0 };
        Ok((self.endpoint.cpu_s().zip(server).map(|(after, before)| 1e6 * (after - before)), client))
    }

    /// Calls with `size` new orders each time, numbered from `first`.
    pub async fn sample(
        &self,
        first: OrderId,
        size: u32,
        mut call: impl AsyncFnMut(&[OrderId]) -> ports::Result<()>,
    ) -> Result<Sample> {
        let (clock, mut waits) = (&self.engine.runtime, Vec::new());
        let calls = async {
            for nth in 0..CALLS {
                let began = clock.now();
                call(&ids(first + nth * size..first + (nth + 1) * size)).await?;
                waits.push((clock.now() - began) as f64);
                clock.sleep_until(began + PACE - MS).await;
            }
            Ok(())
        };
        let (server, client) = self.spent(calls).await?;
        waits.sort_by(f64::total_cmp);
        let (median, calls) = (waits[waits.len() / 2], f64::from(CALLS));
        Ok(Sample {
            median,
            p90: waits[waits.len() * 9 / 10],
            server: server.map_or(median, |all| all / calls),
            client: client / calls,
        })
    }

    /// With one order, then with `size`. They use `first..first + CALLS * (1 + size)`.
    pub async fn pair(
        &self,
        first: OrderId,
        size: u32,
        mut call: impl AsyncFnMut(&[OrderId]) -> ports::Result<()>,
    ) -> Result<[Sample; 2]> {
        Ok([self.sample(first, 1, &mut call).await?, self.sample(first + CALLS, size, &mut call).await?])
    }

    /// The total cost of each of `count` things that the work gets done.
    pub async fn cost_each(
        &self,
        count: u32,
        work: impl Future<Output = ports::Result<()>>,
    ) -> Result<Option<f64>> {
        let (server, client) = self.spent(work).await?;
        Ok(server.map(|server| (server + client) / f64::from(count)))
    }

    /// Leaves `restart_us` as it is for a server that is not ours to kill.
    pub async fn time_restart(&self, restart_us: &mut Micros) -> Result<()> {
        let Engine { saboteur, runtime, .. } = &self.engine;
        if self.endpoint.is_private() {
            saboteur.crash(self.endpoint.server)?;
            let began = runtime.now();
            saboteur.restart(self.endpoint.server).await?;
            *restart_us = runtime.now() - began;
        }
        Ok(())
    }
}

pub fn qps() -> f64 {
    f64::from(MANY) / to_seconds(PACE)
}
