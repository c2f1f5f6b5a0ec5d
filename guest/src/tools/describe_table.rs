use super::spec::{ALWAYS, Argument, CATALOG, CONNECTION, Kind, SCHEMA, Spec};
use super::{caps, text_result};
use crate::arguments::Arguments;
use crate::names::{self, quoted, quoted_list};
use crate::outline;
use crate::problem::Result;
use crate::render::{clip, counted, markdown_row, one_line};
use crate::source::Source;
use crate::wit::mcp::{Effect, ToolResult};
use crate::wit::types::{Column, Index, Table};

pub const SPEC: Spec = Spec {
    name: "describe_table",
    description: "Show a table's columns, defaults, keys, indexes and size.",
    effect: Effect::Reads,
    usable: ALWAYS,
    arguments: &[Argument::new("table", Kind::Text).required(), CONNECTION, CATALOG, SCHEMA],
    run,
};

/// Room for the note that announces a cut.
const NOTE_BYTES: usize = 120;

fn run(arguments: &Arguments) -> Result<ToolResult> {
    let source = Source::from_arguments(arguments)?;
    Ok(text_result(text(&names::look_up(&source.connection, arguments.required_text("table")?)?)))
}

pub fn text(table: &Table) -> String {
    let size = table.row_estimate.map(|rows| format!(", about {}", counted(rows, "row"))).unwrap_or_default();
    let comment = table.comment.as_ref().map(|comment| format!(": {}", one_line(comment))).unwrap_or_default();
    let mut text = format!("{}{size}{comment}\n\n", outline::heading(&table.entry));

    let commented = table.columns.iter().any(|column| column.comment.is_some());
    let titles = &["column", "type", "nullable", "default", "comment"][..if commented { 5 } else { 4 }];
    text += &markdown_row(titles.iter().copied());
    text += &markdown_row(titles.iter().map(|_| "-"));

    let details = clip(details(table), caps().bytes / 4);
    let room = caps().bytes.saturating_sub(details.len() + NOTE_BYTES);
    for (shown, column) in table.columns.iter().enumerate() {
        let row = markdown_row(cells(column).iter().take(titles.len()).map(String::as_str));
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

fn details(table: &Table) -> String {
    let primary = (!table.primary_key.is_empty()).then(|| format!("Primary key: {}", quoted_list(&table.primary_key)));
    let foreign = table
        .foreign_keys
        .iter()
        .map(|key| format!("Foreign key: {} -> {}", quoted_list(&key.columns), outline::target(key)));
    let others = table
        .constraints
        .iter()
        .filter(|rule| !rule.kind.ends_with(" KEY"))
        .map(|rule| format!("Constraint: {}", one_line(&rule.sql)));
    let notes = table.notes.iter().map(|note| format!("Note: {}", one_line(note)));
    primary
        .into_iter()
        .chain(foreign)
        .chain(others)
        .chain(table.indexes.iter().map(index))
        .chain(notes)
        .map(|line| format!("\n{line}"))
        .collect()
}

fn index(index: &Index) -> String {
    let columns: Vec<_> =
        index.columns.iter().map(|name| name.as_deref().map_or("<expression>".into(), quoted)).collect();
    let kind = if index.unique { "Unique index" } else { "Index" };
    format!("{kind}: {}({}){}", quoted(&index.name), columns.join(", "), if index.partial { ", partial" } else { "" })
}
