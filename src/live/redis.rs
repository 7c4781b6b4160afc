//! Redis through the `redis` crate. Every key starts with the run's name.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{FutureExt, StreamExt};
use redis::aio::{MultiplexedConnection, PubSubStream};
use redis::io::tcp::TcpSettings;
use redis::{AsyncConnectionConfig, Client, InfoDict, IntoConnectionInfo};

use super::Endpoint;
use crate::ports::redis::Taking;
use crate::ports::{self, Error, OrderId, Result};
use crate::scenario::{self, Server};
use crate::time::Micros;

/// If a run dies without cleaning up, its stand-ins for cache keys still go in the end.
const OTHER_KEYS_MARGIN_S: u64 = 24 * 3600;

/// Takes the highest score, how many, and nothing, "remove" or a new score.
const TAKE_SCORED: &str = "
local due = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[2])
for _, member in ipairs(ARGV[3] and due or {}) do
    if ARGV[3] == 'remove' then redis.call('ZREM', KEYS[1], member) else redis.call('ZADD', KEYS[1], ARGV[3], member) end
end
return due";

/// Takes the least and most score, then the members.
const REMOVE_SCORED: &str = "
for index = 3, #ARGV do
    local score = tonumber(redis.call('ZSCORE', KEYS[1], ARGV[index]))
    if score and score >= tonumber(ARGV[1]) and score <= tonumber(ARGV[2]) then redis.call('ZREM', KEYS[1], ARGV[index]) end
end";

impl From<redis::RedisError> for Error {
    fn from(error: redis::RedisError) -> Self {
        Self::new(Server::Redis, error)
    }
}

#[derive(Clone)]
struct Connection {
    client: Client,
    commands: MultiplexedConnection,
    prefix: Rc<str>,
}

async fn open(endpoint: &Endpoint, run: &str) -> Result<Connection> {
    let client = Client::open(
        endpoint.url().into_connection_info()?.set_tcp_settings(TcpSettings::default().set_nodelay(true)),
    )?;
    // The crate's half-second limit would turn a slow server into a failed one.
    let patient = AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
    let commands = client.get_multiplexed_async_connection_with_config(&patient).await?;
    Ok(Connection { client, commands, prefix: format!("{run}:order:").into() })
}

impl Connection {
    async fn ask<T: redis::FromRedisValue>(&self, command: &redis::Cmd) -> Result<T> {
        Ok(command.query_async(&mut self.commands.clone()).await?)
    }

    /// One command for each request's key, in one pipeline.
    async fn for_requests(
        &self,
        command: &str,
        arguments: &[&str],
        requests: &[OrderId],
    ) -> Result<Vec<bool>> {
        let mut pipeline = redis::Pipeline::with_capacity(requests.len());
        for request in requests {
            pipeline.cmd(command).arg(format!("{}request:{request}", self.prefix)).arg(arguments);
        }
        Ok(pipeline.query_async(&mut self.commands.clone()).await?)
    }

    fn set_key(&self) -> String {
        format!("{}deadlines", self.prefix)
    }

    fn script(&self, text: &str) -> redis::Cmd {
        let mut command = redis::cmd("EVAL");
        command.arg(text).arg(1).arg(self.set_key());
        command
    }

    async fn info(&self, section: &str) -> Result<InfoDict> {
        self.ask(redis::cmd("INFO").arg(section)).await
    }

    /// Tried rather than read from the configuration, which hosted servers often hide.
    async fn sends_expiry_events(&self) -> Result<bool> {
        let mut events = ports::redis::Connection::subscribe_expired(self).await?;
        ports::redis::Connection::set_expiring(self, &[0], 1).await?;
        tokio::time::sleep(Duration::from_millis(5)).await;
        // Looking up an overdue key expires it on the spot.
        self.ask::<bool>(redis::cmd("EXISTS").arg(format!("{}0", self.prefix))).await?;
        Ok(tokio::time::timeout(Duration::from_secs(1), events.next(1)).await.is_ok())
    }
}

pub async fn version(endpoint: &Endpoint) -> Result<String> {
    let connection = open(endpoint, "").await?;
    // `INFO` answers while the data is still loading; this does not.
    connection.ask::<u64>(&redis::cmd("DBSIZE")).await?;
    let info = connection.info("server").await?;
    let version = |product: &str| {
        Some(format!("{product} {}", info.get::<String>(&format!("{}_version", product.to_lowercase()))?))
    };
    Ok(version("Valkey").or_else(|| version("Redis")).unwrap_or_else(|| "Redis".into()))
}

pub async fn unmet_need(endpoint: &Endpoint, run: &str, wanted: &scenario::Redis) -> Result<Option<String>> {
    let connection = endpoint.connecting(open(endpoint, run)).await?;
    if !connection.sends_expiry_events().await? {
        return Ok(Some(format!(
            "Redis at {endpoint} sends no expiry events: its notify-keyspace-events setting must include Ex"
        )));
    }
    let hz = connection.info("server").await?.get::<u32>("configured_hz");
    let effort = connection
        .ask::<BTreeMap<String, u32>>(redis::cmd("CONFIG").arg("GET").arg("active-expire-effort"))
        .await;
    let effort = effort.ok().and_then(|settings| settings.into_values().next());
    let settings =
        [("hz", hz, "redis.hz", wanted.hz), ("active-expire-effort", effort, "redis.effort", wanted.effort)];
    Ok(settings.into_iter().find_map(|(setting, actual, key, wanted)| {
        let actual = actual.filter(|&actual| actual != wanted)?;
        Some(format!("Redis at {endpoint} has {setting} {actual} and the scenario has {wanted}: change the server, or pass --set {key}={actual}"))
    }))
}

pub struct Redis {
    endpoint: Endpoint,
    run: String,
    inspection: Cell<Option<Connection>>,
    memory_at_start: Cell<u64>,
}

impl Redis {
    pub fn new(endpoint: Endpoint, run: &str) -> Self {
        Self { endpoint, run: run.into(), inspection: Cell::new(None), memory_at_start: Cell::new(0) }
    }

    async fn open(&self) -> Result<Connection> {
        self.endpoint.connecting(open(&self.endpoint, &self.run)).await
    }

    pub async fn connect(&self, route: &Endpoint) -> Result<Rc<dyn ports::redis::Connection>> {
        Ok(Rc::new(route.connecting(open(route, &self.run)).await?))
    }

    pub async fn prepare(&self, other_keys: u32, run_length_s: u64) -> Result<()> {
        let mut commands = self.open().await?.commands;
        for first in (0..other_keys).step_by(10_000) {
            let mut pipeline = redis::pipe();
            for number in first..other_keys.min(first + 10_000) {
                pipeline
                    .set_ex(format!("{}:other:{number}", self.run), 1, run_length_s + OTHER_KEYS_MARGIN_S)
                    .ignore();
            }
            pipeline.exec_async(&mut commands).await?;
        }
        self.count_memory_from_now().await;
        Ok(())
    }

    pub async fn count_memory_from_now(&self) {
        self.memory_at_start.set(self.used_memory().await.unwrap_or(0));
    }

    async fn used_memory(&self) -> Option<u64> {
        let connection = match self.inspection.take() {
            Some(connection) => connection,
            None => self.open().await.ok()?,
        };
        let info = connection.info("memory").await.ok()?;
        self.inspection.set(Some(connection));
        info.get("used_memory")
    }

    pub async fn timer_memory(&self) -> Option<u64> {
        Some(self.used_memory().await?.saturating_sub(self.memory_at_start.get()))
    }

    pub async fn clean_up(&self) -> Result<()> {
        let connection = self.open().await?;
        let mut cursor = 0;
        loop {
            let pattern = format!("{}:*", self.run);
            let (next, keys): (u64, Vec<String>) = connection
                .ask(redis::cmd("SCAN").arg(cursor).arg("MATCH").arg(pattern).arg("COUNT").arg(2000))
                .await?;
            if !keys.is_empty() {
                connection.ask::<u64>(redis::cmd("UNLINK").arg(keys)).await?;
            }
            if next == 0 {
                return Ok(());
            }
            cursor = next;
        }
    }
}

#[async_trait(?Send)]
impl ports::redis::Connection for Connection {
    async fn add_scored(&self, members: &[(Micros, OrderId)]) -> Result<()> {
        if members.is_empty() {
            Ok(())
        } else {
            self.ask(redis::cmd("ZADD").arg(self.set_key()).arg(members)).await
        }
    }

    async fn take_scored(&self, up_to: Micros, most: usize, taking: Taking) -> Result<Vec<OrderId>> {
        let then = match taking {
            Taking::Leave => None,
            Taking::Remove => Some("remove".into()),
            Taking::Rescore(score) => Some(score.to_string()),
        };
        self.ask(self.script(TAKE_SCORED).arg(up_to).arg(most).arg(then)).await
    }

    async fn remove_scored(&self, ids: &[OrderId], scores: RangeInclusive<Micros>) -> Result<()> {
        self.ask(self.script(REMOVE_SCORED).arg(scores.start()).arg(scores.end()).arg(ids)).await
    }

    async fn delete_expiring(&self, ids: &[OrderId]) -> Result<()> {
        self.ask(
            redis::cmd("DEL").arg(ids.iter().map(|id| format!("{}{id}", self.prefix)).collect::<Vec<_>>()),
        )
        .await
    }

    async fn has_requests(&self, requests: &[OrderId]) -> Result<Vec<bool>> {
        self.for_requests("EXISTS", &[], requests).await
    }

    async fn add_requests(&self, requests: &[OrderId]) -> Result<Vec<bool>> {
        self.for_requests("SETNX", &["1"], requests).await
    }

    async fn set_expiring(&self, ids: &[OrderId], ttl_ms: u64) -> Result<()> {
        let mut pipeline = redis::Pipeline::with_capacity(ids.len());
        for id in ids {
            pipeline.pset_ex(format!("{}{id}", self.prefix), 1, ttl_ms).ignore();
        }
        Ok(pipeline.exec_async(&mut self.commands.clone()).await?)
    }

    async fn subscribe_expired(&self) -> Result<Box<dyn ports::redis::Subscription>> {
        let mut subscriber = self.client.get_async_pubsub().await?;
        let database = self.client.get_connection_info().redis_settings().db();
        subscriber.subscribe(format!("__keyevent@{database}__:expired")).await?;
        Ok(Box::new(Subscription { events: subscriber.into_on_message(), prefix: self.prefix.clone() }))
    }
}

struct Subscription {
    events: PubSubStream,
    prefix: Rc<str>,
}

#[async_trait(?Send)]
impl ports::redis::Subscription for Subscription {
    async fn next(&mut self, most: usize) -> Result<Vec<OrderId>> {
        let mut ids = Vec::new();
        while ids.len() < most {
            let event = match ids.is_empty() {
                true => self
                    .events
                    .next()
                    .await
                    .ok_or_else(|| Error::new(Server::Redis, "the subscription was closed"))?,
                false => {
                    match tokio::task::coop::unconstrained(self.events.next()).now_or_never().flatten() {
                        Some(event) => event,
                        None => break,
                    }
                }
            };
            // Other people's keys expire on the same channel.
            let key = str::from_utf8(event.get_payload_bytes()).unwrap_or_default();
            ids.extend(key.strip_prefix(&*self.prefix).and_then(|id| id.parse::<OrderId>().ok()));
        }
        Ok(ids)
    }
}
