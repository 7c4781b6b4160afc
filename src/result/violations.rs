//! What can go wrong with an order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::evidence::History;
use crate::names::named_enum;
use crate::ports::OrderId;

named_enum! {
    Violation as "violation" {
        WronglyCancelled = "wrongly_cancelled",
        ClosedEarly = "closed_early",
        NeverClosed = "never_closed",
        WrongRelease = "wrong_release",
        MoneyKept = "money_kept",
        DuplicateOrder = "duplicate_order",
        WrongReminder = "wrong_reminder",
    }
}

impl Violation {
    pub fn words(self) -> String {
        self.name().replace('_', " ")
    }
}

/// Orders counted by violation. One order can have several. `None` is one that could not be checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Violations(BTreeMap<Violation, Option<u64>>);

impl Default for Violations {
    fn default() -> Self {
        Self(Violation::ALL.iter().map(|&violation| (violation, Some(0))).collect())
    }
}

impl Violations {
    pub fn get(&self, violation: Violation) -> u64 {
        self.checked(violation).unwrap_or(0)
    }

    pub fn checked(&self, violation: Violation) -> Option<u64> {
        self.0.get(&violation).copied().flatten()
    }

    pub fn set(&mut self, violation: Violation, count: Option<u64>) {
        self.0.insert(violation, count);
    }

    pub fn add(&mut self, violation: Violation) {
        self.set(violation, Some(self.get(violation) + 1));
    }

    pub fn total(&self) -> u64 {
        self.0.values().flatten().sum()
    }
}

/// How many are kept for each violation, among measured orders and again among the rest.
pub const WITNESSES: u64 = 3;

/// An order that shows a violation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    pub order: OrderId,
    pub violation: Violation,
    pub measured: bool,
    pub history: Option<History>,
}
