//! Where a real server is. Its URL may hold a password, so only host and port are ever shown.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use url::Url;

use super::{postgres, rabbitmq, redis};
use crate::ports::{Error, Result};
use crate::scenario::Server;
use crate::servers::{PrivateServer, Relay};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const START_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct Endpoint {
    pub server: Server,
    url: Url,
    private: Option<Arc<Mutex<PrivateServer>>>,
}

impl Endpoint {
    pub fn parse(server: Server, url: &str) -> anyhow::Result<Self> {
        let schemes: &[&str] = match server {
            Server::Db => &["postgres", "postgresql"],
            Server::Redis => &["redis"],
            Server::Rabbitmq => &["amqp"],
        };
        let form = format!(
            "{} must look like {}://user:password@host:port, with any @ / # ? in the password percent-encoded",
            server.url_flag(),
            schemes[0]
        );
        let url = Url::parse(url.trim()).map_err(|error| anyhow!("{form} ({error})"))?;
        // An unescaped character in the password would move part of it into the host, which is shown.
        let stray_at = url.path().contains('@')
            || url.query().is_some_and(|query| query.contains('@'))
            || url.fragment().is_some();
        ensure!(schemes.contains(&url.scheme()) && url.has_host() && !stray_at, form);
        Ok(Self { server, url, private: None })
    }

    /// Takes over a starting server, and waits until it answers.
    pub async fn private(process: PrivateServer) -> anyhow::Result<Self> {
        let endpoint = Self::parse(process.server, &process.url)?;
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
        let usual_port = match self.server {
            Server::Db => 5432,
            Server::Redis => 6379,
            Server::Rabbitmq => 5672,
        };
        let relay = Relay::start(format!(
            "{}:{}",
            self.url.host_str().unwrap_or_default(),
            self.url.port().unwrap_or(usual_port)
        ))
        .await?;
        let mut url = self.url.clone();
        url.set_host(Some("127.0.0.1"))?;
        url.set_port(Some(relay.port)).map_err(|()| anyhow!("the URL takes no port"))?;
        Ok((relay, Self { url, ..self.clone() }))
    }

    pub(super) fn process(&self) -> Option<MutexGuard<'_, PrivateServer>> {
        self.private.as_ref().map(|process| process.lock().expect("no thread panicked while holding it"))
    }

    pub(super) fn is_private(&self) -> bool {
        self.private.is_some()
    }

    /// With its password: for connecting, never for showing.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Connects, and asks what the server is.
    pub async fn version(&self) -> Result<String> {
        match self.server {
            Server::Db => self.connecting(postgres::version(self)).await,
            Server::Redis => self.connecting(redis::version(self)).await,
            Server::Rabbitmq => self.connecting(rabbitmq::version(self)).await,
        }
    }

    /// Bounds an attempt to connect, and names the server if it fails.
    pub(super) async fn connecting<T>(&self, attempt: impl Future<Output = Result<T>>) -> Result<T> {
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, attempt).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error.message,
            Err(_) => format!("no answer within {CONNECT_TIMEOUT:?}"),
        };
        Err(Error::new(self.server, format!("cannot connect to {self}: {cause}")))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.url.host_str().unwrap_or_default())?;
        self.url.port().map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}
