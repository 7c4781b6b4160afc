//! What the results mean: how the rows rank, what the best trade, and what was not tested.

use serde::Serialize;

use super::basis;
use super::matrix::swept_faults;
use crate::result::{EngineKind, Reading, Row, Run, Verdict, format};
use crate::scenario::{Schedule, Threshold, Via};
use crate::time::MINUTE;

/// A smaller difference is a tie.
const TIE_MS: f64 = 50.0;
const TIE_SHARE: f64 = 0.1;

/// The rows that passed, among those that met the same traffic and faults on the same engine.
#[derive(Serialize)]
pub struct Ranking {
    /// What sets this group apart, if there are several.
    pub conditions: Option<String>,
    pub places: Vec<Place>,
    pub trade_off: Option<String>,
    pub unranked: Vec<String>,
}

#[derive(Serialize)]
pub struct Place {
    pub label: String,
    pub figures: String,
}

impl Ranking {
    pub fn in_brief(&self) -> String {
        self.places.iter().map(|place| place.label.as_str()).collect::<Vec<_>>().join(" > ")
    }
}

pub fn rankings(run: &Run) -> Vec<Ranking> {
    let mut groups: Vec<Vec<&Row>> = Vec::new();
    for row in run.rows_run() {
        let alike = |first: &Row| {
            first.engine == row.engine
                && first.settings.has_traffic_of(&row.settings)
                && swept_faults(first) == swept_faults(row)
        };
        match groups.iter_mut().find(|group| alike(group[0])) {
            Some(group) => group.push(row),
            None => groups.push(vec![row]),
        }
    }
    let firsts: Vec<&Row> = groups.iter().map(|group| group[0]).collect();
    groups
        .iter()
        .map(|group| rank(group, (groups.len() > 1).then(|| conditions(group[0], &firsts))))
        .collect()
}

fn conditions(row: &Row, others: &[&Row]) -> String {
    let engine =
        others.iter().any(|other| other.engine != row.engine).then(|| format!("{} engine", row.engine));
    let faults = swept_faults(row).map(|faults| format!("faults = {faults}"));
    let mut parts: Vec<String> = engine.into_iter().chain(faults).collect();
    for difference in others.iter().flat_map(|other| other.settings.traffic_differences(&row.settings)) {
        let part = format!("{} = {}", difference.key, difference.after);
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    parts.join(", ")
}

/// The highest percentile that every row has enough samples for.
fn yardstick(rows: &[&Row]) -> &'static str {
    let everyone_has = |name: &&str| rows.iter().all(|row| lateness(row, name) != Reading::NoData);
    ["p99", "p90", "p50"].into_iter().find(everyone_has).unwrap_or("max")
}

fn lateness(row: &Row, percentile: &str) -> Reading {
    row.figures.metrics().read(&format!("latency_ms.{percentile}"))
}

struct Entry<'a> {
    row: &'a Row,
    late: Reading,
    load: f64,
}

impl Entry<'_> {
    fn restart_loss(&self) -> f64 {
        self.row.figures.restart_loss.unwrap_or(0.0)
    }

    fn late_ms(&self) -> f64 {
        self.late.value().unwrap_or(f64::INFINITY)
    }

    fn is_clearly_later_than(&self, other: &Self) -> bool {
        !is_tied(other.late_ms(), self.late_ms(), TIE_MS)
    }
}

/// A figure of which less is better, and the difference in it that is too small to count.
type Criterion = (fn(&Entry<'_>) -> f64, f64);

const CRITERIA: [Criterion; 4] = [
    (|entry| entry.restart_loss(), 0.0),
    (|entry| entry.late_ms(), TIE_MS),
    (|entry| entry.load, 0.0),
    (|entry| entry.row.figures.timer_memory_bytes.map_or(f64::INFINITY, |bytes| bytes as f64), 0.0),
];

fn is_tied(best: f64, other: f64, slack: f64) -> bool {
    other <= best + slack.max(TIE_SHARE * best)
}

/// By the first criterion, and those tied on it by the next.
fn sort(mut entries: &mut [Entry<'_>], criteria: &[Criterion]) {
    let Some((&(figure, slack), later_criteria)) = criteria.split_first() else { return };
    entries.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
    while let Some(best) = entries.first().map(figure) {
        let tied = entries.iter().take_while(|entry| is_tied(best, figure(entry), slack)).count();
        let (ties, rest) = entries.split_at_mut(tied.max(1));
        sort(ties, later_criteria);
        entries = rest;
    }
}

fn rank(group: &[&Row], conditions: Option<String>) -> Ranking {
    // A growing backlog's lateness depends on the run's length, and a violation that a threshold excuses is still one.
    let why_not = |row: &Row| match row.verdict {
        Verdict::Pass if !row.steady => Some("not steady"),
        Verdict::Pass if row.figures.violations.total() > 0 => Some("passed, but with violations"),
        Verdict::Pass => None,
        Verdict::Fail => Some("failed"),
        Verdict::Inconclusive | Verdict::Skipped => Some("inconclusive"),
    };
    let rows: Vec<&Row> = group.iter().copied().filter(|row| why_not(row).is_none()).collect();
    let percentile = yardstick(&rows);
    let (load_metric, load_words) = match rows.iter().all(|row| row.figures.db.busy.is_some()) {
        true => ("db.busy", "database busy"),
        false => ("db.rows_read_per_s", "database rows read per second"),
    };
    let load = |row: &Row| row.figures.metrics().read(load_metric).value().unwrap_or(f64::INFINITY);
    let mut entries: Vec<Entry<'_>> =
        rows.iter().map(|row| Entry { row, late: lateness(row, percentile), load: load(row) }).collect();
    sort(&mut entries, &CRITERIA);

    let late = |entry: &Entry<'_>| format::metric("latency_ms.p99", entry.late);
    let load = |entry: &Entry<'_>| format::metric(load_metric, Reading::Value(entry.load));
    let trade_off = entries.split_first().filter(|(_, others)| !others.is_empty()).map(|(best, others)| {
        let (as_safe, less_safe): (Vec<&Entry<'_>>, Vec<_>) = others.iter().partition(|other| is_tied(best.restart_loss(), other.restart_loss(), 0.0));
        if as_safe.is_empty() {
            let [first, second] = [best, less_safe[0]].map(|entry| (&entry.row.label, format::percent(entry.restart_loss()), late(entry)));
            return format!("“{}” is safer in a restart than “{}” ({} against {} of waiting orders lost), and {} against {} late at {percentile}.", first.0, second.0, first.1, second.1, first.2, second.2);
        }
        let lightest = as_safe.iter().copied().min_by(|a, b| a.load.total_cmp(&b.load)).filter(|other| other.load < (1.0 - TIE_SHARE) * best.load);
        let other = lightest.unwrap_or(as_safe[0]);
        let [first, second] = [best, other].map(|entry| format!("“{}”", entry.row.label));
        let times = format!("{} against {} late at {percentile}", late(best), late(other));
        let loads = format!("{load_words} {} against {}", load(best), load(other));
        match (lightest, other.is_clearly_later_than(best)) {
            (Some(_), _) => format!("The trade-off: {first} closes sooner ({times}), and {second} is lighter on the database ({loads})."),
            (None, true) => format!("No trade-off here: {first} closes sooner than {second} ({times}), and no row as safe is much lighter on the database ({loads})."),
            (None, false) => format!("Little separates {first} from {second} in lateness ({times}), so load decides ({loads}), and then memory."),
        }
    });
    let place = |entry: &Entry<'_>| Place {
        label: entry.row.label.clone(),
        figures: format!("{} late at {percentile}, {load_words} {}", late(entry), load(entry))
            + &entry
                .row
                .figures
                .restart_loss
                .map(|share| format!(", a restart loses {}", format::percent(share)))
                .unwrap_or_default(),
    };
    Ranking {
        conditions,
        places: entries.iter().map(place).collect(),
        trade_off,
        unranked: group.iter().filter_map(|row| Some(format!("{} ({})", row.label, why_not(row)?))).collect(),
    }
}

pub fn not_tested(run: &Run) -> Vec<String> {
    let all = |holds: &dyn Fn(&Row) -> bool| run.rows_run().all(holds);
    let any = |holds: &dyn Fn(&Row) -> bool| run.rows_run().any(holds);
    let skipped: Vec<&str> =
        run.results.iter().filter(|row| row.skipped.is_some()).map(|row| row.label.as_str()).collect();
    let gaps = [
        (!skipped.is_empty(), format!("Rows that were skipped: {}.", skipped.join("; "))),
        (run.engine == EngineKind::Model, "Real servers. The model's never stall, so real tails are longer; add --live.".into()),
        (
            any(&|row| Schedule::of(&row.settings).longest() < 5 * MINUTE),
            "A long timeout. Redis's lag and every timer store's memory grow with the number of orders waiting; live, see --skip-ahead.".into(),
        ),
        (all(&|row| row.faults.is_empty() && row.is_http()), "Crashes and restarts; see --fault-command.".into()), (all(&|row| row.faults.is_empty() && !row.is_http()), "Any fault but a restart of the closer, on the model; see --scenario survival and `simulate hunt`.".into()),
(all(&|row| row.settings.payment.via == Via::Direct && !row.is_http()), "A payment gateway, whose callbacks come late; see --scenario alipay or wechat-pay.".into()),
        (
            any(&|row| row.strategy == "scan") && all(&|row| row.settings.orders.history == 0),
            "A table that holds past orders; set orders.history.".into(),
        ),
        (
            all(&|row| row.settings.payment.near_deadline.share.0 == 0.0),
            "Payments that race the close; set payment.near_deadline.".into(),
        ),
        (
            all(&|row| !row.settings.thresholds.iter().any(Threshold::is_latency_limit)),
            "A limit on lateness: a row passes however late it closes, within the drain. Add --threshold.".into(),
        ),
        (true, format!("Any load but {}; clusters and failover.", basis::rate(run))),
    ];
    gaps.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}
