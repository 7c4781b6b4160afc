//! `simulate capacity`

use anyhow::{Context, anyhow};
use clap::Args;

use super::gate_flags::GateFlags;
use super::output_flags::OutputFlags;
use super::progress::Progress;
use super::scenario_flags::{Planned, ScenarioFlags};
use super::server_flags::ServerFlags;
use super::{Ending, bad_input};
use crate::gate::Exit;
use crate::report;
use crate::result::{EngineKind, Row};
use crate::run::{self, LiveOptions, Observer};
use crate::study::capacity::Capacity;

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioFlags,
    /// A rate holds only if this does, such as 'latency_ms.p99 < 250ms'
    #[arg(long, value_name = "RULE")]
    threshold: Vec<String>,
    /// Use real servers in place of the model
    #[arg(long)]
    live: bool,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    servers: ServerFlags,
}

pub fn run(arguments: &Arguments) -> Ending {
    let live = arguments.servers.options_if(arguments.live, &[]).map_err(bad_input)?;
    let planned = arguments
        .scenario
        .plan("quick", live.as_ref().and_then(LiveOptions::db_kind))
        .and_then(Planned::without_http)
        .and_then(|planned| planned.admitted(live.as_ref()));
    let planned = planned
        .and_then(|planned| planned.gated(&GateFlags::with_thresholds(&arguments.threshold)))
        .map_err(bad_input)?;
    if planned.rows.iter().flat_map(|row| &row.swept).any(|swept| swept.key == "load.qps") {
        return Err(bad_input(anyhow!("load.qps cannot be swept: it is what is searched for")));
    }
    let folder = arguments.output.claim().map_err(bad_input)?;
    // A search takes about eight trials.
    let progress = Progress::start(8 * planned.rows.len(), arguments.live, None)?;
    let engine = if arguments.live { EngineKind::Live } else { EngineKind::Model };
    let mut all = planned.empty_run(engine);

    let (mut lines, mut exit) =
        (vec![format!("{engine} engine · scenario {}", all.scenario_name)], Exit::Inconclusive);
    for design in &planned.rows {
        let found = Capacity::search(design, |spec| {
            let mut outcome =
                run::run_rows(std::slice::from_ref(spec), live.as_ref(), folder.path(), &progress)?;
            all.servers.append(&mut outcome.servers);
            Ok(Row { journal: None, ..outcome.rows.pop().context("the trial gave no row")? })
        })?;
        exit = match found.highest_held() {
            None if found.trials.iter().any(|row| row.skipped.is_none()) => Exit::Failed,
            Some(_) if exit == Exit::Inconclusive => Exit::Passed,
            _ => exit,
        };
        lines.push(format!("{}: {}", design.label, found.summary()));
        all.results.extend(found.trials);
    }
    all.interrupted = progress.is_interrupted();
    drop(progress);
    arguments.output.tell(&all, lines.join("\n"), &folder, report::save(&all, &folder, Vec::new()))?;
    Ok(if all.interrupted { Exit::Interrupted } else { exit })
}
