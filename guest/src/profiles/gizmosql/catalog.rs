//! The tools that look through the catalog.

use serde_json::json;

use super::{reply, reply_of_list, session};
use crate::arguments::Arguments;
use crate::catalog::DEFAULT_SCOPE;
use crate::problem::Result;
use crate::source::{self, Source};
use crate::tools::describe_table;
use crate::wit::mcp::ToolResult;
use crate::wit::types::{Column, Scope, TableEntry, TableName};
use crate::{names, outline};

const SYSTEM_SCHEMAS: [&str; 3] = ["information_schema", "pg_catalog", "pg_toast"];

pub(super) fn list_catalogs(arguments: &Arguments) -> Result<ToolResult> {
    let mut catalogs: Vec<_> =
        session::open(arguments)?.catalog.schemas()?.into_iter().filter_map(|scope| scope.catalog).collect();
    catalogs.dedup();
    reply_of_list("catalogs", json!({"catalogs": catalogs}))
}

pub(super) fn list_schemas(arguments: &Arguments) -> Result<ToolResult> {
    let wanted = arguments.text("catalog")?;
    let include_system = arguments.flag("include_system")?;
    let mut schemas = Vec::new();
    let mut system = 0;
    let mut temporary = 0;
    for Scope { catalog, schema } in session::open(arguments)?.catalog.schemas()? {
        match schema.as_deref().unwrap_or_default() {
            _ if wanted.is_some_and(|wanted| !wanted.eq_ignore_ascii_case(catalog.as_deref().unwrap_or_default())) => {}
            name if name.starts_with("pg_temp_") || name.starts_with("pg_toast_temp_") => temporary += 1,
            name if SYSTEM_SCHEMAS.contains(&name) && !include_system => system += 1,
            _ => schemas.push(json!({"catalog": catalog, "schema": schema})),
        }
    }
    reply_of_list(
        "schemas",
        json!({"schemas": schemas, "hidden_system_schemas": system, "hidden_temp_schemas": temporary}),
    )
}

pub(super) fn list_tables(arguments: &Arguments) -> Result<ToolResult> {
    let schema = arguments.text("schema")?.unwrap_or("%");
    let name = arguments.text("like")?.unwrap_or("%");
    let all = tables_in_full(session::grant(arguments)?, arguments.text("catalog")?)?;
    let wanted = all.iter().filter(|table| {
        is_like(table.name.scope.schema.as_deref().unwrap_or_default(), schema) && is_like(&table.name.name, name)
    });
    let row = |table: &TableEntry| {
        let TableName { scope, name } = &table.name;
        json!({"catalog": scope.catalog, "schema": scope.schema, "tableName": name, "tableType": kind(table)})
    };
    reply_of_list("tables", json!({"tables": wanted.map(row).collect::<Vec<_>>()}))
}

/// Every table, with its catalog and schema spelt out.
pub(super) fn tables_in_full(grant: crate::wit::settings::Grant, catalog: Option<&str>) -> Result<Vec<TableEntry>> {
    let home = Source::open(grant.clone(), &DEFAULT_SCOPE)?.catalog.current_scope()?;
    let mut tables =
        Source::open(grant, &Scope { catalog: catalog.map(Into::into), schema: None })?.catalog.tables()?;
    tables.iter_mut().for_each(|table| spell_out(&mut table.name.scope, &home));
    Ok(tables)
}

fn spell_out(scope: &mut Scope, home: &Scope) {
    scope.catalog = scope.catalog.take().or(home.catalog.clone());
    scope.schema = scope.schema.take().or(home.schema.clone());
}

fn kind(table: &TableEntry) -> &'static str {
    if table.view { "VIEW" } else { "BASE TABLE" }
}

/// SQL's LIKE, in any letter case.
fn is_like(text: &str, pattern: &str) -> bool {
    let text: Vec<_> = text.to_lowercase().chars().collect();
    // Whether the pattern so far matches the first 0, 1, 2… letters.
    let mut matched: Vec<_> = (0..=text.len()).map(|length| length == 0).collect();
    for symbol in pattern.to_lowercase().chars() {
        let step = |length: usize| match symbol {
            '%' => matched[..=length].contains(&true),
            _ => length > 0 && matched[length - 1] && (symbol == '_' || symbol == text[length - 1]),
        };
        matched = (0..=text.len()).map(step).collect();
    }
    matched[text.len()]
}

pub(super) fn describe_table(arguments: &Arguments) -> Result<ToolResult> {
    let name = arguments.required_text("table")?;
    let asked = source::scope(arguments)?;
    let grant = session::grant(arguments)?;
    let look_up =
        |scope: &Scope| -> Result<_> { Ok(names::look_up(&Source::open(grant.clone(), scope)?.catalog, name)?) };
    // With no scope given, the chosen schema comes first and then any other.
    let chosen = (asked == DEFAULT_SCOPE)
        .then(|| session::open(arguments).ok().and_then(|source| names::look_up(&source.catalog, name).ok()));
    let table = chosen.flatten().map_or_else(|| look_up(&asked), Ok)?;

    let mut scope = table.entry.name.scope.clone();
    spell_out(&mut scope, &Source::open(grant.clone(), &DEFAULT_SCOPE)?.catalog.current_scope()?);
    let column = |column: &Column| json!({"name": column.name, "type": outline::column_type(column), "nullable": column.nullable, "default": column.default, "comment": column.comment});
    let constraints =
        table.constraints.iter().map(|rule| json!({"type": rule.kind, "columns": rule.columns, "text": rule.sql}));
    let fields = json!({
        "connection": grant.name,
        "catalog": scope.catalog,
        "schema": scope.schema,
        "table": table.entry.name.name,
        "kind": kind(&table.entry),
        "comment": table.comment,
        "estimated_rows": table.row_estimate,
        "columns": table.columns.iter().map(column).collect::<Vec<_>>(),
        "constraints": constraints.collect::<Vec<_>>(),
    });
    reply(describe_table::text(&table, names::Writer(&sqlmoat_sql::dialect::DUCKDB), None), fields)
}
