//! The JSON Schema of a scenario file, from the types that parse one.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, json_schema};
use serde_json::{Value, json};

use super::{Bytes, Fault, Levels, Offset, Scenario, Share, Span, Threshold};

/// Declares the schema of types that are written as text.
macro_rules! text_schema {
    ($($name:ty: $schema:tt),+ $(,)?) => {$(
        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+};
}

text_schema! {
    Span: { "type": "string", "pattern": r"^\s*\+?[0-9.].*[^0-9.\s]\s*$", "description": "A duration with its unit", "examples": ["30m"] },
    Offset: { "type": "string", "pattern": r"^\s*[-+]?[0-9.].*[^0-9.\s]\s*$", "description": "A signed duration with its unit", "examples": ["-1m"] },
    Share: { "type": "number", "minimum": 0, "maximum": 1, "examples": [0.14, "14%"] },
    Bytes: { "type": "string", "description": "A size with its unit", "examples": ["4GiB"] },
    Levels: { "type": ["string", "array"], "description": "Rising whole seconds", "examples": ["1s 5s 30m"] },
    Fault: { "type": "string", "examples": ["crash closer at due+5m for 30s"] },
    Threshold: { "type": "string", "pattern": "[<>=]", "examples": ["latency_ms.p99 < 1s"] },
}

/// Every number but the seed may be written as text, such as `"10k"`.
fn allow_text(schema: &mut Schema) {
    let Some(kind) = schema.get("type").map(|kind| kind.get(0).unwrap_or(kind).clone()) else { return };
    let is_plain = schema.get("format").is_some_and(|format| format == "uint64" || format == "uint8");
    schema.remove("format");
    if (kind == "number" || kind == "integer") && !is_plain {
        schema.insert("type".into(), json!([kind, "string"]));
        schema.insert("pattern".into(), r"^\s*[0-9_.eE+-]+\s*[kKM%]?\s*$".into());
    }
}

/// Takes the names of the strategies that exist.
pub fn schema(strategies: &[&str]) -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.with_transform(RecursiveTransform(allow_text)).into_generator();
    let mut root = generator.into_root_schema_for::<Scenario>().to_value();
    let keys = &mut root["properties"];
    keys["strategies"]["items"] = json!({ "enum": ([&["all"], strategies].concat()) });
    for (name, alias) in [("delay-queue", "delay_queue"), ("redis-zset", "redis_zset")] {
        keys[alias] = keys[name].clone();
    }
    let mut of_variant = keys.as_object().cloned().unwrap_or_default();
    of_variant.retain(|key, _| !["strategies", "variant", "sweep"].contains(&key.as_str()));
    of_variant.insert("label".into(), json!({ "type": "string" }));
    of_variant.insert("strategy".into(), json!({ "enum": strategies }));
    keys["variant"]["items"] =
        json!({ "type": "object", "properties": of_variant, "additionalProperties": false });
    root
}
