//! `simulate calibrate`

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use toml::{Table, Value};

use super::file_output::FileOutput;
use super::progress::Progress;
use super::server_flags::ServerFlags;
use super::{Ending, bad_input};
use crate::gate::Exit;
use crate::model::profile::Profile;
use crate::run::Observer;
use crate::scenario::Product;
use crate::study::calibrate::calibrate;

#[derive(Args)]
pub struct Arguments {
    /// Where to save the profile [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace --out if it is there
    #[arg(long)]
    force: bool,
    /// The cores of each of your servers, if they are not on this machine
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    cores: Option<u32>,
    #[command(flatten)]
    servers: ServerFlags,
}

pub fn run(arguments: &Arguments) -> Ending {
    let options = arguments.servers.options().map_err(bad_input)?;
    if let Some(remote) =
        options.urls.values().find(|endpoint| !endpoint.is_local() && arguments.cores.is_none())
    {
        return Err(bad_input(anyhow!(
            "{} at {remote} is on another machine: say how many cores it has with --cores",
            remote.product
        )));
    }
    let output = FileOutput::claim(arguments.out.as_deref(), arguments.force).map_err(bad_input)?;
    let progress = Progress::start(Product::ALL.len(), true, None)?;
    let profile = calibrate(&options, arguments.cores, &progress);
    if progress.is_interrupted() {
        return Ok(Exit::Interrupted);
    }
    drop(progress);
    output.write(&text(&profile?)?)?;
    Ok(Exit::Passed)
}

fn text(profile: &Profile) -> Result<String> {
    fn round(table: &mut Table) {
        for (_, value) in table.iter_mut() {
            match value {
                Value::Float(number) => *number = (*number * 100.0).round() / 100.0,
                Value::Table(inner) => round(inner),
                _ => {}
            }
        }
    }
    let mut table = Table::try_from(profile)?;
    round(&mut table);
    Ok(format!("# Made by `simulate calibrate`. Use it with --set model.profile=FILE.\n{table}"))
}
