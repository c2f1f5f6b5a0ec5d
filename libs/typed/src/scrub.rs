//! Builds a batch anew from what its cells show.
//!
//! An engine's buffers can hold more: old memory under a NULL, and the text of rows that a filter dropped, in a
//! dictionary or behind string views.

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, Schema};
use sqlmoat_contract::{Result, Rows};

/// The same cells, in buffers that hold nothing else.
pub fn scrubbed(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns: Vec<_> = batch.columns().iter().map(rebuilt).collect::<Result<_>>()?;
    let fields = batch.schema_ref().fields().iter().zip(&columns);
    let fields = fields.map(|(field, column)| field.as_ref().clone().with_data_type(column.data_type().clone()));
    let schema = Schema::new_with_metadata(fields.collect::<Vec<_>>(), batch.schema_ref().metadata().clone());
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.into(), columns, &options)?)
}

/// Each batch [`scrubbed`].
pub fn scrubbed_rows(rows: Box<dyn Rows>) -> Box<dyn Rows> {
    Box::new(Scrubbed(rows))
}

/// Arrow's row format has the same bytes for cells that are equal, so nothing else can pass through it.
fn rebuilt(column: &ArrayRef) -> Result<ArrayRef> {
    // The commonest columns have no room for more than their cells.
    let is_flat = column.data_type().is_primitive() || *column.data_type() == DataType::Utf8;
    if is_flat && column.null_count() == 0 {
        return Ok(column.clone());
    }
    let converter = RowConverter::new(vec![SortField::new(column.data_type().clone())])?;
    let rows = converter.convert_columns(std::slice::from_ref(column))?;
    // A dictionary comes back as its values, and within a union it must stay so.
    let plain = converter.convert_rows(&rows)?.remove(0);
    Ok(arrow_cast::cast(&plain, column.data_type()).unwrap_or(plain))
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::cast::AsArray;
    use arrow_array::types::Int32Type;
    use arrow_array::{DictionaryArray, Int32Array, StringArray, StructArray};
    use arrow_schema::Field;

    use super::*;

    #[test]
    fn nothing_stays_under_a_null_or_in_a_dictionary() {
        let numbers: ArrayRef = Arc::new(Int32Array::new(vec![7, 99].into(), Some(vec![true, false].into())));
        let field = Arc::new(Field::new("n", DataType::Int32, true));
        let nested: ArrayRef = Arc::new(StructArray::from(vec![(field, numbers)]));
        let clean = rebuilt(&nested).unwrap();
        assert_eq!(&clean, &nested);
        assert_ne!(clean.as_struct().column(0).as_primitive::<Int32Type>().values()[1], 99);

        let words = Arc::new(StringArray::from(vec!["secret", "shown"]));
        let coded: ArrayRef = Arc::new(DictionaryArray::new(Int32Array::from(vec![1]), words));
        let clean = rebuilt(&coded).unwrap();
        assert_eq!(clean.as_any_dictionary().values().as_string::<i32>(), &StringArray::from(vec!["shown"]));
    }
}
