//! What is saved: the contents of `result.json`. `docs/results.md` defines each figure.

mod baseline;
mod distribution;
pub mod format;
mod latency;
mod merge;
mod metric;
pub mod shards;
pub mod stored;
mod sum;
mod tally;
mod timeline;
mod violations;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use baseline::{Baseline, Change, Compared};
pub use distribution::{Distribution, rank_of, supports};
pub use latency::{Latency, PERCENTILES, Reading};
pub use merge::side_by_side;
pub use metric::Metrics;
pub use shards::{Part, Sharding, Split};
pub use tally::LatencyTally;
pub use timeline::{Interval, Timeline, latency_over, mean_over};
pub use violations::{Violation, Violations, WITNESSES, Witness};

use crate::names::named_enum;
pub use crate::ports::EngineKind;
use crate::scenario::{Fault, RowSpec, Scenario, Server, Swept, Target};

pub const FORMAT: u32 = 1;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

named_enum! {
    Verdict as "verdict" {
        Pass = "pass",
        Fail = "fail",
        Inconclusive = "inconclusive",
        Skipped = "skipped",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub format: u32,
    pub version: String,
    pub engine: EngineKind,
    /// The files and built-in scenarios that were named.
    pub scenario_name: String,
    pub command: String,
    pub interrupted: bool,
    pub scenario: Scenario,
    /// Each server's version or, on the model, what its profile was measured on.
    pub servers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// Only if this is one part of a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Sharding>,
    pub results: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub label: String,
    pub strategy: String,
    pub engine: EngineKind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub swept: Vec<Swept>,
    pub verdict: Verdict,
    /// Why the row did not run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
    /// It was cut short by an interrupt.
    pub partial: bool,
    pub steady: bool,
    /// Live, what came before this instant was loaded in bulk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub skipped_ahead_to_s: Option<f64>,
    /// On the model, how the row goes past what its profile measured.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub beyond_profile: Vec<String>,
    /// Only if the row has some of the orders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
    /// How many such parts it is the sum of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shards: Option<u32>,
    #[serde(flatten)]
    pub figures: Figures,
    /// The server that checkout waited on most.
    pub slowest_server: Target,
    pub failed_requests: Vec<FailedRequests>,
    pub faults: Vec<Outage>,
    pub checks: Vec<Check>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Compared>,
    pub witnesses: Vec<Witness>,
    /// The number in the name of a live row's journal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<usize>,
    pub settings: Scenario,
    pub latency_us: Distribution,
    pub timeline: Timeline,
}

impl Row {
    /// A row that has measured nothing yet.
    pub fn new(spec: &RowSpec, engine: EngineKind) -> Self {
        Self {
            label: spec.label.clone(),
            strategy: spec.strategy.into(),
            engine,
            swept: spec.swept.clone(),
            baseline: None,
            journal: None,
            part: None,
            shards: None,
            verdict: Verdict::Skipped,
            skipped: None,
            partial: false,
            steady: true,
            skipped_ahead_to_s: None,
            beyond_profile: Vec::new(),
            figures: Figures::blank(&spec.settings),
            slowest_server: Target::Server(Server::Db),
            failed_requests: Vec::new(),
            faults: Vec::new(),
            checks: Vec::new(),
            witnesses: Vec::new(),
            settings: spec.settings.clone(),
            latency_us: Distribution::default(),
            timeline: Timeline::default(),
        }
    }

    pub fn is_http(&self) -> bool {
        self.strategy == crate::scenario::http::HTTP
    }

    pub fn name_of(&self, target: Target) -> String {
        target.server().map_or("the service".into(), |server| self.settings.product(server).to_string())
    }

    pub fn skipped(spec: &RowSpec, engine: EngineKind, reason: impl Into<String>) -> Self {
        Self { skipped: Some(reason.into()), ..Self::new(spec, engine) }
    }
}

impl Run {
    pub fn new(engine: EngineKind, scenario: Scenario) -> Self {
        Self {
            format: FORMAT,
            version: VERSION.into(),
            engine,
            scenario_name: String::new(),
            command: String::new(),
            interrupted: false,
            scenario,
            servers: BTreeMap::new(),
            baseline: None,
            shard: None,
            results: Vec::new(),
        }
    }

    /// The baseline's rows that this run lacks.
    pub fn missing_rows(&self) -> &[String] {
        self.baseline.as_ref().map_or(&[], |baseline| &baseline.missing)
    }

    pub fn rows_run(&self) -> impl Iterator<Item = &Row> {
        self.results.iter().filter(|row| row.skipped.is_none())
    }
}

/// Declares a group of numbers.
macro_rules! figures {
    ($($(#[$meta:meta])* $name:ident { $($(#[$field_meta:meta])* $field:ident: $kind:ty),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct $name { $($(#[$field_meta])* pub $field: $kind),+ }
    )+};
}

figures! {
    /// Every number that a threshold can name.
    Figures {
        orders: Orders,
        load: Load,
        latency_ms: Latency,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        by_timeout: BTreeMap<String, TimeoutFigures>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        by_reminder: BTreeMap<String, TimeoutFigures>,
        checkout_ms: CheckoutTimes,
        db: DbLoad,
        timer_memory_bytes: Option<u64>,
        violations: Violations,
        /// The part of `violations` on payments aimed at the deadline.
        aimed_violations: Violations,
        unmeasured_violations: Violations,
        wrongly_cancelled_by: Causes,
        /// The `close.grace` that would have outlasted every late callback.
        grace_needed_ms: Option<f64>,
        /// The longest of any fault's.
        recovery_ms: Option<f64>,
        /// The share of waiting unpaid orders that a restart of the closer leaves open for ever.
        restart_loss: Option<f64>,
        harness_ms: HarnessError,
        cost: Cost,
    }

    Orders {
        measured: u64,
        /// Checkout failed, so the buyer never saw the order.
        failed: u64,
        paid: u64,
        paid_late: u64,
        closed: u64,
        refused: u64,
        refunded: u64,
        /// Charged, with a callback retry still to come when the run ended.
        awaiting_callback: u64,
        set_aside: u64,
        /// Of a service of the user's, those whose last status could not be read.
        unread: u64,
    }

    Causes { overwritten: u64, late_callback: u64, lost_callback: u64, early_close: u64 }

    Load {
        target_qps: f64,
        achieved_qps: f64,
        /// The share of orders checked out in step with their arrival.
        served: Option<f64>,
        peak_pending: u64,
        table_rows: u64,
    }

    TimeoutFigures { latency_ms: Latency }

    CheckoutTimes { create_p99: Option<f64>, pay_p99: Option<f64> }

    DbLoad {
        statements_per_s: Option<f64>,
        rows_read_per_s: Option<f64>,
        rows_written_per_s: Option<f64>,
        busy: Option<f64>,
        peak_busy: Option<f64>,
        cpu: Option<f64>,
    }

    HarnessError { dispatch_p99: f64, clock_error: f64,
        /// How far out a close time seen from outside may be, at p99.
        close_error: f64 }

    Cost { orders: u64, wall_s: f64, cpu_s: f64 }
}

/// A fault as it happened. Times are from time zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outage {
    pub fault: Fault,
    pub began_s: f64,
    pub ended_s: f64,
    /// When its target answered again.
    pub back_s: f64,
    /// From its end until the orders due by `back_s` were closed. `None` if any was lost.
    pub recovery_ms: Option<f64>,
    /// Unpaid orders that were waiting during it, and those of them that were never closed.
    pub exposed: u64,
    pub lost: u64,
}

impl Outage {
    /// `None` if there was no fault, or any lost an order.
    pub fn longest_recovery_ms(all: &[Self]) -> Option<f64> {
        let recoveries: Vec<f64> = all.iter().map(|outage| outage.recovery_ms).collect::<Option<_>>()?;
        recoveries.into_iter().reduce(f64::max)
    }
}

/// Requests that failed with no fault to explain it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailedRequests {
    pub server: Target,
    pub count: u64,
    pub first: String,
}

named_enum! {
    CheckKind as "check" {
        Violation = "violation",
        Threshold = "threshold",
        Baseline = "baseline",
        Load = "load",
        Validity = "validity",
    }
}

/// One rule, and how the row did against it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub kind: CheckKind,
    pub rule: String,
    pub verdict: Verdict,
    pub observed: String,
}
