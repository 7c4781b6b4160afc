//! The keys that say how the shop is built.

use serde::{Deserialize, Serialize};

use super::section;
use super::units::{Span, count};
use crate::names::named_enum;
use crate::time::MINUTE;

section! {
    Close {
        guard: Guard = Guard::Cas,
        #[serde(deserialize_with = "count")]
        batch: u32 = 200,
        #[serde(deserialize_with = "count")]
        workers: u32 = 4,
        work: Span = Span(0),
    }
}

named_enum! {
    Guard as "guard" {
        Cas = "cas",
        CheckThenAct = "check-then-act",
        None = "none",
    }
}

section! {
    Scan {
        interval: Span = Span(MINUTE),
        index: bool = true,
        #[serde(deserialize_with = "count")]
        page: u32 = 1000,
    }
}

section! {
    Redis {
        #[serde(deserialize_with = "count")]
        hz: u32 = 10,
        #[serde(deserialize_with = "count")]
        effort: u32 = 1,
        #[serde(deserialize_with = "count")]
        other_keys: u32 = 0,
    }
}

section! {
    Rabbitmq {
        confirms: bool = true,
        #[serde(deserialize_with = "count")]
        prefetch: u32 = 1000,
    }
}

section! {
    Dlx {
        ttl: TtlMode = TtlMode::Queue,
        #[serde(skip_serializing_if = "Option::is_none")]
        queue_ttl: Option<Span> = None,
    }
}

named_enum! {
    TtlMode as "TTL mode" { Queue = "queue", Message = "message" }
}
