//! `simulate list`

use anyhow::Result;

use super::{Ending, print};
use crate::gate::Exit;
use crate::scenario::{Layer, Layers, builtin};
use crate::strategy;

pub fn run() -> Ending {
    let strategies: Vec<(&str, String)> =
        strategy::ALL.iter().map(|strategy| (strategy.name, strategy.summary.into())).collect();
    let describe = |(name, text)| Ok((name, Layers(vec![Layer::parse(name, text)?]).scenario()?.description));
    let scenarios = builtin::all().into_iter().map(describe).collect::<Result<Vec<_>>>()?;
    print(
        &[section("Strategies (--strategy)", &strategies), section("Scenarios (--scenario)", &scenarios)]
            .join("\n"),
    )?;
    Ok(Exit::Passed)
}

fn section(title: &str, entries: &[(&str, String)]) -> String {
    let width = entries.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let lines: Vec<String> =
        entries.iter().map(|(name, summary)| format!("  {name:width$}  {summary}\n")).collect();
    format!("{title}\n{}", lines.concat())
}
