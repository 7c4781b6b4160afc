//! Results on disk.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::{FORMAT, Run, VERSION};
use crate::names::printable;

pub const RESULT: &str = "result.json";
const LARGEST_FILE: u64 = 1 << 30;

pub fn journal_name(number: usize) -> String {
    format!("journal-{number}.jsonl.gz")
}

/// A file to be renamed into place once it is whole.
pub fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
}

/// The folder of the run at this path, which is that folder or its result file.
pub fn folder_of(path: &Path) -> PathBuf {
    if path.is_dir() {
        path.into()
    } else {
        Path::new(".").join(path).with_file_name("").components().collect()
    }
}

/// Takes a run's folder, or its result file.
pub fn load(path: &Path) -> Result<Run> {
    let file = if path.is_dir() { path.join(RESULT) } else { path.into() };
    let run = read(&file)?;
    check(&run).with_context(|| format!("cannot read the result {}: it is damaged", file.display()))?;
    Ok(run)
}

/// Any of our files that starts with a format and a version.
pub fn read<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let read = || {
        let metadata = fs::metadata(file)?;
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(metadata.len() <= LARGEST_FILE, "it is past the limit of 1 GiB");
        parse(fs::read_to_string(file)?.trim_start_matches('\u{feff}'))
    };
    read().with_context(|| format!("cannot read the result {}", file.display()))
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
        version: String,
    }
    let head: Head = serde_json::from_str(text).map_err(|error| match error.is_eof() {
        true => anyhow!("it is cut short ({error})"),
        false => anyhow!("it is damaged, or not a result of simulate ({error})"),
    })?;
    ensure!(
        head.format <= FORMAT,
        "it has format {}, from simulate {}; this is {VERSION}, which reads up to format {FORMAT}. Use a newer simulate",
        head.format,
        printable(&head.version)
    );
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).context("it is damaged")
}

/// What every saved run satisfies, and reports rely on.
fn check(run: &Run) -> Result<()> {
    ensure!(!run.results.is_empty(), "it has no rows");
    let mut labels = BTreeSet::new();
    for row in &run.results {
        let label = printable(&row.label);
        ensure!(
            label == row.label && labels.insert(&row.label),
            "the label `{label}` is unprintable or repeated"
        );
        row.settings.check_limits().with_context(|| format!("the settings of `{label}`"))?;
        let (latency, timeline) = (&row.figures.latency_ms, &row.timeline);
        ensure!(
            latency.samples == row.latency_us.count() && latency.unclosed <= row.figures.orders.measured,
            "the latencies of `{label}` do not add up"
        );
        ensure!(
            timeline.intervals.is_empty() || (1e-3..1e7).contains(&timeline.step_s),
            "the timeline of `{label}` has no step"
        );
    }
    Ok(())
}
