//! A private PostgreSQL, with stock durability and memory settings.

use std::fs;
use std::os::unix::fs::chown;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::find::{stand_in_user, unprivileged};
use super::{Access, Sandbox};
use crate::scenario::Scenario;

pub fn configure(
    program: &Path,
    sandbox: &mut Sandbox,
    access: &Access,
    settings: &Scenario,
) -> Result<Command> {
    let password_file = sandbox.folder().join("password");
    fs::write(&password_file, &access.password)?;
    if let Some(user) = stand_in_user() {
        for path in [sandbox.folder(), &password_file] {
            chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
    }
    let mut initdb = unprivileged(&program.with_file_name("initdb"));
    initdb.args([
        "-D",
        "data",
        "-U",
        "simulate",
        "-A",
        "scram-sha-256",
        "-E",
        "UTF8",
        "--pwfile=password",
        "--no-locale",
        "--no-sync",
    ]);
    // A server in use recycles its log segments. A new one must make each, and stalls while it does.
    initdb.arg("--wal-segsize=1");
    let status = sandbox.spawn(initdb.env_clear())?.wait()?;
    ensure!(status.success(), "PostgreSQL's initdb failed:\n{}", sandbox.log_tail());

    let mut command = unprivileged(program);
    command.env_clear().env("LC_ALL", "C").args(["-D", "data"]);
    for setting in [
        &format!("port={}", access.port),
        &format!("max_connections={}", 100 + 2 * settings.close.workers * settings.close.instances),
        "listen_addresses=127.0.0.1",
        // The stock size, which initdb would shrink with the segments.
        "max_wal_size=1GB",
        "unix_socket_directories=",
        "shared_preload_libraries=pg_stat_statements",
        // In the data folder, so that nothing outlives it.
        "dynamic_shared_memory_type=mmap",
    ] {
        command.args(["-c", setting]);
    }
    Ok(command)
}
