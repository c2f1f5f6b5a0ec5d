//! A whole result as the text of a file: nothing is cut, and JSON is an array of objects.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::Format;
use super::rows::{Columns, RowWriter};
use super::text::{Alterations, counted};
use crate::problem::Result;

/// Text is handed on in parts of about this size.
const PART_BYTES: usize = 256 << 10;

pub struct Document {
    writer: RowWriter,
    is_array: bool,
    alterations: Alterations,
    text: String,
    has_rows: bool,
}

impl Document {
    pub fn new(format: Format, schema: &SchemaRef) -> Self {
        let is_array = format == Format::Json;
        let writer = RowWriter::new(if is_array { Format::JsonLines } else { format }, schema);
        let mut alterations =
            Alterations { defused: (format == Format::Csv).then_some(0), ..Alterations::cutting_at(usize::MAX) };
        let text = if is_array { "[".into() } else { writer.header(&mut alterations) };
        Self { writer, is_array, alterations, text, has_rows: false }
    }

    pub fn append(&mut self, batch: &RecordBatch, emit: impl Fn(String) -> Result<()>) -> Result<()> {
        let columns = Columns::of(batch, std::iter::repeat(false));
        for row in 0..batch.num_rows() {
            if self.is_array {
                self.text.push_str(if self.has_rows { ",\n" } else { "\n" });
            }
            self.writer.write(&mut self.text, &columns, row, &mut self.alterations);
            self.text.truncate(self.text.len() - usize::from(self.is_array));
            self.has_rows = true;
            if self.text.len() >= PART_BYTES {
                emit(std::mem::replace(&mut self.text, String::with_capacity(2 * PART_BYTES)))?;
            }
        }
        Ok(())
    }

    /// Returns notes on what had to be changed.
    pub fn finish(self, emit: impl Fn(String) -> Result<()>) -> Result<Vec<String>> {
        emit(self.text + if self.is_array { "\n]\n" } else { "" })?;
        let defused = self.alterations.defused.filter(|cells| *cells > 0).map(|cells| {
            format!(
                "{} that a spreadsheet would run as a formula got a ' in front. The other formats change nothing.",
                counted(cells, "cell")
            )
        });
        Ok(self.writer.notes.into_iter().chain(defused).collect())
    }
}
