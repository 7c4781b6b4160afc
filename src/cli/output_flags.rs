//! Where a result goes.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Ending, note, print};
use crate::gate;
use crate::report::{self, Folder};
use crate::result::Run;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputFlags {
    /// Where to save it [default: under reports/]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace an earlier run in --out
    #[arg(long)]
    force: bool,
    /// Print the result as JSON in place of the table
    #[arg(long)]
    pub json: bool,
}

impl OutputFlags {
    pub fn claim(&self) -> Result<Folder> {
        Folder::claim(self.out.as_deref(), self.force)
    }

    pub fn finish(&self, run: &Run, folder: &Folder, saved: Result<()>) -> Ending {
        self.tell(run, report::terminal::render(run), folder, saved)?;
        Ok(gate::exit(run))
    }

    /// Prints the result even if it could not be saved, so that a long run is not lost.
    pub fn tell(&self, run: &Run, text: String, folder: &Folder, saved: Result<()>) -> Result<()> {
        let printed = print(&if self.json { report::json(run)? } else { text });
        saved.and(printed)?;
        note(&format!("\nreport: {}", folder.path().join(report::PAGE).display()));
        Ok(())
    }
}
