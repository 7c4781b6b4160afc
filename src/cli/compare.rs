//! The main job: run the rows, judge them, and report.

use anyhow::anyhow;
use clap::Args;

use super::gate_flags::GateFlags;
use super::metrics::{self, Metrics};
use super::output_flags::OutputFlags;
use super::progress::Progress;
use super::scenario_flags::ScenarioFlags;
use super::server_flags::ServerFlags;
use super::{Ending, bad_input};
use crate::result::{EngineKind, Run};
use crate::run::{self, LiveOptions, Observer};

use crate::{gate, report};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioFlags,
    #[command(flatten)]
    gate: GateFlags,
    /// Use real servers in place of the model
    #[arg(long, help_heading = "Real servers")]
    live: bool,
    #[command(flatten)]
    servers: ServerFlags,
    /// Load the backlog in bulk instead of waiting out the timeout
    #[arg(long)]
    skip_ahead: bool,
    /// Serve Prometheus metrics during the run; a bare port is on 127.0.0.1
    #[arg(long, value_name = "ADDR", value_parser = metrics::address)]
    metrics: Option<std::net::SocketAddr>,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(arguments: &Arguments) -> Ending {
    let live_flag = arguments
        .servers
        .first_given()
        .or(arguments.metrics.map(|_| "--metrics"))
        .or(arguments.skip_ahead.then_some("--skip-ahead"));
    if let Some(flag) = live_flag.filter(|_| !arguments.live) {
        return Err(bad_input(anyhow!(
            "{flag} needs --live; without it the model runs and no server is used"
        )));
    }
    let (engine, default) =
        if arguments.live { (EngineKind::Live, "quick") } else { (EngineKind::Model, "standard") };
    let live = arguments.live.then(|| arguments.servers.options()).transpose().map_err(bad_input)?;
    let live = live.map(|options| LiveOptions { skip_ahead: arguments.skip_ahead, ..options });
    let db_kind = live.as_ref().and_then(LiveOptions::db_kind);
    let planned = arguments
        .scenario
        .plan(default, db_kind)
        .and_then(|planned| planned.gated(&arguments.gate))
        .map_err(bad_input)?;
    let reference = arguments.gate.reference().map_err(bad_input)?;
    if let Some(reference) = &reference {
        reference
            .admit(planned.rows.iter().map(|row| (row.label.as_str(), engine, &row.settings)))
            .map_err(bad_input)?;
    }

    if let Some(options) = &live {
        planned.rows.iter().try_for_each(|row| options.admit(&row.settings)).map_err(bad_input)?;
    }
    let folder = arguments.output.claim().map_err(bad_input)?;
    let metrics = arguments.metrics.map(Metrics::serve).transpose()?;

    let progress = Progress::start(planned.rows.len(), arguments.live, metrics)?;
    let outcome = match &live {
        Some(options) => run::run_live(&planned.rows, options, folder.path(), &progress)?,
        None => run::run_model(&planned.rows, &progress)?,
    };
    let mut run = Run {
        scenario_name: planned.name,
        command: replay_command(),
        interrupted: progress.is_interrupted(),
        servers: outcome.servers,
        results: outcome.rows,
        ..Run::new(engine, planned.scenario)
    };
    drop(progress);
    reference.iter().for_each(|reference| reference.compare(&mut run));
    gate::judge(&mut run);
    let saved = report::save(&run, &folder, outcome.journals);
    arguments.output.finish(&run, &folder, saved)
}

/// The command without where its output went, and without URLs, which may hold passwords.
pub fn replay_command() -> String {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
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
