//! The flags that make a run one part of a larger one.

use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use clap::Args;
use jiff::Timestamp;

use crate::result::{Sharding, Split};
use crate::run::LiveOptions;
use crate::scenario::{RowSpec, Shard};

#[derive(Args)]
#[command(next_help_heading = "Shards")]
pub struct ShardFlags {
    /// Run one part, counted from 0; `report` merges them
    #[arg(long, value_name = "I/N", conflicts_with = "baseline")]
    shard: Option<Shard>,
    /// When live traffic starts: RFC 3339, or Unix seconds
    #[arg(long, value_name = "TIME", value_parser = start_time)]
    start_at: Option<Timestamp>,
}

fn start_time(text: &str) -> Result<Timestamp, String> {
    let at = match text.trim().parse() {
        Ok(seconds) => Timestamp::from_second(seconds),
        Err(_) => text.trim().parse(),
    };
    let at = at.map_err(|_| "write a time with its zone, such as 2027-03-01T12:00:00Z, or Unix seconds")?;
    match Duration::try_from(at.duration_since(Timestamp::now())) {
        Err(_) => Err(format!("{at} has passed")),
        Ok(wait) if wait > Duration::from_secs(86_400) => {
            Err(format!("{at} is past the limit of a day from now"))
        }
        Ok(_) => Ok(at),
    }
}

impl ShardFlags {
    pub fn start_at(&self) -> Option<SystemTime> {
        self.start_at
            .map(|at| SystemTime::UNIX_EPOCH + at.duration_since(Timestamp::UNIX_EPOCH).unsigned_abs())
    }

    /// Leaves this shard's part: of the orders on servers that the shards share, else of the rows.
    pub fn apply(&self, rows: &mut Vec<RowSpec>, live: Option<&LiveOptions>) -> Result<Option<Sharding>> {
        ensure!(
            (self.shard.is_none() && self.start_at.is_none()) || !rows.iter().any(RowSpec::is_http),
            "--shard and --start-at are only for the built-in strategies, not for `http`"
        );
        let Some(part) = self.shard else { return Ok(None) };
        let labels = rows.iter().map(|row| row.label.clone()).collect();
        let split = if live.is_some_and(|live| !live.urls.is_empty()) { Split::Orders } else { Split::Rows };
        if split == Split::Orders {
            ensure!(
                self.start_at.is_some(),
                "shards on shared servers need one --start-at, to run at the same time"
            );
            rows.iter_mut().for_each(|row| row.shard = part);
        } else {
            ensure!(
                rows.len() >= part.count as usize,
                "--shard {part}: there are more shards than rows ({}). Only --live on shared servers, with --db-url, splits a row's orders",
                rows.len()
            );
            let mut numbers = 0..;
            rows.retain(|_| numbers.next().is_some_and(|number| part.owns(number)));
        }
        Ok(Some(Sharding { part, split, start_at: self.start_at.map(|at| at.to_string()), labels }))
    }
}
