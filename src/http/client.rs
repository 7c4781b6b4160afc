//! Sends calls to the one URL that the user named. It follows no redirect and uses no proxy.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use http_body_util::{BodyExt, Limited};
use hyper::{HeaderMap, Request, Response};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::{self, ResponseFuture};
use hyper_util::rt::TokioExecutor;
use percent_encoding::utf8_percent_encode;
use tokio::sync::Semaphore;

use super::reply::Reply;
use super::request;
use super::template::{RESERVED, Values};
use crate::names::printable;
use crate::scenario::http::{Call, Http};

const LARGEST_REPLY: usize = 4 << 20;
const SHOWN_BODY: usize = 2000;
/// Status replies lack these until the order is closed.
const OPTIONAL: &str = "closed_at";

/// Why a call failed, in words that hold nothing from the request or reply.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    NotSent(String),
    #[error("{0}")]
    TurnedAway(String),
    /// It may or may not have taken effect.
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    Refused(String),
}

pub struct Client {
    base: String,
    headers: BTreeMap<String, String>,
    timeout: Duration,
    connections: Semaphore,
    send: Box<dyn Fn(Request<String>) -> ResponseFuture>,
    /// The forms that the secrets take, and their names.
    secrets: Vec<(String, String)>,
    /// While it is kept: every request, reply and extracted value.
    pub transcript: RefCell<Option<String>>,
}

impl Client {
    pub fn new(settings: &Http, secrets: &BTreeMap<String, String>) -> Result<Self> {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        connector.enforce_http(false);
        let (builder, base) =
            (legacy::Client::builder(TokioExecutor::new()), settings.url.trim().trim_end_matches('/'));
        let send: Box<dyn Fn(Request<String>) -> ResponseFuture> = if base.to_lowercase().starts_with("https")
        {
            #[expect(
                deprecated,
                reason = "it takes ring, the one provider that the other clients are built with"
            )]
            let secure =
                hyper_rustls::HttpsConnectorBuilder::new().with_native_roots()?.https_only().enable_http1();
            let client = builder.build(secure.wrap_connector(connector));
            Box::new(move |request| client.request(request))
        } else {
            let client = builder.build(connector);
            Box::new(move |request| client.request(request))
        };
        let forms = |(name, secret): (&String, &String)| {
            let (in_json, in_form) = (
                serde_json::Value::from(&**secret).to_string(),
                url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            );
            let forms = [
                in_json[1..in_json.len() - 1].into(),
                in_form,
                utf8_percent_encode(secret, RESERVED).to_string(),
                secret.clone(),
            ];
            forms.map(|form: String| (form, format!("{{{name}}}")))
        };
        let mut secrets: Vec<(String, String)> = secrets.iter().flat_map(forms).collect();
        secrets.sort_by_key(|(form, _)| std::cmp::Reverse(form.len()));
        Ok(Self {
            base: base.into(),
            headers: settings.headers.clone(),
            timeout: Duration::from_micros(settings.request_timeout.0 as u64),
            connections: Semaphore::new(settings.connections as usize),
            send,
            secrets,
            transcript: RefCell::default(),
        })
    }

    /// Makes the call of this step, and adds what it extracts to the values.
    pub async fn call(&self, step: &str, call: &Call, values: &mut Values) -> Result<(), Failure> {
        let named = |cause: &dyn std::fmt::Display| format!("http.{step}: {cause:#}");
        let give_up = tokio::time::Instant::now() + self.timeout;
        let turn = tokio::time::timeout_at(give_up, self.connections.acquire()).await;
        let _turn = turn.map_err(|_| Failure::NotSent(named(&"all of http.connections stayed busy")))?;
        values.set_now(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let (no_headers, usual) =
            (BTreeMap::new(), if ["status", "stock"].contains(&step) { "GET" } else { "POST" });
        let request = request::build(
            &self.base,
            if step == "login" { &no_headers } else { &self.headers },
            call,
            usual,
            values,
        );
        let request = request.map_err(|error| Failure::NotSent(named(&error)))?;
        self.tell(|| {
            format!(
                "\n{step}\n> {} {}\n{}",
                request.method(),
                request.uri(),
                self.message('>', request.headers(), request.body().as_bytes())
            )
        });

        let exchange = async {
            let response = (self.send)(request).await.map_err(|error| match error.is_connect() {
                true => Failure::NotSent(named(&anyhow::Error::from(error))),
                false => Failure::Unknown(named(&anyhow::Error::from(error))),
            })?;
            let (head, body) = response.into_parts();
            let body = Limited::new(body, LARGEST_REPLY)
                .collect()
                .await
                .map_err(|error| Failure::Unknown(named(&error)))?;
            Ok(Reply::new(Response::from_parts(head, body.to_bytes())))
        };
        let reply = tokio::time::timeout_at(give_up, exchange).await;
        let reply =
            reply.map_err(|_| Failure::Unknown(named(&format!("no reply within {:?}", self.timeout))))??;
        let response = &reply.response;
        self.tell(|| {
            format!("< {}\n{}", response.status(), self.message('<', response.headers(), response.body()))
        });

        if let Some(objection) = reply.objection(&call.ok) {
            // These say nothing about the order.
            if [401, 429].contains(&response.status().as_u16()) {
                return Err(Failure::TurnedAway(named(&objection)));
            }
            let may_have_worked = response.status().is_server_error() || response.status() == 408;
            return Err(if may_have_worked {
                Failure::Unknown(named(&objection))
            } else {
                Failure::Refused(named(&objection))
            });
        }
        for (name, source) in &call.extract {
            match reply.find(source) {
                Some(value) => {
                    self.tell(|| format!("= {name}: {value}\n"));
                    values.set(name.as_str(), value);
                }
                None if name == OPTIONAL => {}
                None => {
                    return Err(Failure::Unknown(named(&format!(
                        "the reply has no `{source}` to extract `{name}` from"
                    ))));
                }
            }
        }
        Ok(())
    }

    fn message(&self, mark: char, headers: &HeaderMap, body: &[u8]) -> String {
        let mut text = String::new();
        for (name, value) in headers {
            writeln!(text, "{mark} {name}: {}", String::from_utf8_lossy(value.as_bytes())).ok();
        }
        // Masked before it is cut, so that no part of a secret is left.
        let body: String =
            self.masked(String::from_utf8_lossy(body).into()).chars().take(SHOWN_BODY).collect();
        text + &if body.is_empty() { body } else { format!("{mark} {}\n", printable(&body)) }
    }

    fn masked(&self, text: String) -> String {
        self.secrets.iter().fold(text, |text, (form, name)| text.replace(form, name))
    }

    fn tell(&self, text: impl FnOnce() -> String) {
        if let Some(transcript) = &mut *self.transcript.borrow_mut() {
            *transcript += &self.masked(text());
        }
    }
}
