//! Arrow IPC, in its file form or its stream form.

use std::io::BufReader;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, RecordBatchReader, new_null_array};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{FieldRef, SchemaRef};
use datafusion::arrow::ipc::reader::{FileReader, StreamReader};
use sqlmoat_contract::Result;

use super::merged::Merged;
use super::{Batches, Loaded, Streamed};
use crate::Context;
use crate::catalog::Location;
use crate::error::{external, from_engine, in_file};

const FILE_MAGIC: &[u8] = b"ARROW1";

pub(super) fn load(context: &Context, location: &Location) -> Result<Loaded> {
    let schemas: Vec<_> = location.paths.iter().map(|path| Ok(open(context, path)?.schema())).collect::<Result<_>>()?;
    let merged = Arc::new(Merged::of(location, &schemas)?);
    let (context, paths) = (context.clone(), location.paths.clone());
    let provider = Streamed::table(merged.schema(), move |wanted| {
        let (context, merged) = (context.clone(), merged.clone());
        Box::new(paths.clone().into_iter().enumerate().flat_map(move |(file, path)| -> Batches {
            let (merged, wanted) = (merged.clone(), wanted.clone());
            match open(&context, &path) {
                Ok(batches) => Box::new(batches.map(move |batch| {
                    let batch = batch.map_err(|error| in_file(&path, error));
                    batch.and_then(|batch| adapt(&batch, &wanted, &merged, file)).map_err(external)
                })),
                Err(error) => Box::new(std::iter::once(Err(external(error)))),
            }
        }))
    });
    Ok(Loaded { provider, rows: None, notes: Vec::new() })
}

fn open(context: &Context, path: &str) -> Result<Box<dyn RecordBatchReader + Send>> {
    let opened = context.tree.open(path)?;
    let is_file = opened.read_range(0..FILE_MAGIC.len() as u64).is_ok_and(|start| start == FILE_MAGIC);
    let broken = |error| in_file(path, error);
    Ok(match is_file {
        true => Box::new(FileReader::try_new(BufReader::new(opened), None).map_err(broken)?),
        false => Box::new(StreamReader::try_new(BufReader::new(opened), None).map_err(broken)?),
    })
}

/// Gives one file's batch the table's columns.
fn adapt(batch: &RecordBatch, wanted: &SchemaRef, merged: &Merged, file: usize) -> Result<RecordBatch> {
    let (keys, values) = (merged.partition_fields(), merged.partition_values(file)?);
    let column = |field: &FieldRef| match (batch.column_by_name(field.name()), keys.iter().position(|key| key == field))
    {
        (Some(column), _) => {
            Ok(cast_with_options(column, field.data_type(), &CastOptions { safe: false, ..Default::default() })?)
        }
        (None, Some(key)) => values[key].to_array_of_size(batch.num_rows()).map_err(from_engine),
        (None, None) => Ok(new_null_array(field.data_type(), batch.num_rows())),
    };
    let columns = wanted.fields().iter().map(column).collect::<Result<_>>()?;
    Ok(RecordBatch::try_new_with_options(
        wanted.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(batch.num_rows())),
    )?)
}
