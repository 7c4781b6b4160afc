//! The verdict and what the numbers rest on: the head of every output.

use std::collections::BTreeSet;

use crate::gate::{self, Exit};
use crate::names::printable;
use crate::result::{EngineKind, Row, Run, Sharding, Verdict, format};
use crate::scenario::{Schedule, Span, Threshold};

/// A word and its reason.
pub fn headline(run: &Run) -> (&'static str, String) {
    let count = |verdict| run.results.iter().filter(|row| row.verdict == verdict).count();
    let tally = [
        (Verdict::Pass, "passed"),
        (Verdict::Fail, "failed"),
        (Verdict::Inconclusive, "inconclusive"),
        (Verdict::Skipped, "skipped"),
    ];
    let counts = tally
        .iter()
        .filter(|(verdict, _)| count(*verdict) > 0)
        .map(|(verdict, word)| format!("{} {word}", count(*verdict)));
    let missing = run.missing_rows().len();
    let counts = counts.chain((missing > 0).then(|| format!("{missing} of the baseline's missing")));
    let counts = counts.collect::<Vec<_>>().join(", ");
    match gate::exit(run) {
        Exit::Passed => ("PASS", counts),
        Exit::Violation => ("FAIL", format!("orders were handled wrongly; {counts}")),
        Exit::Failed => ("FAIL", format!("a limit was missed; {counts}")),
        Exit::Interrupted => ("INTERRUPTED", format!("this result is partial; {counts}")),
        Exit::Inconclusive | Exit::CouldNotRun | Exit::BadInput => ("INCONCLUSIVE", counts),
    }
}

/// The distinct values that the rows have, in their order.
fn across(run: &Run, value: impl Fn(&Row) -> String) -> String {
    let mut seen = BTreeSet::new();
    let values: Vec<String> =
        run.results.iter().map(value).filter(|value| seen.insert(value.clone())).collect();
    match values.as_slice() {
        [first, _, _, _, .., last] => format!("{first} … {last}"),
        _ => values.join(" / "),
    }
}

pub fn engine(run: &Run) -> &'static str {
    match run.engine {
        EngineKind::Model => "model engine (virtual time)",
        EngineKind::Live => "live engine (real servers)",
        EngineKind::Mixed => "model and live engines, by row",
    }
}

fn timeout(row: &Row) -> String {
    let timeouts: Vec<String> =
        Schedule::of(&row.settings).timeouts.into_iter().map(|timeout| Span(timeout).to_string()).collect();
    timeouts.join("+")
}

pub fn rate(run: &Run) -> String {
    let bursts =
        if run.results.iter().all(|row| row.settings.load.bursts.is_empty()) { "" } else { " plus bursts" };
    format!("{} orders/s{bursts}", across(run, |row| format::number(row.settings.load.qps)))
}

/// Three lines.
pub fn lines(run: &Run) -> [String; 3] {
    let most = |figure: fn(&Row) -> u64| format::count(run.results.iter().map(figure).max().unwrap_or(0));
    let unlimited = run
        .results
        .iter()
        .filter(|row| !row.settings.thresholds.iter().any(Threshold::is_latency_limit))
        .count();
    let closer = match run.results.iter().all(Row::is_http) {
        true => format!(
            "your service · close times within {}",
            across(run, |row| format::milliseconds(row.figures.harness_ms.close_error))
        ),
        false => format!(
            "close batch {} · guard {}",
            across(run, |row| row.settings.close.batch.to_string()),
            across(run, |row| row.settings.close.guard.to_string())
        ),
    };
    let limit = match unlimited {
        0 => "",
        all if all == run.results.len() => " · no latency limit set",
        _ => " · no latency limit on some rows",
    };
    [
        format!(
            "{}{} · scenario {} · seed {}",
            engine(run),
            if run.results.iter().any(|row| row.skipped_ahead_to_s.is_some()) {
                ", backlog loaded in bulk"
            } else {
                ""
            },
            printable(&run.scenario_name),
            across(run, |row| row.settings.seed.to_string())
        ),
        format!(
            "{} for {} · timeout {} · up to {} timers waiting, {} table rows",
            rate(run),
            across(run, |row| row.settings.load.duration.to_string()),
            across(run, timeout),
            most(|row| row.figures.load.peak_pending),
            most(|row| row.figures.load.table_rows),
        ),
        format!("{closer}{limit}"),
    ]
}

/// The lines that only some runs have.
pub fn notes(run: &Run) -> impl Iterator<Item = String> {
    let beyond: BTreeSet<&str> =
        run.results.iter().flat_map(|row| &row.beyond_profile).map(String::as_str).collect();
    let beyond = (!beyond.is_empty()).then(|| {
        printable(&format!("beyond the profile's measured range: {}", Vec::from_iter(beyond).join(", ")))
    });
    let shard = run.shard.as_ref().map(|Sharding { part, split, .. }| {
        format!("shard {part}, with only its own {split}: merge them all with `simulate report`")
    });
    let shards = run.results.iter().find_map(|row| row.shards);
    let shards =
        shards.map(|count| format!("the sum of {count} shards, each with its own tables and queues"));
    [shard, shards, beyond, baseline(run)].into_iter().flatten()
}

fn baseline(run: &Run) -> Option<String> {
    let baseline = run.baseline.as_ref()?;
    let mut line =
        format!("baseline {} · tolerance {}", baseline.source, format::percent(baseline.tolerance));
    if run.engine != EngineKind::Model {
        line += &format!(", at least {}, plus the runs' noise", format::milliseconds(baseline.min_change_ms));
    }
    if baseline.version != run.version {
        line += &format!(
            " · it was made by simulate {} and this run by {}, which may explain a change",
            baseline.version, run.version
        );
    }
    Some(printable(&line))
}
