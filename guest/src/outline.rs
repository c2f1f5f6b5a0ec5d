//! The schema in few tokens: a line a table, with columns, types and keys.

use crate::names::{qualified, quoted, quoted_list};
use crate::problem::{Problem, Result};
use crate::render::{one_line, type_name};
use crate::wit::database::Connection;
use crate::wit::types::{Column, ColumnType, Depth, ForeignKey, Protection, Table, TableEntry};

/// How many tables are described in one request to the host.
const TABLES_PER_REQUEST: usize = 50;

/// The lines of as many leading `entries` as fit in `max_bytes`.
pub fn lines(connection: &Connection, entries: &[TableEntry], max_bytes: usize) -> Result<Vec<String>> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for entries in entries.chunks(TABLES_PER_REQUEST) {
        let names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
        for (entry, table) in entries.iter().zip(connection.describe(&names, Depth::Outline)?) {
            let line = match table {
                Ok(table) => line(&table),
                Err(error) => format!("{} -- {}", heading(entry), Problem::from(error).into_text()),
            };
            bytes += line.len() + 1;
            if bytes > max_bytes {
                return Ok(lines);
            }
            lines.push(line);
        }
    }
    Ok(lines)
}

pub fn heading(entry: &TableEntry) -> String {
    format!("{}{}", if entry.view { "view " } else { "" }, qualified(&entry.name))
}

fn line(table: &Table) -> String {
    let column = |column: &Column| {
        let alone = std::slice::from_ref(&column.name);
        let mut text = format!("{} {}", quoted(&column.name), column_type(column)).trim_end().to_owned() + mark(column);
        if table.primary_key == alone {
            text += " PK";
        }
        for key in table.foreign_keys.iter().filter(|key| key.columns == alone) {
            text += &format!(" -> {}", target(key));
        }
        text
    };
    let mut parts: Vec<_> = table.columns.iter().map(column).collect();
    if table.primary_key.len() > 1 {
        parts.push(format!("PK({})", quoted_list(&table.primary_key)));
    }
    let composite = table.foreign_keys.iter().filter(|key| key.columns.len() > 1);
    parts.extend(composite.map(|key| format!("({}) -> {}", quoted_list(&key.columns), target(key))));
    format!("{}({})", heading(&table.entry), parts.join(", "))
}

/// What follows a protected column's name or type.
pub fn mark(column: &Column) -> &'static str {
    match column.protection {
        Some(Protection::Blocked) => " [blocked]",
        Some(Protection::Masked) => " [masked]",
        None => "",
    }
}

pub fn target(key: &ForeignKey) -> String {
    format!("{}({})", qualified(&key.target), quoted_list(&key.target_columns))
}

pub fn column_type(column: &Column) -> String {
    one_line(&match &column.data_type {
        ColumnType::Declared(name) => name.clone(),
        ColumnType::Arrow(printed) => printed.parse().map_or_else(|_| printed.clone(), |parsed| type_name(&parsed)),
    })
}
