use super::spec::{ALWAYS, Argument, CATALOG, CONNECTION, Kind, SCHEMA, Spec};
use super::text_result;
use crate::arguments::Arguments;
use crate::caps::caps;
use crate::catalog::Catalog;
use crate::names::Writer;
use crate::problem::Result;
use crate::render::{clip, counted};
use crate::source::Source;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::settings::Engine;
use crate::{grants, outline, search};

pub const SPEC: Spec = Spec {
    name: "list_tables",
    description: "List tables with their columns and keys.",
    effect: Effect::Reads,
    usable: ALWAYS,
    arguments: &[
        Argument::new("search", Kind::Text).described("Words to rank tables by"),
        Argument::new("offset", Kind::Integer),
        CONNECTION.only_if(|grants| grants::browsable(grants).count() > 1),
        CATALOG,
        SCHEMA,
    ],
    run,
};

/// More tables than this come as names alone.
const MAX_OUTLINED: usize = 200;
const NAMES_PER_PAGE: usize = 500;

const HITS_PER_PAGE: usize = 8;
/// Room for the closing lines.
const SUMMARY_BYTES: usize = 200;

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let Source { grant, catalog, .. } = Source::from_arguments(arguments)?;
    if grant.engine == Engine::Saved {
        return Ok(text_result("Saved results are never listed. Use the name that save_as returned.".into()));
    }
    let (offset, writer) = (arguments.count("offset")?.unwrap_or(0) as usize, Writer::of(&catalog)?);
    if let Some(question) = arguments.text("search")? {
        return hits(&catalog, question, offset, writer).map(text_result);
    }
    let entries = catalog.tables()?;
    let total = counted(entries.len() as u64, "table");
    let rest = entries.get(offset..).unwrap_or_default();
    if rest.is_empty() {
        let past_the_end = if entries.is_empty() { "" } else { ", all before this offset" };
        return Ok(text_result(format!("{total}{past_the_end}")));
    }

    let mut room = caps().bytes - SUMMARY_BYTES;
    if offset == 0 && entries.len() <= MAX_OUTLINED {
        let lines = outline::lines(&catalog, &entries, room)?;
        if lines.len() == entries.len() {
            return Ok(text_result(format!("{}\n\n{total}", lines.join("\n"))));
        }
    }
    let fits = |name: &String| room.checked_sub(name.len() + 1).map(|left| room = left).is_some();
    let names: Vec<_> =
        rest.iter().take(NAMES_PER_PAGE).map(|entry| outline::heading(entry, writer)).take_while(fits).collect();
    let end = offset + names.len().max(1);
    let next = if end < entries.len() { format!(" Pass offset={end} for more.") } else { String::new() };
    Ok(text_result(format!(
        "{}\n\n{} to {end} of {total}\nNote: names only. Narrow with search, or use describe_table.{next}",
        names.join("\n"),
        offset + 1,
    )))
}

fn hits(catalog: &Catalog, question: &str, offset: usize, writer: Writer) -> Result<String> {
    let tables = catalog.words()?;
    let ranked = search::rank(&tables, question);
    let page: Vec<_> = ranked.iter().skip(offset).take(HITS_PER_PAGE).copied().collect();
    let entries: Vec<_> = page.iter().map(|hit| tables[*hit].entry.clone()).collect();
    let mut lines = outline::lines(catalog, &entries, (caps().bytes - SUMMARY_BYTES) * 2 / 3)?;
    if lines.is_empty() {
        lines.extend(entries.first().map(|entry| outline::heading(entry, writer)));
    }
    let joins = search::Joins::new(&tables, writer);
    let with_joins =
        |(line, hit)| [line].into_iter().chain(joins.line(hit)).map(|line| line + "\n").collect::<String>();
    let (end, total) = (offset + lines.len(), counted(tables.len() as u64, "table"));
    let text = clip(lines.into_iter().zip(page).map(with_joins).collect(), caps().bytes - SUMMARY_BYTES);
    Ok(match ranked.len() {
        0 => format!("No match in {total}. Try other words, or no search."),
        count if end < count => {
            format!("{text}\n{} to {end} of {count} matches in {total}. Pass offset={end} for more.", offset + 1)
        }
        count => format!("{text}\n{count} of {total} matched").trim_start().into(),
    })
}
