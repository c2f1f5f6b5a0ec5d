//! Plots: `columns` reads a result, `chart` chooses what to show of it, and `draw` makes the picture.

mod axis;
mod canvas;
mod chart;
mod columns;
mod draw;
mod scale;
mod view;

pub use self::chart::KINDS;
use crate::problem::{Problem, Result, bail};
use crate::source::Rows;

const MAX_TITLE_CHARS: usize = 200;

/// What the agent asked for.
pub struct Wishes<'a> {
    pub kind: Option<&'a str>,
    pub title: Option<&'a str>,
    pub is_logarithmic: bool,
    /// Whether the client also shows the chart to a person.
    pub has_view: bool,
}

/// A PNG, and one line that sums it up.
pub fn plot(rows: &Rows, wishes: &Wishes<'_>) -> Result<(Vec<u8>, String)> {
    if wishes.title.is_some_and(|title| title.chars().count() > MAX_TITLE_CHARS) {
        bail!("Too large: a title has at most {MAX_TITLE_CHARS} characters.");
    }
    let mut chart = chart::Chart::of(columns::read(rows)?, wishes.kind)?;
    match (chart.kind == chart::ChartKind::Stacked, wishes.is_logarithmic) {
        (true, true) => bail!("Stacked bars would mislead on a logarithmic scale. Pass kind=bar, or leave out log."),
        (true, false) => scale::stack(&mut chart)?,
        (false, true) => scale::make_logarithmic(&mut chart)?,
        (false, false) => {}
    }
    if wishes.has_view {
        crate::wit::view::show(&view::data(&chart, wishes, rows.notes()).to_string());
    }
    let picture = draw::png(&chart, wishes.title);
    Ok((picture.map_err(|error| Problem::new(format!("The plot cannot be drawn: {error}")))?, chart.summary))
}
