//! Turns a location's files into a table that DataFusion can scan.

mod arrow;
mod merged;
mod parquet;
mod streamed;

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Column;

pub(crate) use self::streamed::{Batches, Streamed};
use crate::catalog::Location;
use crate::format::Format;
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

pub(crate) struct Loaded {
    pub(crate) provider: Arc<dyn TableProvider>,
    pub(crate) rows: Option<u64>,
    pub(crate) notes: Vec<Note>,
}

impl Loaded {
    pub(crate) fn columns(&self) -> Vec<Column> {
        self.provider.schema().fields().iter().map(|field| Column::of_arrow(field)).collect()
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
        Format::Csv | Format::Json | Format::Xlsx => text::load(context, location, effort),
    }
}
