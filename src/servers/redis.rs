//! A private Redis, with expiry events on.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{Access, Sandbox};
use crate::scenario::{Persistence, Scenario};

pub fn configure(program: &Path, sandbox: &Sandbox, access: &Access, settings: &Scenario) -> Result<Command> {
    let (Access { port, password }, redis) = (access, &settings.redis);
    let persistence = match redis.persistence {
        Persistence::Rdb => "",
        Persistence::Aof => "appendonly yes",
        Persistence::None => "save \"\"",
    };
    let config = format!(
        "bind 127.0.0.1\nport {port}\nrequirepass {password}\nnotify-keyspace-events Ex\nhz {}\nactive-expire-effort {}\n{persistence}\n",
        redis.hz, redis.effort
    );
    let file = sandbox.folder().join("redis.conf");
    fs::write(&file, config)?;
    let mut command = Command::new(program);
    command.arg(file);
    Ok(command)
}
