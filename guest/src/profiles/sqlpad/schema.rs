use serde_json::{Value, json};

use super::batches::open;
use super::reply::{Room, reply};
use crate::arguments::Arguments;
use crate::outline;
use crate::problem::{Result, bail};
use crate::wit::mcp::ToolResult;
use crate::wit::types::{Column, Depth, Table, TableName};

pub fn get_connection_schema(arguments: &Arguments) -> Result<ToolResult> {
    let is_full = match arguments.text("mode")? {
        None | Some("summary") => false,
        Some("full") => true,
        Some(_) => bail!("The argument mode must be summary or full."),
    };
    let max_tables = arguments.count_within("maxTables", 100, 500)? as usize;
    let [schema_part, table_part] = [arguments.text("schemaFilter")?, arguments.text("tableFilter")?]
        .map(|part| part.unwrap_or_default().to_lowercase());
    let catalog = open(arguments)?.catalog;
    let current = catalog.current_scope()?.schema;
    let schema_of = |name: &TableName| name.scope.schema.clone().or(current.clone());
    let mut names: Vec<_> = catalog.tables()?.into_iter().map(|entry| entry.name).collect();
    names.retain(|name| {
        name.name.to_lowercase().contains(&table_part)
            && schema_of(name).unwrap_or_default().to_lowercase().contains(&schema_part)
    });

    let tables = catalog
        .describe(&names[..names.len().min(max_tables)], Depth::Commented)?
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    let alone = |table: &Table| json!({"name": schema_of(&table.entry.name), "tables": [shown(table, is_full)]});
    let fitting = Room::beside(0).fill(tables.iter().map(alone));
    let together = |group: &[Value]| json!({"name": group[0]["name"], "tables": group.iter().map(|one| &one["tables"][0]).collect::<Vec<_>>()});
    let schemas: Vec<_> = fitting.chunk_by(|one, next| one["name"] == next["name"]).map(together).collect();
    reply(json!({"schemas": schemas, "tableCount": names.len(), "truncated": fitting.len() < names.len()}))
}

fn shown(table: &Table, is_full: bool) -> Value {
    let column = |column: &Column| json!({"name": column.name, "dataType": outline::column_type(column) + outline::mark(column)});
    let mut shown = json!({"name": table.entry.name.name});
    if let Some(comment) = &table.comment {
        shown["description"] = comment.as_str().into();
    }
    if is_full {
        shown["columns"] = table.columns.iter().map(column).collect();
    } else {
        shown["columnCount"] = table.columns.len().into();
    }
    shown
}
