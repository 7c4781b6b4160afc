//! Rates worked out from samples of the database's counters.

use std::ops::Range;

use crate::ports::db::Counters;
use crate::result::DbLoad;
use crate::time::{Micros, to_seconds};

#[derive(Default)]
pub struct DbSamples(Vec<(Micros, Counters)>);

impl DbSamples {
    pub fn push(&mut self, at: Micros, counters: Counters) {
        if self.0.last().is_none_or(|(last, _)| *last < at) {
            self.0.push((at, counters));
        }
    }

    /// Per second, over as much of the span as was sampled.
    pub fn rate(&self, span: &Range<Micros>, counter: fn(&Counters) -> Option<f64>) -> Option<f64> {
        let (from, to) = (span.start.max(self.0.first()?.0), span.end.min(self.0.last()?.0));
        let total_at = |at: Micros| {
            let after = self.0.partition_point(|(time, _)| *time < at).max(1);
            let [(start, before), (end, after)] = self.0.get(after - 1..=after)? else { return None };
            let (before, after) = (counter(before)?, counter(after)?);
            Some(before + (after - before) * (at - start) as f64 / (end - start) as f64)
        };
        let rate = (from < to).then(|| Some((total_at(to)? - total_at(from)?) / to_seconds(to - from)))??;
        Some((rate.max(0.0) * 1e6).round() / 1e6)
    }

    pub fn load(&self, span: &Range<Micros>) -> DbLoad {
        let busy = |span: &Range<Micros>| self.rate(span, |counters| counters.busy_s);
        let steps = self.0.windows(2).map(|pair| pair[0].0..pair[1].0);
        let overlapping = steps.filter(|step| step.start < span.end && span.start < step.end);
        DbLoad {
            statements_per_s: self.rate(span, |counters| counters.statements),
            rows_read_per_s: self.rate(span, |counters| counters.rows_read),
            rows_written_per_s: self.rate(span, |counters| counters.rows_written),
            busy: busy(span),
            peak_busy: overlapping.filter_map(|step| busy(&step)).reduce(f64::max),
            cpu: self.rate(span, |counters| counters.cpu_s),
        }
    }
}
