//! The record that a run keeps while it has things on someone's servers, so that they can be removed if it dies.
//!
//! It is a table in the user's database, which any machine can find, or with a private database a locked file.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::{env, io};

use anyhow::{Context, Result};

use super::{Endpoint, Session, store};
use crate::scenario::Server;

pub fn unique_name() -> String {
    format!("sim_{:012x}", rand::random::<u64>() >> 16)
}

/// Names go into statements and patterns, so nothing else is ever taken for one.
pub(super) fn is_run_name(name: &str) -> bool {
    let is_digit = |letter| matches!(letter, '0'..='9' | 'a'..='f');
    name.strip_prefix("sim_").is_some_and(|digits| digits.len() == 12 && digits.chars().all(is_digit))
}

fn folder() -> PathBuf {
    let usual = || env::home_dir().unwrap_or_else(env::temp_dir).join(".local/state");
    env::var_os("XDG_STATE_HOME").map_or_else(usual, PathBuf::from).join("ordersim")
}

/// One line for each server, which starts with its name.
pub(super) fn listing<'a>(endpoints: impl Iterator<Item = &'a Endpoint>) -> String {
    endpoints.map(|endpoint| format!("{} {}\n", endpoint.server, endpoint.location())).collect()
}

/// The system lets go of its lock however the run ends.
pub(super) struct ClaimFile {
    path: PathBuf,
    _locked: File,
}

impl ClaimFile {
    pub fn new(run: &str, servers: &str) -> Result<Self> {
        let (folder, path) = (folder(), folder().join(run));
        let write = || -> io::Result<File> {
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.as_file().lock()?;
            file.write_all(servers.as_bytes())?;
            Ok(file.persist(&path)?)
        };
        let locked =
            write().with_context(|| format!("cannot write in {}; set XDG_STATE_HOME", folder.display()))?;
        Ok(Self { path, _locked: locked })
    }

    pub fn remove(self) -> io::Result<()> {
        fs::remove_file(self.path)
    }

    /// Each with its run's name and listing.
    fn abandoned() -> Result<Vec<(String, String, Self)>> {
        let entries = match fs::read_dir(folder()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.with_context(|| format!("cannot read {}", folder().display()))?,
        };
        let abandoned = entries.flatten().filter_map(|entry| {
            let run = entry.file_name().into_string().ok().filter(|name| is_run_name(name))?;
            let file = File::open(entry.path()).ok().filter(|file| file.try_lock().is_ok())?;
            Some((run, io::read_to_string(&file).ok()?, Self { path: entry.path(), _locked: file }))
        });
        Ok(abandoned.collect())
    }
}

/// A run that died without cleaning up.
pub struct DeadRun {
    pub name: String,
    /// Each server that it used, and where it was.
    servers: Vec<(Server, String)>,
    file: Option<ClaimFile>,
}

impl DeadRun {
    fn new(name: String, listing: &str, file: Option<ClaimFile>) -> Self {
        let server = |line: &str| {
            line.split_once(' ').and_then(|(server, at)| Some((server.parse().ok()?, at.into())))
        };
        Self { name, servers: listing.lines().filter_map(server).collect(), file }
    }

    /// Those that left something on one of these servers.
    pub async fn all_on(endpoints: &[Endpoint]) -> Result<Vec<Self>> {
        let mut dead = Vec::new();
        if let Some(db) = endpoints.iter().find(|endpoint| endpoint.server == Server::Db) {
            let claims = store::open(db.clone(), &unique_name()).abandoned_claims().await?;
            dead.extend(claims.into_iter().map(|(name, listing)| Self::new(name, &listing, None)));
        }
        let filed = ClaimFile::abandoned()?
            .into_iter()
            .map(|(name, listing, file)| Self::new(name, &listing, Some(file)));
        dead.extend(filed.filter(|run| run.missing_from(endpoints).len() < run.servers.len()));
        dead.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(dead)
    }

    /// The database that holds its claim is the right one under any name.
    pub fn missing_from(&self, endpoints: &[Endpoint]) -> Vec<&(Server, String)> {
        let is_given = |(server, at): &(Server, String)| {
            endpoints
                .iter()
                .any(|given| given.server == *server && (*server == Server::Db || given.location() == *at))
        };
        self.servers.iter().filter(|used| !is_given(used)).collect()
    }

    pub async fn remove(self, endpoints: &[Endpoint]) -> Result<()> {
        let used =
            endpoints.iter().filter(|given| self.servers.iter().any(|(server, _)| *server == given.server));
        let session = Session::named(self.name, used.cloned().collect());
        session.claim.set(self.file);
        session.clean_up().await
    }
}
