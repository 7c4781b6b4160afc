//! Where a real server is. Its URL may hold a password, so only host and port are ever shown.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use url::Url;

use super::{mysql, postgres, rabbitmq, redis, rocketmq};
use crate::ports::{Error, Result};
use crate::scenario::{Product, Server};
use crate::servers::{PrivateServer, Relay};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// Each scheme, with its product and usual port.
const SCHEMES: [(&str, Product, u16); 11] = [
    ("postgres", Product::Postgres, 5432),
    ("postgresql", Product::Postgres, 5432),
    ("mysql", Product::Mysql, 3306),
    ("mariadb", Product::Mysql, 3306),
    ("redis", Product::Redis, 6379),
    ("rediss", Product::Redis, 6379),
    ("valkey", Product::Redis, 6379),
    ("valkeys", Product::Redis, 6379),
    ("amqp", Product::Rabbitmq, 5672),
    ("amqps", Product::Rabbitmq, 5671),
    ("rocketmq", Product::Rocketmq, 10911),
];

#[derive(Clone)]
pub struct Endpoint {
    pub server: Server,
    pub product: Product,
    url: Url,
    port: u16,
    private: Option<Arc<Mutex<PrivateServer>>>,
}

impl Endpoint {
    pub fn parse(server: Server, url: &str) -> anyhow::Result<Self> {
        let schemes: Vec<_> =
            SCHEMES.into_iter().filter(|(_, product, _)| product.server() == server).collect();
        let form = format!(
            "{} must look like {}://user:password@host:port, with any @ / # ? in the password percent-encoded",
            server.url_flag(),
            schemes[0].0
        );
        let url = Url::parse(url.trim()).map_err(|error| anyhow!("{form} ({error})"))?;
        // An unescaped character in the password would move part of it into the host, which is shown.
        let stray_at = url.path().contains('@')
            || url.query().is_some_and(|query| query.contains('@'))
            || url.fragment().is_some();
        let known = schemes
            .iter()
            .find(|(scheme, ..)| *scheme == url.scheme())
            .filter(|_| url.has_host() && !stray_at);
        let &(_, product, usual_port) = known.context(form)?;
        Ok(Self { server, product, port: url.port().unwrap_or(usual_port), url, private: None })
    }

    /// Takes over a starting server, and waits until it answers.
    pub async fn private(process: PrivateServer) -> anyhow::Result<Self> {
        let endpoint = Self::parse(process.product.server(), &process.url)?;
        let endpoint = Self { private: Some(Arc::new(Mutex::new(process))), ..endpoint };
        endpoint.wait_until_ready().await?;
        Ok(endpoint)
    }

    pub(super) async fn wait_until_ready(&self) -> anyhow::Result<()> {
        let began = Instant::now();
        while let Err(error) = self.version().await {
            self.process().map(|mut process| process.check_running()).transpose()?;
            if began.elapsed() > START_TIMEOUT {
                return Err(error).context("a private server did not start within two minutes");
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    /// A relay to the server, and the server as reached through it.
    pub(super) async fn relayed(&self) -> anyhow::Result<(Relay, Self)> {
        let elsewhere =
            self.url.query_pairs().any(|(key, _)| ["host", "hostaddr", "port", "socket"].contains(&&*key));
        ensure!(
            !elsewhere,
            "`cut` needs the host and port in {} itself, not in its parameters",
            self.server.url_flag()
        );
        ensure!(
            !["rediss", "valkeys", "amqps"].contains(&self.url.scheme()),
            "`cut` cannot relay a TLS connection to {}, as its certificate would not match the relay",
            self.product
        );
        let relay = Relay::start(self.address()).await?;
        let mut url = self.url.clone();
        url.set_host(Some("127.0.0.1"))?;
        url.set_port(Some(relay.port)).map_err(|()| anyhow!("the URL takes no port"))?;
        let port = relay.port;
        Ok((relay, Self { url, port, ..self.clone() }))
    }

    pub fn is_local(&self) -> bool {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    pub fn address(&self) -> String {
        format!("{}:{}", self.url.host_str().unwrap_or_default(), self.port)
    }

    /// With the database or virtual host.
    pub(super) fn location(&self) -> String {
        let address = if self.is_local() { format!("localhost:{}", self.port) } else { self.address() };
        let is_default = ["", "/", "/0", "/%2f", "/%2F"].contains(&self.url.path());
        address + if is_default { "" } else { self.url.path() }
    }

    pub(super) fn process(&self) -> Option<MutexGuard<'_, PrivateServer>> {
        self.private.as_ref().map(|process| process.lock().expect("no thread panicked while holding it"))
    }

    /// Known only for a server of our own.
    pub fn cpu_s(&self) -> Option<f64> {
        Some(super::usage::family_cpu_s(self.process()?.pid))
    }

    pub fn is_private(&self) -> bool {
        self.private.is_some()
    }

    /// With its password: for connecting, never for showing.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Connects, and asks what the server is.
    pub async fn version(&self) -> Result<String> {
        match self.product {
            Product::Postgres => self.connecting(postgres::version(self)).await,
            Product::Mysql => self.connecting(mysql::version(self)).await,
            Product::Redis => self.connecting(redis::version(self)).await,
            Product::Rabbitmq => self.connecting(rabbitmq::version(self)).await,
            Product::Rocketmq => self.connecting(rocketmq::version(self)).await,
        }
    }

    /// Bounds an attempt to connect, and names the server if it fails.
    pub(super) async fn connecting<T>(&self, attempt: impl Future<Output = Result<T>>) -> Result<T> {
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, attempt).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.message,
            Err(_) => format!("no answer within {CONNECT_TIMEOUT:?}"),
        };
        Err(Error::new(self.server, format!("cannot connect to {} at {self}: {cause}", self.product)))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.address())
    }
}
