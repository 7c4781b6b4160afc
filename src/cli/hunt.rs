//! `simulate hunt`

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, anyhow};
use clap::Args;

use super::progress::Progress;
use super::scenario_flags::{Planned, ScenarioFlags};
use super::{Ending, bad_input, print};
use crate::gate::Exit;
use crate::report::Folder;
use crate::result::format::count;
use crate::run::{Observer, Phase};
use crate::scenario::RowSpec;
use crate::study::hunt::{self, Find, ORDERS};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    scenario: ScenarioFlags,
    /// How many schedules to try on each design
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    schedules: u64,
    /// Where to save what is found [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Ending {
    if let Some(flag) = arguments.scenario.first_about_load() {
        return Err(bad_input(anyhow!("{flag} does not apply: a hunt makes its own traffic and faults")));
    }
    let mut designs =
        arguments.scenario.plan("standard", None).and_then(Planned::without_http).map_err(bad_input)?.rows;
    // Rows that differ only in their faults are one design.
    designs.retain(|design| {
        design.settings.faults.is_empty() || design.swept.iter().all(|swept| swept.key != "faults")
    });
    if designs.is_empty() {
        return Err(bad_input(anyhow!("a sweep over faults does not apply: a hunt makes its own")));
    }
    let folder = Folder::claim(arguments.out.as_deref(), true).map_err(bad_input)?;
    let progress = Progress::start(designs.len(), false, None)?;
    let (mut lines, mut exit) = (Vec::new(), Exit::Passed);
    for design in designs.iter().take_while(|_| !progress.is_interrupted()) {
        if let Some(reason) = crate::run::objection(design) {
            lines.push(format!("{}: skipped: {reason}", design.label));
            continue;
        }
        let tried = AtomicU64::new(0);
        let go_on = || {
            let done = tried.fetch_add(1, Ordering::Relaxed);
            progress.progress(&design.label, Phase::Measuring(done as f64 / arguments.schedules as f64));
            !progress.is_interrupted()
        };
        lines.push(match hunt::hunt(design, arguments.schedules, &go_on)? {
            Some(find) => {
                exit = Exit::Violation;
                save(design, &find, &folder)?
            }
            None => format!(
                "{}: no violation in {} schedules of {ORDERS} orders",
                design.label,
                count(tried.into_inner())
            ),
        });
        progress.progress(&design.label, Phase::Done);
    }
    let interrupted = progress.is_interrupted();
    drop(progress);
    print(&format!("model engine (virtual time)\n{}", lines.join("\n")))?;
    Ok(if interrupted { Exit::Interrupted } else { exit })
}

/// Writes a scenario that replays the find, and says what it is.
fn save(design: &RowSpec, Find { violation, schedule, trial }: &Find, folder: &Folder) -> Result<String> {
    let faults: Vec<String> = trial.faults.iter().map(ToString::to_string).collect();
    let faults = if faults.is_empty() { "no fault".into() } else { faults.join("; ") };
    let orders = if trial.orders == 1 { "1 order".into() } else { format!("{} orders", trial.orders) };
    let mut scenario = trial.spec(design).settings;
    scenario.strategies = vec![design.strategy.into()];
    scenario.description = format!("{}: {} with {orders} and {faults}", design.label, violation.words());

    let mut names = (1..).map(|number| format!("hunt-{number}.toml"));
    let name = names.find(|name| !folder.path().join(name).exists()).expect("the numbers do not end");
    folder.write(&name, toml::to_string(&scenario)?)?;
    let path = folder.path().join(name).display().to_string();
    Ok(format!(
        "{}, from schedule {}\n  simulate --scenario {}",
        scenario.description,
        count(*schedule),
        shlex::try_quote(&path)?
    ))
}
