use super::spec::{ALWAYS, Argument, CATALOG, CONNECTION, Kind, SCHEMA, Spec};
use super::text_result;
use crate::arguments::Arguments;
use crate::caps::caps;
use crate::catalog::Catalog;
use crate::names::Writer;
use crate::problem::Result;
use crate::render::{clip, counted};
use crate::search::{Families, Index, Joins};
use crate::source::Source;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::settings::Engine;
use crate::wit::types::{TableEntry, TableWords};
use crate::{grants, outline};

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

/// A larger family is given by its first and last names.
const MAX_MEMBERS_NAMED: usize = 6;

const HITS_PER_PAGE: usize = 8;
/// Room for the closing lines.
const SUMMARY_BYTES: usize = 200;

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let Source { grant, catalog, .. } = Source::from_arguments(arguments)?;
    if grant.engine == Engine::Saved {
        return Ok(text_result("Saved results are never listed. Use the name that save_as returned.".into()));
    }
    let offset = arguments.count("offset")?.unwrap_or(0) as usize;
    let writer = Writer::of(&catalog)?;
    if let Some(question) = arguments.text("search")? {
        return hits(&catalog, question, offset, writer).map(text_result);
    }
    let all = catalog.tables()?;
    let total = counted(all.len() as u64, "table");
    let (entries, likes): (Vec<_>, Vec<_>) = folded(&catalog, all, writer)?.into_iter().unzip();
    if offset >= entries.len() {
        let past_the_end = if entries.is_empty() { "" } else { ", all before this offset" };
        return Ok(text_result(format!("{total}{past_the_end}")));
    }

    let mut room = caps().bytes - SUMMARY_BYTES;
    if offset == 0 && entries.len() <= MAX_OUTLINED {
        let lines = outline::lines(&catalog, &entries, room.saturating_sub(likes.concat().len()), None)?;
        if lines.len() == entries.len() {
            let lines: Vec<_> = lines.into_iter().zip(&likes).map(|(line, like)| line + like).collect();
            return Ok(text_result(format!("{}\n\n{total}", lines.join("\n"))));
        }
    }
    let fits = |name: &String| room.checked_sub(name.len() + 1).map(|left| room = left).is_some();
    let headings = entries.iter().zip(&likes).map(|(entry, like)| outline::heading(entry, writer) + like);
    let names: Vec<_> = headings.skip(offset).take(NAMES_PER_PAGE).take_while(fits).collect();
    let end = offset + names.len().max(1);
    let next = if end < entries.len() { format!(" Pass offset={end} for more.") } else { String::new() };
    Ok(text_result(format!(
        "{}\n\n{} to {end} of {}\nNote: names only. Narrow with search, or use describe_table.{next}",
        names.join("\n"),
        offset + 1,
        counted(entries.len() as u64, "table"),
    )))
}

/// The tables without their partitions and shards, each with its line about those.
fn folded(catalog: &Catalog, entries: Vec<TableEntry>, writer: Writer) -> Result<Vec<(TableEntry, String)>> {
    if !Families::may_be_among(&entries.iter().map(|entry| &entry.name).collect::<Vec<_>>()) {
        return Ok(entries.into_iter().map(|entry| (entry, String::new())).collect());
    }
    let tables = catalog.words()?;
    let families = Families::of(&tables);
    let heads = (0..tables.len()).filter(|place| families.head(*place) == *place);
    Ok(heads.map(|head| (tables[head].entry.clone(), like_it(&tables, &families, head, writer))).collect())
}

/// An indented line, with the break before it, on the tables that one stands for.
fn like_it(tables: &[TableWords], families: &Families, head: usize, writer: Writer) -> String {
    let names: Vec<_> =
        families.members(head).into_iter().map(|place| writer.table(&tables[place].entry.name)).collect();
    match names.as_slice() {
        [] => String::new(),
        [first, .., last] if names.len() > MAX_MEMBERS_NAMED => {
            format!("\n  {} partitions or shards with the same columns: {first} to {last}", names.len())
        }
        _ => format!("\n  with the same columns: {}", names.join(", ")),
    }
}

fn hits(catalog: &Catalog, question: &str, offset: usize, writer: Writer) -> Result<String> {
    let index = Index::of(catalog)?;
    let Index { tables, families, graph, .. } = &*index;
    let found = index.find(question);
    let page: Vec<_> = found.iter().skip(offset).take(HITS_PER_PAGE).copied().collect();
    let entries: Vec<_> = page.iter().map(|hit| tables[*hit].entry.clone()).collect();
    let mut outlines = outline::lines(catalog, &entries, (caps().bytes - SUMMARY_BYTES) * 2 / 3, Some(question))?;
    if outlines.is_empty() {
        outlines.extend(entries.first().map(|entry| outline::heading(entry, writer)));
    }

    let joins = Joins { tables, graph, writer, page: &page[..outlines.len()] };
    let mut lines = Vec::new();
    for (outline, &hit) in outlines.into_iter().zip(joins.page) {
        lines.push(outline + &like_it(tables, families, hit, writer));
        lines.extend(joins.lines(hit));
    }
    lines.extend(joins.paths());
    let text = clip(lines.into_iter().map(|line| line + "\n").collect(), caps().bytes - SUMMARY_BYTES);
    let end = offset + joins.page.len();
    let total = counted(tables.len() as u64, "table");
    Ok(match found.len() {
        0 => format!("No match in {total}. Try other words, or no search."),
        count if end < count => {
            format!("{text}\n{} to {end} of {count} matches in {total}. Pass offset={end} for more.", offset + 1)
        }
        count => format!("{text}\n{count} of {total} matched").trim_start().into(),
    })
}
