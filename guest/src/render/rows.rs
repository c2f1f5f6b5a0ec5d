//! Writes the header and rows of a result in one format.

use std::collections::HashSet;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::cell::{Reader, reader};
use super::text::Cutter;
use super::{Format, csv, json, markdown};

pub struct RowWriter {
    pub format: Format,
    names: Vec<String>,
    /// What goes before each cell of a row.
    prefixes: Vec<String>,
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
        let notes = if format == Format::JsonLines { make_distinct(&mut names) } else { None };
        let prefix = |(index, name): (usize, &String)| {
            let mut prefix = String::from(match (format, index) {
                (Format::Markdown, _) => "|",
                (Format::Csv, 0) => "",
                (Format::Json, 0) => "[",
                (Format::JsonLines, 0) => "{",
                _ => ",",
            });
            if format == Format::JsonLines {
                json::write_string(&mut prefix, name);
                prefix.push(':');
            }
            prefix
        };
        Self {
            format,
            prefixes: names.iter().enumerate().map(prefix).collect(),
            names,
            notes: notes.into_iter().collect(),
        }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn header(&self) -> String {
        match self.format {
            _ if self.names.is_empty() => String::new(),
            Format::Markdown => markdown::header(&self.names),
            Format::Csv => csv::header(&self.names),
            Format::Json | Format::JsonLines => String::new(),
        }
    }

    /// Writes a row and what ends it: a comma in JSON, a line break elsewhere.
    pub fn write(&self, out: &mut String, columns: &Columns<'_>, row: usize, cutter: &mut Cutter) {
        for ((cells, mixed), prefix) in columns.0.iter().zip(&self.prefixes) {
            // Copying one byte through `memcpy` is slow in wasm.
            match prefix.as_bytes() {
                &[only] => out.push(only.into()),
                _ => out.push_str(prefix),
            }
            let cell = cells(row);
            match self.format {
                Format::Markdown => markdown::write_cell(out, &cell, cutter, *mixed),
                Format::Csv => csv::write_cell(out, &cell, cutter),
                Format::Json | Format::JsonLines => json::write_cell(out, &cell, cutter),
            }
        }
        out.push_str(match (self.format, self.names.is_empty()) {
            (Format::Markdown, _) => "|\n",
            (Format::Csv, _) => "\n",
            (Format::Json, false) => "],",
            (Format::Json, true) => "[],",
            (Format::JsonLines, false) => "}\n",
            (Format::JsonLines, true) => "{}\n",
        });
    }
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
