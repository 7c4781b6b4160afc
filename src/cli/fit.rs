//! `simulate fit`

use std::fs::File;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;

use super::file_output::FileOutput;
use super::{Ending, bad_input, note, print};
use crate::gate::Exit;
use crate::result::format::{count, milliseconds, number, percent};
use crate::study::fit::{Request, fit};
use crate::timestamps::DateOrder;

#[derive(Args)]
pub struct Arguments {
    /// An export of orders as CSV or TSV, with when each was created and paid
    file: PathBuf,
    /// The column of creation times, by name or number
    #[arg(long, value_name = "COLUMN")]
    created: Option<String>,
    /// The column of payment times, empty for an unpaid order
    #[arg(long, value_name = "COLUMN")]
    paid: Option<String>,
    /// How to read 04/03/2026: day-first or month-first
    #[arg(long, value_name = "ORDER")]
    dates: Option<DateOrder>,
    /// Where to save the scenario [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace --out if it is there
    #[arg(long)]
    force: bool,
    /// Print the figures as JSON in place of the scenario
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Ending {
    let Arguments { file, created, paid, dates, out, force, json } = arguments;
    if out.as_ref().is_some_and(|out| out.exists() && out.canonicalize().ok() == file.canonicalize().ok()) {
        return Err(bad_input(anyhow::anyhow!("--out is the export itself")));
    }
    let output = FileOutput::claim(out.as_deref(), *force).map_err(bad_input)?;
    let request = Request { created: created.as_deref(), paid: paid.as_deref(), dates: *dates };
    let fitted = File::open(file).map_err(Into::into).and_then(|file| fit(file, &request));
    let fitted = fitted.with_context(|| format!("cannot fit {}", file.display())).map_err(bad_input)?;

    let unusable = &fitted.unusable;
    unusable
        .lines
        .iter()
        .for_each(|problem| note(&format!("{}: line {}: {}", file.display(), problem.line, problem.cause)));
    if unusable.count > 0 {
        let shown = if unusable.count > unusable.lines.len() as u64 { "; the first are above" } else { "" };
        note(&format!("warning: rows left out: {}{shown}", count(unusable.count)));
    }
    note(&format!(
        "{} orders over {}: {} a second, {} in the busiest minute; {} never paid",
        count(fitted.orders),
        milliseconds(fitted.span_s * 1e3),
        number(fitted.qps),
        number(fitted.peak_qps),
        percent(fitted.never)
    ));
    if output.is_file() || !json {
        output.write(&fitted.scenario())?;
    }
    if *json {
        print(&serde_json::to_string_pretty(&fitted).map_err(anyhow::Error::from)?)?;
    }
    Ok(Exit::Passed)
}
