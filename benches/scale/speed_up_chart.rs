//! Drawing speed-up against cores. The simulator uses this file too.

use std::error::Error;

use plotters::prelude::*;

const COLOURS: [RGBColor; 6] = [
    RGBColor(0xd9, 0x7b, 0x29),
    RGBColor(0x2f, 0x6f, 0xb2),
    RGBColor(0x3a, 0x92, 0x4f),
    RGBColor(0xb2, 0x3a, 0x48),
    RGBColor(0x7b, 0x52, 0xab),
    RGBColor(0x55, 0x55, 0x55),
];

pub struct Curve {
    pub name: &'static str,
    /// Cores, and the speed-up on them.
    pub points: Vec<(usize, f64)>,
}

/// An SVG with a titled panel for each set of curves, in two columns if there are several.
pub fn draw(x_label: &str, panels: &[(&str, Vec<Curve>)]) -> Result<String, Box<dyn Error>> {
    let columns = panels.len().clamp(1, 2);
    let rows = panels.len().div_ceil(columns);
    let mut svg = String::new();
    let size = (600 * columns as u32, 440 * rows as u32);
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    area.fill(&WHITE)?;
    for ((title, curves), area) in panels.iter().zip(area.split_evenly((rows, columns))) {
        let points = || curves.iter().flat_map(|curve| &curve.points);
        let cores = points().map(|point| point.0).max().unwrap_or(1);
        let top = points().map(|point| point.1).fold(cores as f64, f64::max);
        let mut chart = ChartBuilder::on(&area)
            .caption(title, ("sans-serif", 19))
            .margin(15)
            .x_label_area_size(40)
            .y_label_area_size(55)
            .build_cartesian_2d(0..cores, 0.0..top)?;
        (chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .label_style(("sans-serif", 15)))
        .x_desc(x_label)
        .y_desc("speed-up")
        .draw()?;
        let ideal = Curve {
            name: "ideal",
            points: vec![(0, 0.0), (cores, cores as f64)],
        };
        let styles = COLOURS.iter().cycle().map(|colour| colour.stroke_width(2));
        for (curve, style) in [(&ideal, BLACK.mix(0.4).into())]
            .into_iter()
            .chain(curves.iter().zip(styles))
        {
            (chart.draw_series([PathElement::new(&curve.points[..], style)])?)
                .label(curve.name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        (chart
            .configure_series_labels()
            .position(SeriesLabelPosition::UpperLeft))
        .label_font(("sans-serif", 15))
        .draw()?;
    }
    area.present()?;
    drop(area);
    Ok(svg)
}
