//! `simulate servers`

use futures::future::join_all;

use super::server_flags::ServerFlags;
use super::{Ending, bad_input, print};
use crate::gate::Exit;
use crate::live::Extras;
use crate::run::LiveOptions;
use crate::scenario::{Product, Scenario, Server};
use crate::{live, servers};

/// A word for the state, and the detail or remedy.
type Status = (&'static str, String);

const UNREACHABLE: &str = "unreachable";

pub fn run(flags: &ServerFlags) -> Ending {
    let options = flags.options().map_err(bad_input)?;
    let statuses = live::block_on(async {
        let servers =
            Product::ALL.map(async |product| (product.to_string(), status(&options, product).await));
        let (mut statuses, plugin) = tokio::join!(join_all(servers), plugin_status(&options));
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
