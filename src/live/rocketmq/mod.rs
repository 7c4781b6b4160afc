//! RocketMQ, straight to its broker. The topic and the consumer group have the run's name.

mod remoting;

use std::rc::Rc;
use std::time::SystemTime;

use async_trait::async_trait;
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio_util::bytes::Buf;

use super::Endpoint;
use crate::ports::rocketmq::{self, Delay, Pulled};
use crate::ports::{OrderId, Result};
use crate::scenario;
use remoting::{Remoting, failure};

// Request codes.
const SEND: u16 = 10;
const PULL: u16 = 11;
const QUERY_OFFSET: u16 = 14;
const CREATE_TOPIC: u16 = 17;
const GET_CONFIG: u16 = 26;
const GET_STATISTICS: u16 = 28;
const CREATE_GROUP: u16 = 200;
const DELETE_GROUP: u16 = 207;
const DELETE_TOPIC: u16 = 215;

// Response codes.
const NOT_SUPPORTED: i32 = 3;
const NO_MESSAGE: std::ops::RangeInclusive<i32> = 19..=21;
const NO_OFFSET: i32 = 22;

pub async fn version(endpoint: &Endpoint) -> Result<String> {
    let response = Remoting::open(&endpoint.address()).await?.ask(GET_STATISTICS, &json!({}), &[]).await?;
    if response.code == NOT_SUPPORTED {
        return Err(failure(
            "it is a name server or a proxy; give the address of a broker, usually on port 10911",
        ));
    }
    let statistics: Value = serde_json::from_slice(&response.success()?.body).map_err(failure)?;
    let version = statistics["table"]["brokerVersionDesc"].as_str().unwrap_or_default();
    Ok(format!("RocketMQ {}", version.trim_start_matches('V').replace('_', ".")))
}

pub async fn unmet_need(endpoint: &Endpoint, wanted: &scenario::Rocketmq) -> Result<Option<String>> {
    let broker = endpoint.connecting(Remoting::open(&endpoint.address())).await?;
    let response = broker.ask(GET_CONFIG, &json!({}), &[]).await?.success()?;
    let config = String::from_utf8_lossy(&response.body);
    let setting = |name: &str| config.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    // An older broker would deliver a timer at once.
    if setting("timerWheelEnable") != Some("true") {
        return Ok(Some(format!("RocketMQ at {endpoint} must be 5.0 or later, with timerWheelEnable")));
    }
    Ok(wanted.broker_settings().into_iter().find_map(|(key, name, wanted)| {
        let actual = setting(name)?;
        let normal = actual.parse::<scenario::Levels>().map_or(actual.into(), |levels| levels.to_string());
        (normal != wanted).then(|| format!("RocketMQ at {endpoint} has {name} {actual} and the scenario has {wanted}: change the server, or {key}"))
    }))
}

pub struct Connection {
    broker: Remoting,
    name: String,
}

pub async fn connect(endpoint: &Endpoint, run: &str) -> Result<Rc<Connection>> {
    Ok(Rc::new(Connection {
        broker: endpoint.connecting(Remoting::open(&endpoint.address())).await?,
        name: run.into(),
    }))
}

/// A new JVM is too slow for its first few thousand messages to say anything about a running broker.
pub async fn warm_up(endpoint: &Endpoint) -> Result<()> {
    use rocketmq::Connection;
    let (broker, ids) = (connect(endpoint, "warm-up").await?, [0; 10]);
    broker.create_topic(1).await?;
    let mut sent = 0;
    for delay in [Delay::Millis(1), Delay::None].into_iter().cycle().take(300) {
        sent += broker.send(0, delay, &ids).await.map_or(0, |()| ids.len() as u64);
    }
    let mut offset = 0;
    while offset < sent {
        offset = broker.pull(0, offset, 32, offset).await?.next_offset.max(offset + 1);
    }
    Ok(())
}

impl Connection {
    async fn ask(&self, code: u16, fields: Value, body: &[u8]) -> Result<()> {
        self.broker.ask(code, &fields, body).await?.success().map(drop)
    }

    pub async fn clean_up(&self) -> Result<()> {
        self.ask(DELETE_TOPIC, json!({ "topic": self.name }), &[]).await?;
        self.ask(DELETE_GROUP, json!({ "groupName": self.name, "cleanOffset": "true" }), &[]).await
    }
}

#[async_trait(?Send)]
impl rocketmq::Connection for Connection {
    async fn create_topic(&self, queues: u32) -> Result<()> {
        let queues = queues.to_string();
        let topic = json!({
            "topic": self.name, "defaultTopic": "TBW102", "readQueueNums": queues, "writeQueueNums": queues,
            "perm": "6", "topicFilterType": "SINGLE_TAG", "order": "false",
        });
        self.ask(CREATE_TOPIC, topic, &[]).await?;
        self.ask(CREATE_GROUP, json!({}), json!({ "groupName": self.name }).to_string().as_bytes()).await
    }

    async fn send(&self, queue: u32, delay: Delay, ids: &[OrderId]) -> Result<()> {
        let properties = match delay {
            Delay::None => String::new(),
            Delay::Level(level) => format!("DELAY\u{1}{level}\u{2}"),
            Delay::Millis(delay) => format!("TIMER_DELAY_MS\u{1}{delay}\u{2}"),
        };
        let fields = json!({
            "producerGroup": self.name, "topic": self.name, "defaultTopic": "TBW102", "defaultTopicQueueNums": "1",
            "queueId": queue.to_string(), "sysFlag": "0", "flag": "0", "properties": properties,
            "bornTimestamp": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis().to_string(),
        });
        let responses =
            try_join_all(ids.iter().map(|id| self.broker.ask(SEND, &fields, id.to_string().as_bytes())))
                .await?;
        responses.into_iter().try_for_each(|response| response.success().map(drop))
    }

    async fn committed_offset(&self, queue: u32) -> Result<u64> {
        let fields = json!({ "consumerGroup": self.name, "topic": self.name, "queueId": queue.to_string() });
        let response = self.broker.ask(QUERY_OFFSET, &fields, &[]).await?;
        if response.code == NO_OFFSET { Ok(0) } else { response.success()?.number("offset") }
    }

    async fn pull(&self, queue: u32, from: u64, most: usize, commit: u64) -> Result<Pulled> {
        let fields = json!({
            "consumerGroup": self.name, "topic": self.name, "queueId": queue.to_string(), "queueOffset": from.to_string(),
            "maxMsgNums": most.to_string(), "commitOffset": commit.to_string(), "suspendTimeoutMillis": "5000",
            // Commit the offset, wait for messages, and take this subscription.
            "sysFlag": "7", "subscription": "*", "subVersion": "0", "expressionType": "TAG",
        });
        let response = self.broker.ask(PULL, &fields, &[]).await?;
        let response = if NO_MESSAGE.contains(&response.code) { response } else { response.success()? };
        let (mut messages, mut ids) = (&response.body[..], Vec::new());
        while !messages.is_empty() {
            ids.push(
                take_message(&mut messages)
                    .ok_or_else(|| failure("a message that is not ours is in the topic"))?,
            );
        }
        Ok(Pulled { ids, next_offset: response.number("nextBeginOffset")? })
    }
}

/// Reads the order from a message in the broker's storage format.
fn take_message(messages: &mut &[u8]) -> Option<OrderId> {
    let number_at = |bytes: &[u8], offset: usize| Some(bytes.get(offset..)?.try_get_u32().ok()? as usize);
    let message = messages.split_off(..number_at(messages, 0)?.max(1))?;
    // Two flags say which of its two host addresses are IPv6, and so twelve bytes longer.
    let body_length_at = 84 + 12 * (number_at(message, 36)? & 0b11_0000).count_ones() as usize;
    let body = message.get(body_length_at + 4..)?.get(..number_at(message, body_length_at)?)?;
    str::from_utf8(body).ok()?.parse().ok()
}
