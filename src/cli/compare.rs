//! The main job: run the rows, judge them, and report.

use anyhow::anyhow;
use clap::Args;

use super::gate_flags::GateFlags;
use super::http_flags::{self, HttpFlags};
use super::metrics::{self, Metrics};
use super::output_flags::OutputFlags;
use super::progress::Progress;
use super::scenario_flags::ScenarioFlags;
use super::server_flags::ServerFlags;
use super::shard_flags::ShardFlags;
use super::{Ending, bad_input};
use crate::result::{EngineKind, Run};
use crate::run::{self, LiveOptions, Observer};

use crate::scenario::RowSpec;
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
    shard: ShardFlags,
    #[command(flatten)]
    http: HttpFlags,
    #[command(flatten)]
    output: OutputFlags,
}

pub fn run(arguments: &Arguments) -> Ending {
    // Planned only once, since a scenario may come through a pipe.
    let without_live = (!arguments.live)
        .then(|| arguments.scenario.plan("standard", None))
        .transpose()
        .map_err(bad_input)?;
    // Your own service is always live.
    let is_live = without_live.as_ref().is_none_or(|planned| planned.rows.iter().all(RowSpec::is_http));
    let live_flags = [
        arguments.metrics.map(|_| "--metrics"),
        arguments.skip_ahead.then_some("--skip-ahead"),
        arguments.shard.start_at().map(|_| "--start-at"),
    ];
    let engine = if is_live { EngineKind::Live } else { EngineKind::Model };
    let live = arguments.servers.options_if(is_live, &live_flags).map_err(bad_input)?;
    let live = live.map(|options| LiveOptions {
        skip_ahead: arguments.skip_ahead,
        start_at: arguments.shard.start_at(),
        fault_commands: arguments.http.fault_command.clone(),
        ..options
    });
    let db_kind = live.as_ref().and_then(LiveOptions::db_kind);
    let planned = without_live.map_or_else(|| arguments.scenario.plan("quick", db_kind), Ok);
    let mut planned = planned.and_then(|planned| planned.gated(&arguments.gate)).map_err(bad_input)?;
    if !is_live && planned.rows.iter().any(RowSpec::is_http) {
        return Err(bad_input(anyhow!(
            "`http` is always live, so comparing it with other strategies needs --live"
        )));
    }
    arguments.http.apply(&mut planned.rows, live.as_ref()).map_err(bad_input)?;
    if let Some(options) = live.as_ref().filter(|_| arguments.http.dry_run) {
        return http_flags::dry_run(&planned.rows, options);
    }
    let shard = arguments.shard.apply(&mut planned.rows, live.as_ref()).map_err(bad_input)?;
    let reference = arguments.gate.reference().map_err(bad_input)?;
    if let Some(reference) = &reference {
        reference
            .admit(planned.rows.iter().map(|row| (row.label.as_str(), engine, &row.settings)))
            .map_err(bad_input)?;
    }

    let planned = planned.admitted(live.as_ref()).map_err(bad_input)?;
    let folder = arguments.output.claim().map_err(bad_input)?;
    let metrics = arguments.metrics.map(Metrics::serve).transpose()?;

    let progress = Progress::start(planned.rows.len(), is_live, metrics)?;
    let outcome =
        run::run_rows(&planned.rows, live.as_ref(), folder.path(), &progress).map_err(http_flags::blame)?;
    let mut run = Run {
        interrupted: progress.is_interrupted() || outcome.failure.is_some(),
        servers: outcome.servers,
        shard,
        results: outcome.rows,
        ..planned.empty_run(engine)
    };
    drop(progress);
    reference.iter().for_each(|reference| reference.compare(&mut run));
    gate::judge(&mut run);
    let saved = report::save(&run, &folder, outcome.journals);
    let ending = arguments.output.finish(&run, &folder, saved);
    outcome.failure.map_or(ending, |error| Err(http_flags::blame(error)))
}
