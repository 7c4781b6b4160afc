//! A saved result as text, plots and files.

mod basis;
mod findings;
mod folder;
mod matrix;
mod page;
mod plots;
mod ranking;
mod series_files;
pub mod story;
mod table;
pub mod terminal;
mod untested;

use anyhow::Result;
use rayon::prelude::*;
use tempfile::NamedTempFile;

pub use folder::Folder;
pub use table::Table;

use crate::result::Run;
use crate::result::stored::{self, RESULT};

pub const PAGE: &str = "report.html";

pub fn json(run: &Run) -> Result<String> {
    Ok(serde_json::to_string_pretty(run)? + "\n")
}

/// In a new folder the result goes first, since all but the journals can be drawn again from it.
/// An earlier run is replaced only once every file of the new one is on the disk.
pub fn save(run: &Run, folder: &Folder, journals: Vec<(String, NamedTempFile)>) -> Result<()> {
    let mut files = vec![folder.stage(RESULT, json(run)?)?];
    files.extend(journals);
    if !folder.path().join(RESULT).exists() {
        folder.keep(std::mem::take(&mut files))?;
    }
    draw_after(files, run, folder)?;
    folder.remove(|name| {
        let number = name.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().ok();
        number.is_some_and(|number| {
            name == stored::journal_name(number) && run.results.iter().all(|row| row.journal != Some(number))
        })
    })
}

/// Writes every file that follows from the result.
pub fn draw(run: &Run, folder: &Folder) -> Result<()> {
    draw_after(Vec::new(), run, folder)
}

fn draw_after(mut staged: Vec<(String, NamedTempFile)>, run: &Run, folder: &Folder) -> Result<()> {
    let plots = plots::draw(run)?;
    let page = page::Page::new(run, &plots)?;
    let mut files = vec![
        (PAGE.to_string(), page.render(PAGE)?.into_bytes()),
        ("summary.md".into(), page.render("summary.md")?.into()),
        ("junit.xml".into(), page.render("junit.xml")?.into()),
        ("timeline.csv".into(), series_files::csv(run)?),
        ("latency.hlog".into(), series_files::interval_log(run)?),
    ];
    files.extend(plots.iter().map(|plot| (format!("{}.svg", plot.name), plot.svg.clone().into())));
    let texts = files.par_iter().map(|(name, contents)| folder.stage(name, contents));
    let images = plots.par_iter().map(|plot| folder.stage(&format!("{}.png", plot.name), plot.png()?));
    staged.extend(texts.chain(images).collect::<Result<Vec<_>>>()?);
    folder.keep(staged)?;
    folder.remove(|name| {
        let stem = name.strip_suffix(".svg").or(name.strip_suffix(".png"));
        stem.is_some_and(|stem| plots::is_occasional(stem) && plots.iter().all(|plot| plot.name != stem))
    })
}
