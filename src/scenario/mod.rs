//! What is asked: the scenario's keys, and how files and flags become rows to compare.

pub mod builtin;
mod design;
mod difference;
mod fault;
pub mod http;
mod layers;
mod limits;
mod rows;
mod schedule;
mod schema;
mod server;
mod shard;
mod sweep;
mod threshold;
mod timers;
mod traffic;
mod units;

use serde::{Deserialize, Serialize};

pub use design::*;
pub use fault::{Fault, FaultKind, Role, Target};
pub use layers::{Invalid, Layer, Layers, flattened};
pub use limits::{MOST_TIMEOUTS, require};
pub use rows::{RowSpec, Variant};
pub use schedule::Schedule;
pub use schema::schema;
pub use server::{DbKind, Product, Server};
pub use shard::Shard;
pub use sweep::Swept;
pub use threshold::{Comparison, Threshold};
pub use timers::Ticket;
pub use traffic::*;
pub use units::{Bytes, Levels, Offset, Share, Span, parse_number, plain_text};

/// Declares a scenario table: each key once, with its type and default.
macro_rules! section {
    ($(#[$meta:meta])* $name:ident {
        $($(#[$key_meta:meta])* $key:ident: $kind:ty = $default:expr),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields, expecting = "a table of keys")]
        pub struct $name { $($(#[$key_meta])* pub $key: $kind),+ }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default),+ }
            }
        }
    };
}
use section;

section! {
    /// The defaults are the scenario `standard`.
    Scenario {
        #[serde(skip_serializing_if = "String::is_empty")]
        description: String = String::new(),
        seed: u64 = 1,
        strategies: Vec<String> = vec!["all".into()],
        thresholds: Vec<Threshold> = Vec::new(),
        faults: Vec<Fault> = Vec::new(),
        load: Load = Load::default(),
        orders: Orders = Orders::default(),
        payment: Payment = Payment::default(),
        gateway: Gateway = Gateway::default(),
        close: Close = Close::default(),
        db: Db = Db::default(),
        scan: Scan = Scan::default(),
        #[serde(rename = "delay-queue", alias = "delay_queue")]
        delay_queue: DelayQueue = DelayQueue::default(),
        redis: Redis = Redis::default(),
        #[serde(rename = "redis-zset", alias = "redis_zset")]
        redis_zset: RedisZset = RedisZset::default(),
        rabbitmq: Rabbitmq = Rabbitmq::default(),
        dlx: Dlx = Dlx::default(),
        rocketmq: Rocketmq = Rocketmq::default(),
        model: Model = Model::default(),
        #[serde(skip_serializing_if = "Option::is_none")]
        http: Option<http::Http> = None,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        #[schemars(with = "Vec<serde_json::Value>")]
        variant: Vec<Variant> = Vec::new(),
        #[serde(skip_serializing_if = "toml::Table::is_empty")]
        #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
        sweep: toml::Table = toml::Table::new(),

    }
}
