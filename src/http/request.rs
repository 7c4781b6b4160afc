//! A call of the scenario's, with its values filled in and its signature made.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use hyper::Request;
use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use md5::{Digest as _, Md5};
use serde_json::{Map, Value};
use url::form_urlencoded::Serializer;

use super::template::{Values, fill, fill_fields, fill_json, fill_path, text_of};
use crate::scenario::http::{Call, Digest, Encoding, Signature};

fn encoded(fields: &Map<String, Value>) -> String {
    Serializer::new(String::new())
        .extend_pairs(fields.iter().map(|(key, value)| (key, text_of(value))))
        .finish()
}

/// `usual` is the method if the call names none and has no body.
pub fn build(
    base: &str,
    shared_headers: &BTreeMap<String, String>,
    call: &Call,
    usual: &str,
    values: &Values,
) -> Result<Request<String>> {
    let mut query = fill_fields(&call.query, values)?;
    let mut content = match (&call.json, &call.form) {
        (Some(json), _) => Some(fill_json(json, values)?),
        (None, form) => form.as_ref().map(|form| fill_fields(form, values)).transpose()?.map(Value::from),
    };
    let body = |content: &Option<Value>| match content {
        Some(Value::Object(fields)) if call.json.is_none() => encoded(fields),
        content => content.as_ref().map(Value::to_string).unwrap_or_default(),
    };
    let mut headers: Vec<(&str, String)> = Vec::new();
    if content.is_some() {
        headers.push((
            CONTENT_TYPE.as_str(),
            if call.json.is_some() { "application/json" } else { "application/x-www-form-urlencoded" }.into(),
        ));
    }
    for (name, template) in shared_headers.iter().chain(&call.headers) {
        headers.push((name, fill(template, values)?));
    }
    if let Some(sign) = &call.sign {
        let unsigned = body(&content);
        let fields = content.as_mut().and_then(Value::as_object_mut).unwrap_or(&mut query);
        let signature = signature(sign, unsigned, fields, values)?;
        match sign.into.strip_prefix("header:") {
            Some(name) => headers.push((name.trim(), signature)),
            None => drop(fields.insert(sign.into.clone(), signature.into())),
        }
    }

    let mut url = format!("{base}{}", fill_path(&call.path, values)?);
    if !query.is_empty() {
        url += &format!("{}{}", if call.path.contains('?') { '&' } else { '?' }, encoded(&query));
    }
    let method =
        call.method.as_deref().unwrap_or(if content.is_some() { "POST" } else { usual }).to_uppercase();
    let mut request = Request::builder().method(method.as_str()).uri(url).body(body(&content))?;
    for (name, value) in headers {
        let value = HeaderValue::try_from(value)
            .with_context(|| format!("the header {name} would hold a line break or control character"))?;
        request.headers_mut().insert(HeaderName::try_from(name)?, value);
    }
    Ok(request)
}

fn signature(sign: &Signature, body: String, fields: &Map<String, Value>, values: &Values) -> Result<String> {
    let sorted: BTreeMap<_, _> = fields
        .iter()
        .map(|(key, value)| (key, text_of(value)))
        .filter(|(_, value)| !value.is_empty())
        .collect();
    let (secret, mut values) = (fill(&sign.secret, values)?, values.clone());
    values.set(
        "fields",
        sorted.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("&"),
    );
    values.set("body", body);
    values.set("secret", secret.clone());
    let usual = match (sign.with, sign.into.starts_with("header:")) {
        (Digest::HmacSha256, true) => "{body}",
        (Digest::HmacSha256, false) => "{fields}",
        (Digest::Md5, _) => "{fields}&key={secret}",
    };
    let text = fill(sign.text.as_deref().unwrap_or(usual), &values)?;
    let digest = match sign.with {
        Digest::HmacSha256 => Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())?
            .chain_update(text)
            .finalize()
            .into_bytes()
            .to_vec(),
        Digest::Md5 => Md5::digest(text).to_vec(),
    };
    Ok(match sign.encoding {
        Encoding::Hex => hex::encode(digest),
        Encoding::UpperHex => hex::encode_upper(digest),
        Encoding::Base64 => BASE64_STANDARD.encode(digest),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built(call: &str) -> Request<String> {
        build("http://shop", &BTreeMap::new(), &toml::from_str(call).unwrap(), "POST", &Values::default())
            .unwrap()
    }

    /// The second test case of RFC 4231.
    #[test]
    fn hmac_matches_its_standard() {
        let request = built(
            "path = '/'\nsign = { secret = 'Jefe', into = 'header:X-Sign', text = 'what do ya want for nothing?' }",
        );
        assert_eq!(
            request.headers()["x-sign"],
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
        );
    }

    #[test]
    fn md5_signs_the_sorted_fields_that_have_a_value() {
        let request = built(
            "path = '/'\nform = { b = 'x y', a = 1, c = '' }\nsign = { with = 'md5', secret = 'k', into = 'sign' }",
        );
        assert_eq!(
            *request.body(),
            format!("b=x+y&a=1&c=&sign={}", hex::encode(Md5::digest("a=1&b=x y&key=k")))
        );
    }
}
