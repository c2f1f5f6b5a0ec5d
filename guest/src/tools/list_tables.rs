use super::spec::{ALWAYS, Argument, CATALOG, CONNECTION, Kind, SCHEMA, Spec};
use super::{caps, text_result};
use crate::arguments::Arguments;
use crate::outline;
use crate::problem::Result;
use crate::render::counted;
use crate::source::{self, Source};
use crate::wit::database::Connection;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::settings::Engine;
use crate::wit::types::{Depth, TableEntry};

pub const SPEC: Spec = Spec {
    name: "list_tables",
    description: "List tables with their columns and keys.",
    effect: Effect::Reads,
    usable: ALWAYS,
    arguments: &[
        Argument::new("search", Kind::Text).described("Part of a table or column name"),
        Argument::new("offset", Kind::Integer),
        CONNECTION.only_if(|grants| source::browsable(grants).count() > 1),
        CATALOG,
        SCHEMA,
    ],
    run,
};

/// More tables than this come as names alone.
const MAX_OUTLINED: usize = 200;
const NAMES_PER_PAGE: usize = 500;

/// Room for the closing lines.
const SUMMARY_BYTES: usize = 200;

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let Source { grant, connection } = Source::from_arguments(arguments)?;
    if grant.engine == Engine::Saved {
        return Ok(text_result("Saved results are never listed. Use the name that save_as returned.".into()));
    }
    let mut entries = connection.tables()?;
    if let Some(search) = arguments.text("search")? {
        entries = matching(&connection, entries, &search.trim().to_lowercase())?;
    }
    let total = counted(entries.len() as u64, "table");
    let offset = arguments.count("offset")?.unwrap_or(0) as usize;
    let rest = entries.get(offset..).unwrap_or_default();
    if rest.is_empty() {
        let past_the_end = if entries.is_empty() { "" } else { ", all before this offset" };
        return Ok(text_result(format!("{total}{past_the_end}")));
    }

    let mut room = caps().bytes - SUMMARY_BYTES;
    if offset == 0 && entries.len() <= MAX_OUTLINED {
        let lines = outline::lines(&connection, &entries, room)?;
        if lines.len() == entries.len() {
            return Ok(text_result(format!("{}\n\n{total}", lines.join("\n"))));
        }
    }
    let fits = |name: &String| room.checked_sub(name.len() + 1).map(|left| room = left).is_some();
    let names: Vec<_> = rest.iter().take(NAMES_PER_PAGE).map(outline::heading).take_while(fits).collect();
    let end = offset + names.len().max(1);
    let next = if end < entries.len() { format!(" Pass offset={end} for more.") } else { String::new() };
    Ok(text_result(format!(
        "{}\n\n{} to {end} of {total}\nNote: names only. Narrow with search, or use describe_table.{next}",
        names.join("\n"),
        offset + 1,
    )))
}

/// The tables whose own name holds `wanted`, then those with a column that does.
fn matching(connection: &Connection, entries: Vec<TableEntry>, wanted: &str) -> Result<Vec<TableEntry>> {
    let holds = |name: &str| name.to_lowercase().contains(wanted);
    let (mut hits, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| holds(&entry.name.name));
    let names: Vec<_> = others.into_iter().map(|entry| entry.name).collect();
    let tables = connection.describe(&names, Depth::Outline)?.into_iter().flatten();
    hits.extend(tables.filter(|table| table.columns.iter().any(|column| holds(&column.name))).map(|table| table.entry));
    Ok(hits)
}
