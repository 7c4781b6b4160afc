//! The flags and variables that say where real servers are.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::live::Endpoint;
use crate::run::LiveOptions;
use crate::scenario::Server;
use crate::servers;

#[derive(Args)]
#[command(next_help_heading = "Real servers")]
pub struct ServerFlags {
    /// Your PostgreSQL or MySQL, in place of a private one [env: SIMULATE_DB_URL]
    #[arg(long, value_name = "URL")]
    db_url: Option<String>,
    /// Your Redis [env: SIMULATE_REDIS_URL]
    #[arg(long, value_name = "URL")]
    redis_url: Option<String>,
    /// Your RabbitMQ [env: SIMULATE_AMQP_URL]
    #[arg(long, value_name = "URL")]
    amqp_url: Option<String>,
    /// Your RocketMQ broker [env: SIMULATE_ROCKETMQ_URL]
    #[arg(long, value_name = "URL")]
    rocketmq_url: Option<String>,
    /// The delayed plugin for a private RabbitMQ [env: SIMULATE_RABBITMQ_PLUGIN]
    #[arg(long, value_name = "FILE")]
    rabbitmq_plugin: Option<PathBuf>,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl ServerFlags {
    fn urls(&self) -> [(Server, &Option<String>, &'static str); 4] {
        [
            (Server::Db, &self.db_url, "SIMULATE_DB_URL"),
            (Server::Redis, &self.redis_url, "SIMULATE_REDIS_URL"),
            (Server::Rabbitmq, &self.amqp_url, "SIMULATE_AMQP_URL"),
            (Server::Rocketmq, &self.rocketmq_url, "SIMULATE_ROCKETMQ_URL"),
        ]
    }

    fn first_given(&self) -> Option<&'static str> {
        let url =
            self.urls().into_iter().find_map(|(server, url, _)| url.as_ref().map(|_| server.url_flag()));
        url.or(self.rabbitmq_plugin.as_ref().map(|_| "--rabbitmq-plugin"))
    }

    /// `others` are the command's other flags that need `--live`, where they were given.
    pub fn options_if(&self, live: bool, others: &[Option<&str>]) -> Result<Option<LiveOptions>> {
        match others.iter().copied().chain([self.first_given()]).flatten().next() {
            Some(flag) if !live => {
                bail!("{flag} needs --live; without it the model runs and no server is used")
            }
            _ => live.then(|| self.options()).transpose(),
        }
    }

    pub fn options(&self) -> Result<LiveOptions> {
        let mut options = LiveOptions::default();
        for (server, flag, name) in self.urls() {
            let endpoint = match (flag, variable(name)) {
                (Some(url), _) => Endpoint::parse(server, url)?,
                (None, Some(url)) => Endpoint::parse(server, &url).context(name)?,
                (None, None) => continue,
            };
            options.urls.insert(server, endpoint);
        }
        let plugin =
            self.rabbitmq_plugin.clone().or_else(|| variable("SIMULATE_RABBITMQ_PLUGIN").map(PathBuf::from));
        options.rabbitmq_plugin = plugin.as_deref().map(servers::check_plugin).transpose()?;
        Ok(options)
    }
}
