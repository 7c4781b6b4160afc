//! A saved result as text, plots and files.

mod basis;
mod folder;
mod plots;
mod table;
pub mod terminal;

use anyhow::Result;

pub use folder::{Folder, RESULT};

use crate::result::Run;

pub fn json(run: &Run) -> Result<String> {
    Ok(serde_json::to_string_pretty(run)? + "\n")
}

/// The result goes first, since all else can be drawn again from it.
pub fn save(run: &Run, folder: &Folder) -> Result<()> {
    folder.write(RESULT, json(run)?)?;
    plots::draw(run)?.iter().try_for_each(|plot| folder.write(&format!("{}.svg", plot.name), &plot.svg))
}
