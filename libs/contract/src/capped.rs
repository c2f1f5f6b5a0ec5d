use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};

use crate::{Result, Rows, ipc};

/// A larger batch crosses in parts, so that it fits the guest's memory.
const MAX_BATCH_BYTES: usize = 4 << 20;

/// Rows on their way across a boundary: no more than a limit, in encoded batches of bounded size.
pub struct CappedRows {
    rows: Box<dyn Rows>,
    left: usize,
    /// What remains of a batch that is crossing in parts.
    rest: Option<RecordBatch>,
    started: bool,
    crossed: u64,
}

impl CappedRows {
    /// With no limit, the whole result crosses.
    pub fn new(rows: Box<dyn Rows>, limit: Option<u32>) -> Self {
        Self { rows, left: limit.map_or(usize::MAX, |limit| limit as usize), rest: None, started: false, crossed: 0 }
    }

    /// The next batch, as [`ipc::encode`] writes it.
    pub fn next_encoded(&mut self) -> Result<Option<Vec<u8>>> {
        if self.left == 0 && self.started {
            return Ok(None);
        }
        self.started = true;
        let Some(batch) = self.rest.take().map_or_else(|| self.rows.next_batch(), |rest| Ok(Some(rest)))? else {
            return Ok(None);
        };
        let mut count = batch.num_rows().min(self.left);
        let mut bytes =
            if count == batch.num_rows() { ipc::encode(&batch) } else { ipc::encode(&compact(&batch, count)?) }?;
        while bytes.len() > MAX_BATCH_BYTES && count > 1 {
            count = (count * (MAX_BATCH_BYTES / 2) / bytes.len()).max(1);
            bytes = ipc::encode(&compact(&batch, count)?)?;
        }
        if bytes.len() > ipc::MAX_ROW_BYTES + MAX_BATCH_BYTES {
            return Err(ipc::row_too_large());
        }
        self.left -= count;
        self.crossed += count as u64;
        self.rest = (count < batch.num_rows()).then(|| batch.slice(count, batch.num_rows() - count));
        Ok(Some(bytes))
    }

    /// How many rows have crossed so far.
    pub fn crossed(&self) -> u64 {
        self.crossed
    }

    /// The engine's notes so far.
    pub fn notes(&mut self) -> Vec<String> {
        self.rows.notes()
    }
}

/// The first rows. A plain slice of a view array would carry the text of all the others.
fn compact(batch: &RecordBatch, rows: usize) -> Result<RecordBatch> {
    let part = batch.slice(0, rows);
    let own_buffers = |column: &ArrayRef| -> ArrayRef {
        match (column.as_string_view_opt(), column.as_binary_view_opt()) {
            (Some(texts), _) => Arc::new(texts.gc()),
            (_, Some(bytes)) => Arc::new(bytes.gc()),
            _ => column.clone(),
        }
    };
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(part.schema(), part.columns().iter().map(own_buffers).collect(), &options)?)
}
