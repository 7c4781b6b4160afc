//! Runs a program, and takes what it used from the operating system.

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use ordersim::result::{Run, stored};
use wait4::Wait4;

pub struct Used {
    pub code: Option<i32>,
    pub wall_s: f64,
    pub cpu_s: f64,
    pub peak_bytes: f64,
}

pub fn measure(command: &mut Command) -> Result<Used> {
    let began = Instant::now();
    let used = command.stderr(Stdio::null()).spawn()?.wait4()?;
    Ok(Used {
        code: used.status.code(),
        wall_s: began.elapsed().as_secs_f64(),
        cpu_s: (used.rusage.utime + used.rusage.stime).as_secs_f64(),
        peak_bytes: used.rusage.maxrss as f64,
    })
}

pub fn command(arguments: &str) -> Result<Command> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_simulate"));
    command.args(shlex::split(arguments).context("a quote is not closed")?).stdout(Stdio::null());
    Ok(command)
}

pub fn simulate(arguments: &str) -> Result<(Run, Used)> {
    let folder = tempfile::tempdir()?;
    let used = measure(command(arguments)?.arg("--out").arg(folder.path()))?;
    Ok((stored::load(folder.path()).with_context(|| format!("simulate exited with {:?}", used.code))?, used))
}

pub fn headings(names: &str) {
    println!("| {names} |\n|{}", "---|".repeat(names.split('|').count()));
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "**missed**" }
}
