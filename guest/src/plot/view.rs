//! A chart as JSON, for the page that draws it with values on hover.

use serde_json::{Value, json};

use super::Wishes;
use super::axis::{Axis, value_text};
use super::chart::{Chart, ChartKind, KINDS, Series};
use super::columns::Nature;

/// More than a page has room to tell apart.
const MAX_POINTS: usize = 4000;

/// `notes` are the engine's.
pub fn data(chart: &Chart, wishes: &Wishes<'_>, mut notes: Vec<String>) -> Value {
    let mut drawn = 0;
    let mut in_all = 0;
    let mut series = Vec::new();
    for own in &chart.series {
        let places = thinned(&own.points, chart.kind, MAX_POINTS / chart.series.len());
        let points: Vec<_> = places.into_iter().map(|place| point(chart, own, place, wishes)).collect();
        drawn += points.iter().flatten().count();
        in_all += own.points.iter().filter(|(_, y)| !y.is_nan()).count();
        series.push(json!({"name": own.name, "points": points}));
    }
    if drawn < in_all {
        let which = if chart.kind == ChartKind::Line { "the highs and lows" } else { "an even sample" };
        notes.insert(0, format!("{drawn} of {in_all} points are drawn: {which}."));
    }
    let axis = |axis: &Axis| {
        let range = [axis.range.start, axis.range.end];
        json!({"name": axis.name, "range": range, "ticks": axis.ticks, "has_labels": axis.has_labels})
    };
    let chart = json!({
        "kind": KINDS[chart.kind as usize],
        "title": wishes.title,
        "summary": chart.summary,
        "x": axis(&chart.x),
        "y": axis(&chart.y),
        "bar_width": chart.bar_width,
        "series": series,
    });
    json!({"chart": chart, "notes": notes})
}

/// None where a line breaks.
fn point(chart: &Chart, series: &Series, place: usize, wishes: &Wishes<'_>) -> Option<Value> {
    let (x, y) = Some(series.points[place]).filter(|(_, y)| !y.is_nan())?;
    let base = series.bases.get(place).copied().unwrap_or(0.0);
    let x_text = match (chart.x.nature, chart.kind) {
        (Nature::Label, _) => chart.x.ticks[x as usize].1.clone(),
        (nature, ChartKind::Histogram) => format!("around {}", value_text(x, nature)),
        (Nature::Number, _) => number_text(x),
        (nature, _) => value_text(x, nature),
    };
    let value = if wishes.is_logarithmic { 10_f64.powf(y) } else { y - base };
    Some(json!({"x": x, "y": y, "base": base, "x_text": x_text, "y_text": number_text(value)}))
}

/// To twelve digits, beyond which stacking and logarithms leave noise.
fn number_text(value: f64) -> String {
    match value.abs() {
        size if size >= 1e16 || (size < 1e-6 && size > 0.0) => format!("{value:.5e}"),
        size if size >= 1e12 => value.round().to_string(),
        _ => format!("{value:.11e}").parse().unwrap_or(value).to_string(),
    }
}

/// The places of the points to draw. Each stretch of a line keeps its lowest, its highest and a break.
fn thinned(points: &[(f64, f64)], kind: ChartKind, most: usize) -> Vec<usize> {
    let places: Vec<_> = (0..points.len()).collect();
    if points.len() <= most {
        return places;
    } else if kind != ChartKind::Line {
        return places.into_iter().step_by(points.len().div_ceil(most)).collect();
    }
    let mut kept = Vec::new();
    for stretch in places.chunks(points.len().div_ceil(most / 3)) {
        let (gaps, values): (Vec<usize>, Vec<usize>) = stretch.iter().partition(|place| points[**place].1.is_nan());
        let by_height = |one: &&usize, other: &&usize| points[**one].1.total_cmp(&points[**other].1);
        kept.extend(
            [values.iter().min_by(by_height), values.iter().max_by(by_height), gaps.first()].into_iter().flatten(),
        );
    }
    kept.sort_unstable();
    kept.dedup();
    kept
}
