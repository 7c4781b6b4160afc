//! Private servers: installed programs run in a fresh folder, on loopback, behind a random password.

mod find;
mod mysql;
mod postgres;
mod rabbitmq;
mod redis;
mod relay;
mod rocketmq;
mod sandbox;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::distr::{Alphanumeric, SampleString};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

pub use find::find;
pub use rabbitmq::{PLUGIN_REMEDY, check_plugin};
pub use relay::Relay;

use crate::scenario::{Product, Scenario};
use sandbox::Sandbox;

pub struct PrivateServer {
    pub product: Product,
    /// Holds the password.
    pub url: String,
    pub pid: u32,
    command: Command,
    /// The processes of its last life.
    killed: Vec<u32>,
    sandbox: Sandbox,
}

/// Where a server is to listen, and for whom.
struct Access {
    port: u16,
    password: String,
}

impl PrivateServer {
    /// Returns once the process has started, which is before it accepts connections.
    pub fn start(product: Product, settings: &Scenario, plugin: Option<&Path>) -> Result<Self> {
        let program = find(product)?;
        // PostgreSQL's backends are outside its process group; on SIGQUIT it ends them itself.
        let mut sandbox =
            Sandbox::new(if product == Product::Postgres { Signal::SIGQUIT } else { Signal::SIGKILL })?;
        let access =
            Access { port: free_port()?, password: Alphanumeric.sample_string(&mut rand::rng(), 24) };
        let (mut command, scheme_and_user, path): (Command, _, _) = match product {
            Product::Mysql => (
                mysql::configure(&program, &mut sandbox, &access, settings)?,
                "mysql://simulate",
                "simulate?ssl-mode=disabled",
            ),
            Product::Rocketmq => {
                (rocketmq::configure(&program, &sandbox, &access, settings)?, "rocketmq://", "")
            }
            Product::Postgres => (
                postgres::configure(&program, &mut sandbox, &access, settings)?,
                "postgres://simulate",
                "postgres?sslmode=disable",
            ),
            Product::Redis => (redis::configure(&program, &sandbox, &access, settings)?, "redis://", "0"),
            Product::Rabbitmq => (
                rabbitmq::configure(&program, &mut sandbox, &access, settings, plugin)?,
                "amqp://simulate",
                "simulate",
            ),
        };
        let pid = sandbox.spawn(&mut command)?.id();
        let url = format!("{scheme_and_user}:{}@127.0.0.1:{}/{path}", access.password, access.port);
        Ok(Self { product, url, pid, command, killed: Vec::new(), sandbox })
    }

    pub fn crash(&mut self) -> Result<()> {
        self.killed = self.signal_all(Signal::SIGKILL)?;
        self.sandbox.newest().context("no process")?.wait()?;
        Ok(())
    }

    pub fn restart(&mut self) -> Result<()> {
        // PostgreSQL refuses to start while any process of the old one still holds its shared memory.
        let is_dying = |process: &sysinfo::Process| {
            self.killed.contains(&process.pid().as_u32()) && process.status() != ProcessStatus::Zombie
        };
        let give_up = Instant::now() + Duration::from_secs(10);
        while processes()?.processes().values().any(is_dying) && Instant::now() < give_up {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.pid = self.sandbox.spawn(&mut self.command)?.id();
        Ok(())
    }

    pub fn set_paused(&mut self, paused: bool) -> Result<()> {
        self.signal_all(if paused { Signal::SIGSTOP } else { Signal::SIGCONT }).map(drop)
    }

    /// Signals the server and its descendants, since PostgreSQL's leave its process group.
    fn signal_all(&mut self, signal: Signal) -> Result<Vec<u32>> {
        self.check_running()?;
        let send = |pid: u32, signal| kill(Pid::from_raw(pid as i32), signal);
        // So that it starts no child while they are being listed.
        send(self.pid, Signal::SIGSTOP)?;
        let (system, mut family, mut signalled) = (processes()?, vec![self.pid], Vec::new());
        while let Some(parent) = family.pop() {
            let children = system
                .processes()
                .values()
                .filter(|process| process.parent().is_some_and(|pid| pid.as_u32() == parent));
            family.extend(children.map(|child| child.pid().as_u32()));
            // A child may have ended since.
            send(parent, signal).ok();
            signalled.push(parent);
        }
        Ok(signalled)
    }

    pub fn check_running(&mut self) -> Result<()> {
        match self.sandbox.newest().context("no process")?.try_wait()? {
            Some(status) => bail!(
                "the private {} stopped ({status}). Its log ends:\n{}",
                self.product,
                self.sandbox.log_tail()
            ),
            None => Ok(()),
        }
    }
}

fn processes() -> Result<System> {
    let mut system = System::new().map_err(|error| anyhow!("cannot list processes: {error}"))?;
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    Ok(system)
}

/// Below the range of outgoing connections, one of which could otherwise take it first.
fn free_port() -> Result<u16> {
    let mut candidates = std::iter::repeat_with(|| rand::random_range(10_000..32_000)).take(1000);
    candidates
        // RocketMQ also listens two below its port.
        .find(|&port| {
            [port, port - 2].iter().all(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        })
        .context("no free port on 127.0.0.1")
}
