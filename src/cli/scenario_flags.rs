//! The flags that build a scenario.

use anyhow::{Context, Result, ensure};
use clap::Args;
use toml::Value;

use super::gate_flags::GateFlags;
use crate::names::normalize;
use crate::result::{EngineKind, Run};
use crate::run::{self, LiveOptions};
use crate::scenario::http::HTTP;
use crate::scenario::{DbKind, Fault, Layer, Layers, RowSpec, Scenario};

const HTTP_DEFAULTS: &str = "load.warmup = '0s'\npayment.near_deadline.share = 0.3";

#[derive(Args)]
#[command(next_help_heading = "Scenario")]
pub struct ScenarioFlags {
    /// Strategies to compare [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    strategy: Vec<String>,
    /// A TOML file or a built-in one; later ones win
    #[arg(long, value_name = "FILE|NAME")]
    scenario: Vec<String>,
    /// Orders per second
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    qps: Option<String>,
    /// How long measured orders arrive for, such as 10m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    duration: Option<String>,
    /// How long an order may stay unpaid, such as 30m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    timeout: Option<String>,
    /// The same seed gives the same orders and payments
    #[arg(long, value_name = "N")]
    seed: Option<String>,
    /// Set any scenario key, such as close.batch=1
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Add a fault, such as 'crash closer at due+5m for 30s'
    #[arg(long, value_name = "TEXT")]
    fault: Vec<Fault>,
    /// One row for each value, such as load.qps=100,1000
    #[arg(long, value_name = "KEY=V1,V2")]
    sweep: Vec<String>,
}

pub struct Planned {
    pub name: String,
    pub scenario: Scenario,
    pub rows: Vec<RowSpec>,
}

impl Planned {
    /// Its result, before any row has run.
    pub fn empty_run(&self, engine: EngineKind) -> Run {
        Run {
            scenario_name: self.name.clone(),
            command: replay_command(),
            ..Run::new(engine, self.scenario.clone())
        }
    }

    /// Refuses what cannot be done on these servers.
    pub fn admitted(self, live: Option<&LiveOptions>) -> Result<Self> {
        for row in self.rows.iter().filter(|row| !row.is_http()) {
            live.iter().try_for_each(|options| options.admit(&row.settings))?;
        }
        Ok(self)
    }

    pub fn without_http(self) -> Result<Self> {
        ensure!(
            !self.rows.iter().any(RowSpec::is_http),
            "this command is only for the built-in strategies, not for `http`"
        );
        Ok(self)
    }

    pub fn gated(mut self, gate: &GateFlags) -> Result<Self> {
        self.scenario.thresholds.extend(gate.thresholds(&self.rows[0].settings)?);
        for row in &mut self.rows {
            row.settings.thresholds.extend(gate.thresholds(&row.settings)?);
        }
        Ok(self)
    }
}

impl ScenarioFlags {
    pub fn first_about_load(&self) -> Option<&str> {
        let flags = [
            ("--qps", self.qps.is_some()),
            ("--duration", self.duration.is_some()),
            ("--fault", !self.fault.is_empty()),
        ];
        let keys = [
            "load.qps",
            "load.duration",
            "load.bursts",
            "load.arrival",
            "load.warmup",
            "faults",
            "payment.never",
            "payment.near_deadline",
        ];
        let setting = self
            .set
            .iter()
            .chain(&self.sweep)
            .find(|setting| keys.iter().any(|key| setting.trim().starts_with(key)));
        flags.into_iter().find_map(|(flag, given)| given.then_some(flag)).or(setting.map(String::as_str))
    }

    /// `db_kind` is that of the user's own database, and stands unless a scenario says otherwise.
    pub fn plan(&self, default: &str, db_kind: Option<DbKind>) -> Result<Planned> {
        let names = if self.scenario.is_empty() { vec![default.into()] } else { self.scenario.clone() };
        let mut layers = Layers(names.iter().map(|name| Layer::open(name)).collect::<Result<_>>()?);
        layers.0.splice(..0, db_kind.map(|kind| Layer::setting("--db-url", "db.kind", kind.name().into())));
        layers.0.extend(self.settings()?);
        let mut scenario = layers.scenario().map_err(|invalid| layers.blame(invalid))?;
        if scenario.http.is_some() && scenario.strategies.iter().any(|name| normalize(name) == HTTP) {
            for (key, flag) in
                [("load.qps", "--qps"), ("load.duration", "--duration"), ("orders.timeout", "--timeout")]
            {
                ensure!(
                    layers.sets(key),
                    "`http` sends no load that you have not stated: set {key}, or pass {flag}"
                );
            }
            layers.0.insert(0, Layer::parse("the defaults of `http`", HTTP_DEFAULTS)?);
            scenario = layers.scenario().map_err(|invalid| layers.blame(invalid))?;
        }
        let rows = run::plan(&scenario, &self.fault).map_err(|invalid| layers.blame(invalid))?;
        scenario.faults.extend(&self.fault);
        Ok(Planned { name: names.join(" + "), scenario, rows })
    }

    fn settings(&self) -> Result<Vec<Layer>> {
        let mut layers = Vec::new();
        if !self.strategy.is_empty() {
            layers.push(Layer::setting("--strategy", "strategies", Value::from(self.strategy.clone())));
        }
        for (flag, key, text) in [
            ("--qps", "load.qps", &self.qps),
            ("--duration", "load.duration", &self.duration),
            ("--timeout", "orders.timeout", &self.timeout),
            ("--seed", "seed", &self.seed),
        ] {
            layers.extend(text.iter().map(|text| Layer::setting(flag, key, Layer::value(text))));
        }
        for setting in &self.set {
            let (key, text) = setting
                .split_once('=')
                .with_context(|| format!("--set {setting}: write KEY=VALUE, such as close.batch=1"))?;
            layers.push(Layer::setting(&format!("--set {setting}"), key, Layer::value(text)));
        }
        for sweep in &self.sweep {
            let (key, list) = sweep
                .split_once('=')
                .with_context(|| format!("--sweep {sweep}: write KEY=V1,V2, such as load.qps=100,1000"))?;
            let values = format!("[{list}]")
                .parse()
                .unwrap_or_else(|_| Value::Array(list.split(',').map(Layer::value).collect()));
            layers.push(Layer::setting("--sweep", &format!("sweep.{key}"), values));
        }
        Ok(layers)
    }
}

/// The command without its shard or where its output went, and without URLs and commands, which may hold passwords.
fn replay_command() -> String {
    let mut arguments = std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    let mut kept = vec!["simulate".to_string()];
    while let Some(argument) = arguments.next() {
        let flag = argument.split('=').next().unwrap_or_default();
        if ["--out", "--fault-command", "--shard", "--start-at"].contains(&flag)
            || (flag.starts_with("--") && flag.ends_with("-url"))
        {
            if flag == argument {
                arguments.next();
            }
        } else if !["--force", "--json"].contains(&flag) {
            kept.push(shlex::try_quote(&argument).map(String::from).unwrap_or_default());
        }
    }
    kept.join(" ")
}
