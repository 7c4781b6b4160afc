//! What a hunt tried and found, in a form that its shards can be merged from.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::hunt::Find;
use crate::result::shards::in_order;
use crate::result::{FORMAT, VERSION};
use crate::scenario::{RowSpec, Scenario, Shard};

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub version: String,
    pub shard: Shard,
    pub scenario: Scenario,
    /// Of the whole hunt, for each design.
    pub schedules: u64,
    pub interrupted: bool,
    pub designs: Vec<Design>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Design {
    pub label: String,
    pub skipped: Option<String>,
    pub tried: u64,
    pub found: Option<Found>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    pub schedule: u64,
    /// Replays it.
    pub scenario: Scenario,
}

impl Found {
    pub fn new(design: &RowSpec, Find { violation, schedule, trial }: Find) -> Self {
        let faults: Vec<String> = trial.faults.iter().map(ToString::to_string).collect();
        let faults = if faults.is_empty() { "no fault".into() } else { faults.join("; ") };
        let orders = if trial.orders == 1 { "1 order".into() } else { format!("{} orders", trial.orders) };
        let scenario = Scenario {
            strategies: vec![design.strategy.into()],
            description: format!("{}: {} with {orders} and {faults}", design.label, violation.words()),
            ..trial.spec(design).settings
        };
        Self { schedule, scenario }
    }
}

impl Record {
    pub fn new(scenario: Scenario, schedules: u64, shard: Shard) -> Self {
        let version = VERSION.into();
        Self { format: FORMAT, version, shard, scenario, schedules, interrupted: false, designs: Vec::new() }
    }

    /// The find from the lowest schedule stands, as in one process.
    pub fn join(records: Vec<(String, Self)>) -> Result<Self> {
        let mut records = in_order(records, |record| record.shard)?;
        let (first, mut whole) = records.remove(0);
        for (name, record) in records {
            let changed = whole.scenario.differences(&record.scenario).pop().map(|change| change.key);
            let difference = changed
                .or((whole.version != record.version).then(|| "the version".into()))
                .or((whole.schedules != record.schedules).then(|| "--schedules".into()));
            ensure!(
                difference.is_none(),
                "{first} and {name} are not shards of one hunt: {} differs",
                difference.unwrap_or_default()
            );
            whole.interrupted |= record.interrupted;
            for part in record.designs {
                match whole.designs.iter_mut().find(|all| all.label == part.label) {
                    Some(all) => {
                        all.tried += part.tried;
                        all.found =
                            all.found.take().into_iter().chain(part.found).min_by_key(|found| found.schedule);
                    }
                    // An interrupted shard did not reach it.
                    None => whole.designs.push(part),
                }
            }
        }
        Ok(Self { shard: Shard::WHOLE, ..whole })
    }
}
