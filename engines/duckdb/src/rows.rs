//! A result that is still being computed, as Arrow batches.

use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{DataType, Schema, SchemaRef};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use crate::api::{Owned, call, get};

/// Each batch but the last has exactly this many rows, however the tables' own were cut.
pub(crate) const BATCH_ROWS: u64 = 2048;

const WAITING: u32 = 0;
const BATCH: u32 = 1;
const FINISHED: u32 = 2;

pub(crate) struct Rows {
    result: Owned,
    /// Known with the first batch, since a `PIVOT` must read rows to find its columns.
    schema: Option<SchemaRef>,
    finished: bool,
}

impl Rows {
    pub(crate) fn new(result: Owned) -> Self {
        Self { result, schema: None, finished: false }
    }

    pub(crate) fn next_batch(&mut self, call: &Call) -> Result<Option<RecordBatch>> {
        while !self.finished {
            call.check()?;
            let mut array = FFI_ArrowArray::empty();
            // SAFETY: the result is live, and DuckDB's array is of the schema that it gives.
            unsafe {
                match get!(arrow_result_step(self.result.0, &mut array))? {
                    WAITING => call!(arrow_result_wait(self.result.0))?,
                    BATCH => {
                        let schema = self.schema()?;
                        let data = from_ffi_and_data_type(array, DataType::Struct(schema.fields().clone()))?;
                        return Ok(Some(RecordBatch::try_new(schema, StructArray::from(data).into_parts().1)?));
                    }
                    FINISHED => self.finished = true,
                    _ => return Err(Error::Cancelled),
                }
            }
        }
        if self.schema.is_none() { Ok(Some(RecordBatch::new_empty(self.schema()?))) } else { Ok(None) }
    }

    fn schema(&mut self) -> Result<SchemaRef> {
        if let Some(schema) = &self.schema {
            return Ok(schema.clone());
        }
        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: the result is live, and the schema is ours to release.
        unsafe { call!(arrow_result_get_schema(self.result.0, &mut schema)) }?;
        Ok(self.schema.insert(Arc::new(Schema::try_from(&schema)?)).clone())
    }
}
