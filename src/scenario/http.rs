//! The keys that say how to drive a user's own service.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use toml::{Table, Value};

use super::section;
use super::units::{Span, count};
use crate::names::named_enum;
use crate::time::{MS, SECOND};

/// The strategy's name.
pub const HTTP: &str = "http";

type JsonTable = BTreeMap<String, Json>;

section! {
    Http {
        url: String = String::new(),
        /// A count, or a table of values for each.
        #[schemars(with = "Json")]
        users: Value = Value::Integer(1),
        /// Of every request but the login.
        headers: BTreeMap<String, String> = BTreeMap::new(),
        #[serde(deserialize_with = "count")]
        connections: u32 = 256,
        request_timeout: Span = Span(5 * SECOND),
        poll: Span = Span(250 * MS),
        #[serde(deserialize_with = "count")]
        reads_per_s: u32 = 1000,
        /// A payment's reply only says that it was received.
        pays_later: bool = false,
        #[serde(skip_serializing_if = "Option::is_none")]
        sql: Option<String> = None,
        #[serde(skip_serializing_if = "Option::is_none")]
        login: Option<Call> = None,
        #[serde(deserialize_with = "one_or_more")]
        #[schemars(schema_with = "one_or_more_calls")]
        create: Vec<Call> = Vec::new(),
        pay: Call = Call::default(),
        status: Call = Call::default(),
        statuses: Statuses = Statuses::default(),
        #[serde(skip_serializing_if = "Option::is_none")]
        stock: Option<Call> = None,
        #[serde(deserialize_with = "count")]
        stock_per_order: u32 = 1,
    }
}

section! {
    /// One request, and what to take from its reply.
    Call {
        #[serde(skip_serializing_if = "Option::is_none")]
        method: Option<String> = None,
        path: String = String::new(),
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        headers: BTreeMap<String, String> = BTreeMap::new(),
        #[serde(skip_serializing_if = "Table::is_empty")]
        #[schemars(with = "JsonTable")]
        query: Table = Table::new(),
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(with = "Json")]
        json: Option<Value> = None,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(with = "JsonTable")]
        form: Option<Table> = None,
        #[serde(skip_serializing_if = "Option::is_none")]
        sign: Option<Signature> = None,
        /// The values, or lists of them, that a successful reply has.
        #[serde(skip_serializing_if = "Table::is_empty")]
        #[schemars(with = "JsonTable")]
        ok: Table = Table::new(),
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        extract: BTreeMap<String, String> = BTreeMap::new(),
    }
}

section! {
    Statuses {
        #[serde(deserialize_with = "one_or_more")]
        #[schemars(with = "Json")]
        unpaid: Vec<Value> = vec!["unpaid".into()],
        #[serde(deserialize_with = "one_or_more")]
        #[schemars(with = "Json")]
        paid: Vec<Value> = vec!["paid".into()],
        #[serde(deserialize_with = "one_or_more")]
        #[schemars(with = "Json")]
        closed: Vec<Value> = vec!["closed".into()],
    }
}

section! {
    Signature {
        with: Digest = Digest::HmacSha256,
        secret: String = String::new(),
        /// `header:NAME`, or a field of the body.
        into: String = String::new(),
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String> = None,
        encoding: Encoding = Encoding::Hex,
    }
}

named_enum! {
    Digest as "signature" { HmacSha256 = "hmac-sha256", Md5 = "md5" }
}

named_enum! {
    Encoding as "encoding" { Hex = "hex", UpperHex = "upper-hex", Base64 = "base64" }
}

fn one_or_more<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<T>, D::Error> {
    let list = match Value::deserialize(deserializer)? {
        Value::Array(list) => list,
        one => vec![one],
    };
    list.into_iter()
        .map(|item| T::deserialize(item).map_err(|error| serde::de::Error::custom(error.message())))
        .collect()
}

fn one_or_more_calls(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "anyOf": [generator.subschema_for::<Call>(), generator.subschema_for::<Vec<Call>>()] })
}
