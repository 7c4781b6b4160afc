//! The frame that every plot shares: title, basis, panels and legend.

use anyhow::Result;
use plotters::coord::Shift;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Axis;
use super::style::{self, Series};
use crate::report::basis;
use crate::result::Run;

pub const WIDTH: u32 = 900;
const HEAD: u32 = 88;
const LEGEND_LINE: u32 = 20;
pub const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
pub const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
pub const FAINT: RGBColor = RGBColor(0x66, 0x66, 0x66);

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;

/// plotters draws text at four fifths of the size that it is given.
pub fn text(pixels: f64, colour: &'static RGBColor, align: HPos) -> TextStyle<'static> {
    (FONT, pixels * 1.24).into_font().color(colour).pos(Pos::new(align, VPos::Center))
}

/// Keeps both ends, since rows often differ only in their last words.
pub fn shorten(label: &str, most: usize) -> String {
    if console::measure_text_width(label) <= most {
        return label.into();
    }
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    let tail = reversed(&console::truncate_str(&reversed(label), most / 2, ""));
    format!("{}{tail}", console::truncate_str(label, most - most / 2, "…"))
}

pub fn figure(
    run: &Run,
    title: &str,
    height: u32,
    legend: &[Series<'_>],
    draw: impl FnOnce(&Area<'_>) -> Result<()>,
) -> Result<String> {
    let longest = legend.iter().map(|series| console::measure_text_width(&series.label)).max().unwrap_or(0);
    let columns = (100 / (longest as u32 + 9)).clamp(1, 4);
    let legend_height = (legend.len() as u32).div_ceil(columns) * LEGEND_LINE + 10;
    let mut svg = String::new();
    {
        let root =
            SVGBackend::with_string(&mut svg, (WIDTH, HEAD + height + legend_height)).into_drawing_area();
        root.fill(&WHITE)?;
        root.draw_text(&shorten(title, 70), &text(16.0, &INK, HPos::Left), (16, 20))?;
        for (line, index) in basis::lines(run).iter().zip(0..) {
            root.draw_text(&shorten(line, 130), &text(11.0, &FAINT, HPos::Left), (16, 42 + 15 * index))?;
        }
        let (body, foot) = root.margin(HEAD, 0, 0, 0).split_vertically(height);
        draw(&body)?;
        for (series, index) in legend.iter().zip(0..) {
            let (x, y) = (
                (16 + index % columns * (WIDTH - 32) / columns) as i32,
                (index / columns * LEGEND_LINE + 10) as i32,
            );
            foot.draw(&PathElement::new([(x, y), (x + 36, y)], series.stroke(3)))?;
            foot.draw_text(&shorten(&series.label, 92), &text(12.0, &INK, HPos::Left), (x + 42, y))?;
        }
        root.present()?;
    }
    Ok(style::with_dashes(svg))
}

pub fn chart<'a, 'b>(area: &'a Area<'b>, x: &Axis, y: &Axis) -> Result<Chart<'a, 'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin(6).margin_right(36).y_label_area_size(96).x_label_area_size(if x.title.is_empty() {
        22
    } else {
        44
    });
    let mut chart = builder.build_cartesian_2d(x.clone(), y.clone())?;
    let font = (FONT, 12.0 * 1.24).into_font().color(&INK);
    let mut mesh = chart.configure_mesh();
    mesh.bold_line_style(RGBColor(0xe4, 0xe4, 0xe4))
        .axis_style(FAINT)
        .label_style(font.clone())
        .axis_desc_style(font);
    mesh.x_desc(&x.title).y_desc(&y.title).draw()?;
    Ok(chart)
}

/// Takes positions on the axes. A single point is drawn as a dot.
pub fn line(chart: &mut Chart<'_, '_>, series: &Series<'_>, points: Vec<(f64, f64)>) -> Result<()> {
    match *points.as_slice() {
        [only] => chart.draw_series([Circle::new(only, 2, series.colour.filled())])?,
        _ => chart.draw_series(LineSeries::new(points, series.stroke(2)))?,
    };
    Ok(())
}

/// The title, saying so if some of the series did not fit.
pub fn title_of(title: &str, series: usize) -> String {
    if series > style::MOST_SERIES {
        format!("{title} (the first {} of {series})", style::MOST_SERIES)
    } else {
        title.into()
    }
}
