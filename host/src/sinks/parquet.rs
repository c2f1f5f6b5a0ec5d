//! Writes Parquet in bounded memory. The writer has buffers for each column, and keeps the footer until the end.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use super::not_stored;
use super::quota::Metered;

/// A row group is held in memory until it is written.
const MAX_ROW_GROUP_BYTES: usize = 32 << 20;

/// Each field of a nested value counts.
const MAX_COLUMNS: usize = 16_384;

/// A dictionary takes 72 KiB before it holds anything. A wider file has none, and no index of its pages.
const MAX_COLUMNS_WITH_DICTIONARIES: usize = 500;

/// The footer has an entry for each column of each row group.
const MAX_FOOTER_ENTRIES: usize = 120_000;

pub struct Parquet {
    writer: ArrowWriter<Metered>,
    columns: usize,
}

impl Parquet {
    pub fn new(file: Metered, schema: SchemaRef) -> Result<Self> {
        let columns = ArrowSchemaConverter::new().convert(&schema).map_err(not_stored)?.num_columns();
        if columns > MAX_COLUMNS {
            let reason =
                format!("a Parquet file is given {MAX_COLUMNS} columns at most, and this result has {columns}");
            return Err(Error::TooLarge(reason));
        }
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(Default::default()))
            .set_max_row_group_bytes(Some(MAX_ROW_GROUP_BYTES));
        if columns > MAX_COLUMNS_WITH_DICTIONARIES {
            properties = properties
                .set_dictionary_enabled(false)
                .set_statistics_enabled(EnabledStatistics::Chunk)
                .set_offset_index_disabled(true);
        }
        Ok(Self { writer: ArrowWriter::try_new(file, schema, Some(properties.build())).map_err(not_stored)?, columns })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(batch).map_err(not_stored)?;
        if self.writer.flushed_row_groups().len() * self.columns > MAX_FOOTER_ENTRIES {
            let reason = format!("with {} columns, a Parquet file cannot be given this many rows", self.columns);
            return Err(Error::TooLarge(reason));
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Metered> {
        self.writer.into_inner().map_err(not_stored)
    }
}
