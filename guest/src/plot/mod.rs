//! Plots: `columns` reads a result, `chart` chooses what to show of it, and `draw` makes the picture.

mod axis;
mod canvas;
mod chart;
mod columns;
mod draw;

pub use self::chart::KINDS;
use crate::problem::{Problem, Result};
use crate::source::Rows;

/// A PNG, and one line that sums it up.
pub fn plot(rows: &Rows, kind: Option<&str>) -> Result<(Vec<u8>, String)> {
    let chart = chart::Chart::of(columns::read(rows)?, kind)?;
    Ok((draw::png(&chart).map_err(|error| Problem::new(format!("The plot cannot be drawn: {error}")))?, chart.summary))
}
