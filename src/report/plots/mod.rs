//! Plots, drawn as SVG and turned into PNG.

mod axis;
mod canvas;
mod histograms;
mod percentiles;
mod style;
mod sweep;
mod timeline;
mod trade_off;
mod violations;

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use resvg::usvg::fontdb::Database;
use resvg::{tiny_skia, usvg};
use serde::Serialize;

use crate::result::Run;

/// PNG pixels to one of the SVG's.
const SHARPNESS: f32 = 1.5;

#[derive(Serialize)]
pub struct Plot {
    /// Of its files. It never holds a user's text.
    pub name: String,
    pub title: String,
    pub svg: String,
}

pub fn draw(run: &Run) -> Result<Vec<Plot>> {
    let mut plots = Vec::new();
    let mut add = |name: &str, title: &str, draw: &dyn Fn(&Run, &str) -> Result<String>| {
        plots.push(Plot { name: name.into(), title: title.into(), svg: draw(run, title)? });
        anyhow::Ok(())
    };
    for (key, number) in sweep::keys(run).into_iter().zip(1..) {
        let name = if number == 1 { "sweep".into() } else { format!("sweep-{number}") };
        add(&name, &format!("Each figure against {key}"), &|run, title| sweep::draw(run, title, key))?;
    }
    let mut add = |name, title, draw| add(name, &canvas::title_of(title, run.rows_run().count()), draw);
    add("latency", "Close latency by percentile", &percentiles::draw)?;
    add("histograms", "When orders were closed", &histograms::draw)?;
    add("timeline", "Latency, backlog and database load over time", &timeline::draw)?;
    add("trade-off", "Database load against p99 latency", &trade_off::draw)?;
    add("violations", "Violations by kind", &violations::draw)?;
    Ok(plots)
}

/// Whether this is the name of a plot that only some runs have.
pub fn is_occasional(name: &str) -> bool {
    name == "sweep" || name.strip_prefix("sweep-").is_some_and(|number| number.parse::<u8>().is_ok())
}

static FONTS: LazyLock<Arc<Database>> = LazyLock::new(|| {
    let mut fonts = Database::new();
    fonts.load_font_data(dejavu::sans::regular().into());
    Arc::new(fonts)
});

impl Plot {
    pub fn png(&self) -> Result<Vec<u8>> {
        let font = usvg::FontdbResolver::new(|| FONTS.clone());
        let resolvers = usvg::Resolvers { font: &font, ..usvg::Resolvers::default() };
        let tree = usvg::Tree::from_str(&self.svg, &usvg::Options::default(), &resolvers)?;
        let pixels = |length: f32| (length * SHARPNESS) as u32;
        let mut image = tiny_skia::Pixmap::new(pixels(tree.size().width()), pixels(tree.size().height()))
            .context("the plot has no size")?;
        resvg::render(&tree, tiny_skia::Transform::from_scale(SHARPNESS, SHARPNESS), &mut image.as_mut());
        Ok(image.encode_png()?)
    }
}
