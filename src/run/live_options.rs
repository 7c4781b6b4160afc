//! Where a live run's servers are, and what can be known to stand in its way before it starts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

use super::http::FaultCommand;
use super::plan::{objection, servers_of, store_of};
use super::skip::Skip;
use super::{Observer, room};
use crate::live::{self, Endpoint, Extras};
use crate::scenario::{DbKind, FaultKind, RowSpec, Scenario, Schedule, Server, Shard, Span};
use crate::servers::{self, PrivateServer};
use crate::strategy::TimerStore;
use crate::time::{MINUTE, Micros, SECOND};

#[derive(Clone, Default)]
pub struct LiveOptions {
    /// The user's own servers. Any other is started privately.
    pub urls: BTreeMap<Server, Endpoint>,
    pub rabbitmq_plugin: Option<PathBuf>,
    pub skip_ahead: bool,
    pub start_at: Option<SystemTime>,
    pub fault_commands: Vec<FaultCommand>,
}

impl LiveOptions {
    pub fn db_kind(&self) -> Option<DbKind> {
        self.urls.get(&Server::Db)?.product.db_kind()
    }

    /// Refuses what we would have to do to a server that is not ours.
    pub fn admit(&self, settings: &Scenario) -> Result<()> {
        for fault in settings.faults.iter().filter(|fault| fault.kind != FaultKind::Cut) {
            if let Some(server) = fault.target.server().filter(|server| self.urls.contains_key(server)) {
                bail!(
                    "`{fault}` would signal your own {}; use `cut`, or leave out {} for a private one",
                    settings.product(server),
                    server.url_flag()
                );
            }
        }
        if let Some(db) = self.urls.get(&Server::Db).filter(|db| db.product != settings.product(Server::Db)) {
            bail!(
                "the scenario has db.kind = \"{}\", and the database URL is for {}",
                settings.db.kind,
                db.product
            );
        }
        if settings.model.scale != 1.0 {
            bail!("model.scale does not apply to real servers");
        }
        if settings.rabbitmq.memory_limit.is_some() && self.urls.contains_key(&Server::Rabbitmq) {
            bail!(
                "rabbitmq.memory_limit would reconfigure your own RabbitMQ; leave out --amqp-url for a private one"
            );
        }
        Ok(())
    }

    /// Says how long a long run will take, and checks that it will fit.
    pub(super) fn foresee(&self, rows: &[&RowSpec], observer: &dyn Observer) -> Result<()> {
        let (mut waiting, mut skipping) = (0, 0);
        for spec in rows {
            let (schedule, skip) = (Schedule::of(&spec.settings), Skip::plan(spec));
            waiting += schedule.nominal_length();
            skipping += skip.map_or(schedule.nominal_length(), |skip| {
                skip.loading(spec) + schedule.closing().end - skip.to
            });
            if let Some(reason) = skip.err().filter(|_| self.skip_ahead) {
                observer.warn(&format!("`{}` runs in real time: {reason}", spec.label));
            }
            if !spec.is_http() {
                room::check_live(spec, &self.urls).with_context(|| format!("cannot run `{}`", spec.label))?;
            }
        }
        let about = |length: Micros| Span((length / MINUTE + 1) * MINUTE);
        match if self.skip_ahead { skipping } else { waiting } {
            short if short < 180 * SECOND => {}
            long if 4 * skipping < 3 * long => observer.warn(&format!(
                "this will take about {}; with --skip-ahead, about {}",
                about(long),
                about(skipping)
            )),
            long => observer.warn(&format!("this will take about {}", about(long))),
        }
        Ok(())
    }

    /// What is missing for this row, with the remedy. A server that was named must answer.
    pub(super) async fn obstacle(&self, spec: &RowSpec) -> Result<Option<String>> {
        if spec.is_http() {
            return Ok(None);
        }
        let needs_plugin = store_of(spec) == TimerStore::RabbitmqPlugin;
        if let Some(reason) = objection(spec) {
            return Ok(Some(reason));
        }
        for server in servers_of(spec) {
            let obstacle = match self.urls.get(&server) {
                Some(endpoint) => {
                    live::unmet_need(
                        endpoint,
                        &spec.settings,
                        Extras {
                            plugin: needs_plugin,
                            expiry_events: store_of(spec) == TimerStore::RedisKeys,
                        },
                    )
                    .await?
                }
                None if spec.shard != Shard::WHOLE => Some(format!(
                    "the shards must share one {}: pass {}",
                    spec.settings.product(server),
                    server.url_flag()
                )),
                None if server == Server::Rabbitmq && needs_plugin && self.rabbitmq_plugin.is_none() => {
                    Some(servers::PLUGIN_REMEDY.into())
                }
                None => servers::find(spec.settings.product(server)).err().map(|missing| missing.to_string()),
            };
            if obstacle.is_some() {
                return Ok(obstacle);
            }
        }
        Ok(None)
    }

    /// The user's server, or a private one that is ready for connections.
    pub async fn endpoint(&self, server: Server, settings: &Scenario, with_plugin: bool) -> Result<Endpoint> {
        match self.urls.get(&server) {
            Some(endpoint) => Ok(endpoint.clone()),
            None => {
                let plugin = self.rabbitmq_plugin.as_deref().filter(|_| with_plugin);
                Endpoint::private(PrivateServer::start(settings.product(server), settings, plugin)?).await
            }
        }
    }
}
