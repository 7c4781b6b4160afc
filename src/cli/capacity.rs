//! `simulate capacity`

use anyhow::{Context, anyhow};
use clap::Args;

use super::compare::replay_command;
use super::gate_flags::GateFlags;
use super::progress::Progress;
use super::scenario_flags::{Planned, ScenarioFlags};
use super::server_flags::ServerFlags;
use super::{Ending, bad_input, note, print};
use crate::gate::Exit;
use crate::report::{self, Folder};
use crate::result::{EngineKind, Row, Run};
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
    /// Where to save the trials and their plots [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<std::path::PathBuf>,
    /// Replace an earlier run in --out
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    servers: ServerFlags,
}

pub fn run(arguments: &Arguments) -> Ending {
    if let Some(flag) = arguments.servers.first_given().filter(|_| !arguments.live) {
        return Err(bad_input(anyhow!(
            "{flag} needs --live; without it the model runs and no server is used"
        )));
    }
    let live = arguments.live.then(|| arguments.servers.options()).transpose().map_err(bad_input)?;
    let planned = arguments
        .scenario
        .plan("quick", live.as_ref().and_then(LiveOptions::db_kind))
        .and_then(Planned::without_http);
    let planned = planned
        .and_then(|planned| planned.gated(&GateFlags::with_thresholds(&arguments.threshold)))
        .map_err(bad_input)?;
    for row in &planned.rows {
        if row.swept.iter().any(|swept| swept.key == "load.qps") {
            return Err(bad_input(anyhow!("load.qps cannot be swept: it is what is searched for")));
        }
        live.iter().try_for_each(|options| options.admit(&row.settings)).map_err(bad_input)?;
    }
    let folder = Folder::claim(arguments.out.as_deref(), arguments.force).map_err(bad_input)?;
    // A search takes about eight trials.
    let progress = Progress::start(8 * planned.rows.len(), arguments.live, None)?;
    let engine = if arguments.live { EngineKind::Live } else { EngineKind::Model };
    let mut all =
        Run { scenario_name: planned.name, command: replay_command(), ..Run::new(engine, planned.scenario) };

    let (mut lines, mut exit) =
        (vec![format!("{engine} engine · scenario {}", all.scenario_name)], Exit::Inconclusive);
    for design in &planned.rows {
        let found = Capacity::search(design, |spec| {
            let rows = std::slice::from_ref(spec);
            let mut outcome = match &live {
                Some(options) => run::run_live(rows, options, folder.path(), &progress)?,
                None => run::run_model(rows, &progress)?,
            };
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
    print(&lines.join("\n"))?;
    report::save(&all, &folder, Vec::new())?;
    note(&format!("\nreport: {}", folder.path().join(report::PAGE).display()));
    Ok(if all.interrupted { Exit::Interrupted } else { exit })
}
