//! Faults on a user's service, by commands from the command line. A scenario file never runs one.

use std::process::Stdio;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;

use super::order::Buyers;
use crate::audit::Moment;
use crate::http::Values;
use crate::scenario::{Fault, Schedule};
use crate::time::{MINUTE, MS};

#[derive(Clone)]
pub struct FaultCommand {
    pub fault: Fault,
    text: String,
}

impl FromStr for FaultCommand {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let (at, text) = typed
            .split_once(':')
            .filter(|(_, text)| !text.trim().is_empty())
            .ok_or("write TIME: COMMAND, such as 'due+5s: docker restart shop'")?;
        Ok(Self {
            fault: format!("command at {}", at.trim().trim_start_matches("at ")).parse()?,
            text: text.trim().into(),
        })
    }
}

/// `known` is an order whose status shows when the service is back.
pub async fn run_all(
    commands: &[FaultCommand],
    schedule: &Schedule,
    buyers: &Buyers,
    known: &Values,
) -> Result<()> {
    let clock = &buyers.clock;
    let run = async |(index, FaultCommand { fault, text }): (usize, &FaultCommand)| {
        let note = |moment| buyers.audit().fault(index, moment, clock.now());
        clock.sleep_until(fault.start(schedule)).await;
        note(Moment::Began);
        let mut shell = tokio::process::Command::new("/bin/sh");
        shell.args(["-c", text]).stdin(Stdio::null()).stdout(std::io::stderr()).kill_on_drop(true);
        let status = clock
            .by(clock.now() + 10 * MINUTE, shell.status())
            .await
            .with_context(|| format!("the {fault} did not end in ten minutes"))??;
        ensure!(status.success(), "the {fault} failed ({status})");
        note(Moment::Ended);
        // One command may stop the service and a later one start it.
        let last = commands.iter().map(|other| other.fault.start(schedule)).fold(clock.now(), Ord::max);
        while let Err(failure) = buyers.service.read(known).await {
            ensure!(
                clock.now() < last + 5 * MINUTE,
                "the service was not back five minutes after the {fault}: {failure}"
            );
            clock.sleep(100 * MS).await;
        }
        note(Moment::Back);
        Ok(())
    };
    try_join_all(commands.iter().enumerate().map(run)).await.map(drop)
}
