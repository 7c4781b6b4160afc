//! Collects close latencies, with exact moments and extremes beside the histogram.

use crate::result::{Distribution, Latency, PERCENTILES, supports};
use crate::time::{MS, Micros, to_ms};

#[derive(Default)]
pub struct LatencyTally {
    pub distribution: Distribution,
    pub unclosed: u64,
    range: Option<(Micros, Micros)>,
    mean: f64,
    squared_deviations: f64,
}

impl LatencyTally {
    pub fn record(&mut self, lateness: Micros) {
        self.distribution.record(lateness, 1);
        let (least, most) = self.range.unwrap_or((lateness, lateness));
        self.range = Some((least.min(lateness), most.max(lateness)));
        // Welford's update: sums of squares lose a small spread around a large mean.
        let deviation = lateness as f64 - self.mean;
        self.mean += deviation / self.distribution.count() as f64;
        self.squared_deviations += deviation * (lateness as f64 - self.mean);
    }

    pub fn least(&self) -> Option<Micros> {
        self.range.map(|(least, _)| least)
    }

    pub fn summary(&self) -> Latency {
        let samples = self.distribution.count();
        let Some((least, most)) = self.range else {
            return Latency { unclosed: self.unclosed, ..Latency::default() };
        };
        let [p50, p90, p99, p999] = PERCENTILES.map(|(_, quantile)| {
            let value = self.distribution.quantile(quantile, self.unclosed)?;
            supports(quantile, samples + self.unclosed).then(|| to_ms(value.clamp(least, most)))
        });
        Latency {
            min: Some(to_ms(least)),
            mean: Some(self.mean.round() / MS as f64),
            stddev: Some((self.squared_deviations / samples as f64).sqrt().round() / MS as f64),
            p50,
            p90,
            p99,
            p999,
            max: (self.unclosed == 0).then(|| to_ms(most)),
            samples,
            unclosed: self.unclosed,
        }
    }
}
