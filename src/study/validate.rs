//! Holds a model row to the same row on real servers.

use crate::result::{Reading, Row, Verdict, Violation, format};

const SHARE: f64 = 0.1;
const LATENCY_SLACK_MS: f64 = 20.0;

/// One figure on both engines.
pub struct Comparison {
    pub metric: String,
    pub model: Reading,
    /// The median of the live runs, and their lowest and highest.
    pub live: Reading,
    pub range: Option<(f64, f64)>,
    /// `None` for a figure that is shown but not judged.
    pub agrees: Option<bool>,
}

impl Comparison {
    fn of(metric: String, model: &Row, live: &[&Row], read: impl Fn(&Row) -> Reading) -> Self {
        let mut readings: Vec<Reading> = live.iter().map(|row| read(row)).collect();
        readings.sort_by(|a, b| a.value().unwrap_or(f64::MAX).total_cmp(&b.value().unwrap_or(f64::MAX)));
        let range = readings[0].value().zip(readings[readings.len() - 1].value());
        Self { metric, model: read(model), live: readings[readings.len() / 2], range, agrees: None }
    }

    fn judged(self, agrees: impl Fn(f64, f64, f64) -> bool) -> Self {
        let spread = self.range.map_or(0.0, |(least, most)| most - least);
        let agrees = match (self.model, self.live) {
            (Reading::Value(model), Reading::Value(live)) => Some(agrees(model, live, spread)),
            (_, Reading::NoData) => None,
            (model, live) => Some(model == live),
        };
        Self { agrees, ..self }
    }

    pub fn cells(&self) -> [String; 6] {
        let show = |reading| format::metric(&self.metric, reading);
        let range = self.range.filter(|(least, most)| least < most);
        let error = self.model.value().zip(self.live.value().filter(|&live| live != 0.0));
        [
            self.metric.clone(),
            self.agrees.map_or("", |agrees| if agrees { "agrees" } else { "MISSES" }).into(),
            show(self.model),
            show(self.live),
            range
                .map(|(least, most)| {
                    format!("{} to {}", show(Reading::Value(least)), show(Reading::Value(most)))
                })
                .unwrap_or_default(),
            error
                .map(|(model, live)| format!("{:+.0}%", 100.0 * (model - live) / live.abs()))
                .unwrap_or_default(),
        ]
    }
}

/// Whether a live run can be compared with: its harness kept up, and it ran to its end.
pub fn is_usable(live: &Row) -> bool {
    live.skipped.is_none() && live.verdict != Verdict::Skipped && crate::gate::timings_hold(live)
}

/// Takes at least one live run.
pub fn compare(model: &Row, live: &[&Row]) -> Vec<Comparison> {
    let of =
        |metric: &str| Comparison::of(metric.into(), model, live, |row| row.figures.metrics().read(metric));
    let close = |slack: f64| {
        move |model: f64, live: f64, spread: f64| {
            (model - live).abs() <= (SHARE * live.abs()).max(slack).max(spread)
        }
    };
    let within_share = |model: f64, live: f64, _| (model - live).abs() <= SHARE * live;
    let mut all = vec![
        of("latency_ms.p50").judged(close(LATENCY_SLACK_MS)),
        of("latency_ms.p99").judged(close(LATENCY_SLACK_MS)),
        of("load.achieved_qps").judged(within_share),
        of("db.rows_read_per_s").judged(within_share),
        of("db.rows_written_per_s").judged(within_share),
        of("db.statements_per_s"),
        of("db.busy"),
    ];
    for &violation in Violation::ALL {
        let count = |row: &Row| {
            Reading::Value(
                (row.figures.violations.get(violation) + row.figures.unmeasured_violations.get(violation))
                    as f64,
            )
        };
        let counts = Comparison::of(format!("violations.{violation}"), model, live, count);
        if [counts.model, counts.live] != [Reading::Value(0.0); 2] {
            all.push(counts.judged(|model, live, _| model <= 2.0 * live && live <= 2.0 * model));
        }
    }
    all
}
