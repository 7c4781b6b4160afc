//! `simulate hunt`

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow};
use clap::Args;

use super::progress::Progress;
use super::scenario_flags::{Planned, ScenarioFlags};
use super::{Ending, bad_input, print};
use crate::gate::Exit;
use crate::report::Folder;
use crate::result::format::count;
use crate::result::stored;
use crate::run::{Observer, Phase};
use crate::scenario::Shard;
use crate::study::hunt::{self, ORDERS};
use crate::study::hunt_record::{Design, Found, Record};

const RECORD: &str = "hunt.json";

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioFlags,
    /// How many schedules to try on each design
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    schedules: u64,
    /// Try one part of the schedules, counted from 0; `report` merges them
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Where to save what is found [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Ending {
    if let Some(flag) = arguments.scenario.first_about_load() {
        return Err(bad_input(anyhow!("{flag} does not apply: a hunt makes its own traffic and faults")));
    }
    let Planned { scenario, rows: mut designs, .. } =
        arguments.scenario.plan("standard", None).and_then(Planned::without_http).map_err(bad_input)?;
    // Rows that differ only in their faults are one design.
    designs.retain(|design| {
        design.settings.faults.is_empty() || design.swept.iter().all(|swept| swept.key != "faults")
    });
    if designs.is_empty() {
        return Err(bad_input(anyhow!("a sweep over faults does not apply: a hunt makes its own")));
    }
    let (schedules, shard) = (arguments.schedules, arguments.shard.unwrap_or(Shard::WHOLE));
    let folder = Folder::claim(arguments.out.as_deref(), true).map_err(bad_input)?;
    if schedules < shard.count.into() {
        return Err(bad_input(anyhow!("--shard {shard}: there are more shards than schedules")));
    }
    let is_others = |earlier: Record| earlier.shard != shard;
    if arguments.shard.is_some() && stored::read(&folder.path().join(RECORD)).is_ok_and(is_others) {
        return Err(bad_input(anyhow!(
            "{} holds another shard; give each its own --out",
            folder.path().display()
        )));
    }
    let progress = Progress::start(designs.len(), false, None)?;
    let mut record = Record::new(scenario, schedules, shard);
    for design in designs.iter().take_while(|_| !progress.is_interrupted()) {
        let (tried, skipped) = (AtomicU64::new(0), crate::run::objection(design));
        let go_on = || {
            let done = tried.fetch_add(1, Ordering::Relaxed) * u64::from(shard.count);
            progress.progress(&design.label, Phase::Measuring(done as f64 / schedules as f64));
            !progress.is_interrupted()
        };
        let find = if skipped.is_some() { None } else { hunt::hunt(design, schedules, shard, &go_on)? };
        let found = find.map(|find| Found::new(design, find));
        record.designs.push(Design {
            label: design.label.clone(),
            skipped,
            tried: tried.into_inner(),
            found,
        });
        progress.progress(&design.label, Phase::Done);
    }
    record.interrupted = progress.is_interrupted();
    drop(progress);
    if arguments.shard.is_some() {
        folder.write(RECORD, serde_json::to_string_pretty(&record).map_err(anyhow::Error::from)?)?;
    }
    tell(&record, &folder)
}

/// Takes a shard's folder, or the record itself.
pub fn record_at(path: &Path) -> Option<PathBuf> {
    Some(if path.is_dir() { path.join(RECORD) } else { path.into() })
        .filter(|file| file.ends_with(RECORD) && file.is_file())
}

pub fn merge(shards: &[PathBuf], out: Option<&Path>) -> Ending {
    let load = |path: &PathBuf| {
        let file = record_at(path)
            .with_context(|| format!("{} is not a shard of a hunt, as the others are", path.display()))?;
        Ok((path.display().to_string(), stored::read(&file)?))
    };
    let record = shards.iter().map(load).collect::<Result<_>>().and_then(Record::join).map_err(bad_input)?;
    tell(&record, &Folder::claim(out, true).map_err(bad_input)?)
}

fn tell(record: &Record, folder: &Folder) -> Ending {
    let mut lines = vec!["model engine (virtual time)".to_string()];
    lines.extend(record.interrupted.then(|| "INTERRUPTED: this hunt is partial".into()));
    if record.shard != Shard::WHOLE {
        lines.push(format!("shard {} of the schedules: merge them all with `simulate report`", record.shard));
    }
    for Design { label, skipped, tried, found } in &record.designs {
        lines.push(match (skipped, found) {
            (Some(reason), _) => format!("{label}: skipped: {reason}"),
            (_, Some(found)) => save(found, folder)?,
            _ => format!("{label}: no violation in {} schedules of {ORDERS} orders", count(*tried)),
        });
    }
    print(&lines.join("\n"))?;
    Ok(match record.designs.iter().any(|design| design.found.is_some()) {
        _ if record.interrupted => Exit::Interrupted,
        true => Exit::Violation,
        false if record.designs.iter().all(|design| design.skipped.is_some()) => Exit::Inconclusive,
        false => Exit::Passed,
    })
}

/// Writes a scenario that replays the find, and says what it is.
fn save(Found { schedule, scenario }: &Found, folder: &Folder) -> Result<String> {
    let mut names = (1..).map(|number| format!("hunt-{number}.toml"));
    let name = names.find(|name| !folder.path().join(name).exists()).expect("the numbers do not end");
    folder.write(&name, toml::to_string(scenario)?)?;
    let path = folder.path().join(name).display().to_string();
    Ok(format!(
        "{}, from schedule {}\n  simulate --scenario {}",
        scenario.description,
        count(*schedule),
        shlex::try_quote(&path)?
    ))
}
