//! The form in which rows cross a boundary: a complete Arrow IPC stream that holds one batch.

use arrow_array::RecordBatch;
use arrow_ipc::MetadataVersion;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};

use crate::Result;
use crate::types::Error;

/// The most bytes of one row that the host hands to the guest.
pub const MAX_ROW_BYTES: usize = 32 << 20;

/// Enough for every Arrow type, so that a reader need not copy.
const ALIGNMENT: usize = 16;

/// Writes a batch with its schema.
pub fn encode(batch: &RecordBatch) -> Result<Vec<u8>> {
    let options = IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5)?;
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options)?;
    writer.write(batch)?;
    Ok(writer.into_inner()?)
}

/// Reads and validates what [`encode`] wrote.
pub fn decode(bytes: &[u8]) -> Result<RecordBatch> {
    let batch = StreamReader::try_new(bytes, None)?.next();
    Ok(batch.ok_or_else(|| Error::Invalid("an Arrow stream holds no batch".into()))??)
}

/// The error for a row past [`MAX_ROW_BYTES`].
pub fn row_too_large() -> Error {
    Error::TooLarge(format!("a row or value is larger than {} MiB", MAX_ROW_BYTES >> 20))
}
