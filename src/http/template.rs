//! Text with `{name}` in it. A value is put in once, as data, and never read as a template itself.

use std::borrow::Cow;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

pub const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Later values hide earlier ones of the same name.
#[derive(Clone, Default)]
pub struct Values {
    own: Vec<(Rc<str>, Value)>,
    outer: Option<Rc<Values>>,
}

impl Values {
    pub fn within(outer: &Rc<Self>) -> Self {
        Self { own: Vec::new(), outer: Some(outer.clone()) }
    }

    pub fn set(&mut self, name: impl Into<Rc<str>>, value: impl Into<Value>) {
        self.own.push((name.into(), value.into()));
    }

    /// Makes `now` and `now_ms` those of the request about to be sent.
    pub fn set_now(&mut self, since_1970: Duration) {
        self.own.retain(|(name, _)| !["now", "now_ms"].contains(&&**name));
        self.set("now", since_1970.as_secs());
        self.set("now_ms", since_1970.as_millis() as u64);
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.own
            .iter()
            .rfind(|(other, _)| **other == *name)
            .map(|(_, value)| value)
            .or_else(|| self.outer.as_ref()?.get(name))
    }
}

/// A value without JSON's quotes.
pub fn text_of(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Into::into)
}

/// Each piece of literal text, and the name after it. `{{` is a brace.
pub fn pieces(mut text: &str) -> impl Iterator<Item = Result<(&str, Option<&str>)>> {
    std::iter::from_fn(move || {
        let Some((literal, rest)) = text.split_once('{') else {
            return (!text.is_empty()).then(|| Ok((std::mem::take(&mut text), None)));
        };
        if let Some(rest) = rest.strip_prefix('{') {
            return Some(Ok((&std::mem::replace(&mut text, rest)[..=literal.len()], None)));
        }
        let (name, rest) = rest.split_once('}').unzip();
        text = rest.unwrap_or_default();
        Some(name.map(|name| (literal, Some(name))).context("a `{` is not closed; write `{{` for a brace"))
    })
}

fn fill_with(
    template: &str,
    values: &Values,
    put: impl Fn(&str, &mut String) -> Result<()>,
) -> Result<String> {
    let mut text = String::with_capacity(template.len() + 16);
    for piece in pieces(template) {
        let (literal, name) = piece?;
        text += literal;
        if let Some(name) = name {
            put(
                &text_of(values.get(name).with_context(|| format!("there is no value `{name}`"))?),
                &mut text,
            )?;
        }
    }
    Ok(text)
}

pub fn fill(template: &str, values: &Values) -> Result<String> {
    fill_with(template, values, |value, text| {
        *text += value;
        Ok(())
    })
}

pub fn fill_path(template: &str, values: &Values) -> Result<String> {
    fill_with(template, values, |value, text| {
        ensure!(
            !["", ".", ".."].contains(&value),
            "a value that is empty or only dots would change the path"
        );
        text.extend(utf8_percent_encode(value, RESERVED));
        Ok(())
    })
}

/// A string that is one `{name}` and no more keeps that value's type.
pub fn fill_json(template: &toml::Value, values: &Values) -> Result<Value> {
    Ok(match template {
        toml::Value::String(text) => {
            match text.strip_prefix('{').and_then(|rest| values.get(rest.strip_suffix('}')?)) {
                Some(whole) => whole.clone(),
                None => fill(text, values)?.into(),
            }
        }
        toml::Value::Array(items) => {
            items.iter().map(|item| fill_json(item, values)).collect::<Result<_>>()?
        }
        toml::Value::Table(table) => fill_fields(table, values)?.into(),
        toml::Value::Datetime(_) => bail!("a date goes in quotes"),
        plain => serde_json::to_value(plain)?,
    })
}

pub fn fill_fields(table: &toml::Table, values: &Values) -> Result<serde_json::Map<String, Value>> {
    table.iter().map(|(key, value)| Ok((key.clone(), fill_json(value, values)?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(300))]
        #[test]
        fn any_value_stays_data(value in "[a-c/?#&{}\"\\\\ %\r\n.é]{1,8}") {
            let mut values = Values::default();
            values.set("a", value.clone());
            prop_assert_eq!(fill("{{{a}}", &values).unwrap(), format!("{{{value}}}"));
            prop_assert_eq!(fill_json(&"<{a}>".into(), &values).unwrap(), format!("<{value}>"));
            match fill_path("/x/{a}/y", &values) {
                Ok(path) => prop_assert_eq!(percent_encoding::percent_decode_str(path.split('/').nth(2).unwrap()).decode_utf8().unwrap(), value),
                Err(_) => prop_assert!(value == "." || value == ".."),
            }
        }
    }
}
