//! Draws the README's chart from the benchmark's own tables.
//!
//! `cargo bench --bench forkjoin -- --table fine progress | cargo run --example chart > docs/speed.svg`

use std::error::Error;
use std::io;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const PEERS: [(&str, RGBColor); 2] = [
    ("rayon", RGBColor(0x2f, 0x6f, 0xb2)),
    ("chili", RGBColor(0xd9, 0x7b, 0x29)),
];

/// A workload, and how many times longer than forkweave each peer took.
type Row = (String, [f64; 2]);

fn parse(tables: &str) -> Vec<Row> {
    let mut header = Vec::new();
    let mut rows = Vec::new();
    for line in tables.lines().filter(|line| line.starts_with('|')) {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        if cells.contains(&"workload") {
            header.clone_from(&cells);
        }
        let ratio = |peer| {
            let cell = cells.get(header.iter().position(|name| *name == peer)?)?;
            cell.split_once('(')?.1.strip_suffix("x)")?.parse().ok()
        };
        if let [Some(first), Some(second)] = PEERS.map(|(peer, _)| ratio(peer)) {
            rows.push((cells[1].to_owned(), [first, second]));
        }
    }
    rows
}

fn draw(rows: &[Row], svg: &mut String) -> Result<(), Box<dyn Error>> {
    let font = || TextStyle::from(("sans-serif", 15));
    let area = SVGBackend::with_string(svg, (760, 70 + 34 * rows.len() as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let (longest, height) = (
        rows.iter().flat_map(|row| row.1).fold(1.0, f64::max),
        rows.len() as f64,
    );
    let mut chart = ChartBuilder::on(&area)
        .caption(
            "How many times faster forkweave is (1 is level)",
            ("sans-serif", 19),
        )
        .margin(10)
        .margin_left(250)
        .build_cartesian_2d(0.0..longest * 1.1, height..0.0)?;
    for (column, (peer, colour)) in PEERS.into_iter().enumerate() {
        let bars = || {
            rows.iter()
                .zip(0..)
                .map(|(row, y)| (row.1[column], f64::from(y) + 0.1 + 0.4 * column as f64))
        };
        chart
            .draw_series(
                bars().map(|(x, y)| Rectangle::new([(0.0, y), (x, y + 0.38)], colour.filled())),
            )?
            .label(format!("than {peer}"))
            .legend(move |(x, y)| Rectangle::new([(x, y - 5), (x + 12, y + 5)], colour.filled()));
        let style = font().pos(Pos::new(HPos::Left, VPos::Center));
        chart.draw_series(
            bars().map(|(x, y)| Text::new(format!("{x:.1}"), (x + 0.05, y + 0.2), style.clone())),
        )?;
    }
    chart.draw_series([PathElement::new(
        [(1.0, 0.0), (1.0, height)],
        BLACK.mix(0.5),
    )])?;
    for ((name, _), y) in rows.iter().zip(0..) {
        let (left, middle) = chart.backend_coord(&(0.0, f64::from(y) + 0.5));
        area.draw_text(
            name,
            &font().pos(Pos::new(HPos::Right, VPos::Center)),
            (left - 8, middle),
        )?;
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerRight)
        .label_font(font())
        .draw()?;
    Ok(area.present()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let rows = parse(&io::read_to_string(io::stdin())?);
    if rows.is_empty() {
        return Err("standard input has no table with both rayon and chili".into());
    }
    let mut svg = String::new();
    draw(&rows, &mut svg)?;
    print!("{svg}");
    Ok(())
}
