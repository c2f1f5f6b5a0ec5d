use super::spec::{Argument, CATALOG, CONNECTION, Kind, SCHEMA, SQL, Spec};
use super::view::VIEW;
use super::{statement, text_result};
use crate::arguments::Arguments;
use crate::plot::{KINDS, Wishes, plot};
use crate::problem::Result;
use crate::render::one_line;
use crate::source::Source;
use crate::wit::mcp::ToolResult;

pub const SPEC: Spec = Spec::reading(
    "plot_query",
    "Plot a query's columns: x, y...; x, series, y; or one number.",
    &[
        SQL,
        Argument::new("kind", Kind::OneOf(KINDS)),
        Argument::new("title", Kind::Text),
        Argument::new("log", Kind::Flag),
        Argument::new("params", Kind::List),
        CONNECTION,
        CATALOG,
        SCHEMA,
        VIEW,
    ],
    run,
);

fn run(arguments: &Arguments) -> Result<ToolResult> {
    // With no limit a result is whole, or an error.
    let rows = Source::from_arguments(arguments)?.read(statement(arguments)?, None)?;
    let wishes = Wishes {
        kind: arguments.text("kind")?,
        title: arguments.text("title")?,
        is_logarithmic: arguments.flag("log")?,
        has_view: arguments.flag(VIEW.name)?,
    };
    let (picture, summary) = plot(&rows, &wishes)?;
    let notes: String = rows.notes().iter().map(|note| format!("\nNote: {}", one_line(note))).collect();
    Ok(ToolResult { picture: Some(picture), ..text_result(summary + &notes) })
}
