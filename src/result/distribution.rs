//! Signed times in microseconds, as a pair of HDR histograms.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Deserializer, Serializer, V2DeflateSerializer};
use serde::{Deserialize, Serialize};

use crate::time::{Micros, to_ms};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distribution {
    /// The magnitudes of the negative values.
    #[serde(with = "encoded")]
    early: Histogram<u64>,
    #[serde(with = "encoded")]
    late: Histogram<u64>,
}

impl Default for Distribution {
    fn default() -> Self {
        Self::with_digits(3)
    }
}

impl Distribution {
    pub fn with_digits(digits: u8) -> Self {
        let empty = Histogram::new(digits).expect("at most five significant digits");
        Self { early: empty.clone(), late: empty }
    }

    pub fn record(&mut self, value: Micros, times: u64) {
        let side = if value < 0 { &mut self.early } else { &mut self.late };
        side.record_n(value.unsigned_abs(), times).expect("the histogram grows to fit");
    }

    pub fn add(&mut self, other: &Self) {
        for (side, more) in [(&mut self.early, &other.early), (&mut self.late, &other.late)] {
            side.add(more).expect("the histogram grows to fit");
        }
    }

    /// The magnitudes of the negative values, then the rest.
    pub fn sides(&self) -> [&Histogram<u64>; 2] {
        [&self.early, &self.late]
    }

    pub fn count(&self) -> u64 {
        self.early.len().saturating_add(self.late.len())
    }

    /// Each recorded value and its count, in rising order.
    pub fn values(&self) -> Vec<(Micros, u64)> {
        let side = |histogram: &Histogram<u64>, sign: Micros| -> Vec<(Micros, u64)> {
            let steps = histogram.iter_recorded();
            steps.map(|step| (sign * step.value_iterated_to() as Micros, step.count_at_value())).collect()
        };
        side(&self.early, -1).into_iter().rev().chain(side(&self.late, 1)).collect()
    }

    /// The value at a quantile, if `slower` more samples lie beyond all those recorded.
    pub fn quantile(&self, quantile: f64, slower: u64) -> Option<Micros> {
        let rank = rank_of(quantile, self.count().saturating_add(slower));
        let mut seen = 0;
        let mut values = self.values().into_iter();
        let found = values.find(|(_, count)| {
            seen += count;
            seen >= rank
        });
        found.map(|(value, _)| value)
    }

    pub fn p99_ms(&self) -> Option<f64> {
        self.quantile(0.99, 0).filter(|_| supports(0.99, self.count())).map(to_ms)
    }
}

/// The position of a quantile among `total` sorted samples, from 1.
pub fn rank_of(quantile: f64, total: u64) -> u64 {
    // Less a hair, as 0.9 × 10 is a little over 9 in floating point.
    ((quantile * total as f64 * (1.0 - 1e-12)).ceil() as u64).max(1)
}

/// Whether at least one of `total` samples lies beyond the quantile.
pub fn supports(quantile: f64, total: u64) -> bool {
    rank_of(quantile, total) < total
}

/// HdrHistogram's compressed V2 form, in base 64.
mod encoded {
    use super::*;

    pub fn serialize<S: serde::Serializer>(
        histogram: &Histogram<u64>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        if !histogram.is_empty() {
            V2DeflateSerializer::new().serialize(histogram, &mut bytes).map_err(serde::ser::Error::custom)?;
        }
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Histogram<u64>, D::Error> {
        let damaged = |error: String| serde::de::Error::custom(format!("damaged histogram ({error})"));
        let bytes = BASE64_STANDARD
            .decode(String::deserialize(deserializer)?)
            .map_err(|error| damaged(error.to_string()))?;
        if bytes.is_empty() {
            // The smallest, as a large result has a hundred thousand of these.
            return Ok(Distribution::with_digits(0).late);
        }
        let mut histogram: Histogram<u64> = Deserializer::new()
            .deserialize(&mut bytes.as_slice())
            .map_err(|error| damaged(error.to_string()))?;
        if histogram.max() > 1 << 50 || histogram.len() > 1 << 50 {
            return Err(damaged("out of range".into()));
        }
        histogram.auto(true);
        Ok(histogram)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(100))]
        #[test]
        fn quantiles_match_a_sorted_list_after_saving(
            mut values in prop::collection::vec(-5_000_000_000..5_000_000_000i64, 1..200),
            slower in 0..20u64,
            percent in 1..=100u64,
        ) {
            let mut distribution = Distribution::default();
            values.iter().for_each(|&value| distribution.record(value, 1));
            let saved: Distribution = serde_json::from_str(&serde_json::to_string(&distribution).unwrap()).unwrap();
            values.sort();
            let rank = ((values.len() as u64 + slower) * percent).div_ceil(100);
            match (saved.quantile(percent as f64 / 100.0, slower), values.get(rank as usize - 1)) {
                (Some(found), Some(exact)) => prop_assert!((found - exact).abs() <= exact.abs() / 1000),
                (found, exact) => prop_assert_eq!(found, exact.copied()),
            }
        }
    }
}
