//! `simulate report`

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::Args;

use super::gate_flags::GateFlags;
use super::output_flags::OutputFlags;
use super::{Ending, bad_input, hunt};
use crate::gate;
use crate::names::printable;
use crate::report::{self, Folder};
use crate::result::{Run, shards, side_by_side, stored};

#[derive(Args)]
pub struct Arguments {
    /// Folders of saved runs, or their result.json
    #[arg(required = true, value_name = "DIR")]
    runs: Vec<PathBuf>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(arguments: &Arguments) -> Ending {
    if arguments.runs.iter().any(|path| hunt::record_at(path).is_some()) {
        if !arguments.gate.is_empty() || arguments.output.json {
            return Err(bad_input(anyhow!("a hunt takes no --threshold, --baseline or --json")));
        }
        return hunt::merge(&arguments.runs, arguments.output.out.as_deref());
    }
    let mut run = rejudged(arguments).map_err(bad_input)?;
    // Anything but a plain redraw is a new result, and the saved one is left as it is.
    if let [only] = arguments.runs.as_slice()
        && only.is_dir()
        && arguments.gate.is_empty()
        && arguments.output.out.is_none()
    {
        let folder = Folder::claim(Some(only), true).map_err(bad_input)?;
        return arguments.output.finish(&run, &folder, report::draw(&run, &folder));
    }
    let folder = arguments.output.claim().map_err(bad_input)?;
    let is_own =
        |path: &PathBuf| stored::folder_of(path).canonicalize().ok() == folder.path().canonicalize().ok();
    if !matches!(arguments.runs.as_slice(), [only] if is_own(only)) {
        run.results.iter_mut().for_each(|row| row.journal = None);
    }
    arguments.output.finish(&run, &folder, report::save(&run, &folder, Vec::new()))
}

fn rejudged(arguments: &Arguments) -> Result<Run> {
    let mut runs: Vec<(String, Run)> = Vec::new();
    for (path, name) in arguments.runs.iter().zip(names(&arguments.runs)) {
        ensure!(runs.iter().all(|(other, _)| *other != name), "{} is given twice", path.display());
        runs.push((name, stored::load(path)?));
    }
    let has_shards = runs.iter().any(|(_, run)| run.shard.is_some());
    let mut run = if has_shards { shards::join(runs)? } else { side_by_side(runs) };
    for row in &mut run.results {
        let new = arguments.gate.thresholds(&row.settings)?;
        row.settings.thresholds.retain(|old| !new.iter().any(|new| new.replaces(old)));
        row.settings.thresholds.extend(new);
    }
    if let Some(reference) = arguments.gate.reference()? {
        reference.admit(run.results.iter().map(|row| (row.label.as_str(), row.engine, &row.settings)))?;
        reference.compare(&mut run);
    }
    gate::judge(&mut run);
    Ok(run)
}

/// The paths, without the leading folders that they all share.
fn names(paths: &[PathBuf]) -> Vec<String> {
    let shared = paths[0].ancestors().skip(1).find(|folder| {
        paths.iter().all(|path| path.parent().is_some_and(|parent| parent.starts_with(folder)))
    });
    let name = |path: &PathBuf| {
        let rest: PathBuf =
            shared.and_then(|shared| path.strip_prefix(shared).ok()).unwrap_or(path).components().collect();
        printable(rest.display().to_string().trim_end_matches("/result.json"))
    };
    paths.iter().map(name).collect()
}
