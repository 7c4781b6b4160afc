//! A temporary folder and the processes that run in it, gone when the run ends however it ends.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::Signal;

/// Reads the latest list of process groups until its input closes, which the kernel does even
/// if we are killed. Then it ends them and removes the folder.
const JANITOR: &str = r#"
trap '' INT TERM HUP
while read -r line; do groups=$line; done
for signal in "$2" CONT; do
    for group in $groups; do kill -s "$signal" -- "-$group"; done
done
for _ in 1 2 3 4 5 6 7 8 9 10; do
    sleep 0.1
    rm -rf -- "$1" && break
done
"#;

pub struct Sandbox {
    folder: PathBuf,
    janitor: Child,
    children: Vec<Child>,
}

impl Sandbox {
    /// `stop` is the signal that makes the server exit at once.
    pub fn new(stop: Signal) -> Result<Self> {
        let owner_only = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix("simulate-")
            .permissions(owner_only)
            .tempdir()
            .context("cannot make a temporary folder")?;
        let janitor = Command::new("/bin/sh")
            .args(["-c", JANITOR, "simulate-janitor"])
            .arg(folder.path())
            .arg(stop.as_str().trim_start_matches("SIG"))
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { folder: folder.keep(), janitor, children: Vec::new() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts it in its own session, so that Ctrl-C reaches only us, and so that Linux, which
    /// shares the processors out by session, does not count it against the harness.
    pub fn spawn(&mut self, command: &mut Command) -> Result<&mut Child> {
        let log = File::options().create(true).append(true).open(self.folder.join("log"))?;
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // A command that is started again has this hook twice, and the second call fails.
        // SAFETY: `setsid` is async-signal-safe and touches no memory.
        unsafe { command.pre_exec(|| nix::unistd::setsid().map(drop).or(Ok(()))) };
        let child =
            command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        self.children.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        self.children.push(child);
        let groups: Vec<String> = self.children.iter().map(|child| child.id().to_string()).collect();
        writeln!(self.janitor.stdin.as_ref().context("the janitor has no input")?, "{}", groups.join(" "))?;
        self.newest().context("no process was started")
    }

    pub fn newest(&mut self) -> Option<&mut Child> {
        self.children.last_mut()
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read(self.folder.join("log")).unwrap_or_default();
        String::from_utf8_lossy(&log[log.len().saturating_sub(1500)..]).trim().into()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes the janitor's input first, which sets it to work.
        for child in [&mut self.janitor].into_iter().chain(&mut self.children) {
            child.wait().ok();
        }
    }
}
