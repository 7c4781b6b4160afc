//! The servers that a row may use, and the products that can be them.

use std::fmt;

use super::Scenario;
use crate::names::named_enum;

named_enum! {
    Server as "server" { Db = "db", Redis = "redis", Rabbitmq = "rabbitmq", Rocketmq = "rocketmq" }
}

named_enum! {
    DbKind as "database" { Postgres = "postgres", Mysql = "mysql" }
}

impl Server {
    pub fn url_flag(self) -> &'static str {
        match self {
            Self::Db => "--db-url",
            Self::Redis => "--redis-url",
            Self::Rabbitmq => "--amqp-url",
            Self::Rocketmq => "--rocketmq-url",
        }
    }
}

/// MariaDB counts as MySQL, and Valkey as Redis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Postgres,
    Mysql,
    Redis,
    Rabbitmq,
    Rocketmq,
}

impl Product {
    pub const ALL: [Self; 5] = [Self::Postgres, Self::Mysql, Self::Redis, Self::Rabbitmq, Self::Rocketmq];

    pub fn server(self) -> Server {
        match self {
            Self::Postgres | Self::Mysql => Server::Db,
            Self::Redis => Server::Redis,
            Self::Rabbitmq => Server::Rabbitmq,
            Self::Rocketmq => Server::Rocketmq,
        }
    }

    pub fn db_kind(self) -> Option<DbKind> {
        match self {
            Self::Postgres => Some(DbKind::Postgres),
            Self::Mysql => Some(DbKind::Mysql),
            Self::Redis | Self::Rabbitmq | Self::Rocketmq => None,
        }
    }
}

impl fmt::Display for Product {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Postgres => "PostgreSQL",
            Self::Mysql => "MySQL",
            Self::Redis => "Redis",
            Self::Rabbitmq => "RabbitMQ",
            Self::Rocketmq => "RocketMQ",
        })
    }
}

impl Scenario {
    pub fn product(&self, server: Server) -> Product {
        let fits = |product: &Product| {
            product.server() == server && product.db_kind().is_none_or(|kind| kind == self.db.kind)
        };
        Product::ALL.into_iter().find(fits).expect("every server has a product")
    }
}
