//! The keys that say how the shop is built.

use serde::{Deserialize, Serialize};

use super::section;
use super::units::{self, Bytes, Offset, Share, Span, count};
use super::{Delay, Scenario};
use crate::names::named_enum;
use crate::time::{MINUTE, MS, Micros, SECOND};

section! {
    Close {
        guard: Guard = Guard::Cas,
        #[serde(deserialize_with = "count")]
        batch: u32 = 200,
        #[serde(deserialize_with = "count")]
        workers: u32 = 4,
        #[serde(deserialize_with = "count")]
        instances: u32 = 1,
        work: Span = Span(0),
        atomic: bool = true,
        grace: Span = Span(0),
        gateway: GatewayCheck = GatewayCheck::None,
        recheck_deadline: bool = false,
        clock_offset: Offset = Offset(0),
        poison_share: Share = Share(0.0),
        on_error: OnError = OnError::Retry,
        #[serde(with = "units::or_off")]
        backstop: Option<Span> = None,
    }
}

named_enum! {
    Guard as "guard" {
        Cas = "cas",
        CheckThenAct = "check-then-act",
        CasUnchecked = "cas-unchecked",
        Version = "version",
        ForUpdate = "for-update",
        None = "none",
    }
}

named_enum! {
    GatewayCheck as "gateway check" { None = "none", Query = "query", Close = "close" }
}

named_enum! {
    OnError as "way to handle an error" { Retry = "retry", Requeue = "requeue", Drop = "drop", Abort = "abort" }
}

impl Scenario {
    /// How long after its deadline the closer takes an order to be due.
    pub fn timer_shift(&self) -> Micros {
        self.close.grace.0 - self.close.clock_offset.0
    }
}

section! {
    Gateway {
        callback_delay: Delay = Delay::Lognormal { median: Span(300 * MS), sigma: 1.0 },
        loss: Share = Share(0.0),
        duplicates: Share = Share(0.0),
        retries: Vec<Span> = [15, 15, 30, 180, 600, 1200, 1800].map(|seconds| Span(seconds * SECOND)).into(),
        #[serde(with = "units::or_never")]
        expires: Option<Offset> = None,
        latency: Span = Span(100 * MS),
        late: LateCallback = LateCallback::Refund,
    }
}

named_enum! {
    LateCallback as "way to handle a late callback" { Refund = "refund", Ignore = "ignore", Reopen = "reopen" }
}

section! {
    Db {
        replica_lag: Span = Span(0),
    }
}

section! {
    DelayQueue {
        reload: bool = false,
    }
}

named_enum! {
    ScanSchedule as "schedule" { FixedRate = "fixed-rate", FixedDelay = "fixed-delay" }
}

named_enum! {
    Paging as "paging" {
        Keyset = "keyset",
        All = "all",
        Offset = "offset",
        SkipLocked = "skip-locked",
        OnePage = "one-page",
    }
}

named_enum! {
    Persistence as "persistence" { Rdb = "rdb", Aof = "aof", None = "none" }
}

section! {
    Scan {
        interval: Span = Span(MINUTE),
        schedule: ScanSchedule = ScanSchedule::FixedRate,
        index: bool = true,
        paging: Paging = Paging::Keyset,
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
        persistence: Persistence = Persistence::Rdb,
    }
}

section! {
    Rabbitmq {
        confirms: bool = true,
        #[serde(deserialize_with = "count")]
        prefetch: u32 = 1000,
        #[serde(skip_serializing_if = "Option::is_none")]
        memory_limit: Option<Bytes> = None,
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
