//! The keys that say what buyers do.

use schemars::JsonSchema;
use serde::de::{self, value::SeqAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::section;
use super::units::{self, Share, Span, number};
use crate::names::named_enum;
use crate::time::{MINUTE, MS, SECOND};

section! {
    Load {
        #[serde(deserialize_with = "number")]
        qps: f64 = 1000.0,
        arrival: Arrival = Arrival::Poisson,
        duration: Span = Span(10 * MINUTE),
        #[serde(with = "units::or_auto")]
        #[schemars(schema_with = "units::or_auto::schema")]
        warmup: Option<Span> = None,
        #[serde(with = "units::or_auto")]
        #[schemars(schema_with = "units::or_auto::schema")]
        drain: Option<Span> = None,
        tick: Span = Span(5 * MS),
        bursts: Vec<Burst> = Vec::new(),
    }
}

named_enum! {
    Arrival as "arrival" { Poisson = "poisson", Uniform = "uniform" }
}

/// Orders on top of the steady rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Burst {
    pub at: Span,
    #[serde(rename = "for")]
    pub length: Span,
    #[serde(deserialize_with = "number")]
    pub qps: f64,
    #[serde(default)]
    pub ramp: Span,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub never: Option<Share>,
}

section! {
    Orders {
        timeout: Timeouts = Timeouts::single(Span(30 * MINUTE)),
        #[serde(deserialize_with = "units::count")]
        history: u32 = 0,
        coupon_share: Share = Share(0.2),
        reminders: Vec<Span> = Vec::new(),
        repeat_share: Share = Share(0.0),
        dedupe: Dedupe = Dedupe::UniqueKey,
        handoff: Handoff = Handoff::AfterCommit,
    }
}

named_enum! {
    Dedupe as "way to dedupe" {
        UniqueKey = "unique-key",
        CheckThenSet = "check-then-set",
        SetIfAbsent = "set-if-absent",
        None = "none",
    }
}

impl Dedupe {
    pub fn uses_redis(self) -> bool {
        matches!(self, Self::CheckThenSet | Self::SetIfAbsent)
    }
}

named_enum! {
    Handoff as "hand-off" {
        AfterCommit = "after-commit",
        BeforeCommit = "before-commit",
        Compensate = "compensate",
        Outbox = "outbox",
    }
}

named_enum! {
    Via as "way to pay" { Direct = "direct", Gateway = "gateway" }
}

/// One timeout, or a weighted mix.
#[derive(Clone, Debug, PartialEq)]
pub struct Timeouts(pub Vec<WeightedTimeout>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table such as { after = \"15m\", weight = 3 }")]
pub struct WeightedTimeout {
    pub after: Span,
    #[serde(deserialize_with = "number")]
    pub weight: f64,
}

impl Timeouts {
    pub fn single(after: Span) -> Self {
        Self(vec![WeightedTimeout { after, weight: 1.0 }])
    }
}

impl JsonSchema for Timeouts {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Timeouts".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let forms = [generator.subschema_for::<Span>(), generator.subschema_for::<Vec<WeightedTimeout>>()];
        schemars::json_schema!({ "anyOf": forms })
    }
}

impl Serialize for Timeouts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] => only.after.serialize(serializer),
            mix => mix.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Timeouts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMix;

        impl<'de> de::Visitor<'de> for OneOrMix {
            type Value = Timeouts;

            fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter
                    .write_str("a duration with its unit, such as \"30m\", or a list of { after, weight }")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Timeouts, E> {
                text.parse().map(Timeouts::single).map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, bare: i64) -> Result<Timeouts, E> {
                self.visit_str(&bare.to_string())
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mix: A) -> Result<Timeouts, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(mix)).map(Timeouts)
            }
        }

        deserializer.deserialize_any(OneOrMix)
    }
}

section! {
    Payment {
        never: Share = Share(0.14),
        delay: Delay = Delay::Typical {},
        near_deadline: NearDeadline = NearDeadline::default(),
        via: Via = Via::Direct,
        cancel_timer: bool = false,
    }
}

section! {
    NearDeadline {
        share: Share = Share(0.01),
        within: Span = Span(SECOND),
    }
}

/// A distribution of waiting times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
#[serde(expecting = "a table such as { kind = \"exponential\", mean = \"1m\" }")]
pub enum Delay {
    Typical {},
    /// Without `max`, up to the order's timeout.
    Uniform {
        #[serde(default)]
        min: Span,
        #[serde(skip_serializing_if = "Option::is_none")]
        max: Option<Span>,
    },
    Exponential {
        mean: Span,
    },
    Lognormal {
        median: Span,
        #[serde(deserialize_with = "number")]
        sigma: f64,
    },
    /// Pairs of a cumulative share and a delay, joined by straight lines.
    Quantiles {
        points: Vec<(Share, Span)>,
    },
}
