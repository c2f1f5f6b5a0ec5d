//! Turns a location's files into a table that DuckDB can scan.

mod arrow;
mod kept;
mod merged;
mod parquet;

use std::sync::Arc;

use arrow_schema::FieldRef;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Column, ColumnType};
use sqlmoat_duckdb::Table;

pub(crate) use self::kept::Kept;
pub(crate) use self::parquet::Parquet;
use crate::catalog::{Catalog, Location};
use crate::engine::TableSource;
use crate::format::Format;
use crate::tree::Version;
use crate::{Context, text};

/// How much of a text file is read to learn its types.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Effort {
    /// The start of each file.
    Sample,
    /// All of it, if it fits the cache. Otherwise the start, and a query begins again if that misled.
    Query,
    /// All of it, for a query that cannot begin again.
    Whole,
}

#[derive(Clone)]
pub(crate) struct Loaded {
    pub(crate) table: Table,
    /// A faster way to the same rows, for an instance that may read their files.
    pub(crate) parquet: Option<Arc<Parquet>>,
    /// The Parquet files that its rows depend on, which must stay as they are.
    pub(crate) watched: Vec<Arc<Parquet>>,
    pub(crate) rows: Option<u64>,
    pub(crate) notes: Vec<Note>,
    /// Whether it is text with semicolons between its fields, which tells how its numbers are written.
    pub(crate) has_semicolons: bool,
    /// Where there are row filters, the states of all the files that its rows depend on.
    pub(crate) versions: Vec<Version>,
}

impl Loaded {
    pub(crate) fn of_arrow(table: Table, notes: Vec<Note>) -> Self {
        Self {
            rows: table.rows,
            table,
            parquet: None,
            watched: Vec::new(),
            notes,
            has_semicolons: false,
            versions: Vec::new(),
        }
    }

    pub(crate) fn source(&self) -> TableSource {
        match &self.parquet {
            Some(parquet) => TableSource::Parquet(parquet.clone()),
            None => TableSource::Arrow(self.table.clone()),
        }
    }

    pub(crate) fn columns(&self) -> Vec<Column> {
        let column = |field: &FieldRef| match field.metadata().get("sqlmoat:type") {
            Some(name) if self.parquet.is_some() => {
                Column { data_type: ColumnType::Declared(name.clone()), ..Column::of_arrow(field) }
            }
            _ => Column::of_arrow(field),
        };
        self.table.schema.fields().iter().map(column).collect()
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Note {
    /// If it is about one column, only queries that use that column get it.
    pub(crate) column: Option<String>,
    pub(crate) text: String,
}

pub(crate) fn load(context: &Context, location: &Location, effort: Effort) -> Result<Loaded> {
    match location.format {
        Format::Parquet => parquet::load(context, location),
        Format::Arrow => arrow::load(context, location),
        _ => {
            let text = text::open(context, location, effort)?;
            let schema = text.schema();
            let rows = text.rows();
            let notes = text.notes();
            let has_semicolons = text.has_semicolons();
            let table = Table { schema, rows, scan: Arc::new(move |wanted, _| text.scan(wanted)) };
            Ok(Loaded { has_semicolons, ..Loaded::of_arrow(table, notes) })
        }
    }
}

/// The caller's saved result of exactly this name, if there is one. Any policy was applied before it was saved.
pub(crate) fn saved(context: &Context, name: &str) -> Option<Result<Loaded>> {
    let path = format!("{}.arrow", name.to_ascii_lowercase());
    context.saved.open(&path).ok()?;
    let context = Context { tree: context.saved.clone(), ..context.clone() };
    Some(Catalog::new(&context).locate(&[&path]).and_then(|location| arrow::load(&context, &location)))
}
