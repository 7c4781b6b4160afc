//! Runs the real binary in a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_simulate");

pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        // A private PostgreSQL, which may run as another user, keeps its folder in here.
        let open = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        Self(tempfile::Builder::new().permissions(open).tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    /// With `simulate` first on its path.
    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        let path =
            format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        command
            .current_dir(self.0.path())
            .env("TMPDIR", self.0.path())
            .env("PATH", path)
            .env("XDG_STATE_HOME", self.path("state"));
        for (name, _) in
            std::env::vars().filter(|(name, _)| name.starts_with("SIMULATE_") && name.ends_with("_URL"))
        {
            command.env_remove(name);
        }
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn spawn(&self, arguments: &str) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub fn run(&self, arguments: &str) -> Finished {
        self.command(arguments).output().unwrap().into()
    }
}

/// Runs a scenario given as text, with `--json`.
pub fn simulate(scenario: &str, arguments: &str) -> Finished {
    Workspace::new().write("test.toml", scenario).run(&format!("--json {arguments} --scenario test.toml"))
}

pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let checks = serde_json::from_str::<Value>(&self.stdout).map(|json| {
            let rows = json["results"].as_array().into_iter().flatten();
            let checks = rows.flat_map(|row| {
                row["checks"].as_array().unwrap().iter().map(move |check| (&row["label"], check))
            });
            checks
                .filter(|(_, check)| check["verdict"] != "pass")
                .map(|(label, check)| format!("{label} {check}\n"))
                .collect()
        });
        assert_eq!(
            self.code,
            Some(code),
            "{}\n{}",
            checks.unwrap_or_else(|_| self.stdout.clone()),
            self.stderr
        );
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}", self.stderr))
    }

    pub fn rows(&self) -> Vec<Row> {
        self.json()["results"].as_array().unwrap().iter().cloned().map(Row).collect()
    }

    pub fn row(&self) -> Row {
        self.rows().remove(0)
    }
}

pub struct Row(pub Value);

impl Row {
    pub fn value(&self, path: &str) -> &Value {
        self.0.pointer(&format!("/{}", path.replace('.', "/"))).unwrap_or_else(|| panic!("no {path}"))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> f64 {
        self.value(path)
            .as_f64()
            .unwrap_or_else(|| panic!("{}: {path} is {}", self.0["label"], self.value(path)))
    }

    #[track_caller]
    pub fn within(&self, path: &str, range: impl std::ops::RangeBounds<f64> + std::fmt::Debug) -> &Self {
        assert!(
            range.contains(&self.get(path)),
            "{}: {path} is {}, outside {range:?}",
            self.0["label"],
            self.get(path)
        );
        self
    }

    #[track_caller]
    pub fn near(&self, path: &str, expected: f64, share: f64) -> &Self {
        let error = expected.abs() * share;
        self.within(path, expected - error..=expected + error)
    }
}
