//! The model's only numbers: service times and sizes measured on real servers.

use std::sync::LazyLock;

use rand::RngExt;
use serde::Deserialize;

use crate::random::Random;
use crate::scenario::DbKind;
use crate::time::Micros;

pub static DEFAULT: LazyLock<Profile> =
    LazyLock::new(|| toml::from_str(include_str!("default.toml")).expect("the built-in profile is valid"));

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The servers and hardware that were measured.
    pub measured_on: String,
    pub postgres: DbProfile,
    pub mysql: DbProfile,
    pub redis: RedisProfile,
    pub rabbitmq: RabbitmqProfile,
    pub rocketmq: RocketmqProfile,
}

impl Profile {
    pub fn db(&self, kind: DbKind) -> &DbProfile {
        match kind {
            DbKind::Postgres => &self.postgres,
            DbKind::Mysql => &self.mysql,
        }
    }
}

/// A lognormal wait.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    pub median_us: f64,
    pub sigma: f64,
}

impl Wait {
    pub fn draw(self, random: &mut Random) -> Micros {
        (self.median_us * (self.sigma * random.sample::<f64, _>(rand_distr::StandardNormal)).exp()) as Micros
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DbProfile {
    pub cores: f64,
    pub round_trip_us: Micros,
    /// Processor time for a statement outside its execution: protocol and binding.
    pub overhead_us: f64,
    pub execute_us: f64,
    /// More execution time for a statement that writes.
    pub write_us: f64,
    /// Processor time for a commit.
    pub commit_us: f64,
    pub insert_row_us: f64,
    pub lookup_row_us: f64,
    pub update_row_us: f64,
    pub ledger_row_us: f64,
    pub scan_row_us: f64,
    /// For the log to reach the disk.
    pub flush: Wait,
    pub restart_us: Micros,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RedisProfile {
    pub round_trip_us: Micros,
    pub command_us: f64,
    pub sample_key_us: f64,
    pub expire_key_us: f64,
    pub key_bytes: u64,
    /// For each member of a sorted set that a command touches.
    pub member_us: f64,
    pub member_bytes: u64,
    pub restart_us: Micros,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RabbitmqProfile {
    pub cores: f64,
    pub one_way_us: Micros,
    pub publish_us: f64,
    pub dead_letter_us: f64,
    pub deliver_us: f64,
    pub confirm: Wait,
    pub message_bytes: u64,
    /// How many times as much a quorum queue costs.
    pub quorum_factor: f64,
    pub quorum_confirm: Wait,
    pub quorum_message_bytes: u64,
    pub plugin_store_us: f64,
    pub plugin_release_us: f64,
    pub plugin_message_bytes: u64,
    /// What an empty broker counts against its memory limit.
    pub idle_bytes: u64,
    pub restart_us: Micros,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RocketmqProfile {
    pub cores: f64,
    pub round_trip_us: Micros,
    pub send_us: f64,
    /// To move a due message into its topic, from a level's queue and from the timer wheel.
    pub level_release_us: f64,
    pub timer_release_us: f64,
    pub pull_us: f64,
    /// What `SYNC_FLUSH` adds to a send.
    pub flush: Wait,
    pub restart_us: Micros,
}
