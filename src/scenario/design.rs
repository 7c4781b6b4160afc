//! The keys that say how the shop is built.

use serde::{Deserialize, Serialize};

use super::section;
use super::units::{self, Bytes, Levels, Offset, Share, Span, count};
use super::{DbKind, Delay};
use crate::names::named_enum;
use crate::time::{MINUTE, MS, SECOND};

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
        #[schemars(schema_with = "units::or_off::schema")]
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

section! {
    Gateway {
        callback_delay: Delay = Delay::Lognormal { median: Span(300 * MS), sigma: 1.0 },
        loss: Share = Share(0.0),
        duplicates: Share = Share(0.0),
        retries: Vec<Span> = [15, 15, 30, 180, 600, 1200, 1800].map(|seconds| Span(seconds * SECOND)).into(),
        #[serde(with = "units::or_never")]
        #[schemars(schema_with = "units::or_never::schema")]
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
        kind: DbKind = DbKind::Postgres,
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
        queue: QueueType = QueueType::Classic,
        persistent: bool = true,
        confirms: bool = true,
        ack: Ack = Ack::Manual,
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
        #[serde(skip_serializing_if = "Option::is_none")]
        due_queue_ttl: Option<Span> = None,
        #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "units::some_count")]
        max_length: Option<u32> = None,
        #[serde(skip_serializing_if = "Option::is_none")]
        max_priority: Option<u8> = None,
    }
}

named_enum! {
    TtlMode as "TTL mode" { Queue = "queue", Message = "message" }
}

named_enum! {
    QueueType as "queue type" { Classic = "classic", Quorum = "quorum" }
}

named_enum! {
    Ack as "way to acknowledge" { Manual = "manual", Auto = "auto" }
}

section! {
    RedisZset {
        poll: Span = Span(100 * MS),
        claim: Claim = Claim::Lease,
    }
}

named_enum! {
    Claim as "claim" { Lease = "lease", Pop = "pop", ReadThenRemove = "read-then-remove" }
}

section! {
    Rocketmq {
        levels: Levels = "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h".parse().expect("the broker's own"),
        precision: Span = Span(SECOND),
        flush: Flush = Flush::Async,
    }
}

named_enum! {
    Flush as "flush" { Async = "async", Sync = "sync" }
}

section! {
    Model {
        profile: String = "default".into(),
        #[serde(deserialize_with = "units::number")]
        scale: f64 = 1.0,
    }
}

impl Rocketmq {
    /// Each key, with the broker's name for it and its value in the broker's form.
    pub fn broker_settings(&self) -> [(&'static str, &'static str, String); 3] {
        [
            ("rocketmq.levels", "messageDelayLevel", self.levels.to_string()),
            ("rocketmq.precision", "timerPrecisionMs", (self.precision.0 / MS).to_string()),
            ("rocketmq.flush", "flushDiskType", format!("{}_FLUSH", self.flush.name().to_uppercase())),
        ]
    }
}
