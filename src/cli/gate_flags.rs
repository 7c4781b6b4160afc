//! The flags that say what a run must meet.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;

use crate::gate::{self, Reference};
use crate::names::printable;
use crate::result::stored;
use crate::scenario::{Scenario, Span, Threshold, parse_number};
use crate::time::to_ms;

#[derive(Args)]
#[command(next_help_heading = "Gate")]
pub struct GateFlags {
    /// Fail unless it holds, such as 'db.busy < 5%'
    #[arg(long, value_name = "RULE")]
    threshold: Vec<String>,
    /// Fail if worse than this earlier run (its folder or result.json)
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// How much worse than the baseline is allowed
    #[arg(long, value_name = "SHARE", default_value = "10%", requires = "baseline", value_parser = tolerance)]
    tolerance: f64,
    /// Live, a smaller change from the baseline is ignored
    #[arg(long, value_name = "TIME", default_value = "50ms", requires = "baseline")]
    min_change: Span,
}

fn tolerance(text: &str) -> Result<f64, String> {
    match parse_number(text)? {
        ..0.0 => Err("must not be negative".into()),
        1.0.. if !text.contains('%') => {
            Err(format!("write {text}% if that is meant, or a fraction such as 0.1"))
        }
        share => Ok(share),
    }
}

impl GateFlags {
    /// With no baseline.
    pub fn with_thresholds(rules: &[String]) -> Self {
        Self { threshold: rules.into(), baseline: None, tolerance: 0.0, min_change: Span(0) }
    }

    pub fn is_empty(&self) -> bool {
        self.threshold.is_empty() && self.baseline.is_none()
    }

    /// The thresholds, each checked against the figures that these settings give.
    pub fn thresholds(&self, settings: &Scenario) -> Result<Vec<Threshold>> {
        let parse = |text: &String| {
            let threshold = text
                .parse()
                .and_then(|threshold| gate::check_threshold(settings, &threshold).map(|()| threshold));
            threshold.map_err(|message| anyhow!(message)).with_context(|| format!("--threshold '{text}'"))
        };
        self.threshold.iter().map(parse).collect()
    }

    pub fn reference(&self) -> Result<Option<Reference>> {
        let Some(path) = &self.baseline else { return Ok(None) };
        Ok(Some(Reference {
            run: stored::load(path).context("--baseline")?,
            source: printable(&path.display().to_string()),
            tolerance: self.tolerance,
            min_change_ms: to_ms(self.min_change.0),
        }))
    }
}
