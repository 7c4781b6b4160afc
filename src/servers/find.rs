//! Finds the installed server programs.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{User, geteuid};

use crate::scenario::Product;

#[derive(Debug, thiserror::Error)]
#[error("{0} is not installed: run scripts/install-servers, install {package}, or pass {flag}", package = package(*.0), flag = .0.server().url_flag())]
pub struct NotInstalled(Product);

fn package(product: Product) -> &'static str {
    match product {
        Product::Postgres => "postgresql",
        Product::Mysql => "mysql-server",
        Product::Redis => "redis-server",
        Product::Rabbitmq => "rabbitmq-server",
        Product::Rocketmq => "a JDK and set ROCKETMQ_HOME",
    }
}

/// The server's main program.
pub fn find(product: Product) -> Result<PathBuf, NotInstalled> {
    let names: &[&str] = match product {
        Product::Postgres => &["postgres"],
        Product::Mysql => &["mysqld", "mariadbd"],
        Product::Redis => &["redis-server", "valkey-server"],
        Product::Rabbitmq => &["rabbitmq-server"],
        Product::Rocketmq => &["java"],
    };
    let in_folder =
        |folder: PathBuf| names.iter().filter_map(move |name| std::path::absolute(folder.join(name)).ok());
    let candidates = search_path().into_iter().flat_map(in_folder);
    let mut usable = candidates.filter(|program| program.is_file()).filter_map(|program| match product {
        Product::Postgres => program.canonicalize().ok().filter(|program| runs_unprivileged(program)),
        Product::Mysql => program.canonicalize().ok(),
        // Debian's is a link to a program that picks its job by the name it was called with.
        Product::Redis => Some(program),
        // Packagers put wrappers on the path that switch user or folder; the real script is in `sbin`.
        Product::Rabbitmq => {
            let program = program.canonicalize().ok()?;
            let home = program.parent()?.parent()?;
            home.join("plugins").is_dir().then(|| home.join("sbin/rabbitmq-server"))
        }
        Product::Rocketmq => program
            .canonicalize()
            .ok()
            .filter(|java| java.with_file_name("javac").is_file() && rocketmq_jars().is_dir()),
    });
    usable.next().ok_or(NotInstalled(product))
}

pub(super) fn rocketmq_jars() -> PathBuf {
    let home = env::var_os("ROCKETMQ_HOME").map_or_else(|| cache_folder().join("rocketmq"), PathBuf::from);
    std::path::absolute(home.join("lib")).unwrap_or(home)
}

pub(super) fn search_path() -> Vec<PathBuf> {
    if let Some(only) = env::var_os("SIMULATE_SERVER_PATH") {
        return env::split_paths(&only).collect();
    }
    let mut folders =
        ["servers/bin", "mysql/bin", "java/bin"].map(|folder| cache_folder().join(folder)).to_vec();
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    // Debian keeps these off the path.
    let versions = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let mut postgres: Vec<PathBuf> = versions.map(|version| version.path().join("bin")).collect();
    postgres.sort();
    folders.extend(postgres.into_iter().rev());
    folders.extend(["/usr/lib/rabbitmq/bin".into(), "/usr/sbin".into()]);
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
