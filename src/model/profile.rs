//! The model's only numbers: service times and sizes measured on real servers.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::File;
use std::io::Read;
use std::sync::{LazyLock, Mutex};

use anyhow::{Context, Result, bail, ensure};
use rand::RngExt;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toml::{Table, Value};

use crate::random::Random;
use crate::scenario::DbKind;
use crate::time::Micros;

pub const FORMAT: u32 = 1;
/// What `model.profile` is for the built-in one.
pub const BUILT_IN: &str = "default";

pub static DEFAULT: LazyLock<Profile> =
    LazyLock::new(|| parse(include_str!("default.toml")).expect("the built-in profile is valid"));

/// Declares the tables of a profile.
macro_rules! tables {
    ($($(#[$meta:meta])* $name:ident { $($(#[$key_meta:meta])* $key:ident: $kind:ty),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Deserialize, Serialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name { $($(#[$key_meta])* pub $key: $kind),+ }
    )+};
}

tables! {
    Profile {
        format: u32,
        /// The servers and hardware that were measured.
        measured_on: String,
        cores: f64,
        /// The servers and the shop run on the same cores, and each cost includes the client's part.
        shared: bool,
        measured_up_to: Range,
        postgres: DbProfile,
        mysql: DbProfile,
        redis: RedisProfile,
        rabbitmq: RabbitmqProfile,
        rocketmq: RocketmqProfile,
    }

    Range { qps: f64, timers_waiting: u64, table_rows: u64 }

    /// A lognormal wait.
    #[derive(Copy)]
    Wait { median_us: f64, sigma: f64 }

    DbProfile {
        round_trip_us: Micros,
        /// Processor time for a statement outside its execution: protocol and binding.
        overhead_us: f64,
        execute_us: f64,
        /// More execution time for a statement that writes.
        write_us: f64,
        /// Processor time for a commit.
        commit_us: f64,
        insert_row_us: f64,
        lookup_row_us: f64,
        update_row_us: f64,
        ledger_row_us: f64,
        scan_row_us: f64,
        /// The client's processor time for a statement, where it shares the cores.
        client_us: f64,
        restart_us: Micros,
        /// For the log to reach the disk.
        flush: Wait,
    }

    RedisProfile {
        round_trip_us: Micros,
        command_us: f64,
        sample_key_us: f64,
        expire_key_us: f64,
        key_bytes: u64,
        /// For each member of a sorted set that a command touches.
        member_us: f64,
        member_bytes: u64,
        restart_us: Micros,
    }

    RabbitmqProfile {
        one_way_us: Micros,
        publish_us: f64,
        dead_letter_us: f64,
        deliver_us: f64,
        /// How many times as much a quorum queue costs.
        quorum_factor: f64,
        plugin_store_us: f64,
        plugin_release_us: f64,
        message_bytes: u64,
        quorum_message_bytes: u64,
        plugin_message_bytes: u64,
        /// What an empty broker counts against its memory limit.
        idle_bytes: u64,
        restart_us: Micros,
        confirm: Wait,
        quorum_confirm: Wait,
    }

    RocketmqProfile {
        round_trip_us: Micros,
        send_us: f64,
        /// To move a due message into its topic, from a level's queue and from the timer wheel.
        level_release_us: f64,
        timer_release_us: f64,
        pull_us: f64,
        restart_us: Micros,
        /// What `SYNC_FLUSH` adds to a send.
        flush: Wait,
    }
}

impl Wait {
    pub fn draw(self, random: &mut Random) -> Micros {
        (self.median_us * (self.sigma * random.sample::<f64, _>(rand_distr::StandardNormal)).exp()) as Micros
    }
}

impl Profile {
    /// Takes the value of `model.profile`.
    pub fn load(name: &str) -> Result<Self> {
        // Read once, so that every row of a run has the same, even from a pipe.
        static READ: Mutex<BTreeMap<String, Profile>> = Mutex::new(BTreeMap::new());
        if name == BUILT_IN {
            return Ok(DEFAULT.clone());
        }
        match READ.lock().expect("no thread panicked while holding it").entry(name.into()) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(new) => Ok(new.insert(Self::read(name)?).clone()),
        }
    }

    /// What it was measured on and, for a file, a digest that tells it from another of the same name.
    pub fn describe(name: &str) -> Result<String> {
        let profile = Self::load(name)?;
        let digest = hex::encode(&Sha256::digest(toml::to_string(&profile)?)[..4]);
        Ok(if name == BUILT_IN {
            profile.measured_on
        } else {
            format!("{} (digest {digest})", profile.measured_on)
        })
    }

    fn read(name: &str) -> Result<Self> {
        let mut text = String::new();
        let read = File::open(name).and_then(|file| file.take(1 << 20).read_to_string(&mut text));
        read.map_err(Into::into)
            .and_then(|_| parse(&text))
            .with_context(|| format!("cannot read the profile {name}"))
    }

    pub fn db(&self, kind: DbKind) -> &DbProfile {
        match kind {
            DbKind::Postgres => &self.postgres,
            DbKind::Mysql => &self.mysql,
        }
    }
}

fn parse(text: &str) -> Result<Profile> {
    let table: Table = text.parse()?;
    let format = table
        .get("format")
        .and_then(Value::as_integer)
        .context("it has no `format`; `simulate calibrate` makes a profile")?;
    ensure!(
        format <= FORMAT.into(),
        "it has format {format}, and this version reads up to {FORMAT}. Use a newer simulate"
    );
    check_numbers(&table)?;
    Ok(serde_path_to_error::deserialize(table)?)
}

fn check_numbers(table: &Table) -> Result<()> {
    for (key, value) in table {
        let range = match key.as_str() {
            "cores" | "quorum_factor" => 1.0..=1024.0,
            "sigma" => 0.0..=3.0,
            time if time.ends_with("_us") => 0.01..=1e8,
            _ => 0.0..=1e10,
        };
        match value.as_float().or(value.as_integer().map(|whole| whole as f64)) {
            Some(number) if !range.contains(&number) => {
                bail!("{key} = {number} is outside the range {} to {}", range.start(), range.end())
            }
            _ => value.as_table().map_or(Ok(()), |inner| check_numbers(inner).context(key.clone()))?,
        }
    }
    Ok(())
}
