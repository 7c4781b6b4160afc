//! How the rows rank, and what the best of them trades.

use serde::Serialize;

use super::matrix::swept_faults;
use crate::result::{Reading, Row, Run, Verdict, format};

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

    fn late_text(&self) -> String {
        format::metric("latency_ms.p99", self.late)
    }

    fn load_text(&self, metric: &str) -> String {
        format::metric(metric, Reading::Value(self.load))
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

    let place = |entry: &Entry<'_>| Place {
        label: entry.row.label.clone(),
        figures: format!(
            "{} late at {percentile}, {load_words} {}",
            entry.late_text(),
            entry.load_text(load_metric)
        ) + &entry
            .row
            .figures
            .restart_loss
            .map(|share| format!(", a restart loses {}", format::percent(share)))
            .unwrap_or_default(),
    };
    Ranking {
        conditions,
        places: entries.iter().map(place).collect(),
        trade_off: trade_off(&entries, percentile, (load_metric, load_words)),
        unranked: group.iter().filter_map(|row| Some(format!("{} ({})", row.label, why_not(row)?))).collect(),
    }
}

/// How the best row differs from its nearest rival, in a sentence.
fn trade_off(
    entries: &[Entry<'_>],
    percentile: &str,
    (load_metric, load_words): (&str, &str),
) -> Option<String> {
    let (best, others) = entries.split_first()?;
    let as_safe = others.iter().filter(|other| is_tied(best.restart_loss(), other.restart_loss(), 0.0));
    let lightest = as_safe.clone().min_by(|a, b| a.load.total_cmp(&b.load));
    let lightest = lightest.filter(|other| other.load < (1.0 - TIE_SHARE) * best.load);
    let rival = lightest.or(as_safe.clone().next());
    let other = rival.or(others.first())?;

    let both = |text: &dyn Fn(&Entry<'_>) -> String| format!("{} against {}", text(best), text(other));
    let [first, second] = [best, other].map(|entry| format!("“{}”", entry.row.label));
    let times = format!("{} late at {percentile}", both(&|entry| entry.late_text()));
    let loads = format!("{load_words} {}", both(&|entry| entry.load_text(load_metric)));
    let lost = both(&|entry| format::percent(entry.restart_loss()));
    Some(if rival.is_none() {
        format!("{first} is safer in a restart than {second} ({lost} of waiting orders lost), and {times}.")
    } else if lightest.is_some() {
        format!(
            "The trade-off: {first} closes sooner ({times}), and {second} is lighter on the database ({loads})."
        )
    } else if other.is_clearly_later_than(best) {
        format!(
            "No trade-off here: {first} closes sooner than {second} ({times}), \
                 and no row as safe is much lighter on the database ({loads})."
        )
    } else {
        format!(
            "Little separates {first} from {second} in lateness ({times}), \
                 so load decides ({loads}), and then memory."
        )
    })
}
