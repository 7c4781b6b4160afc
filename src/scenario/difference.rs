//! How two scenarios differ.

use std::collections::BTreeMap;
use std::fmt;

use toml::Table;

use super::layers::flattened;
use super::{Scenario, plain_text};

pub struct Difference {
    pub key: String,
    pub before: String,
    pub after: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {} → {}", self.key, self.before, self.after)
    }
}

impl Scenario {
    fn keys(&self) -> BTreeMap<String, String> {
        let table = Table::try_from(self).expect("a scenario is a table");
        flattened(&table).into_iter().map(|(key, value)| (key, plain_text(value))).collect()
    }

    /// Each key that `after` sets otherwise.
    pub fn differences(&self, after: &Self) -> Vec<Difference> {
        let (before, after) = (self.keys(), after.keys());
        let keys = before.keys().chain(after.keys().filter(|key| !before.contains_key(*key)));
        let text = |value: Option<&String>| value.map_or("unset", String::as_str).to_string();
        keys.filter(|key| before.get(*key) != after.get(*key))
            .map(|key| Difference {
                key: key.clone(),
                before: text(before.get(key)),
                after: text(after.get(key)),
            })
            .collect()
    }

    /// The keys on which the two scenarios' buyers differ.
    pub fn traffic_differences(&self, after: &Self) -> Vec<Difference> {
        self.traffic().differences(&after.traffic())
    }

    pub fn has_traffic_of(&self, other: &Self) -> bool {
        self.traffic() == other.traffic()
    }

    /// With only the keys that decide what buyers do.
    pub fn traffic(&self) -> Self {
        let mut traffic = Self { seed: self.seed, load: self.load.clone(), ..Self::default() };
        traffic.orders.timeout = self.orders.timeout.clone();
        traffic.orders.repeat_share = self.orders.repeat_share;
        traffic.payment.never = self.payment.never;
        traffic.payment.delay = self.payment.delay.clone();
        traffic.payment.near_deadline = self.payment.near_deadline.clone();
        traffic
    }
}
