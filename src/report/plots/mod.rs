//! Plots, drawn as SVG.

mod axis;
mod canvas;
mod percentiles;
mod style;

use anyhow::Result;

use crate::result::Run;

pub struct Plot {
    /// Of its files.
    pub name: &'static str,
    pub svg: String,
}

pub fn draw(run: &Run) -> Result<Vec<Plot>> {
    Ok(vec![Plot { name: "latency", svg: percentiles::draw(run, "Close latency by percentile")? }])
}
