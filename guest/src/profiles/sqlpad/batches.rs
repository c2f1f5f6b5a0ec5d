//! Running SQL, and reading its results.

use serde_json::{Value, json};
use sqlmoat_sql::dialect;
use sqlmoat_sql::sqlpad::STILL_QUEUED;

use super::reply::{Room, each_text, redact, reply};
use super::{ask, items};
use crate::arguments::Arguments;
use crate::caps::{asked_caps, caps};
use crate::grants;
use crate::problem::{Problem, Result};
use crate::render::{clip, cut_text};
use crate::source::{self, Source};
use crate::wit::mcp::ToolResult;
use crate::wit::sqlpad_types::{Batch, Page, Request};
use crate::wit::types::Scope;
use crate::wit::{profiles, progress, settings};

/// The most of a call's time that is kept back from polling, to fetch the results.
const FETCH_MS: u32 = 5000;
const MAX_HINTED_SCHEMAS: usize = 20;
const UNPLACED: [&str; 5] =
    ["no database selected", "does not exist", "doesn't exist", "invalid object name", "unknown table"];

pub fn open(arguments: &Arguments) -> Result<Source> {
    Source::open(
        grants::find(None)?,
        &Scope { catalog: Some(arguments.required_text("connectionId")?.into()), schema: None },
    )
}

pub fn run_sql(arguments: &Arguments) -> Result<ToolResult> {
    let source = open(arguments)?;
    let limit = asked_caps(arguments, "maxRows")?.rows as u32;
    let source::Batch { statements, hints, mut notes } = source.admit_batch(arguments.required_text("sql")?)?;
    let [name, query] = [arguments.text("name")?, arguments.text("queryId")?].map(|text| text.map(Into::into));
    let started = ask(&Request::Start(Batch {
        connection: arguments.required_text("connectionId")?.into(),
        statements,
        name,
        query,
    }))?;
    let id = started["id"].as_str().unwrap_or_default();
    let resumable = |problem: Problem| {
        problem.advised(Some(format!("The batch {id} was started, so do not send it again: use get_batch.")))
    };
    let mut batch = wait(id, patience()).map_err(resumable)?;

    let statements = items(batch["statements"].take());
    if statements.first().is_some_and(|first| first["status"] == "queued") {
        notes.push(format!("{STILL_QUEUED}."));
    }
    let mut shown: Vec<_> = statements
        .iter()
        .zip(&hints)
        .map(|(statement, hint)| summary(&source, statement, hint, statements.len()))
        .collect();
    let room = Room::beside(json!([shown, notes]).to_string().len());
    let with_rows = statements.iter().filter(|statement| statement["rowCount"].as_u64() > Some(0)).count();
    for (statement, shown) in
        statements.iter().zip(&mut shown).filter(|(statement, _)| statement["status"] == "finished")
    {
        shown["results"] =
            results(statement["id"].as_str().unwrap_or_default(), 0, limit, &room, with_rows).map_err(resumable)?;
    }
    let timed_out = ["started", "queued"].iter().any(|status| batch["status"] == *status);
    reply(with_notes(
        json!({"batchId": id, "status": batch["status"], "timedOut": timed_out, "statements": shown}),
        notes,
    ))
    .map_err(resumable)
}

fn patience() -> u32 {
    let asked = profiles::profile_options().first().and_then(|option| option.value.parse().ok()).unwrap_or(0);
    let left = settings::caps().timeout_ms.saturating_sub(progress::elapsed_ms());
    (left - FETCH_MS.min(left / 2)).min(asked)
}

fn wait(id: &str, millis: u32) -> Result<Value> {
    without_echoes(ask(&Request::Wait((id.into(), millis)))?)
}

fn without_echoes(mut batch: Value) -> Result<Value> {
    if !grants::find(None)?.rules.is_empty() {
        for error in
            batch["statements"].as_array_mut().into_iter().flatten().filter_map(|statement| statement.get_mut("error"))
        {
            each_text(error, &mut |text| {
                // The batch does not say which dialect it is in.
                *text = dialect::ALL.iter().fold(text.as_str(), |text, dialect| dialect.without_echo(text)).into();
            });
        }
    }
    Ok(batch)
}

fn summary(source: &Source, statement: &Value, blocked: &str, among: usize) -> Value {
    let short = |text: &Value| clip(text.as_str().unwrap_or_default().into(), caps().bytes / 4 / among);
    let mut shown = json!({
        "statementId": statement["id"],
        "sequence": statement["sequence"],
        "statementText": short(&statement["statementText"]),
        "status": statement["status"],
    });
    if !statement["durationMs"].is_null() {
        shown["durationMs"] = statement["durationMs"].clone();
    }
    if statement["error"].is_object() {
        let title = short(&statement["error"]["title"]);
        shown["error"] = json!({"title": format!("{blocked}{title}")});
        if UNPLACED.iter().any(|sign| title.to_lowercase().contains(sign))
            && !title.starts_with("column")
            && !title.starts_with("function")
        {
            shown["error"]["hint"] = hint(source).into();
        }
    }
    shown
}

fn hint(source: &Source) -> String {
    let schemas = source.catalog.schemas().into_iter().flatten().filter_map(|scope| scope.schema);
    let names = schemas.take(MAX_HINTED_SCHEMAS).collect::<Vec<_>>().join(", ");
    let known =
        if names.is_empty() { "get_connection_schema lists them".into() } else { format!("There are: {names}") };
    format!("The table may be in another schema; write it as schema.table. {known}.")
}

fn results(id: &str, offset: u32, limit: u32, room: &Room, sharing: usize) -> Result<Value> {
    let mut statement = ask(&Request::Results(Page { statement: id.into(), offset, limit }))?;
    let columns = items(statement["columns"].take()).into_iter();
    let columns: Vec<_> =
        columns.map(|column| json!({"name": column["name"], "datatype": column["datatype"]})).collect();
    // Before any cut, which could leave part of a secret that no pattern finds.
    redact(&mut statement["rows"])?;
    let mut rows = statement["rows"].take();
    let mut notes = Vec::new();
    let max_chars = caps().cell_chars;
    let mut any_cut = false;
    each_text(&mut rows, &mut |text| {
        if let Some(cut) = cut_text(text, max_chars) {
            (*text, any_cut) = (cut, true);
        }
    });
    let keyed = |row| {
        columns.iter().map(|column| column["name"].as_str().unwrap_or_default()).zip(items(row)).collect::<Value>()
    };
    let rows = room.part(sharing).fill([json!(columns)].into_iter().chain(items(rows).into_iter().map(keyed)));
    let rows = rows.get(1..).unwrap_or_default();

    let total = statement["rowCount"].as_u64().unwrap_or(0);
    let end = u64::from(offset) + rows.len() as u64;
    if end < total && rows.len() < limit as usize {
        notes.push(match rows.len() {
            0 => "The next row alone is larger than a reply. Select less of it.".into(),
            _ => format!("No more rows fit a reply. Go on with get_statement_results at offset {end}."),
        });
    }
    notes.extend((statement["incomplete"] == true).then(|| format!("SQLPad cut this result at {total} rows.")));
    notes.extend(any_cut.then(|| format!("Cells were cut at {max_chars} characters.")));
    let truncated = end < total || statement["incomplete"] == true;
    Ok(with_notes(
        json!({"columns": columns, "rows": rows, "rowCount": total, "returnedRowCount": rows.len(), "truncated": truncated}),
        notes,
    ))
}

fn with_notes(mut fields: Value, notes: Vec<String>) -> Value {
    if !notes.is_empty() {
        fields["notes"] = notes.into();
    }
    fields
}

pub fn get_batch(arguments: &Arguments) -> Result<ToolResult> {
    reply(json!({"batch": wait(arguments.required_text("batchId")?, 0)?}))
}

pub fn cancel_batch(arguments: &Arguments) -> Result<ToolResult> {
    reply(json!({"batch": without_echoes(ask(&Request::Cancel(arguments.required_text("batchId")?.into()))?)?}))
}

pub fn get_statement_results(arguments: &Arguments) -> Result<ToolResult> {
    let id = arguments.required_text("statementId")?;
    let offset = arguments.count("offset")?.unwrap_or(0);
    let limit = asked_caps(arguments, "limit")?.rows as u32;
    let mut fields = results(id, offset, limit, &Room::beside(id.len()), 1)?;
    (fields["statementId"], fields["status"]) = (id.into(), "finished".into());
    (fields["offset"], fields["limit"]) = (offset.into(), limit.into());
    reply(fields)
}
