//! Writes batches as Parquet or as an Arrow stream, both of which need one type for each column.

use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{Field, Schema, SchemaRef};
use sqlmoat_contract::sink_types::{Chunk, Columns};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result, ipc};

use super::parquet::Parquet;
use super::quota::Metered;
use super::sortable::Sortable;
use super::unify::Unifier;
use super::{Encoder, not_stored, wrong_chunk};

#[derive(Clone, Copy)]
pub enum Container {
    Parquet,
    Arrow,
}

pub fn encoder(file: Metered, container: Container, columns: Columns) -> Result<Box<dyn Encoder>> {
    let spool = columns.types_vary.then(|| {
        Ok::<_, Error>(Metered { file: tempfile::tempfile().map_err(not_stored)?, share: file.working_share() })
    });
    let direct = Direct { container, names: columns.names, unopened: Some(file), open: None };
    Ok(match spool.transpose()? {
        Some(spool) => Box::new(Spooled {
            spool,
            lengths: Vec::new(),
            types: Unifier::default(),
            sortable: Sortable::default(),
            direct,
        }),
        None => Box::new(direct),
    })
}

/// Takes its types from the first batch.
struct Direct {
    container: Container,
    names: Vec<String>,
    unopened: Option<Metered>,
    open: Option<(SchemaRef, Writer)>,
}

enum Writer {
    Parquet(Box<Parquet>),
    Arrow(Box<StreamWriter<BufWriter<Metered>>>),
}

impl Direct {
    fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        if let Some(file) = self.unopened.take() {
            let named =
                |(field, name): (&Arc<Field>, &String)| field.as_ref().clone().with_name(name).with_nullable(true);
            let schema = Arc::new(Schema::new(
                batch.schema_ref().fields().iter().zip(&self.names).map(named).collect::<Vec<_>>(),
            ));
            self.open = Some((schema.clone(), Writer::new(self.container, file, schema)?));
        }
        let (schema, writer) = self.open.as_mut().ok_or_else(wrong_chunk)?;
        let batch = RecordBatch::try_new(schema.clone(), batch.columns().to_vec())?;
        match writer {
            Writer::Parquet(writer) => writer.write(&batch),
            Writer::Arrow(writer) => writer.write(&batch).map_err(not_stored),
        }
    }
}

impl Writer {
    fn new(container: Container, file: Metered, schema: SchemaRef) -> Result<Self> {
        Ok(match container {
            Container::Arrow => {
                Self::Arrow(Box::new(StreamWriter::try_new_buffered(file, &schema).map_err(not_stored)?))
            }
            Container::Parquet => Self::Parquet(Box::new(Parquet::new(file, schema)?)),
        })
    }
}

impl Encoder for Direct {
    fn write(&mut self, chunk: Chunk) -> Result<()> {
        let Chunk::Batch(bytes) = chunk else { return Err(wrong_chunk()) };
        self.append(&ipc::decode(&bytes)?)
    }

    fn finish(self: Box<Self>, _: &Call) -> Result<(Metered, Vec<String>)> {
        let file = match self.open.ok_or_else(wrong_chunk)?.1 {
            Writer::Parquet(writer) => writer.finish()?,
            Writer::Arrow(writer) => {
                writer.into_inner().map_err(not_stored)?.into_inner().map_err(|error| not_stored(error.into_error()))?
            }
        };
        Ok((file, Vec::new()))
    }
}

/// Keeps the batches on disk until the last has shown each column's type.
struct Spooled {
    spool: Metered,
    lengths: Vec<usize>,
    types: Unifier,
    /// Empty for an export, which keeps the engine's own text.
    sortable: Sortable,
    direct: Direct,
}

impl Encoder for Spooled {
    fn write(&mut self, chunk: Chunk) -> Result<()> {
        let Chunk::Batch(bytes) = chunk else { return Err(wrong_chunk()) };
        let batch = ipc::decode(&bytes)?;
        if self.lengths.is_empty() && matches!(self.direct.container, Container::Arrow) {
            self.sortable = Sortable::of(&batch);
        }
        self.types.observe(&batch);
        self.sortable.observe(&batch);
        self.lengths.push(bytes.len());
        self.spool.write_all(&bytes).map_err(not_stored)
    }

    fn finish(mut self: Box<Self>, call: &Call) -> Result<(Metered, Vec<String>)> {
        self.spool.file.rewind().map_err(not_stored)?;
        let mut spool = BufReader::new(self.spool.file);
        let mut notes = self.types.notes(&self.direct.names);
        notes.extend(self.sortable.announce(&mut self.direct.names));
        for length in self.lengths {
            call.check()?;
            let mut bytes = vec![0; length];
            spool.read_exact(&mut bytes).map_err(not_stored)?;
            self.direct.append(&self.sortable.convert(self.types.convert(&ipc::decode(&bytes)?)?)?)?;
        }
        Ok((Box::new(self.direct).finish(call)?.0, notes))
    }
}
