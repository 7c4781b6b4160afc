//! RabbitMQ through lapin. Every queue and exchange starts with the run's name.

use std::cell::{Cell, RefCell};

use std::rc::Rc;

use async_trait::async_trait;
use futures::future::try_join_all;
use futures::{FutureExt, StreamExt};
use lapin::options::{BasicAckOptions, BasicConsumeOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::protocol::{AMQPClass, connection::AMQPMethod, parse_class};
use lapin::types::{AMQPValue, FieldTable, ShortString};

use lapin::{BasicProperties, Channel, ConnectionProperties, ExchangeKind};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use super::{Endpoint, usage};
use crate::ports::amqp::{self, Deliveries, Queue, Route};
use crate::ports::{Error, OrderId, Result};
use crate::scenario::Server;

const TRANSIENT: u8 = 1;
const PERSISTENT: u8 = 2;

impl From<lapin::Error> for Error {
    fn from(error: lapin::Error) -> Self {
        Self::new(Server::Rabbitmq, error)
    }
}

/// A scenario's timeouts, bursts and reminders need fewer queues than this.
const MOST_NAMES: usize = 200;

/// Queues and exchanges are numbered, since AMQP cannot list what a dead run left.
#[derive(Default)]
struct Names {
    run: String,
    known: RefCell<Vec<String>>,
}

impl Names {
    fn full(&self, name: &str) -> ShortString {
        let mut known = self.known.borrow_mut();
        let number = known.iter().position(|other| other == name).unwrap_or_else(|| {
            known.push(name.into());
            known.len() - 1
        });
        self.numbered(number)
    }

    fn numbered(&self, number: usize) -> ShortString {
        format!("{}.{number}", self.run).into()
    }
}

#[derive(Clone)]
struct Connection {
    /// Closes when the last user of the channel is dropped.
    _connection: Rc<lapin::Connection>,
    channel: Channel,
    names: Rc<Names>,
}

async fn open(endpoint: &Endpoint, names: &Rc<Names>) -> Result<Connection> {
    let properties = ConnectionProperties::default().with_connection_name(names.run.as_str().into());
    let connection = lapin::Connection::connect(endpoint.url(), properties).await?;
    Ok(Connection {
        channel: connection.create_channel().await?,
        _connection: Rc::new(connection),
        names: names.clone(),
    })
}

pub async fn version(endpoint: &Endpoint) -> Result<String> {
    open(endpoint, &Rc::default()).await?;
    Ok(format!("RabbitMQ {}", greeted_version(endpoint).await.unwrap_or_else(|| "of unknown version".into())))
}

/// lapin does not keep the broker's greeting, so it is asked for once more.
async fn greeted_version(endpoint: &Endpoint) -> Option<String> {
    let mut socket =
        TcpStream::connect(endpoint.url().starts_with("amqp:").then(|| endpoint.address())?).await.ok()?;
    socket.write_all(b"AMQP\0\0\x09\x01").await.ok()?;
    let mut type_and_channel = [0; 3];
    socket.read_exact(&mut type_and_channel).await.ok()?;
    let (size, mut method) = (socket.read_u32().await.ok()?, Vec::new());
    socket.take(size.into()).read_to_end(&mut method).await.ok()?;
    let (_, AMQPClass::Connection(AMQPMethod::Start(start))) = parse_class(method.as_slice()).ok()? else {
        return None;
    };
    Some(start.server_properties.inner().get("version")?.as_long_string()?.to_string())
}

pub struct Rabbitmq {
    endpoint: Endpoint,
    names: Rc<Names>,
    memory_at_start: Cell<Option<u64>>,
}

impl Rabbitmq {
    pub fn new(endpoint: Endpoint, run: &str) -> Self {
        Self {
            endpoint,
            names: Rc::new(Names { run: run.into(), ..Names::default() }),
            memory_at_start: Cell::new(None),
        }
    }

    async fn open(&self) -> Result<Connection> {
        self.endpoint.connecting(open(&self.endpoint, &self.names)).await
    }

    pub async fn connect(&self, route: &Endpoint) -> Result<Rc<dyn amqp::Connection>> {
        Ok(Rc::new(route.connecting(open(route, &self.names)).await?))
    }

    /// AMQP cannot list exchange types, so one is declared to see.
    pub async fn lacks_plugin(&self) -> Result<Option<String>> {
        let declared = self.open().await?.declare_exchange("probe").await;
        self.clean_up().await?;
        Ok(declared.err().map(|error| {
            format!(
                "RabbitMQ at {} needs the plugin rabbitmq_delayed_message_exchange enabled ({})",
                self.endpoint, error.message
            )
        }))
    }

    /// AMQP does not tell a broker's memory, so it is known only for one of our own.
    pub fn timer_memory(&self) -> Option<u64> {
        let resident = usage::of([self.endpoint.process()?.pid]).first()?.resident_bytes;
        // Start-up garbage is freed over the first seconds, so the base is the lowest yet.
        let base = self.memory_at_start.get().map_or(resident, |base| base.min(resident));
        self.memory_at_start.set(Some(base));
        Some(resident - base)
    }

    pub async fn clean_up(&self) -> Result<()> {
        let connection = self.open().await?;
        let known = self.names.known.borrow().len();
        for name in (0..if known > 0 { known } else { MOST_NAMES }).map(|number| self.names.numbered(number))
        {
            connection.channel.exchange_delete(name.clone(), Default::default()).await?;
            connection.channel.queue_delete(name, Default::default()).await?;
        }
        Ok(())
    }
}

fn table<const N: usize>(entries: [(&str, Option<AMQPValue>); N]) -> FieldTable {
    let mut table = FieldTable::default();
    for (key, value) in entries {
        if let Some(value) = value {
            table.insert(key.into(), value);
        }
    }
    table
}

fn text(value: &str) -> Option<AMQPValue> {
    Some(AMQPValue::LongString(value.into()))
}

fn number(value: u64) -> Option<AMQPValue> {
    Some(AMQPValue::LongLongInt(value as i64))
}

impl Connection {
    async fn declare_exchange(&self, name: &str) -> Result<()> {
        let kind = ExchangeKind::Custom("x-delayed-message".into());
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        Ok(self
            .channel
            .exchange_declare(
                self.names.full(name),
                kind,
                durable,
                table([("x-delayed-type", text("direct"))]),
            )
            .await?)
    }
}

#[async_trait(?Send)]
impl amqp::Connection for Connection {
    async fn declare_queue(&self, queue: Queue<'_>) -> Result<()> {
        let at_least_once = queue.dead_letter_to.filter(|_| queue.quorum);
        let arguments = table([
            ("x-queue-type", text(if queue.quorum { "quorum" } else { "classic" })),
            ("x-dead-letter-strategy", at_least_once.and(text("at-least-once"))),
            ("x-overflow", at_least_once.and(text("reject-publish"))),
            ("x-max-length", queue.max_length.map(u64::from).and_then(number)),
            ("x-max-priority", queue.max_priority.map(u64::from).and_then(number)),
            ("x-message-ttl", queue.ttl_ms.and_then(number)),
            ("x-dead-letter-exchange", queue.dead_letter_to.and(text(""))),
            (
                "x-dead-letter-routing-key",
                queue.dead_letter_to.and_then(|name| text(self.names.full(name).as_str())),
            ),
        ]);
        let durable = QueueDeclareOptions { durable: true, ..Default::default() };
        self.channel.queue_declare(self.names.full(queue.name), durable, arguments).await?;
        Ok(())
    }

    async fn declare_delayed_exchange(&self, exchange: &str, queue: &str) -> Result<()> {
        self.declare_exchange(exchange).await?;
        let (queue, exchange) = (self.names.full(queue), self.names.full(exchange));
        Ok(self
            .channel
            .queue_bind(queue, exchange, "".into(), Default::default(), FieldTable::default())
            .await?)
    }

    async fn enable_confirms(&self) -> Result<()> {
        Ok(self.channel.confirm_select(Default::default()).await?)
    }

    async fn publish(&self, route: Route<'_>, ids: &[OrderId], persistent: bool) -> Result<()> {
        let plain =
            BasicProperties::default().with_delivery_mode(if persistent { PERSISTENT } else { TRANSIENT });
        let (exchange, key, properties) = match route {
            Route::Queue { name, expiration_ms, priority } => {
                let expiring = expiration_ms
                    .into_iter()
                    .fold(plain, |plain, ttl| plain.with_expiration(ttl.to_string().into()));
                (
                    "".into(),
                    self.names.full(name),
                    priority.into_iter().fold(expiring, BasicProperties::with_priority),
                )
            }
            Route::Delayed { exchange, delay_ms } => (
                self.names.full(exchange),
                "".into(),
                plain.with_headers(table([("x-delay", number(delay_ms))])),
            ),
        };
        // All at once: awaiting each would cost a write and a thread switch for every message.
        let sends = ids.iter().map(async |id| {
            let (exchange, key): (&ShortString, &ShortString) = (&exchange, &key);
            self.channel
                .basic_publish(
                    exchange.clone(),
                    key.clone(),
                    Default::default(),
                    id.to_string().as_bytes(),
                    properties.clone(),
                )
                .await
        });
        // The last is the latest to come, so the rest cost no wake-up.
        for confirm in try_join_all(sends).await?.into_iter().rev() {
            if confirm.await?.is_nack() {
                return Err(Error::new(Server::Rabbitmq, "the broker refused a message"));
            }
        }
        Ok(())
    }

    async fn consume(&self, queue: &str, prefetch: Option<u16>) -> Result<Rc<dyn amqp::Consumer>> {
        let options = BasicConsumeOptions { no_ack: prefetch.is_none(), ..Default::default() };
        self.channel.basic_qos(prefetch.unwrap_or(0), Default::default()).await?;
        let deliveries = self
            .channel
            .basic_consume(self.names.full(queue), "".into(), options, FieldTable::default())
            .await?;
        Ok(Rc::new(Consumer { connection: self.clone(), deliveries: Mutex::new(deliveries) }))
    }
}

struct Consumer {
    connection: Connection,
    deliveries: Mutex<lapin::Consumer>,
}

#[async_trait(?Send)]
impl amqp::Consumer for Consumer {
    async fn next(&self, most: usize) -> Result<Deliveries> {
        let mut stream = self.deliveries.lock().await;
        let first = stream
            .next()
            .await
            .ok_or_else(|| Error::new(Server::Rabbitmq, "the broker cancelled the consumer"))?;
        let arrived = std::iter::from_fn(|| stream.next().now_or_never().flatten());
        let mut batch = Deliveries { ids: Vec::new(), last_tag: 0 };
        for delivery in [first].into_iter().chain(arrived).take(most) {
            let delivery = delivery?;
            let id = str::from_utf8(&delivery.data).ok().and_then(|id| id.parse().ok());
            batch.ids.push(
                id.ok_or_else(|| Error::new(Server::Rabbitmq, "a message that is not ours is in the queue"))?,
            );
            batch.last_tag = delivery.delivery_tag;
        }
        Ok(batch)
    }

    async fn ack(&self, tag: u64) -> Result<()> {
        Ok(self.connection.channel.basic_ack(tag, BasicAckOptions { multiple: true }).await?)
    }
}
