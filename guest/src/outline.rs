//! The schema in few tokens: a line a table, with columns, types and keys.

use crate::catalog::Catalog;
use crate::names::Writer;
use crate::problem::{Problem, Result};
use crate::render::{clip, one_line, type_name};
use crate::wit::types::{Column, ColumnType, Depth, ForeignKey, Protection, Table, TableEntry};

/// How many tables are described in one request to the host.
const TABLES_PER_REQUEST: usize = 50;
/// describe_table has the rest.
const MAX_COMMENT_BYTES: usize = 160;

/// The lines of as many leading `entries` as fit in `max_bytes`.
pub fn lines(catalog: &Catalog, entries: &[TableEntry], max_bytes: usize) -> Result<Vec<String>> {
    let (mut lines, mut bytes, writer) = (Vec::new(), 0, Writer::of(catalog)?);
    for entries in entries.chunks(TABLES_PER_REQUEST) {
        let names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
        for (entry, table) in entries.iter().zip(catalog.describe(&names, Depth::Commented)?) {
            let line = match table {
                Ok(table) => line(&table, writer),
                Err(error) => format!("{} -- {}", heading(entry, writer), Problem::from(error).into_text()),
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

pub fn heading(entry: &TableEntry, writer: Writer) -> String {
    format!("{}{}", if entry.view { "view " } else { "" }, writer.table(&entry.name))
}

fn line(table: &Table, writer: Writer) -> String {
    let column = |column: &Column| {
        let alone = std::slice::from_ref(&column.name);
        let mut text =
            format!("{} {}", writer.quoted(&column.name), column_type(column)).trim_end().to_owned() + mark(column);
        if table.primary_key == alone {
            text += " PK";
        }
        for key in table.foreign_keys.iter().filter(|key| key.columns == alone) {
            text += &format!(" -> {}", target(key, writer));
        }
        text + &short(&column.comment)
            .map(|comment| format!(" /* {} */", comment.replace("*/", "* /")))
            .unwrap_or_default()
    };
    let mut parts: Vec<_> = table.columns.iter().map(column).collect();
    if table.primary_key.len() > 1 {
        parts.push(format!("PK({})", writer.list(&table.primary_key)));
    }
    let composite = table.foreign_keys.iter().filter(|key| key.columns.len() > 1);
    parts.extend(composite.map(|key| format!("({}) -> {}", writer.list(&key.columns), target(key, writer))));
    let comment = short(&table.comment).map(|comment| format!(" -- {comment}")).unwrap_or_default();
    format!("{}({}){comment}", heading(&table.entry, writer), parts.join(", "))
}

fn short(comment: &Option<String>) -> Option<String> {
    comment.as_deref().map(|comment| clip(one_line(comment), MAX_COMMENT_BYTES))
}

/// What follows a protected column's name or type.
pub fn mark(column: &Column) -> &'static str {
    match column.protection {
        Some(Protection::Blocked) => " [blocked]",
        Some(Protection::Masked) => " [masked]",
        None => "",
    }
}

pub fn target(key: &ForeignKey, writer: Writer) -> String {
    format!("{}({})", writer.table(&key.target), writer.list(&key.target_columns))
}

pub fn column_type(column: &Column) -> String {
    one_line(&match &column.data_type {
        ColumnType::Declared(name) => name.clone(),
        ColumnType::Arrow(printed) => printed.parse().map_or_else(|_| printed.clone(), |parsed| type_name(&parsed)),
    })
}
