//! What a reply says: whether the call succeeded, and the values in it.

use std::cell::OnceCell;

use hyper::Response;
use hyper::body::Bytes;
use hyper::header::SET_COOKIE;
use serde_json::Value;

use super::template::text_of;
use crate::scenario::{flattened, plain_text};

/// The source that is the reply's status code.
const STATUS: &str = "http:status";

pub struct Reply {
    pub response: Response<Bytes>,
    json: OnceCell<Option<Value>>,
}

/// Whether the value is one of these, be it written as a number or as text.
pub fn is_among(value: &Value, allowed: &[toml::Value]) -> bool {
    allowed.iter().any(|allowed| plain_text(allowed) == text_of(value))
}

impl Reply {
    pub fn new(response: Response<Bytes>) -> Self {
        Self { response, json: OnceCell::new() }
    }

    /// Takes a dotted path in the JSON body, `header:NAME`, `cookie:NAME`, `http:status` or `http:body`.
    pub fn find(&self, source: &str) -> Option<Value> {
        let headers = self.response.headers();
        match source.split_once(':') {
            Some(("header", name)) => Some(headers.get(name.trim())?.to_str().ok()?.into()),
            Some(("cookie", name)) => headers.get_all(SET_COOKIE).iter().find_map(|cookie| {
                Some(
                    cookie
                        .to_str()
                        .ok()?
                        .split(';')
                        .next()?
                        .strip_prefix(name.trim())?
                        .strip_prefix('=')?
                        .into(),
                )
            }),
            Some(("http", "status")) => Some(self.response.status().as_u16().into()),
            Some(("http", "body")) => Some(String::from_utf8_lossy(self.response.body()).trim().into()),
            _ => {
                let json =
                    self.json.get_or_init(|| serde_json::from_slice(self.response.body()).ok()).as_ref()?;
                let child =
                    |value: &'_ Value, part: &str| part.parse::<usize>().ok().filter(|_| value.is_array());
                let found = source.split('.').try_fold(json, |value, part| {
                    child(value, part).map_or_else(|| value.get(part), |index| value.get(index))
                });
                found.filter(|value| !value.is_null()).cloned()
            }
        }
    }

    /// Why the call did not succeed. It names no value of the reply's, so it can be saved.
    pub fn objection(&self, ok: &toml::Table) -> Option<String> {
        let status = self.response.status();
        if !ok.contains_key(STATUS) && !status.is_success() {
            return Some(format!(
                "the reply was {status}{}",
                if status.is_redirection() { ", and redirects are not followed" } else { "" }
            ));
        }
        flattened(ok).into_iter().find_map(|(source, wanted)| {
            let allowed = wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice);
            self.find(&source)
                .is_none_or(|found| !is_among(&found, allowed))
                .then(|| format!("`{source}` in the reply was not {wanted}"))
        })
    }
}
