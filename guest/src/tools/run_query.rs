use super::spec::{ALWAYS, Argument, CONNECTION, Kind, PARAMS, SQL, Spec};
use super::whole::WholeResult;
use super::{caps, statement};
use crate::arguments::Arguments;
use crate::problem::{Problem, Result, bail};
use crate::render::{self, Caps, Format, Page, counted};
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::saved;
use crate::wit::settings::Engine;
use crate::wit::types::Error;
use crate::{guard, source};

pub const SPEC: Spec = Spec {
    name: "run_query",
    description: "Run one read-only SQL statement.",
    effect: Effect::Reads,
    usable: ALWAYS,
    arguments: &[
        SQL,
        PARAMS,
        Argument::new("max_rows", Kind::Integer),
        Argument::new("format", Kind::OneOf(Format::NAMES)),
        Argument::new("save_as", Kind::Text).described("Keep the whole result as a table of the connection saved"),
        CONNECTION,
    ],
    run,
};

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let statement = statement(arguments)?;
    let format = arguments.text("format")?.map_or(Ok(Format::Markdown), Format::named)?;
    let mut caps = caps();
    match arguments.count("max_rows")? {
        Some(0) => bail!("The argument max_rows must be 1 or more."),
        Some(asked) => caps.rows = caps.rows.min(asked as usize),
        None => {}
    }
    let grant = source::find(arguments.text("connection")?)?;
    caps.whole_if_alone = grant.engine == Engine::Saved;
    let connection = source::open(&grant)?;
    if let Some(label) = arguments.text("save_as")? {
        return save(WholeResult::start(&connection, &statement)?, label, format, caps);
    }
    guard::check_read(&statement.sql, connection.dialect()?)?;
    let rows = connection.read(&statement, Some(caps.rows as u32 + 1)).map_err(|error| match error {
        Error::NotFound(reason) if grant.engine == Engine::Saved => Problem(format!(
            "Not found: {reason}. Use the exact name that save_as returned, or save it again if it has expired."
        )),
        other => other.into(),
    })?;
    Page::fill(format, caps, || rows.next()?.map(render::decode).transpose())?.finish(rows.notes())
}

/// Stores every row, and shows the first as usual.
fn save(mut result: WholeResult, label: &str, format: Format, caps: Caps) -> Result<ToolResult> {
    let (columns, renamed) = result.distinct_columns();
    let sink = saved::create(label, &columns)?;
    let page = Page::fill(format, caps, || result.copy_next(&sink))?;
    while result.copy_next(&sink)?.is_some() {}
    let receipt = sink.finish()?;
    let kept =
        format!("saved {} as table {} on the connection saved.", counted(result.row_count(), "row"), receipt.name);
    page.saved(kept).finish([renamed, receipt.notes, result.notes()].concat())
}
