//! sql-explorer's tools and resources.

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use crate::arguments::Arguments;
use crate::caps::caps;
use crate::catalog::DEFAULT_SCOPE;
use crate::grants;
use crate::names::look_up;
use crate::outline::{column_type, mark};
use crate::problem::{Problem, Result, bail};
use crate::render::{self, Format, Page, clip, one_line};
use crate::resources::{MIME_TYPE, failed, plain, unknown};
use crate::source::Source;
use crate::tools::spec::{Argument, Kind, SQL, Spec};
use crate::tools::statement;
use crate::wit::mcp::{Failure, ResourceEntry, ResourceText, ToolResult};
use crate::wit::types::{Column, Depth, Error, Table};

const OVERVIEW: &str = "schema://tables";

/// Room for what surrounds the rows.
const ENVELOPE_BYTES: usize = 100;

pub const TOOLS: &[Spec] = &[
    Spec::reading("ping", "Check that the server answers.", &[], ping),
    Spec::reading("list_tables", "List the tables.", &[], list_tables),
    Spec::reading(
        "describe_table",
        "Show a table's columns.",
        &[Argument::new("table", Kind::Text).required()],
        describe_table,
    ),
    Spec::reading("run_query", "Run one read-only SQL statement.", &[SQL], run_query),
];

fn open() -> Result<Source> {
    Source::open(grants::find(None)?, &DEFAULT_SCOPE)
}

fn reply(texts: Vec<String>, structured: Value) -> Result<ToolResult> {
    let structured = structured.to_string();
    if structured.len() > caps().bytes {
        bail!("Too large: the answer passes {} bytes.", caps().bytes);
    }
    Ok(ToolResult { texts, structured: Some(structured), picture: None, is_error: false })
}

fn ping(_: &Arguments) -> Result<ToolResult> {
    reply(vec!["pong".into()], json!({"result": "pong"}))
}

fn list_tables(_: &Arguments) -> Result<ToolResult> {
    let entries = open()?.catalog.tables()?.into_iter().filter(|entry| !entry.view);
    let names: Vec<_> = entries.map(|entry| entry.name.name).collect();
    reply(names.clone(), json!({"result": names}))
}

fn describe_table(arguments: &Arguments) -> Result<ToolResult> {
    let table = look_up(&open()?.catalog, arguments.required_text("table")?)?;
    let describe =
        |column: &Column| json!({"name": column.name, "type": column_type(column), "required": !column.nullable});
    let columns: Vec<_> = table.columns.iter().map(describe).collect();
    reply(columns.iter().map(Value::to_string).collect(), json!({"result": columns}))
}

fn run_query(arguments: &Arguments) -> Result<ToolResult> {
    let caps = render::Caps { bytes: caps().bytes - ENVELOPE_BYTES, ..caps() };
    let refused = |problem: Problem| {
        problem.reworded(|reason| format!("Query refused: {}", reason.trim_start_matches("Refused: ")))
    };
    let source = open()?;
    let rows = source.read(statement(arguments)?, Some(caps.rows + 1)).map_err(refused)?;
    let page = Page::fill(Format::JsonLines, caps, || rows.next_batch()).map_err(refused)?;
    let mut texts =
        page.with_advice("Aggregate, or page with LIMIT and OFFSET").finish(rows.notes())?.texts.into_iter();
    let lines = texts.next().unwrap_or_default();
    let summary = texts.next().unwrap_or_default();
    let notes: Vec<_> = summary.lines().filter_map(|line| line.strip_prefix("Note: ")).collect();
    // The rows are joined as text, so that no number is rounded on the way.
    let object = format!(
        r#"{{"rows":[{}],"row_count":{},"truncated":{},"notes":{}}}"#,
        lines.trim_end().replace('\n', ","),
        lines.lines().count(),
        notes.iter().any(|note| note.starts_with("truncated at")),
        json!(notes),
    );
    Ok(ToolResult { texts: vec![object.clone()], structured: Some(object), picture: None, is_error: false })
}

fn entry(uri: &str, name: &str, description: &str) -> Vec<ResourceEntry> {
    vec![ResourceEntry {
        uri: uri.into(),
        name: name.into(),
        description: description.into(),
        mime_type: MIME_TYPE.into(),
    }]
}

pub fn resources() -> Vec<ResourceEntry> {
    entry(OVERVIEW, "tables", "Every table with its columns")
}

pub fn templates() -> Vec<ResourceEntry> {
    entry("schema://{table}", "table", "One table's columns")
}

pub fn read(uri: &str) -> Result<ResourceText, Failure> {
    let name = percent_decode_str(uri.strip_prefix("schema://").ok_or_else(|| unknown(uri))?).decode_utf8_lossy();
    let source = open().map_err(failed)?;
    let text = if uri == OVERVIEW { overview(&source) } else { look_up(&source.catalog, &name).map(details) };
    match text {
        Ok(text) => Ok(plain(clip(text, caps().bytes))),
        Err(Error::NotFound(_)) => Err(unknown(uri)),
        Err(error) => Err(failed(error.into())),
    }
}

fn marked(column: &Column) -> String {
    one_line(&column.name) + mark(column)
}

fn overview(source: &Source) -> Result<String, Error> {
    let names: Vec<_> =
        source.catalog.tables()?.into_iter().filter(|entry| !entry.view).map(|entry| entry.name).collect();
    let line = |table: Table| {
        let columns: Vec<_> = table.columns.iter().map(marked).collect();
        format!("{}({})", one_line(&table.entry.name.name), columns.join(", "))
    };
    Ok(source.catalog.describe(&names, Depth::Outline)?.into_iter().flatten().map(line).collect::<Vec<_>>().join("\n"))
}

fn details(table: Table) -> String {
    let line = |column: &Column| {
        let need = if column.nullable { "optional" } else { "required" };
        format!("\n  {:24} {:8} {need}", marked(column), column_type(column))
    };
    format!("Table: {}\n{}", one_line(&table.entry.name.name), table.columns.iter().map(line).collect::<String>())
}
