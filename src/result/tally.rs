//! Collects close latencies, with exact moments and extremes beside the histogram.

use super::{Distribution, Latency, PERCENTILES, supports};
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

    /// Takes another tally's summary and histogram.
    pub fn add(&mut self, summary: &Latency, distribution: &Distribution) {
        let (ours, theirs) = (self.distribution.count() as f64, distribution.count() as f64);
        self.unclosed += summary.unclosed;
        let micros = |ms: Option<f64>| Some(ms? * MS as f64);
        let (Some(min), Some(mean), Some(stddev)) =
            (micros(summary.min), micros(summary.mean), micros(summary.stddev))
        else {
            return;
        };
        self.distribution.add(distribution);
        let min = min.round() as Micros;
        let max = micros(summary.max).map(|max| max.round() as Micros).or(distribution.quantile(1.0, 0));
        let (least, most) = self.range.unwrap_or((min, min));
        self.range = Some((least.min(min), most.max(min).max(max.unwrap_or(min))));
        let (deviation, total) = (mean - self.mean, (ours + theirs).max(1.0));
        self.mean += deviation * theirs / total;
        self.squared_deviations += stddev * stddev * theirs + deviation * deviation * ours * theirs / total;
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

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(100))]
        #[test]
        fn parts_add_up_to_the_whole(closes in prop::collection::vec((0..3usize, -9_000..9_000_000i64), 1..300), unclosed in 0..2u64) {
            let (mut whole, mut added, mut parts) = <(LatencyTally, LatencyTally, [LatencyTally; 3])>::default();
            (whole.unclosed, parts[1].unclosed) = (unclosed, unclosed);
            for (part, lateness) in closes {
                whole.record(lateness);
                parts[part].record(lateness);
            }
            parts.iter().for_each(|part| added.add(&part.summary(), &part.distribution));
            let figures = |tally: &LatencyTally| {
                let all = tally.summary();
                ([all.min, all.mean, all.stddev, all.p50, all.p90, all.p99, all.max], all.samples, all.unclosed)
            };
            let (whole, added) = (figures(&whole), figures(&added));
            prop_assert_eq!((whole.1, whole.2), (added.1, added.2));
            for (whole, added) in whole.0.into_iter().zip(added.0) {
                prop_assert_eq!(whole.is_some(), added.is_some());
                let (whole, added) = (whole.unwrap_or(0.0), added.unwrap_or(0.0));
                prop_assert!((whole - added).abs() <= 0.002 + whole.abs() / 1000.0, "{whole} {added}");
            }
        }
    }
}
