//! Writes the header and rows of a result in one format.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::SchemaRef;

use super::cell::{Reader, reader};
use super::text::{Alterations, push_integer};
use super::{Format, csv, json, markdown};

pub struct RowWriter {
    pub format: Format,
    names: Vec<String>,
    /// What goes before each cell of a row.
    prefixes: Vec<String>,
    ending: &'static str,
    schema: SchemaRef,
    pub notes: Vec<String>,
}

/// A batch's columns, ready to be read.
pub struct Columns<'a>(Vec<ColumnReader<'a>>);

struct ColumnReader<'a> {
    cells: Reader<'a>,
    mixed: bool,
    /// The commonest cells need no quotes, escapes or cuts, and are taken straight from these.
    integers: Option<&'a Int64Array>,
    words: Option<&'a StringArray>,
}

impl<'a> Columns<'a> {
    /// `mixed` says which columns are known to hold more than one type.
    pub fn of(batch: &'a RecordBatch, mixed: impl IntoIterator<Item = bool>) -> Self {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).zip(mixed);
        let columns = columns.map(|((field, array), mixed)| ColumnReader {
            cells: reader(field, array),
            mixed,
            integers: array.as_primitive_opt::<Int64Type>(),
            words: array.as_string_opt().filter(|_| !mixed),
        });
        Self(columns.collect())
    }
}

impl RowWriter {
    pub fn new(format: Format, schema: &SchemaRef) -> Self {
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
        let takes_words = matches!(self.format, Format::Markdown | Format::Csv);
        for (index, (column, prefix)) in columns.0.iter().zip(&self.prefixes).enumerate() {
            match prefix.as_bytes() {
                [mark] => out.push((mark & 0x7f).into()),
                _ => out.push_str(prefix),
            }
            match (column.integers, column.words) {
                (Some(integers), _) if integers.is_valid(row) && is_plain_integer(integers.value(row)) => {
                    push_integer(out, integers.value(row))
                }
                (_, Some(words))
                    if takes_words && words.is_valid(row) && is_plain_word(words.value(row), alterations.max_chars) =>
                {
                    out.push_str(words.value(row))
                }
                _ => self.write_cell(out, column, index, row, alterations),
            }
        }
        out.push_str(self.ending);
    }

    #[inline(never)]
    fn write_cell(
        &self,
        out: &mut String,
        column: &ColumnReader<'_>,
        index: usize,
        row: usize,
        alterations: &mut Alterations,
    ) {
        let cell = (column.cells)(row);
        match self.format {
            Format::Duckdb(format) => {
                format.write_cell(out, &cell, self.schema.field(index).data_type().is_numeric(), alterations)
            }
            Format::Markdown => markdown::write_cell(out, &cell, alterations, column.mixed),
            Format::Csv => csv::write_cell(out, &cell, alterations),
            Format::Json | Format::JsonLines => json::write_cell(out, &cell, alterations),
        }
    }
}

/// Whether every format writes it as its digits alone. JSON quotes a larger one.
fn is_plain_integer(number: i64) -> bool {
    number.unsigned_abs() <= json::MAX_SAFE_INTEGER
}

#[inline(always)]
fn is_plain_word(text: &str, max_chars: usize) -> bool {
    let plain = |byte: u8| matches!(byte, b'-'..=b':' | b'@'..=b'Z' | b'_' | b'a'..=b'z');
    let starts_otherwise = matches!(text.as_bytes(), b"NULL" | [b'-' | b'@', ..] | [b'N', b'o', b't', b'e', b':', ..]);
    (1..=max_chars.min(32)).contains(&text.len()) && !starts_otherwise && text.bytes().all(plain)
}

/// Numbers repeated names, for outputs that would lose a column otherwise, and says so.
pub fn make_distinct(names: &mut [String]) -> Option<String> {
    let mut taken: HashSet<_> = names.iter().cloned().collect();
    let mut seen = HashSet::new();
    let mut renamed = Vec::new();
    for name in names {
        if !seen.insert(name.clone()) {
            *name = (2..).map(|number| format!("{name}_{number}")).find(|new| taken.insert(new.clone()))?;
            renamed.push(name.clone());
        }
    }
    (!renamed.is_empty()).then(|| format!("repeated column names were numbered: {}.", renamed.join(", ")))
}
