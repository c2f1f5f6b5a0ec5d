//! Changes where a chart's values stand: on top of one another, or on a logarithmic axis.

use std::collections::HashMap;

use super::axis::Axis;
use super::chart::Chart;
use super::columns::Nature;
use crate::problem::{Result, bail};

/// Each bar starts where the one of the series before it ends. Those below zero have a stack of their own.
pub fn stack(chart: &mut Chart) -> Result<()> {
    let mut ends = HashMap::<_, f64>::new();
    for series in &mut chart.series {
        series.points.retain(|(_, y)| !y.is_nan());
        for (x, y) in &mut series.points {
            let end = ends.entry((x.to_bits(), *y < 0.0)).or_default();
            series.bases.push(*end);
            *end += *y;
            *y = *end;
        }
    }
    chart.y = Axis::spanning(&chart.y.name, Nature::Number, ends.into_values().chain([0.0]))?;
    Ok(())
}

pub fn make_logarithmic(chart: &mut Chart) -> Result<()> {
    let values = || chart.series.iter().flat_map(|series| &series.points).map(|(_, y)| *y).filter(|y| !y.is_nan());
    if values().any(|y| y <= 0.0) {
        bail!("A logarithmic scale has no place for zero or less. Leave such rows out with WHERE or HAVING.");
    }
    chart.y = Axis::of_powers(&chart.y.name, values().fold(f64::MAX, f64::min), values().fold(0.0, f64::max));
    for series in &mut chart.series {
        for (_, y) in series.points.iter_mut() {
            *y = y.log10();
        }
        series.bases = vec![chart.y.range.start; series.points.len()];
    }
    Ok(())
}
