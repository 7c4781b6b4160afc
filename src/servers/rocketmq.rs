//! A private RocketMQ broker, with no name server or proxy, listening on loopback only.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::find::rocketmq_jars;
use super::{Access, Sandbox};
use crate::scenario::Scenario;

pub fn configure(java: &Path, sandbox: &Sandbox, access: &Access, settings: &Scenario) -> Result<Command> {
    let folder = sandbox.folder();
    let wanted: String =
        settings.rocketmq.broker_settings().map(|(_, name, value)| format!("{name}={value}\n")).concat();
    let config = format!(
        "{wanted}listenPort={}\nbindAddress=127.0.0.1\nbrokerIP1=127.0.0.1\nbrokerIP2=127.0.0.1\nbrokerName=simulate\n",
        access.port
    );
    fs::write(folder.join("broker.conf"), config)?;
    fs::write(folder.join("Broker.java"), include_str!("Broker.java"))?;

    let mut command = Command::new(java);
    command.env_clear().env("ROCKETMQ_HOME", folder).arg("-cp").arg(rocketmq_jars().join("*"));
    // Its store and logs go under the user's home.
    command.args(["user.home", "java.io.tmpdir"].map(|name| format!("-D{name}={}", folder.display())));
    // The optimising compiler would take a core for the first minute, and the run is shorter than that.
    command.args([
        "-Xmx1g",
        "-XX:-UsePerfData",
        "-XX:TieredStopAtLevel=1",
        "-Djava.net.preferIPv4Stack=true",
    ]);
    for package in ["java.nio", "sun.nio.ch", "jdk.internal.ref", "java.lang", "java.util"] {
        command.arg(format!("--add-opens=java.base/{package}=ALL-UNNAMED"));
    }
    command.args(["Broker.java", "-c", "broker.conf"]);
    Ok(command)
}
