//! Draws a chart as a PNG.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::axis::Axis;
use super::canvas::{Canvas, TEXT_HEIGHT, width_of};
use super::chart::{Chart, ChartKind};

const WIDTH: u32 = 800;
const HEIGHT: u32 = 480;
/// plotters does not smooth edges, so the picture is drawn at twice its size. The lengths below are of that one.
const SCALE: u32 = 2;
const LINE: u32 = 40;
const INK: RGBColor = RGBColor(40, 40, 40);
const GRID: RGBColor = RGBColor(226, 226, 226);
/// Paul Tol's, which most colour-blind readers can tell apart.
const COLOURS: [u32; 10] =
    [0x4477aa, 0xee7733, 0x228833, 0xcc3311, 0x66ccee, 0xaa3377, 0xccbb44, 0x332288, 0x999999, 0x000000];

type Outcome<T> = Result<T, Box<dyn Error>>;
type Area<'a> = DrawingArea<Canvas<'a>, Shift>;

pub fn png(chart: &Chart, title: Option<&str>) -> Outcome<Vec<u8>> {
    // Labels that would overlap go down the side.
    let sideways = chart.x.has_labels && (widest(&chart.x) + 12) * chart.x.ticks.len() as u32 > (WIDTH - 110) * SCALE;
    let height = if sideways { HEIGHT.max(120 + 18 * chart.x.ticks.len() as u32) } else { HEIGHT };
    let mut pixels = vec![u8::MAX; (WIDTH * height * SCALE * SCALE * 3) as usize];
    {
        let area = Canvas { width: WIDTH * SCALE, pixels: pixels.as_chunks_mut().0 }.into_drawing_area();
        let area = area.margin(heading(&area, title)?, 0, 0, 0);
        let below = legend(&area, chart)?;
        plot(&area.margin(below, 0, 0, 0), chart, sideways)?;
    }
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, WIDTH, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header()?.write_image_data(&halved(&pixels))?;
    Ok(file)
}

fn style() -> TextStyle<'static> {
    ("sans-serif", TEXT_HEIGHT).into_font().color(&INK)
}

fn widest(axis: &Axis) -> u32 {
    axis.ticks.iter().map(|(_, text)| width_of(text)).max().unwrap_or(0)
}

fn colour(series: usize) -> RGBColor {
    let [_, red, green, blue] = COLOURS[series].to_be_bytes();
    RGBColor(red, green, blue)
}

/// In the middle at the top, on as many lines as it needs. Returns its height.
fn heading(area: &Area<'_>, title: Option<&str>) -> Outcome<u32> {
    let mut lines = Vec::<String>::new();
    for word in title.unwrap_or_default().split_whitespace() {
        match lines.last_mut().filter(|line| width_of(line) + width_of(word) + 2 * LINE < WIDTH * SCALE) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
    }
    let mut top = LINE / 2;
    for line in &lines {
        let left = (WIDTH * SCALE).saturating_sub(width_of(line)) / 2;
        // The font has no bold face, so the text is drawn twice.
        for shift in [0, 1] {
            area.draw_text(line, &style(), (left as i32 + shift, top as i32))?;
        }
        top += LINE;
    }
    Ok(if lines.is_empty() { 0 } else { top - LINE / 4 })
}

/// Above the plot, where it hides no point. Returns its height.
fn legend(area: &Area<'_>, chart: &Chart) -> Outcome<u32> {
    if chart.series.len() <= 1 {
        return Ok(0);
    }
    let mut left = LINE;
    let mut top = LINE / 2;
    for (index, series) in chart.series.iter().enumerate() {
        let name: String = series.name.chars().take(60).collect();
        let width = width_of(&name) + 2 * LINE;
        if left + width > WIDTH * SCALE {
            left = LINE;
            top += LINE;
        }
        let x = left as i32;
        let y = top as i32;
        area.draw(&Rectangle::new([(x, y), (x + 24, y + 24)], colour(index).filled()))?;
        area.draw_text(&name, &style(), (x + 34, y - 2))?;
        left += width;
    }
    Ok(top + LINE / 2)
}

fn plot(area: &Area<'_>, chart: &Chart, sideways: bool) -> Outcome<()> {
    let downwards = Axis { range: chart.x.range.end..chart.x.range.start, ..chart.x.clone() };
    let (across, up) = if sideways { (&chart.y, &downwards) } else { (&chart.x, &chart.y) };
    let place = |(x, y): (f64, f64)| if sideways { (y, x) } else { (x, y) };
    let mut context = ChartBuilder::on(area)
        .margin(LINE * 3 / 4)
        .margin_right(LINE.max(widest(across) / 2))
        .x_label_area_size(LINE * 9 / 4)
        .y_label_area_size(widest(up) + LINE * 7 / 4)
        .build_cartesian_2d(across.clone(), up.clone())?;
    let mut mesh = context.configure_mesh();
    mesh.x_desc(&across.name).y_desc(&up.name).label_style(style()).axis_desc_style(style());
    mesh.bold_line_style(GRID.stroke_width(2)).axis_style(INK.stroke_width(2)).set_all_tick_mark_size(8);
    match (across.has_labels, up.has_labels) {
        (true, _) => mesh.disable_x_mesh(),
        (_, true) => mesh.disable_y_mesh(),
        _ => &mut mesh,
    }
    .draw()?;

    let total: usize = chart.series.iter().map(|series| series.points.len()).sum();
    let area = context.plotting_area();
    for (index, series) in chart.series.iter().enumerate() {
        let colour = colour(index);
        if matches!(chart.kind, ChartKind::Bar | ChartKind::Histogram | ChartKind::Stacked) {
            let (side_by_side, position) =
                if chart.kind == ChartKind::Stacked { (1, 0) } else { (chart.series.len(), index) };
            let width = chart.bar_width / side_by_side as f64;
            for (at, &(x, y)) in series.points.iter().enumerate().filter(|(_, (_, y))| !y.is_nan()) {
                let left = x - chart.bar_width / 2.0 + width * position as f64;
                let base = series.bases.get(at).copied().unwrap_or(0.0);
                area.draw(&Rectangle::new([place((left, base)), place((left + width, y))], colour.filled()))?;
            }
            continue;
        }
        for run in series.points.split(|(_, y)| y.is_nan()) {
            if chart.kind == ChartKind::Line {
                // Segments one by one, since plotters draws spikes at sharp joints.
                let pairs = run.windows(2).map(|pair| {
                    PathElement::new(
                        [place(pair[0]), place(pair[1])],
                        colour.stroke_width(if total > 500 { 2 } else { 4 }),
                    )
                });
                pairs.into_iter().try_for_each(|segment| area.draw(&segment))?;
            }
            for &(x, y) in run {
                match chart.kind {
                    ChartKind::Line if total > 120 && run.len() > 1 => {}
                    ChartKind::Scatter if total > 2000 => {
                        area.draw(&Circle::new(place((x, y)), 2, colour.mix(0.4).filled()))?
                    }
                    _ => area.draw(&Circle::new(place((x, y)), 6, colour.mix(0.85).filled()))?,
                }
            }
        }
    }
    Ok(())
}

fn halved(pixels: &[u8]) -> Vec<u8> {
    let stride = (WIDTH * SCALE * 3) as usize;
    let mut small = Vec::with_capacity(pixels.len() / 4);
    for (upper, lower) in pixels.chunks_exact(2 * stride).map(|rows| rows.split_at(stride)) {
        for (upper, lower) in upper.as_chunks::<6>().0.iter().zip(lower.as_chunks::<6>().0) {
            let mean = |at: usize| {
                ((u16::from(upper[at]) + u16::from(upper[at + 3]) + u16::from(lower[at]) + u16::from(lower[at + 3]))
                    / 4) as u8
            };
            small.push(mean(0));
            small.push(mean(1));
            small.push(mean(2));
        }
    }
    small
}
