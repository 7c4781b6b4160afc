//! The flags for a user's own service.

use anyhow::{Result, anyhow, ensure};
use clap::Args;

use super::{Ending, Failure, bad_input, print};
use crate::gate::Exit;
use crate::live;
use crate::run::LiveOptions;
use crate::run::http::{self, FaultCommand, Misdescribed};
use crate::scenario::{RowSpec, Server};

#[derive(Args)]
#[command(next_help_heading = "Your own service")]
pub struct HttpFlags {
    /// Take one order through each step, and show every request and reply
    #[arg(long)]
    pub dry_run: bool,
    /// Run a shell command during the load, such as 'due+5s: docker restart shop'
    #[arg(long, value_name = "TIME: COMMAND")]
    pub fault_command: Vec<FaultCommand>,
}

impl HttpFlags {
    /// Checks the rows against the flags, and gives them the commands' faults.
    pub fn apply(&self, rows: &mut [RowSpec], options: Option<&LiveOptions>) -> Result<()> {
        let given = [("--dry-run", self.dry_run), ("--fault-command", !self.fault_command.is_empty())];
        for row in rows {
            if let Some((flag, _)) = given.iter().find(|(_, given)| *given && !row.is_http()) {
                return Err(anyhow!("{flag} is only for the strategy `http`"));
            }
            let has_query =
                row.is_http() && row.settings.http.as_ref().is_some_and(|http| http.sql.is_some());
            ensure!(
                !has_query || options.is_some_and(|options| options.urls.contains_key(&Server::Db)),
                "http.sql needs --db-url"
            );
            row.settings.faults.extend(self.fault_command.iter().map(|command| command.fault));
            row.settings.check_limits().map_err(|invalid| anyhow!("--fault-command: {}", invalid.message))?;
        }
        Ok(())
    }
}

pub fn dry_run(rows: &[RowSpec], options: &LiveOptions) -> Ending {
    for row in rows {
        let transcript = live::block_on(http::dry_run(row, options)).map_err(blame)?;
        print(&format!("{}{transcript}\nEach step worked. One order was created and paid.", row.label))?;
    }
    Ok(Exit::Passed)
}

/// A service that answers otherwise than its scenario says is bad input.
pub fn blame(error: anyhow::Error) -> Failure {
    if error.is::<Misdescribed>() { bad_input(error) } else { error.into() }
}
