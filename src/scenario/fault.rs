//! A fault as people write it, such as `crash closer at due+5m for 30s`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::units::{Offset, Span, as_text};
use super::{Schedule, Server};
use crate::names::{self, named_enum};
use crate::time::{MS, Micros};

named_enum! {
    /// `Command` is the record of a `--fault-command`, without its text.
    FaultKind as "fault" { Crash = "crash", Pause = "pause", Cut = "cut", Command = "command" }
}

named_enum! {
    /// One of the shop's two kinds of process.
    Role as "role" { Shop = "shop", Closer = "closer" }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Target {
    Process(Role),
    Server(Server),
}

impl Target {
    /// The shop, its closer, and these servers.
    pub fn with(servers: &[Server]) -> Vec<Self> {
        let processes = Role::ALL.iter().copied().map(Self::Process);
        processes.chain(servers.iter().copied().map(Self::Server)).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Process(role) => role.name(),
            Self::Server(server) => server.name(),
        }
    }

    pub fn server(self) -> Option<Server> {
        match self {
            Self::Process(_) => None,
            Self::Server(server) => Some(server),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value", into = "String")]
pub struct Fault {
    pub kind: FaultKind,
    pub target: Target,
    /// `at` counts from the first measured deadline and its grace, not from time zero.
    pub from_due: bool,
    pub at: Offset,
    pub length: Span,
}

impl Fault {
    pub fn start(&self, schedule: &Schedule) -> Micros {
        self.at.0 + if self.from_due { schedule.closing().start } else { 0 }
    }

    pub fn command(from_due: bool, at: Offset) -> Self {
        Self { kind: FaultKind::Command, target: Target::Process(Role::Shop), from_due, at, length: Span(MS) }
    }

    /// Whether a request to this target may fail because of it.
    pub fn can_fail(&self, target: Target) -> bool {
        self.target == target || (self.target.server().is_none() && self.kind == FaultKind::Cut)
    }
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let words: Vec<&str> = lower.split_whitespace().collect();
        let form = || format!("`{text}` is not a fault such as \"crash closer at 35m for 30s\"");
        if let ["command", "at", at @ ..] = words.as_slice() {
            return parse_start(&at.concat()).map(|(from_due, at)| Self::command(from_due, at));
        }
        let [kind, target, "at", times @ ..] = words.as_slice() else { return Err(form()) };
        let split = times.iter().position(|&word| word == "for").ok_or_else(form)?;
        let ((from_due, at), length) = (parse_start(&times[..split].concat())?, times[split + 1..].concat());

        let targets = Target::with(Server::ALL);
        let known: Vec<&str> = targets.iter().map(|target| target.name()).collect();
        let found = targets.into_iter().find(|other| other.name() == *target);
        Ok(Self {
            kind: kind.parse()?,
            target: found.ok_or_else(|| names::unknown("fault target", target, &known))?,
            from_due,
            at,
            length: length.parse()?,
        })
    }
}

/// Whether it counts from `due`, and how far.
fn parse_start(text: &str) -> Result<(bool, Offset), String> {
    Ok((
        text.starts_with("due"),
        if text == "due" { Offset(0) } else { text.trim_start_matches("due").parse()? },
    ))
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = match (self.from_due, self.at.0) {
            (false, _) => self.at.to_string(),
            (true, 0) => "due".into(),
            (true, ..0) => format!("due{}", self.at),
            (true, _) => format!("due+{}", self.at),
        };
        match self.kind {
            FaultKind::Command => write!(formatter, "command at {at}"),
            _ => write!(formatter, "{} {} at {at} for {}", self.kind, self.target.name(), self.length),
        }
    }
}

as_text!(Fault);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_read_as_people_type_them() {
        for (typed, clean) in [
            ("Crash  Closer at 35 min for 30 s", "crash closer at 35m for 30s"),
            ("cut db at due + 5m for 1s", "cut db at due+5m for 1s"),
            ("pause redis at due-1s for 2s", "pause redis at due-1s for 2s"),
            ("pause shop at due for 2s", "pause shop at due for 2s"),
        ] {
            assert_eq!(typed.parse::<Fault>().unwrap().to_string(), clean);
        }
    }
}
