//! A private RabbitMQ node with its own port mapper, so that it meets no other node.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::find::search_path;
use super::{Access, Sandbox, free_port};
use crate::scenario::Scenario;

const PLUGIN: &str = "rabbitmq_delayed_message_exchange";

pub const PLUGIN_REMEDY: &str = "the delayed-message plugin is missing: download its .ez from \
    https://github.com/rabbitmq/rabbitmq-delayed-message-exchange/releases and pass --rabbitmq-plugin FILE";

/// The plugin's real path, if this is its `.ez` archive or an unpacked folder.
pub fn check_plugin(path: &Path) -> Result<PathBuf> {
    let real = path.canonicalize().with_context(|| format!("cannot open the plugin {}", path.display()))?;
    let archive = real.is_file() && real.extension().is_some_and(|extension| extension == "ez");
    let unpacked = real.join(format!("ebin/{PLUGIN}.app")).is_file();
    ensure!(
        archive || unpacked,
        "{} is neither the plugin's .ez file nor a folder with ebin/{PLUGIN}.app",
        path.display()
    );
    Ok(real)
}

pub fn configure(
    program: &Path,
    sandbox: &mut Sandbox,
    access: &Access,
    settings: &Scenario,
    plugin: Option<&Path>,
) -> Result<Command> {
    let folder = sandbox.folder().to_owned();
    let home = program.ancestors().nth(2).context("RabbitMQ has no home folder")?;
    let Access { port, password } = access;
    let config = format!(
        "listeners.tcp.default = 127.0.0.1:{port}\ndefault_vhost = simulate\ndefault_user = simulate\ndefault_pass = {password}\nlog.console.level = warning\n"
    );
    let limit = settings
        .rabbitmq
        .memory_limit
        .map(|limit| format!("vm_memory_high_watermark.absolute = {}\n", limit.0));
    fs::write(folder.join("rabbitmq.conf"), config + &limit.unwrap_or_default())?;
    fs::write(folder.join("enabled_plugins"), format!("[{}].", plugin.map_or("", |_| PLUGIN)))?;
    let extra_plugins = folder.join("plugins");
    fs::create_dir(&extra_plugins)?;
    if let Some(plugin) = plugin {
        let name = if plugin.is_dir() {
            PLUGIN.as_ref()
        } else {
            plugin.file_name().context("the plugin has no name")?
        };
        symlink(plugin, extra_plugins.join(name))?;
    }

    // The Erlang installed beside the broker is the one it was built for.
    let beside = home.ancestors().nth(2).map(|prefix| prefix.join("bin"));
    let path =
        env::join_paths(beside.into_iter().chain(search_path()).chain(["/usr/bin".into(), "/bin".into()]))?;
    let mapper_port = free_port()?.to_string();
    let command = |program: &Path| {
        let mut command = Command::new(program);
        command.env_clear().env("PATH", &path).env("HOME", &folder).env("LANG", "C.UTF-8");
        command.env("ERL_EPMD_PORT", &mapper_port).env("ERL_EPMD_ADDRESS", "127.0.0.1");
        command
    };
    sandbox.spawn(&mut command("epmd".as_ref()))?;

    let mut broker = command(program);
    broker.envs([
        ("ERL_AFLAGS", "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"),
        ("RABBITMQ_NODENAME", "simulate@localhost"),
        ("RABBITMQ_DIST_PORT", &free_port()?.to_string()),
        ("RABBITMQ_LOGS", "-"),
        // Makes the start script become the broker, so that the process id is the broker's.
        ("RUNNING_UNDER_SYSTEMD", "true"),
    ]);
    broker.env("RABBITMQ_PLUGINS_DIR", env::join_paths([home.join("plugins"), extra_plugins])?);
    for (variable, name) in [
        ("RABBITMQ_CONF_ENV_FILE", "rabbitmq-env.conf"),
        ("RABBITMQ_CONFIG_FILE", "rabbitmq.conf"),
        ("RABBITMQ_CONFIG_FILES", "conf.d"),
        ("RABBITMQ_ADVANCED_CONFIG_FILE", "advanced.config"),
        ("RABBITMQ_ENABLED_PLUGINS_FILE", "enabled_plugins"),
        ("RABBITMQ_MNESIA_BASE", "data"),
        ("RABBITMQ_LOG_BASE", "logs"),
    ] {
        broker.env(variable, folder.join(name));
    }
    Ok(broker)
}
