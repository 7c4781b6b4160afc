//! Several saved runs as one.

use std::collections::BTreeSet;

use super::{EngineKind, Run};

/// Takes at least one run, each with a name to tell its rows from others of the same label.
pub fn side_by_side(mut runs: Vec<(String, Run)>) -> Run {
    if runs.len() == 1 {
        return runs.remove(0).1;
    }
    let mut labels = BTreeSet::new();
    let distinct = runs.iter().flat_map(|(_, run)| &run.results).all(|row| labels.insert(row.label.clone()));
    let joined = |part: fn(&Run) -> &String, separator: &str| {
        let mut seen = BTreeSet::new();
        let parts = runs.iter().map(|(_, run)| part(run).as_str()).filter(|part| seen.insert(*part));
        parts.collect::<Vec<_>>().join(separator)
    };
    let first = &runs[0].1;
    let engine =
        if runs.iter().all(|(_, run)| run.engine == first.engine) { first.engine } else { EngineKind::Mixed };
    let mut merged = Run {
        version: joined(|run| &run.version, ", "),
        scenario_name: joined(|run| &run.scenario_name, ", "),
        command: joined(|run| &run.command, "\n"),
        ..Run::new(engine, first.scenario.clone())
    };
    for (name, run) in runs {
        merged.interrupted |= run.interrupted;
        merged
            .servers
            .extend(run.servers.into_iter().map(|(server, version)| (format!("{name}: {server}"), version)));
        for mut row in run.results {
            if !distinct {
                row.label = format!("{name}: {}", row.label);
            }
            // Each run's comparison was with a baseline of its own.
            row.baseline = None;
            merged.results.push(row);
        }
    }
    merged
}
