//! Private servers: installed programs run in a fresh folder, on loopback, behind a random password.

mod find;
mod postgres;
mod rabbitmq;
mod redis;
mod sandbox;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use nix::sys::signal::Signal;
use rand::distr::{Alphanumeric, SampleString};

pub use find::{NotInstalled, find};
pub use rabbitmq::{PLUGIN_REMEDY, check_plugin};

use crate::scenario::{Scenario, Server};
use sandbox::Sandbox;

pub struct PrivateServer {
    pub server: Server,
    /// Holds the password.
    pub url: String,
    pub pid: u32,
    sandbox: Sandbox,
}

/// Where a server is to listen, and for whom.
struct Access {
    port: u16,
    password: String,
}

impl PrivateServer {
    /// Returns once the process has started, which is before it accepts connections.
    pub fn start(server: Server, settings: &Scenario, plugin: Option<&Path>) -> Result<Self> {
        let program = find(server)?;
        // PostgreSQL's backends are outside its process group; on SIGQUIT it ends them itself.
        let mut sandbox = Sandbox::new(if server == Server::Db { Signal::SIGQUIT } else { Signal::SIGKILL })?;
        let access =
            Access { port: free_port()?, password: Alphanumeric.sample_string(&mut rand::rng(), 24) };
        let (mut command, scheme_and_user, path): (Command, _, _) = match server {
            Server::Db => (
                postgres::configure(&program, &mut sandbox, &access, settings)?,
                "postgres://simulate",
                "postgres?sslmode=disable",
            ),
            Server::Redis => (redis::configure(&program, &sandbox, &access, settings)?, "redis://", "0"),
            Server::Rabbitmq => {
                (rabbitmq::configure(&program, &mut sandbox, &access, plugin)?, "amqp://simulate", "%2f")
            }
        };
        let pid = sandbox.spawn(&mut command)?.id();
        let url = format!("{scheme_and_user}:{}@127.0.0.1:{}/{path}", access.password, access.port);
        Ok(Self { server, url, pid, sandbox })
    }

    pub fn check_running(&mut self) -> Result<()> {
        match self.sandbox.newest().context("no process")?.try_wait()? {
            Some(status) => bail!(
                "the private {} stopped ({status}). Its log ends:\n{}",
                self.server.product(),
                self.sandbox.log_tail()
            ),
            None => Ok(()),
        }
    }
}

/// Below the range of outgoing connections, one of which could otherwise take it first.
fn free_port() -> Result<u16> {
    let mut candidates = std::iter::repeat_with(|| rand::random_range(10_000..32_000)).take(1000);
    candidates
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .context("no free port on 127.0.0.1")
}
