//! Measures the servers at hand, through the ports, into a profile for the model.

mod db;
mod probe;
mod timers;

use anyhow::{Context, Result, ensure};
use sysinfo::{CpuRefreshKind, System};

use crate::live::{self, Extras, Session};
use crate::model::profile::{DEFAULT, Profile, Range};
use crate::ports::db::Schema;
use crate::run::{LiveOptions, Observer, Phase, unless_interrupted};
use crate::scenario::{Product, Scenario, Server};
use crate::servers;
use probe::Bench;

/// What is not at hand keeps the built-in figures. `cores` is that of the user's servers, if they are elsewhere.
pub fn calibrate(options: &LiveOptions, cores: Option<u32>, observer: &dyn Observer) -> Result<Profile> {
    let own_cores = std::thread::available_parallelism()?.get();
    let mut profile = Profile {
        cores: cores.map_or(own_cores as f64, f64::from),
        shared: cores.is_none(),
        ..DEFAULT.clone()
    };
    let (mut measured, mut absent) = (Vec::new(), Vec::new());
    for product in Product::ALL {
        let at_hand = match options.urls.get(&product.server()) {
            Some(endpoint) => endpoint.product == product,
            // A private server's figures would not belong with those of another machine.
            None => profile.shared && servers::find(product).is_ok(),
        };
        observer.progress(&product.to_string(), Phase::Measuring(0.0));
        match at_hand {
            true => measured.push(
                live::block_on(measure(product, options, &mut profile, observer))
                    .with_context(|| format!("cannot calibrate {product}"))?,
            ),
            false => absent.push(product.to_string()),
        }
        observer.progress(&product.to_string(), Phase::Done);
    }
    ensure!(!measured.is_empty(), "there is no server to measure; `simulate servers` says how to get them");

    let hardware = cores.map_or_else(
        || format!("{own_cores} shared cores of {}", processor()),
        |cores| format!("{cores} cores each"),
    );
    profile.measured_on = format!("{} on {hardware}", measured.join(", "));
    if !absent.is_empty() {
        profile.measured_on += &format!("; built-in figures for {}", absent.join(", "));
    }
    profile.measured_up_to =
        Range { qps: probe::qps(), timers_waiting: timers::WAITING.into(), table_rows: db::HISTORY.into() };
    Ok(profile)
}

fn processor() -> String {
    let brand = System::new().ok().and_then(|mut system| {
        system.refresh_cpu_list(CpuRefreshKind::nothing());
        Some(system.cpus().first()?.brand().trim().to_string())
    });
    brand.unwrap_or_else(|| "an unknown processor".into())
}

/// Returns the server's version.
async fn measure(
    product: Product,
    options: &LiveOptions,
    profile: &mut Profile,
    observer: &dyn Observer,
) -> Result<String> {
    let mut settings = Scenario::default();
    settings.db.kind = product.db_kind().unwrap_or(settings.db.kind);
    let endpoint =
        unless_interrupted(observer, 0, options.endpoint(product.server(), &settings, true)).await?;
    let need = live::unmet_need(&endpoint, &settings, Extras { plugin: true, expiry_events: false }).await?;
    ensure!(need.is_none() || product.server() == Server::Rabbitmq, need.unwrap_or_default());

    let session = Session::new(vec![endpoint.clone()]);
    let bench = Bench { engine: session.engine(), endpoint, shared: profile.shared };
    let probes = async {
        session
            .prepare(
                &settings,
                Schema { history: db::HISTORY, ..Schema::default() },
                crate::scenario::Shard::WHOLE,
            )
            .await?;
        match product {
            Product::Postgres => db::measure(&bench, &mut profile.postgres).await,
            Product::Mysql => db::measure(&bench, &mut profile.mysql).await,
            Product::Redis => timers::redis(&bench, &mut profile.redis).await,
            Product::Rabbitmq => timers::rabbitmq(&bench, &mut profile.rabbitmq, need.is_none()).await,
            Product::Rocketmq => timers::rocketmq(&bench, &mut profile.rocketmq).await,
        }
    };
    let outcome = unless_interrupted(observer, 0, probes).await;
    outcome.and(session.clean_up().await)?;
    Ok(bench.endpoint.version().await? + if need.is_some() { " without the delayed plugin" } else { "" })
}
