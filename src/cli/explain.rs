//! `simulate explain`

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::{Ending, bad_input, print};
use crate::gate::Exit;
use crate::ports::OrderId;
use crate::report::story::Story;
use crate::result::{EngineKind, Row, Run, Split, stored};
use crate::workload::Workload;
use crate::{names, run};

#[derive(Args)]
pub struct Arguments {
    /// The folder of a saved run
    #[arg(value_name = "DIR")]
    run: PathBuf,
    /// An order's number, such as a witness's
    order: OrderId,
    /// The row's label [default: those where the order is a witness, else all]
    #[arg(long, value_name = "LABEL")]
    row: Option<String>,
}

pub fn run(arguments: &Arguments) -> Ending {
    let run = stored::load(&arguments.run).map_err(bad_input)?;
    let tell = |row: &Row| {
        Ok(story(row, arguments).with_context(|| format!("cannot explain `{}`", row.label))?.to_string())
    };
    let stories =
        rows(&run, arguments).map_err(bad_input)?.into_iter().map(tell).collect::<Result<Vec<_>>>()?;
    print(&stories.join("\n"))?;
    Ok(Exit::Passed)
}

fn rows<'a>(run: &'a Run, Arguments { order, row: label, .. }: &Arguments) -> Result<Vec<&'a Row>> {
    let mut rows: Vec<&Row> =
        run.rows_run().filter(|row| label.as_ref().is_none_or(|label| row.label == *label)).collect();
    if let Some(label) = label.as_ref().filter(|_| rows.is_empty()) {
        bail!(names::unknown(
            "row",
            label,
            &run.rows_run().map(|row| row.label.as_str()).collect::<Vec<_>>()
        ));
    }
    let part = run.shard.as_ref().filter(|shard| shard.split == Split::Orders).map(|shard| shard.part);
    if let Some(part) = part {
        let plan = rows.first().and_then(|row| Workload::new(&row.settings).plan(*order));
        let request = plan.map_or(*order, |plan| plan.request());
        ensure!(
            part.owns(request.into()),
            "order {order} is in shard {}/{}",
            request % part.count,
            part.count
        );
    }
    let shards = part.map_or(1, |part| part.count);
    let orders = |row: &Row| row.figures.cost.orders * u64::from(shards);
    let most = rows.iter().map(|row| orders(row)).max().unwrap_or(0);
    ensure!(u64::from(*order) < most, "there is no order {order}: the run had {most}, numbered from 0");
    rows.retain(|row| u64::from(*order) < orders(row));
    let accuses = |row: &&Row| row.witnesses.iter().any(|witness| witness.order == *order);
    if rows.iter().any(accuses) {
        rows.retain(accuses);
    }
    Ok(rows)
}

fn story(row: &Row, &Arguments { order, run: ref path, .. }: &Arguments) -> Result<Story> {
    let saved = row
        .witnesses
        .iter()
        .find(|witness| witness.order == order)
        .and_then(|witness| witness.history.clone());
    let history = match saved {
        Some(history) => Some(history),
        None if row.engine == EngineKind::Live => run::read_journal(&stored::folder_of(path), row, order)?,
        None => run::replay(row, order)?,
    };
    Ok(Story::new(row, &history.context("the order was never planned")?))
}
