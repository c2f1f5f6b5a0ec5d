//! Arrow IPC, in its file form or its stream form.

use std::io::BufReader;
use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, FieldRef, Schema, SchemaRef};
use sqlmoat_contract::Result;
use sqlmoat_duckdb::{Batches, Comparison, Table};

use super::merged::Merged;
use super::{Loaded, Note};
use crate::Context;
use crate::catalog::Location;
use crate::error::in_file;

const FILE_MAGIC: &[u8] = b"ARROW1";

pub(super) fn load(context: &Context, location: &Location) -> Result<Loaded> {
    let schemas: Vec<_> = location.paths.iter().map(|path| Ok(open(context, path)?.schema())).collect::<Result<_>>()?;
    let merged = Arc::new(Merged::of(location, &schemas)?);
    let own = merged.schema();
    let mut notes = merged.notes.clone();
    let schema = Arc::new(Schema::new(own.fields().iter().map(readable).collect::<Vec<_>>()));
    for (before, after) in own.fields().iter().zip(schema.fields()) {
        if before.data_type().is_numeric() && after.data_type().is_string() {
            let text = format!(
                "{}: the column {} is text, since it may have more than 38 digits. CAST it to DOUBLE to compare or add.",
                location.label,
                before.name()
            );
            notes.push(Note { column: Some(before.name().clone()), text });
        }
    }
    let context = context.clone();
    let paths = location.paths.clone();
    let scan = move |wanted: SchemaRef, _: &[Comparison]| -> Batches {
        let context = context.clone();
        let merged = merged.clone();
        let files = paths.clone().into_iter().enumerate();
        Box::new(files.flat_map(move |(file, path)| read(&context, path, file, merged.clone(), wanted.clone())))
    };
    Ok(Loaded::of_arrow(Table { schema, rows: None, scan: Arc::new(scan) }, notes))
}

fn read(context: &Context, path: String, file: usize, merged: Arc<Merged>, wanted: SchemaRef) -> Batches {
    match open(context, &path) {
        Ok(batches) => Box::new(
            batches.map(move |batch| merged.adapt(&batch.map_err(|error| in_file(&path, error))?, &wanted, file)),
        ),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

fn open(context: &Context, path: &str) -> Result<Box<dyn RecordBatchReader + Send>> {
    let opened = context.tree.open(path)?;
    let is_file = opened.read_range(0..FILE_MAGIC.len() as u64).is_ok_and(|start| start == FILE_MAGIC);
    let broken = |error| in_file(path, error);
    Ok(if is_file {
        Box::new(FileReader::try_new(BufReader::new(opened), None).map_err(broken)?)
    } else {
        Box::new(StreamReader::try_new(BufReader::new(opened), None).map_err(broken)?)
    })
}

/// The nearest type that DuckDB has.
fn readable(field: &FieldRef) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Float16 => Float32,
        Decimal256(precision, scale) if *precision <= DECIMAL128_MAX_PRECISION => Decimal128(*precision, *scale),
        Decimal256(..) => Utf8,
        List(item) => List(readable(item)),
        LargeList(item) => LargeList(readable(item)),
        FixedSizeList(item, length) => FixedSizeList(readable(item), *length),
        Map(entries, sorted) => Map(readable(entries), *sorted),
        Struct(members) => Struct(members.iter().map(readable).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
