use super::spec::{ALWAYS, Argument, CONNECTION, Kind, PARAMS, SQL, Spec};
use super::{caps, statement};
use crate::arguments::Arguments;
use crate::problem::{Result, bail};
use crate::render::{self, Format, Page};
use crate::wit::mcp::{Effect, ToolResult};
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
    let connection = source::from_arguments(arguments)?;
    guard::check_read(&statement.sql, connection.dialect()?)?;
    let rows = connection.read(&statement, caps.rows as u32 + 1)?;
    Page::fill(format, caps, || rows.next()?.map(render::decode).transpose())?.finish(rows.notes())
}
