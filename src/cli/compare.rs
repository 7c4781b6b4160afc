//! The main job: run the rows, judge them, and report.

use std::path::PathBuf;

use anyhow::anyhow;
use clap::Args;

use super::progress::Progress;
use super::scenario_flags::ScenarioFlags;
use super::server_flags::ServerFlags;
use super::{Ending, bad_input, note, print};
use crate::gate;
use crate::report::{self, Folder};
use crate::result::{EngineKind, Run};
use crate::run::{self, Observer};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioFlags,
    /// Use real servers in place of the model
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    servers: ServerFlags,
    /// Where to save the result [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace an earlier run in --out
    #[arg(long)]
    force: bool,
    /// Print the result as JSON in place of the table
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Ending {
    if let Some(flag) = arguments.servers.first_given().filter(|_| !arguments.live) {
        return Err(bad_input(anyhow!(
            "{flag} needs --live; without it the model runs and no server is used"
        )));
    }
    let planned =
        arguments.scenario.plan(if arguments.live { "quick" } else { "standard" }).map_err(bad_input)?;
    let live = arguments.live.then(|| arguments.servers.options()).transpose().map_err(bad_input)?;
    let folder = Folder::claim(arguments.out.as_deref(), arguments.force).map_err(bad_input)?;

    let progress = Progress::start(planned.rows.len(), arguments.live)?;
    let (engine, outcome) = match &live {
        Some(options) => (EngineKind::Live, run::run_live(&planned.rows, options, &progress)?),
        None => (EngineKind::Model, run::run_model(&planned.rows, &progress)?),
    };
    let mut run = Run {
        scenario_name: planned.name,
        command: replay_command(
            std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into()),
        ),
        interrupted: progress.is_interrupted(),
        servers: outcome.servers,
        results: outcome.rows,
        ..Run::new(engine, planned.scenario)
    };
    drop(progress);
    gate::judge(&mut run);

    // Each is tried even if the other fails, so that a long run's result is not lost.
    let saved = report::save(&run, &folder);
    print(&if arguments.json { report::json(&run)? } else { report::terminal::render(&run) })?;
    saved?;
    note(&format!("\nsaved in {}", folder.path().display()));
    Ok(gate::exit(&run))
}

/// The command without where its output went, and without URLs, which may hold passwords.
fn replay_command(mut arguments: impl Iterator<Item = String>) -> String {
    let mut kept = vec!["simulate".to_string()];
    while let Some(argument) = arguments.next() {
        let flag = argument.split('=').next().unwrap_or_default();
        if flag == "--out" || (flag.starts_with("--") && flag.ends_with("-url")) {
            if flag == argument {
                arguments.next();
            }
        } else if !["--force", "--json"].contains(&flag) {
            kept.push(shlex::try_quote(&argument).map(String::from).unwrap_or_default());
        }
    }
    kept.join(" ")
}
