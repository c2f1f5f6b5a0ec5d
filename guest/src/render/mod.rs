//! The one renderer, from Arrow to Markdown, CSV, JSON and JSON Lines.
//!
//! `cell` reads any Arrow type exactly, and each format's file says how it writes a cell.
//! `page` applies the caps for a reply, and `document` and `sheet` write whole results.
//! `docs/tools.md` specifies the output.

mod cell;
mod csv;
mod document;
mod duckdb;
mod json;
mod markdown;
mod page;
mod rows;
mod scalar;
mod sheet;
mod temporal;
#[cfg(test)]
mod tests;
mod text;
mod type_name;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;

pub use self::document::Document;
pub use self::duckdb::DuckdbFormat;
pub use self::json::MAX_SAFE_INTEGER;
pub use self::markdown::text_row as markdown_row;
pub use self::page::{Caps, Page};
pub use self::rows::make_distinct;
pub use self::scalar::{Scalar, scalar_reader, scalars};
pub use self::sheet::Sheet;
pub use self::text::{clip, counted, cut_text, one_line};
pub use self::type_name::type_name;
use crate::problem::{Problem, Result, bail};

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Markdown,
    Csv,
    Json,
    JsonLines,
    /// One of duckdb_mcp's.
    Duckdb(DuckdbFormat),
}

impl Format {
    pub const NAMES: &[&str] = &["markdown", "csv", "json", "jsonl"];

    pub fn named(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "markdown" => Self::Markdown,
            "csv" => Self::Csv,
            "json" => Self::Json,
            "jsonl" => Self::JsonLines,
            _ => bail!("Unknown format {name}. The formats are: {}.", Self::NAMES.join(", ")),
        })
    }

    pub fn mime_type(self) -> &'static str {
        match self {
            Self::Markdown | Self::Duckdb(DuckdbFormat::Markdown) => "text/markdown",
            Self::Csv => "text/csv",
            Self::Json | Self::Duckdb(DuckdbFormat::Json) => "application/json",
            Self::JsonLines | Self::Duckdb(DuckdbFormat::JsonLines) => "application/x-ndjson",
            Self::Duckdb(DuckdbFormat::Text) => "text/plain",
        }
    }
}

/// Reads a batch from the host in place.
pub fn decode(bytes: Vec<u8>) -> Result<RecordBatch> {
    let batch = StreamDecoder::new().decode(&mut Buffer::from_vec(bytes))?;
    batch.ok_or_else(|| Problem::new("The host sent an Arrow stream with no batch."))
}

/// Whether the server sent only the first part of the result that this batch is of.
pub fn is_cut_by_server(batch: &RecordBatch) -> bool {
    batch.schema_ref().metadata().contains_key("sqlmoat:cut")
}

/// One cell as plain text, uncut, for results that are read here and not shown as rows.
pub fn cell_text(batch: &RecordBatch, column: usize, row: usize) -> String {
    text::plain(&cell::reader(batch.schema_ref().field(column), batch.column(column))(row))
}
