//! The schema in few tokens: a line a table, with columns, types and keys.

use crate::catalog::Catalog;
use crate::names::Writer;
use crate::problem::{Problem, Result};
use crate::render::{clip, one_line, type_name};
use crate::search::is_asked_about;
use crate::wit::types::{Column, ColumnType, Depth, ForeignKey, Metric, Protection, Table, TableEntry};

/// How many tables are described in one request to the host.
const TABLES_PER_REQUEST: usize = 50;
/// describe_table has the rest.
const MAX_COMMENT_BYTES: usize = 160;
const MAX_METRICS: usize = 4;

/// The lines of as many leading `entries` as fit in `max_bytes`. The metrics that `question` asks about show their SQL.
pub fn lines(
    catalog: &Catalog,
    entries: &[TableEntry],
    max_bytes: usize,
    question: Option<&str>,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    let mut bytes = 0;
    let writer = Writer::of(catalog)?;
    for entries in entries.chunks(TABLES_PER_REQUEST) {
        let names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
        for (entry, table) in entries.iter().zip(catalog.describe(&names, Depth::Commented)?) {
            let line = match table {
                Ok(table) => line(&table, writer) + &metrics(&table, question),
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
        let mut text = format!("{} {}", writer.quoted(&column.name), clip(column_type(column), MAX_COMMENT_BYTES))
            .trim_end()
            .to_owned()
            + mark(column);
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

/// Indented lines, each with the break before it.
fn metrics(table: &Table, question: Option<&str>) -> String {
    let is_asked = |metric: &&Metric| {
        question
            .is_some_and(|question| is_asked_about(question, &format!("{} {}", metric.name, metric.synonyms.join(" "))))
    };
    let (asked, others): (Vec<_>, Vec<_>) = table.metrics.iter().partition(is_asked);
    let mut text: String = asked.iter().take(MAX_METRICS).map(|own| format!("\n  metric {}", metric(own))).collect();
    let names: Vec<_> = asked.iter().skip(MAX_METRICS).chain(&others).map(|metric| one_line(&metric.name)).collect();
    if !names.is_empty() {
        text += &format!("\n  metrics: {}", clip(names.join(", "), MAX_COMMENT_BYTES));
    }
    text
}

pub fn metric(metric: &Metric) -> String {
    let sql = metric.sql.as_ref().map_or(" (not plain SQL on one table)".into(), |sql| format!(" = {sql}"));
    let synonyms = (!metric.synonyms.is_empty()).then(|| format!("Also called: {}.", metric.synonyms.join(", ")));
    let words: Vec<_> = metric.description.iter().cloned().chain(synonyms).collect();
    let comment = if words.is_empty() { String::new() } else { format!(" -- {}", words.join(" ")) };
    one_line(&format!("{}{sql}{comment}", metric.name))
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

/// The labels of an enum, each in quotes, as its type lists them.
pub fn labels(column: &Column) -> Option<String> {
    let type_name = column_type(column);
    let start = type_name.to_ascii_lowercase().find("enum")?;
    let (_, list) = type_name[start..].split_once("('")?;
    Some(format!("'{}", list.trim_end_matches([')', '[', ']'])))
}
