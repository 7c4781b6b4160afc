//! `simulate validate`

use anyhow::Result;
use clap::Args;

use super::output_flags::OutputFlags;
use super::progress::Progress;
use super::scenario_flags::{Planned, ScenarioFlags};
use super::server_flags::ServerFlags;
use super::{Ending, bad_input, note};
use crate::gate::{self, Exit};
use crate::report::{self, Table};
use crate::result::{EngineKind, Row, Run, side_by_side};
use crate::run::{self, LiveOptions, Observer, Outcome};
use crate::study::validate::{compare, is_usable};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioFlags,
    /// How many times to run it live; their range is allowed for
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    runs: u32,
    /// Live, load the backlog in bulk instead of waiting out the timeout
    #[arg(long)]
    skip_ahead: bool,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    servers: ServerFlags,
}

pub fn run(arguments: &Arguments) -> Ending {
    let options =
        LiveOptions { skip_ahead: arguments.skip_ahead, ..arguments.servers.options().map_err(bad_input)? };
    let planned = arguments
        .scenario
        .plan("quick", options.db_kind())
        .and_then(Planned::without_http)
        .and_then(|planned| planned.admitted(Some(&options)))
        .map_err(bad_input)?;
    let folder = arguments.output.claim().map_err(bad_input)?;
    let progress = Progress::start(planned.rows.len(), true, None)?;
    let judged = |engine, outcome: Outcome| -> Result<Run> {
        outcome.failure.map_or(Ok(()), Err)?;
        let mut run = Run {
            interrupted: progress.is_interrupted(),
            servers: outcome.servers,
            results: outcome.rows.into_iter().map(|row| Row { journal: None, ..row }).collect(),
            ..planned.empty_run(engine)
        };
        gate::judge(&mut run);
        Ok(run)
    };
    let model = judged(EngineKind::Model, run::run_model(&planned.rows, &progress)?)?;
    let once =
        |_| judged(EngineKind::Live, run::run_live(&planned.rows, &options, folder.path(), &progress)?);
    let mut live = (0..arguments.runs).map(once).collect::<Result<Vec<Run>>>()?;
    let interrupted = progress.is_interrupted();
    drop(progress);

    let (table, exit) = errors(&model, &live);
    let both = side_by_side(vec![("model".into(), model), ("live".into(), live.remove(0))]);
    let saved =
        report::save(&both, &folder, Vec::new()).and_then(|()| folder.write("validation.csv", table.csv()?));
    let verdict = match exit {
        Exit::Passed => "AGREES: the model is within its tolerances",
        Exit::Failed => "MISSES: the model is outside its tolerances",
        _ => "INCONCLUSIVE: there was not enough from real servers to compare with",
    };
    let text = format!(
        "{verdict}\nscenario {} · live runs: {}\n\n{}",
        planned.name,
        arguments.runs,
        report::terminal::grid(&table, 3)
    );
    arguments.output.tell(&both, text, &folder, saved)?;
    Ok(if interrupted { Exit::Interrupted } else { exit })
}

fn errors(model: &Run, live: &[Run]) -> (Table, Exit) {
    let headings = ["", "figure", "", "model", "live", "live range", "error"].map(String::from).into();
    let (mut rows, mut verdicts, mut stalled) = (Vec::new(), Vec::new(), false);
    for (index, row) in model.results.iter().enumerate() {
        let runs: Vec<&Row> =
            live.iter().map(|run| &run.results[index]).filter(|row| is_usable(row)).collect();
        if runs.is_empty() {
            let skipped = live[0].results[index].skipped.clone();
            stalled |= skipped.is_none();
            note(&format!(
                "{}: not compared: {}",
                row.label,
                skipped.as_deref().unwrap_or("the harness fell behind in every live run")
            ));
            continue;
        }
        for comparison in compare(row, &runs) {
            verdicts.extend(comparison.agrees);
            rows.push([row.label.clone()].into_iter().chain(comparison.cells()).collect());
        }
    }
    let exit = match verdicts.contains(&false) {
        _ if stalled || verdicts.is_empty() => Exit::Inconclusive,
        true => Exit::Failed,
        false => Exit::Passed,
    };
    (Table { headings, rows }, exit)
}
