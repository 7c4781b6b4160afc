//! The model's only numbers: service times and sizes measured on real servers.

use std::sync::LazyLock;

use rand::RngExt;
use serde::Deserialize;

use crate::random::Random;
use crate::time::Micros;

pub static DEFAULT: LazyLock<Profile> =
    LazyLock::new(|| toml::from_str(include_str!("default.toml")).expect("the built-in profile is valid"));

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// The servers and hardware that were measured.
    pub measured_on: String,
    pub db: DbProfile,
    pub redis: RedisProfile,
    pub rabbitmq: RabbitmqProfile,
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
    pub cores: u32,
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
    pub restart_us: Micros,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RabbitmqProfile {
    pub cores: u32,
    pub one_way_us: Micros,
    pub publish_us: f64,
    pub dead_letter_us: f64,
    pub deliver_us: f64,
    pub confirm: Wait,
    pub message_bytes: u64,
    pub plugin_store_us: f64,
    pub plugin_release_us: f64,
    pub plugin_message_bytes: u64,
    /// What an empty broker counts against its memory limit.
    pub idle_bytes: u64,
    pub restart_us: Micros,
}
