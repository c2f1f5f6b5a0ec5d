//! Rows that are kept in memory. A text column that is read again and repeats its values becomes a dictionary,
//! by which DuckDB groups and filters without looking at each row's text.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow_array::builder::StringDictionaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt8Type;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema};
use sqlmoat_contract::Result;
use sqlmoat_duckdb::Batches;

/// A dictionary must take less than this share of its column's memory, which is what the cache counts for it.
const PARTS_OF_COLUMN: usize = 3;

pub(crate) struct Kept {
    batches: Vec<RecordBatch>,
    /// For each batch and column. None if it does not pay.
    dictionaries: Vec<Vec<OnceLock<Option<ArrayRef>>>>,
    /// For each column.
    was_read: Vec<AtomicBool>,
}

impl Kept {
    pub(crate) fn new(batches: Vec<RecordBatch>) -> Arc<Self> {
        let width = batches.first().map_or(0, RecordBatch::num_columns);
        let dictionaries = vec![vec![OnceLock::new(); width]; batches.len()];
        Arc::new(Self { batches, dictionaries, was_read: (0..width).map(|_| AtomicBool::new(false)).collect() })
    }

    pub(crate) fn rows(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }

    pub(crate) fn bytes(&self) -> usize {
        let bytes = |column: &ArrayRef| match (column.get_array_memory_size(), column.data_type()) {
            (bytes, DataType::Utf8) => bytes + bytes / PARTS_OF_COLUMN,
            (bytes, _) => bytes,
        };
        self.batches.iter().flat_map(RecordBatch::columns).map(bytes).sum()
    }

    /// The columns that `wanted` names, without a copy.
    pub(crate) fn scan(self: &Arc<Self>, wanted: &Schema) -> Batches {
        let index_of = |name| self.batches.first()?.schema_ref().index_of(name).ok();
        let columns = wanted.fields().iter().filter_map(|field| index_of(field.name()));
        let columns: Vec<_> =
            columns.map(|index| (index, self.was_read[index].swap(true, Ordering::Relaxed))).collect();
        let kept = self.clone();
        Box::new((0..self.batches.len()).map(move |place| kept.batch(place, &columns)))
    }

    /// `columns` has each one's index, and whether it has been read before.
    fn batch(&self, place: usize, columns: &[(usize, bool)]) -> Result<RecordBatch> {
        let batch = &self.batches[place];
        let mut fields = Vec::new();
        let mut arrays = Vec::new();
        for &(index, was_read) in columns {
            let plain = batch.column(index);
            let array = if was_read {
                self.dictionaries[place][index].get_or_init(|| dictionary(plain)).as_ref().unwrap_or(plain)
            } else {
                plain
            };
            fields.push(Field::new(batch.schema_ref().field(index).name(), array.data_type().clone(), true));
            arrays.push(array.clone());
        }
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
    }
}

fn dictionary(column: &ArrayRef) -> Option<ArrayRef> {
    let texts = column.as_string_opt::<i32>()?;
    let mut builder = StringDictionaryBuilder::<UInt8Type>::with_capacity(texts.len(), 0, 0);
    for text in texts {
        match text {
            // This fails once there are more values than a byte can number.
            Some(text) => _ = builder.append(text).ok()?,
            None => builder.append_null(),
        }
    }
    let encoded = builder.finish();
    (encoded.get_array_memory_size() < column.get_array_memory_size() / PARTS_OF_COLUMN).then(|| Arc::new(encoded) as _)
}
