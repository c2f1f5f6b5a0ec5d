//! Builds a batch anew from what its cells show.
//!
//! A server's buffers can hold more: old memory under a NULL, and the text of rows that a filter dropped, in a
//! dictionary or behind string views.

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_row::{RowConverter, SortField};
use sqlmoat_contract::{Result, Rows};

/// The same cells and types, in buffers that hold nothing else.
pub fn scrubbed(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(rebuilt).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

/// Each batch [`scrubbed`].
pub fn scrubbed_rows(rows: Box<dyn Rows>) -> Box<dyn Rows> {
    Box::new(Scrubbed(rows))
}

/// Arrow's row format has the same bytes for cells that are equal, so nothing else can pass through it.
fn rebuilt(column: &ArrayRef) -> Result<ArrayRef> {
    let converter = RowConverter::new(vec![SortField::new(column.data_type().clone())])?;
    let rows = converter.convert_columns(std::slice::from_ref(column))?;
    // A dictionary comes back as its values.
    Ok(arrow_cast::cast(&converter.convert_rows(&rows)?[0], column.data_type())?)
}

struct Scrubbed(Box<dyn Rows>);

impl Rows for Scrubbed {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.0.next_batch()?.as_ref().map(scrubbed).transpose()
    }

    fn notes(&mut self) -> Vec<String> {
        self.0.notes()
    }
}
