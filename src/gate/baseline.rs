//! Compares a run with an earlier one, row by row.

use anyhow::{Result, bail, ensure};

use super::{noise, timings_hold};
use crate::result::{
    Baseline, Change, Check, CheckKind, Compared, EngineKind, Reading, Row, Run, Verdict, Violation, format,
};
use crate::scenario::Scenario;

const RATE: &str = "load.achieved_qps";
const METRICS: [&str; 7] = [
    "latency_ms.p50",
    "latency_ms.p99",
    RATE,
    "db.statements_per_s",
    "db.rows_read_per_s",
    "db.rows_written_per_s",
    "db.busy",
];

/// An earlier run, and how much worse than it a new one may be.
pub struct Reference {
    pub run: Run,
    pub source: String,
    pub tolerance: f64,
    pub min_change_ms: f64,
}

impl Reference {
    /// Refuses a baseline that the rows, given by label, engine and settings, cannot be compared with.
    pub fn admit<'a>(
        &self,
        rows: impl IntoIterator<Item = (&'a str, EngineKind, &'a Scenario)>,
    ) -> Result<()> {
        let source = &self.source;
        ensure!(!self.run.interrupted, "the baseline {source} was interrupted, so it is partial");
        ensure!(
            self.run.shard.is_none(),
            "the baseline {source} is one shard; merge them with `simulate report`"
        );
        let Some(first) = self.run.rows_run().next() else { bail!("the baseline {source} ran no row") };
        if let Some(stalled) = self.run.rows_run().find(|row| !timings_hold(row)) {
            bail!("the harness fell behind in `{}` of the baseline {source}; record it again", stalled.label);
        }
        let rows: Vec<_> = rows.into_iter().collect();
        let mut pairs: Vec<_> = rows.iter().filter_map(|row| Some((self.row(row.0)?, row))).collect();
        if pairs.is_empty() {
            pairs.extend(rows.first().map(|row| (first, row)));
        }
        for (before, &(_, engine, settings)) in pairs {
            ensure!(
                before.engine == engine,
                "the baseline {source} is from the {} engine, and this run is from the {engine} engine",
                before.engine
            );
            if let Some(difference) = before.settings.traffic_differences(settings).first() {
                bail!(
                    "the baseline {source} has other traffic: {} is {} there and {} here",
                    difference.key,
                    difference.before,
                    difference.after
                );
            }
        }
        Ok(())
    }

    fn row(&self, label: &str) -> Option<&Row> {
        self.run.rows_run().find(|row| row.label == label)
    }

    pub fn compare(&self, run: &mut Run) {
        let missing =
            self.run.rows_run().filter(|before| !run.rows_run().any(|row| row.label == before.label));
        run.baseline = Some(Baseline {
            source: self.source.clone(),
            version: self.run.version.clone(),
            tolerance: self.tolerance,
            min_change_ms: self.min_change_ms,
            missing: missing.map(|row| row.label.clone()).collect(),
        });
        for row in &mut run.results {
            let before = self.row(&row.label).filter(|_| row.skipped.is_none());
            row.baseline = before.map(|before| self.compare_rows(before, row));
        }
    }

    fn compare_rows(&self, before: &Row, after: &Row) -> Compared {
        let strategy = (before.strategy != after.strategy)
            .then(|| format!("strategy {} → {}", before.strategy, after.strategy));
        let [were, are] = [before, after].map(|row| row.shards.unwrap_or(1));
        let shards = (were != are).then(|| format!("shards {were} → {are}"));
        let settings = before
            .settings
            .differences(&after.settings)
            .into_iter()
            .filter(|change| change.key != "thresholds");
        let violations = Violation::ALL.iter().map(|violation| format!("violations.{violation}"));
        // A short timeout can get far later without moving the percentiles of all orders.
        let by_timeout =
            before.figures.by_timeout.keys().map(|timeout| format!("by_timeout.{timeout}.latency_ms.p50"));
        let (old, new) = (before.figures.metrics(), after.figures.metrics());
        let changes =
            METRICS.map(String::from).into_iter().chain(by_timeout).chain(violations).filter_map(|metric| {
                let (old, new) = (old.read(&metric), new.read(&metric));
                let (mut allowed, mut verdict) = (0.0, Verdict::Pass);
                match (old, new) {
                    (Reading::NoData, _) => return None,
                    (_, Reading::NoData) => verdict = Verdict::Inconclusive,
                    (Reading::BeyondDrain, _) => {}
                    (Reading::Value(_), Reading::BeyondDrain) => verdict = Verdict::Fail,
                    (Reading::Value(old), Reading::Value(new)) => {
                        allowed = self.allowance(&metric, (before, old), (after, new));
                        if (if metric == RATE { old - new } else { new - old }) > allowed {
                            verdict = Verdict::Fail;
                        }
                    }
                }
                Some(Change { metric, before: old, after: new, allowed, verdict })
            });
        Compared {
            changed_settings: strategy
                .into_iter()
                .chain(shards)
                .chain(settings.map(|change| change.to_string()))
                .collect(),
            changes: changes.collect(),
        }
    }

    fn allowance(&self, metric: &str, (before, old): (&Row, f64), (after, new): (&Row, f64)) -> f64 {
        if metric.starts_with("violations.") {
            return 0.0;
        }
        let tolerated = self.tolerance * old.abs();
        if after.engine == EngineKind::Model {
            return tolerated;
        }
        let smallest = match metric {
            // So many milliseconds of the database's time in each second.
            "db.busy" => self.min_change_ms / 1e3,
            _ if metric.contains("latency_ms.") => {
                self.min_change_ms.max(after.figures.harness_ms.close_error)
            }
            _ => 0.0,
        };
        tolerated.max(smallest) + noise::of(before, metric, old) + noise::of(after, metric, new)
    }
}

/// Such as `30 s → 60 s (+100%)`.
pub fn describe(change: &Change) -> String {
    let show = |reading| format::metric(&change.metric, reading);
    let share = change.before.value().zip(change.after.value()).filter(|&(old, _)| old != 0.0);
    let share = share.map(|(old, new)| format!(" ({:+.0}%)", 100.0 * (new - old) / old.abs()));
    format!("{} → {}{}", show(change.before), show(change.after), share.unwrap_or_default())
}

pub fn checks(row: &Row) -> impl Iterator<Item = Check> {
    row.baseline.iter().flat_map(|compared| &compared.changes).map(|change| {
        let allowed = format::metric(&change.metric, Reading::Value(change.allowed));
        Check {
            kind: CheckKind::Baseline,
            rule: format!("{} is no worse than the baseline", change.metric),
            verdict: change.verdict,
            observed: format!("{}, with {allowed} allowed", describe(change)),
        }
    })
}
