//! A saved result as text, plots and files.

mod answer;
mod basis;
mod findings;
mod folder;
mod matrix;
mod page;
mod plots;
mod series_files;
pub mod story;
mod table;
pub mod terminal;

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

/// The result goes first, since all but the journals can be drawn again from it.
pub fn save(run: &Run, folder: &Folder, journals: Vec<(String, NamedTempFile)>) -> Result<()> {
    folder.write(RESULT, json(run)?)?;
    journals.into_iter().try_for_each(|(name, file)| folder.keep(&name, file))?;
    folder.remove(|name| {
        let number = name.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().ok();
        number.is_some_and(|number| {
            name == stored::journal_name(number) && run.results.iter().all(|row| row.journal != Some(number))
        })
    })?;
    draw(run, folder)
}

/// Writes every file that follows from the result.
pub fn draw(run: &Run, folder: &Folder) -> Result<()> {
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
    files.par_iter().try_for_each(|(name, contents)| folder.write(name, contents))?;
    plots.par_iter().try_for_each(|plot| folder.write(&format!("{}.png", plot.name), plot.png()?))?;
    folder.remove(|name| {
        let stem = name.strip_suffix(".svg").or(name.strip_suffix(".png"));
        stem.is_some_and(|stem| plots::is_occasional(stem) && plots.iter().all(|plot| plot.name != stem))
    })
}
