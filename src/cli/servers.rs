//! `simulate servers`

use anyhow::anyhow;
use clap::{Args, ValueEnum};
use futures::future::join_all;

use super::server_flags::ServerFlags;
use super::{Ending, bad_input, print};
use crate::gate::Exit;
use crate::live::{DeadRun, Endpoint, Extras};
use crate::names::printable;
use crate::run::LiveOptions;
use crate::scenario::{Product, Scenario, Server};
use crate::{live, servers};

/// A word for the state, and the detail or remedy.
type Status = (&'static str, String);

const UNREACHABLE: &str = "unreachable";

#[derive(Args)]
pub struct Arguments {
    action: Option<Action>,
    #[command(flatten)]
    servers: ServerFlags,
}

#[derive(Clone, ValueEnum)]
enum Action {
    /// Remove what dead runs left on your servers
    Clean,
}

pub fn run(arguments: &Arguments) -> Ending {
    let options = arguments.servers.options().map_err(bad_input)?;
    match arguments.action {
        Some(Action::Clean) => clean(&options.urls.into_values().collect::<Vec<_>>()),
        None => list(&options),
    }
}

fn clean(endpoints: &[Endpoint]) -> Ending {
    if endpoints.is_empty() {
        return Err(bad_input(anyhow!(
            "name the servers to clean, with --db-url and the rest; private ones leave nothing"
        )));
    }
    Ok(live::block_on(async {
        let (dead, mut exit) = (DeadRun::all_on(endpoints).await?, Exit::Passed);
        if dead.is_empty() {
            let has_db = endpoints.iter().any(|endpoint| endpoint.server == Server::Db);
            print(match has_db {
                true => "no dead run was found among this database user's tables, or in this user's files",
                false => {
                    "no dead run was found in this user's files; one that used your database is found only with --db-url"
                }
            })?;
        }
        for run in dead {
            let name = run.name.clone();
            if let Some((server, at)) = run.missing_from(endpoints).first() {
                print(&printable(&format!(
                    "{name}: left alone, as it also used {at}; pass that as {}",
                    server.url_flag()
                )))?;
                exit = Exit::CouldNotRun;
                continue;
            }
            run.remove(endpoints).await?;
            print(&format!("{name}: removed"))?;
        }
        Ok(exit)
    })?)
}

fn list(options: &LiveOptions) -> Ending {
    let statuses = live::block_on(async {
        let servers = Product::ALL.map(async |product| (product.to_string(), status(options, product).await));
        let (mut statuses, plugin) = tokio::join!(join_all(servers), plugin_status(options));
        statuses.push(("delayed plugin".into(), plugin));
        Ok(statuses)
    })?;
    let lines: Vec<String> =
        statuses.iter().map(|(name, (state, detail))| format!("{name:15} {state:12} {detail}")).collect();
    print(&lines.join("\n"))?;
    let all_answer = statuses.iter().all(|(_, (state, _))| *state != UNREACHABLE);
    Ok(if all_answer { Exit::Passed } else { Exit::CouldNotRun })
}

async fn status(options: &LiveOptions, product: Product) -> Status {
    let Some(endpoint) = options.urls.get(&product.server()).filter(|endpoint| endpoint.product == product)
    else {
        return match servers::find(product) {
            Ok(program) => ("installed", program.display().to_string()),
            Err(missing) => ("missing", missing.to_string()),
        };
    };
    let asked = async {
        Ok((
            endpoint.version().await?,
            live::unmet_need(endpoint, &Scenario::default(), Extras { plugin: false, expiry_events: true })
                .await?,
        ))
    };
    match asked.await {
        Ok((version, None)) => ("reachable", format!("{version} at {endpoint}")),
        Ok((_, Some(need))) => ("reachable", need),
        Err(crate::ports::Error { message, .. }) => (UNREACHABLE, message),
    }
}

async fn plugin_status(options: &LiveOptions) -> Status {
    match (options.urls.get(&Server::Rabbitmq), &options.rabbitmq_plugin) {
        (Some(endpoint), _) => match live::unmet_need(
            endpoint,
            &Scenario::default(),
            Extras { plugin: true, expiry_events: false },
        )
        .await
        {
            Ok(None) => ("enabled", format!("at {endpoint}")),
            Ok(Some(need)) => ("missing", need),
            Err(_) => ("unknown", "RabbitMQ did not answer".into()),
        },
        (None, Some(path)) => ("installed", path.display().to_string()),
        (None, None) => ("missing", servers::PLUGIN_REMEDY.into()),
    }
}
