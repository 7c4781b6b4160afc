//! A private MySQL or MariaDB, with stock durability and memory settings.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;

use super::{Access, Sandbox};
use crate::scenario::Scenario;

pub fn configure(
    program: &Path,
    sandbox: &mut Sandbox,
    access: &Access,
    settings: &Scenario,
) -> Result<Command> {
    let folder = sandbox.folder().display().to_string();
    let command = |program: &Path| {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .args(["--no-defaults", &format!("--datadir={folder}/data")]);
        command.args(geteuid().is_root().then_some("--user=root"));
        command
    };
    let mut initialize = match program.ends_with("mariadbd") {
        true => {
            let mut install = command(
                &program
                    .ancestors()
                    .nth(2)
                    .context("MariaDB has no home folder")?
                    .join("bin/mariadb-install-db"),
            );
            install.arg("--skip-test-db");
            install
        }
        false => {
            let mut install = command(program);
            install.arg("--initialize");
            install
        }
    };
    ensure!(
        sandbox.spawn(&mut initialize)?.wait()?.success(),
        "MySQL could not make its data folder:\n{}",
        sandbox.log_tail()
    );

    let Access { port, password } = access;
    let setup = format!(
        "CREATE DATABASE IF NOT EXISTS simulate;\nCREATE USER IF NOT EXISTS simulate@'%' IDENTIFIED BY '{password}';\nGRANT ALL ON *.* TO simulate@'%';\n"
    );
    fs::write(sandbox.folder().join("setup.sql"), setup)?;
    let mut server = command(program);
    server.args([
        &format!("--port={port}"),
        &format!("--init-file={folder}/setup.sql"),
        &format!("--tmpdir={folder}"),
        &format!("--max-connections={}", 100 + 2 * settings.close.workers * settings.close.instances),
        // Relative to the data folder, as a socket's path must be short.
        "--socket=socket",
        "--bind-address=127.0.0.1",
        "--skip-name-resolve",
        "--performance-schema=ON",
        "--loose-performance-schema-consumer-events-statements-current=ON",
        "--loose-performance-schema-consumer-events-statements-cpu=ON",
        "--loose-mysqlx=OFF",
    ]);
    Ok(server)
}
