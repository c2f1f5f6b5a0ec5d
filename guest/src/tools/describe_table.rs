use sqlmoat_sql::Tokens;

use super::spec::{ALWAYS, Argument, CATALOG, CONNECTION, Kind, SCHEMA, Spec};
use super::text_result;
use crate::arguments::Arguments;
use crate::caps::caps;
use crate::names::{self, Writer};
use crate::problem::Result;
use crate::render::{clip, counted, markdown_row, one_line};
use crate::source::Source;
use crate::stats::{self, Stats};
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::types::{Column, Index, Table};
use crate::{outline, teach};

pub const SPEC: Spec = Spec {
    name: "describe_table",
    description: "Show a table in detail.",
    effect: Effect::Reads,
    usable: ALWAYS,
    arguments: &[
        Argument::new("table", Kind::Text).required(),
        Argument::new("stats", Kind::Flag).described("Add ranges, frequent values and sample rows"),
        CONNECTION,
        CATALOG,
        SCHEMA,
    ],
    run,
};

/// Room for the note that announces a cut.
const NOTE_BYTES: usize = 120;

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let source = Source::from_arguments(arguments)?;
    let name = arguments.required_text("table")?;
    let mut table = names::look_up(&source.catalog, name)
        .map_err(|error| teach::about_table(&source.catalog, name, error.into()))?;
    let writer = Writer::of(&source.catalog)?;
    let mut stats = None;
    if arguments.flag("stats")? {
        match stats::gather(&source, &table) {
            Ok(gathered) => stats = Some(gathered),
            Err(problem) => table.notes.push(format!("no statistics. {}", problem.into_text())),
        }
    }
    Ok(text_result(text(&table, writer, stats.as_ref())))
}

pub fn text(table: &Table, writer: Writer, stats: Option<&Stats>) -> String {
    let estimate = table.row_estimate.map(|rows| format!(", about {}", counted(rows, "row")));
    let size = stats
        .and_then(|stats| stats.rows)
        .map(|rows| format!(", {}", counted(rows, "row")))
        .or(estimate)
        .unwrap_or_default();
    let comment = table.comment.as_ref().map(|comment| format!(": {}", one_line(comment))).unwrap_or_default();
    let mut text = format!("{}{size}{comment}\n\n", outline::heading(&table.entry, writer));

    let commented = table.columns.iter().any(|column| column.comment.is_some());
    let own_titles = &["column", "type", "nullable", "default", "comment"][..if commented { 5 } else { 4 }];
    let titles = || own_titles.iter().chain(stats.iter().flat_map(|_| &stats::TITLES)).copied();
    text += &markdown_row(titles());
    text += &markdown_row(titles().map(|_| "-"));
    let mut details = clip(details(table, writer), caps().bytes / 4);
    if let Some(stats) = stats {
        details += &format!("{}{}", if details.is_empty() { "" } else { "\n" }, stats.closing);
    }
    let room = caps().bytes.saturating_sub(details.len() + NOTE_BYTES);
    for (shown, column) in table.columns.iter().enumerate() {
        let figures = stats.map(|stats| stats.columns.get(&column.name).cloned().unwrap_or_default());
        let row = markdown_row(
            cells(column).iter().take(own_titles.len()).chain(figures.iter().flatten()).map(String::as_str),
        );
        if text.len() + row.len() > room {
            let total = table.columns.len();
            text +=
                &format!("\nNote: truncated at {shown} of {total} columns. Query the engine's catalog for the rest.\n");
            break;
        }
        text += &row;
    }
    (text + &details).trim_end().into()
}

fn cells(column: &Column) -> [String; 5] {
    [
        column.name.clone(),
        (outline::column_type(column) + outline::mark(column)).trim_start().into(),
        if column.nullable { "yes" } else { "no" }.into(),
        if column.generated { "generated".into() } else { column.default.clone().unwrap_or_default() },
        column.comment.clone().unwrap_or_default(),
    ]
}

fn details(table: &Table, writer: Writer) -> String {
    let primary = (!table.primary_key.is_empty()).then(|| format!("Primary key: {}", writer.list(&table.primary_key)));
    let foreign = table
        .foreign_keys
        .iter()
        .map(|key| format!("Foreign key: {} -> {}", writer.list(&key.columns), outline::target(key, writer)));
    let others = table
        .constraints
        .iter()
        .filter(|rule| !rule.kind.ends_with(" KEY"))
        .map(|rule| format!("Constraint: {}", one_line(&rule.sql)));
    let checks = checks_in_ddl(table, writer).into_iter().map(|sql| format!("Constraint: {}", one_line(&sql)));
    let metrics = table.metrics.iter().map(|metric| format!("Metric: {}", outline::metric(metric)));
    let definition =
        table.ddl.iter().filter(|_| table.entry.view).map(|sql| {
            format!("Definition: {}", one_line(&sql.split('\n').map(str::trim).collect::<Vec<_>>().join(" ")))
        });
    let notes = table.notes.iter().map(|note| format!("Note: {}", one_line(note)));
    primary
        .into_iter()
        .chain(foreign)
        .chain(others)
        .chain(checks)
        .chain(table.indexes.iter().map(|own| index(own, writer)))
        .chain(notes)
        .chain(metrics)
        .chain(definition)
        .map(|line| format!("\n{line}"))
        .collect()
}

/// For an engine that lists its checks only in a table's DDL.
fn checks_in_ddl(table: &Table, writer: Writer) -> Vec<String> {
    if table.entry.view || table.constraints.iter().any(|rule| rule.kind == "CHECK") {
        return Vec::new();
    }
    let Some(ddl) = &table.ddl else { return Vec::new() };
    // Statements that make its indexes may follow.
    let Ok(tokens) = Tokens::of_first_statement(ddl, writer.0) else { return Vec::new() };
    let checks = tokens.places().filter(|at| tokens.word(*at) == "check" && tokens.is(at + 1, '('));
    checks.map(|at| tokens.written(at..tokens.after_brackets(at + 1)).into()).collect()
}

fn index(index: &Index, writer: Writer) -> String {
    let columns: Vec<_> = index
        .columns
        .iter()
        .map(|name| name.as_deref().map_or("<expression>".into(), |name| writer.quoted(name)))
        .collect();
    let kind = if index.unique { "Unique index" } else { "Index" };
    format!(
        "{kind}: {}({}){}",
        writer.quoted(&index.name),
        columns.join(", "),
        if index.partial { ", partial" } else { "" }
    )
}
