//! Writes the header and rows of a result in one format.

use std::collections::HashSet;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::cell::{Cell, Reader, reader};
use super::text::Alterations;
use super::{Format, csv, json, markdown};

pub struct RowWriter {
    pub format: Format,
    names: Vec<String>,
    /// What goes before each cell of a row.
    prefixes: Vec<String>,
    ending: &'static str,
    schema: Schema,
    pub notes: Vec<String>,
}

/// A batch's columns, ready to be read.
pub struct Columns<'a>(Vec<(Reader<'a>, bool)>);

impl<'a> Columns<'a> {
    /// `mixed` says which columns are known to hold more than one type.
    pub fn of(batch: &'a RecordBatch, mixed: impl IntoIterator<Item = bool>) -> Self {
        let readers =
            batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, array)| reader(field, array));
        Self(readers.zip(mixed).collect())
    }
}

impl RowWriter {
    pub fn new(format: Format, schema: &Schema) -> Self {
        let mut names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let has_keys = format == Format::JsonLines || matches!(format, Format::Duckdb(format) if format.has_keys());
        let notes = if has_keys { make_distinct(&mut names) } else { None };
        let [first, other, ending] = match (format, names.is_empty()) {
            (Format::Markdown, _) => ["|", "|", "|\n"],
            (Format::Csv, _) => ["", ",", "\n"],
            (Format::Json, false) => ["[", ",", "],"],
            (Format::Json, true) => ["", "", "[],"],
            (Format::JsonLines, false) => ["{", ",", "}\n"],
            (Format::JsonLines, true) => ["", "", "{}\n"],
            (Format::Duckdb(format), _) => format.punctuation(),
        };
        let prefix = |(index, name): (usize, &String)| {
            let mut prefix = String::from(if index == 0 { first } else { other });
            if has_keys {
                json::write_string(&mut prefix, name);
                prefix.push(':');
            }
            prefix
        };
        let prefixes = names.iter().enumerate().map(prefix).collect();
        Self { format, prefixes, names, ending, schema: schema.clone(), notes: notes.into_iter().collect() }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn header(&self, alterations: &mut Alterations) -> String {
        match self.format {
            _ if self.names.is_empty() => String::new(),
            Format::Markdown => markdown::header(&self.names),
            Format::Csv => csv::header(&self.names, alterations),
            Format::Json | Format::JsonLines => String::new(),
            Format::Duckdb(format) => format.header(&self.schema),
        }
    }

    /// Writes a row and what ends it: a comma in JSON, a line break elsewhere.
    pub fn write(&self, out: &mut String, columns: &Columns<'_>, row: usize, alterations: &mut Alterations) {
        for (((cells, mixed), prefix), field) in columns.0.iter().zip(&self.prefixes).zip(self.schema.fields()) {
            if prefix.len() == 1 {
                push_ascii(out, prefix)
            } else {
                out.push_str(prefix)
            }
            match (cells(row), self.format) {
                // The commonest cells need no quotes, escapes or cuts.
                (Cell::Integer(number @ -999_999_999..=999_999_999), _) => {
                    push_ascii(out, itoa::Buffer::new().format(number as i32))
                }
                (Cell::Text(text), Format::Markdown | Format::Csv)
                    if !mixed && is_plain_word(text, alterations.max_chars) =>
                {
                    push_ascii(out, text)
                }
                (cell, Format::Duckdb(format)) => {
                    format.write_cell(out, &cell, field.data_type().is_numeric(), alterations)
                }
                (cell, Format::Markdown) => markdown::write_cell(out, &cell, alterations, *mixed),
                (cell, Format::Csv) => csv::write_cell(out, &cell, alterations),
                (cell, Format::Json | Format::JsonLines) => json::write_cell(out, &cell, alterations),
            }
        }
        out.push_str(self.ending);
    }
}

#[inline(always)]
fn is_plain_word(text: &str, max_chars: usize) -> bool {
    let plain = |byte: u8| matches!(byte, b'-'..=b':' | b'@'..=b'Z' | b'_' | b'a'..=b'z');
    (1..=max_chars.min(32)).contains(&text.len())
        && text.bytes().all(plain)
        && text != "NULL"
        && !text.starts_with(['-', '@'])
}

/// In wasm, copying a few bytes one by one beats `memcpy`, which calls the host.
#[inline(always)]
fn push_ascii(out: &mut String, text: &str) {
    text.bytes().for_each(|byte| out.push((byte & 0x7f).into()));
}

/// Numbers repeated names, for outputs that would lose a column otherwise, and says so.
pub fn make_distinct(names: &mut [String]) -> Option<String> {
    let mut taken: HashSet<_> = names.iter().cloned().collect();
    let (mut seen, mut renamed) = (HashSet::new(), Vec::new());
    for name in names {
        if !seen.insert(name.clone()) {
            *name = (2..).map(|number| format!("{name}_{number}")).find(|new| taken.insert(new.clone()))?;
            renamed.push(name.clone());
        }
    }
    (!renamed.is_empty()).then(|| format!("repeated column names were numbered: {}.", renamed.join(", ")))
}
