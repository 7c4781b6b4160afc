//! Finds the installed server programs.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{User, geteuid};

use crate::scenario::Server;

#[derive(Debug, thiserror::Error)]
#[error("{} is not installed: run scripts/install-servers, install {}, or pass {}", .0.product(), package(*.0), .0.url_flag())]
pub struct NotInstalled(Server);

fn package(server: Server) -> &'static str {
    match server {
        Server::Db => "postgresql",
        Server::Redis => "redis-server",
        Server::Rabbitmq => "rabbitmq-server",
    }
}

/// The server's main program.
pub fn find(server: Server) -> Result<PathBuf, NotInstalled> {
    let name = if server == Server::Db { "postgres" } else { package(server) };
    let candidates =
        search_path().into_iter().filter_map(|folder| std::path::absolute(folder.join(name)).ok());
    let mut usable = candidates.filter(|program| program.is_file()).filter_map(|program| match server {
        Server::Db => program.canonicalize().ok().filter(|program| runs_unprivileged(program)),
        // Debian's is a link to a program that picks its job by the name it was called with.
        Server::Redis => Some(program),
        // Packagers put wrappers on the path that switch user or folder; the real script is in `sbin`.
        Server::Rabbitmq => {
            let program = program.canonicalize().ok()?;
            let home = program.parent()?.parent()?;
            home.join("plugins").is_dir().then(|| home.join("sbin/rabbitmq-server"))
        }
    });
    usable.next().ok_or(NotInstalled(server))
}

pub(super) fn search_path() -> Vec<PathBuf> {
    if let Some(only) = env::var_os("SIMULATE_SERVER_PATH") {
        return env::split_paths(&only).collect();
    }
    let mut folders = vec![cache_folder().join("servers/bin")];
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    // Debian keeps these off the path.
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let mut postgres: Vec<PathBuf> = versions.map(|version| version.path().join("bin")).collect();
    postgres.sort();
    folders.extend(postgres.into_iter().rev());
    folders.push("/usr/lib/rabbitmq/bin".into());
    folders
}

/// Where `scripts/install-servers` installs. PostgreSQL cannot run from root's private home.
fn cache_folder() -> PathBuf {
    let own = || match geteuid().is_root() {
        true => PathBuf::from("/var/cache"),
        false => env::var_os("XDG_CACHE_HOME")
            .map_or_else(|| env::home_dir().unwrap_or_default().join(".cache"), PathBuf::from),
    };
    env::var_os("SIMULATE_CACHE").map_or_else(|| own().join("ordersim"), PathBuf::from)
}

/// Who runs a program that refuses to be root, if we are root.
pub(super) fn stand_in_user() -> Option<User> {
    geteuid().is_root().then(|| User::from_name("nobody").ok().flatten())?
}

pub(super) fn unprivileged(program: &Path) -> Command {
    let mut command = Command::new(program);
    if let Some(user) = stand_in_user() {
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }
    command
}

fn runs_unprivileged(program: &Path) -> bool {
    let status = unprivileged(program)
        .arg("--version")
        .current_dir("/")
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    status.is_ok_and(|status| status.success())
}
