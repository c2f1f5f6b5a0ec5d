//! The tools that run SQL.

use arrow_array::RecordBatch;
use serde_json::{Value, json};
use sqlmoat_sql::guard;

use super::{ENVELOPE_BYTES, reply, session, values};
use crate::arguments::Arguments;
use crate::caps::asked_caps;
use crate::problem::{Problem, Result};
use crate::render::{self, Caps, Format, Page};
use crate::source::Source;
use crate::tools::{execute_statement, explain_query, export_query};
use crate::wit::mcp::ToolResult;
use crate::wit::progress;
use crate::wit::types::{Scope, Statement};

pub(super) const OUTPUT_SCHEMA: &str = r#"{"type": "object", "required": ["columns", "rows", "row_count", "truncated"], "properties": {
    "columns": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}, "type": {"type": "string"}}}},
    "rows": {"type": "array", "items": {"type": "array", "items": {}}}, "row_count": {"type": "integer"},
    "truncated": {"type": "boolean"}, "elapsed_ms": {"type": "number"}, "connection": {"type": "string"}}}"#;

fn statement(arguments: &Arguments) -> Result<Statement> {
    let params = arguments.list("params")?.into_iter().map(values::typed_by_shape).collect();
    Ok(Statement { sql: arguments.required_text("sql")?.into(), params: crate::params::parse(params)? })
}

fn timed(source: &Source, text: String, mut fields: Value) -> Result<ToolResult> {
    (fields["elapsed_ms"], fields["connection"]) = (progress::elapsed_ms().into(), source.grant.name.as_str().into());
    reply(text, fields)
}

pub(super) fn run_query(arguments: &Arguments) -> Result<ToolResult> {
    let statement = statement(arguments)?;
    let caps = asked_caps(arguments, "max_rows")?;
    let source = session::open(arguments)?;
    let used = guard::used_scope(&source.tokens(&statement.sql)?).map(|[catalog, schema]| Scope { catalog, schema });
    let no_rows = |note: &str| json!({"columns": [], "rows": [], "row_count": 0, "truncated": false, "notes": [note]});
    let (text, fields) = if let Some(wanted) = used {
        // A name that stands alone may be a schema or a catalog.
        let as_catalog = wanted.catalog.is_none().then(|| Scope { catalog: wanted.schema.clone(), schema: None });
        let enter = |scope| session::enter(source.grant.clone(), scope);
        let scope = enter(wanted).or_else(|problem| as_catalog.map_or(Err(problem), enter))?;
        let text = format!("Now using {}.", json!([scope.catalog, scope.schema]));
        (text.clone(), no_rows(&text))
    } else if source.grant.writable && source.is_write(&statement.sql) {
        let text = execute_statement::report(source.write(statement, false)?, false);
        (text.clone(), no_rows(text.lines().next().unwrap_or_default()))
    } else {
        read(&source, statement, caps)?
    };
    timed(&source, text, fields)
}

/// The JSON is the longer form, so it decides how many rows both have.
fn read(source: &Source, statement: Statement, caps: Caps) -> Result<(String, Value)> {
    let rows = source.read(statement, Some(caps.rows + 1))?;
    let next = || rows.next_batch();
    let mut batches: Vec<RecordBatch> = next()?.into_iter().collect();
    let schema =
        batches.first().map(RecordBatch::schema).ok_or_else(|| Problem::new("The engine returned no result."))?;
    let types: Vec<_> = schema.fields().iter().map(|field| values::type_name(field.data_type())).collect();

    let room = caps.bytes.saturating_sub(ENVELOPE_BYTES + types.iter().map(String::len).sum::<usize>());
    let mut first = batches.first().cloned();
    let keep =
        || first.take().map_or_else(|| next().inspect(|batch| batches.extend(batch.clone())), |first| Ok(Some(first)));
    let page = |format, caps, next: &mut dyn FnMut() -> _| {
        Page::fill(format, caps, next)?.with_advice("Aggregate, or page with LIMIT and OFFSET").finish(rows.notes())
    };
    let json = page(Format::Json, Caps { bytes: room, ..caps }, &mut { keep })?.texts.concat();
    let mut fields: Value = serde_json::from_str(&json).map_err(|error| Problem::new(error.to_string()))?;

    let shown = fields["row_count"].as_u64().unwrap_or(0) as usize;
    let mut again = batches.into_iter();
    let text = page(Format::Markdown, Caps { rows: shown, ..caps }, &mut || Ok(again.next()))?.texts.concat();
    for (index, (field, name)) in schema.fields().iter().zip(types).enumerate() {
        fields["columns"][index]["type"] = name.into();
        fields["rows"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .for_each(|row| values::respell(&mut row[index], field.data_type()));
    }
    Ok((text, fields))
}

pub(super) fn explain_query(arguments: &Arguments) -> Result<ToolResult> {
    let source = session::open(arguments)?;
    let sections = explain_query::sections(&source, statement(arguments)?)?;
    // The physical plan is in the reply twice, and its drawing grows when it is escaped.
    let room = crate::caps::caps().bytes.saturating_sub(ENVELOPE_BYTES) / 3 / sections.len().max(1);
    let sections: Vec<_> = sections.into_iter().map(|(key, plan)| (key, render::clip(plan, room))).collect();
    let physical = sections.iter().find(|(key, _)| key == "physical_plan").or(sections.last()).map(|(_, plan)| plan);
    let listed: Vec<_> = sections.iter().map(|(key, plan)| json!({"key": key, "plan": plan})).collect();
    reply(
        explain_query::text(&sections),
        json!({"connection": source.grant.name, "physical_plan": physical, "sections": listed}),
    )
}

pub(super) fn execute_statement(arguments: &Arguments) -> Result<ToolResult> {
    let source = session::open(arguments)?;
    let written = source.write(statement(arguments)?, false)?;
    let affected = written.affected.map_or(json!(-1), Value::from);
    timed(&source, execute_statement::report(written, false), json!({"affected_rows": affected}))
}

pub(super) fn export_query(arguments: &Arguments) -> Result<ToolResult> {
    export_query::export(&session::open(arguments)?, statement(arguments)?, arguments.required_text("path")?)
}
