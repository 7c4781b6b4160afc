//! The shards of one run, checked to be all of it and joined.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Distribution, Row, Run, sum};
use crate::names::named_enum;
use crate::scenario::Shard;

named_enum! {
    Split as "way to split" { Rows = "rows", Orders = "orders" }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sharding {
    pub part: Shard,
    pub split: Split,
    pub start_at: Option<String>,
    /// Of every row of the whole run.
    pub labels: Vec<String>,
}

/// What is needed to add a shard's figures to the others'.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub histograms: BTreeMap<String, Distribution>,
    /// Its timer memory is a server's, and so includes the other shards'.
    pub shares_timer_server: bool,
}

/// Takes named things, and returns them by shard if each shard is there once.
pub fn in_order<T>(mut named: Vec<(String, T)>, shard: impl Fn(&T) -> Shard) -> Result<Vec<(String, T)>> {
    named.sort_by_key(|(_, thing)| shard(thing).index);
    for [(name, first), (other, second)] in named.array_windows() {
        let (first, second) = (shard(first), shard(second));
        ensure!(
            first.count == second.count,
            "{name} is shard {first} and {other} is shard {second}, of another run"
        );
        ensure!(first != second, "shard {first} is repeated: it is both {name} and {other}");
    }
    let count = shard(&named.first().context("there is no shard")?.1).count;
    let missing = (0..count).map(|index| Shard { index, count });
    let missing: Vec<String> = missing
        .filter(|&part| named.iter().all(|(_, thing)| shard(thing) != part))
        .map(|part| part.to_string())
        .collect();
    ensure!(missing.is_empty(), "a shard is missing: {}", missing.join(", "));
    Ok(named)
}

pub fn join(runs: Vec<(String, Run)>) -> Result<Run> {
    let sharded = runs.into_iter().map(|(name, mut run)| {
        let sharding =
            run.shard.take().with_context(|| format!("{name} is a whole run, and the others are shards"))?;
        Ok((name, (sharding, run)))
    });
    let shards = in_order(sharded.collect::<Result<_>>()?, |(sharding, _)| sharding.part)?;
    let (first_name, (plan, first)) = &shards[0];
    ensure!(!plan.labels.is_empty(), "{first_name} is damaged: it lists no rows");
    let mut whole = Run { results: Vec::new(), ..first.clone() };
    for (name, (sharding, run)) in &shards {
        if let Some(difference) = difference((plan, &whole), (sharding, run)) {
            bail!("{first_name} and {name} are not shards of one run: {difference}");
        }
        whole.interrupted |= run.interrupted;
        whole.servers.extend(run.servers.clone());
    }
    for (label, number) in plan.labels.iter().zip(0..) {
        let owners =
            shards.iter().filter(|(_, (own, _))| plan.split == Split::Orders || own.part.owns(number));
        let parts = owners.map(|(name, (_, run))| {
            let row = run.results.iter().find(|row| row.label == *label);
            Ok((name, row.with_context(|| format!("{name} lacks its row `{label}`"))?))
        });
        let row = joined_row(&parts.collect::<Result<Vec<_>>>()?, whole.interrupted)?;
        whole.results.push(Row { journal: None, ..row });
    }
    Ok(whole)
}

fn joined_row(parts: &[(&String, &Row)], interrupted: bool) -> Result<Row> {
    let ran = parts.iter().find(|(_, row)| row.skipped.is_none());
    let skipped = parts.iter().find_map(|(name, row)| Some((name, row, row.skipped.as_ref()?)));
    match (parts, skipped) {
        (_, Some((name, row, reason))) if ran.is_some() && !interrupted => {
            bail!("{name} skipped `{}`, and other shards ran it: {reason}", row.label)
        }
        (_, Some((_, &row, _))) | (&[(_, row)], _) => Ok(row.clone()),
        _ => sum::of_rows(&parts.iter().map(|part| part.1).collect::<Vec<_>>()),
    }
}

fn difference((plan, first): (&Sharding, &Run), (other_plan, other): (&Sharding, &Run)) -> Option<String> {
    let start = |plan: &Sharding| plan.start_at.clone().unwrap_or("unset".into());
    let servers = other
        .servers
        .iter()
        .filter_map(|(name, theirs)| Some((name.as_str(), first.servers.get(name)?.clone(), theirs.clone())));
    let settings = first.scenario.differences(&other.scenario);
    let heads = [
        ("the version", first.version.clone(), other.version.clone()),
        ("the engine", first.engine.to_string(), other.engine.to_string()),
        ("what is split", plan.split.to_string(), other_plan.split.to_string()),
        ("--start-at", start(plan), start(other_plan)),
    ];
    let mut all = heads
        .into_iter()
        .chain(
            settings.iter().map(|change| (change.key.as_str(), change.before.clone(), change.after.clone())),
        )
        .chain([("the list of rows", plan.labels.join("; "), other_plan.labels.join("; "))])
        .chain(servers);
    let (what, ours, theirs) = all.find(|(_, ours, theirs)| ours != theirs)?;
    Some(crate::names::printable(&format!("{what} is {ours} in one and {theirs} in the other")))
}
