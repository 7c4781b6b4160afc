//! The flags that build a scenario.

use anyhow::{Context, Result, anyhow};
use clap::Args;
use toml::Value;

use crate::run;
use crate::scenario::{Layer, Layers, RowSpec, Scenario};

#[derive(Args)]
pub struct ScenarioFlags {
    /// Strategies to compare [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    strategy: Vec<String>,
    /// A TOML file or a built-in scenario; later ones win [default: standard, live quick]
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
    /// Fail unless this holds, such as 'latency_ms.p99 < 1s'
    #[arg(long, value_name = "RULE")]
    threshold: Vec<String>,
}

pub struct Planned {
    pub name: String,
    pub scenario: Scenario,
    pub rows: Vec<RowSpec>,
}

impl ScenarioFlags {
    pub fn plan(&self, default: &str) -> Result<Planned> {
        let names = if self.scenario.is_empty() { vec![default.into()] } else { self.scenario.clone() };
        let mut layers = Layers(names.iter().map(|name| Layer::open(name)).collect::<Result<_>>()?);
        layers.0.extend(self.settings()?);
        let mut scenario = layers.scenario().map_err(|invalid| layers.blame(invalid))?;
        for text in &self.threshold {
            let origin = || format!("--threshold '{text}'");
            let threshold = text.parse().map_err(|message: String| anyhow!(message)).with_context(origin)?;
            run::check_threshold(&scenario, &threshold)
                .map_err(|message| anyhow!(message))
                .with_context(origin)?;
            scenario.thresholds.push(threshold);
        }
        let rows = run::plan(&scenario).map_err(|invalid| layers.blame(invalid))?;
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
        Ok(layers)
    }
}
