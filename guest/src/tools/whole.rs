//! A result with no cap on its rows, on its way to a sink.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::problem::{Result, bail};
use crate::render;
use crate::source::{Rows, Source};
use crate::wit::progress;
use crate::wit::settings::Engine;
use crate::wit::sink_types::{Chunk, Columns};
use crate::wit::sinks::Sink;
use crate::wit::types::Statement;

pub struct WholeResult {
    rows: Rows,
    schema: SchemaRef,
    types_vary: bool,
    /// The first batch, which was taken early for its columns.
    first: Option<Vec<u8>>,
    row_count: u64,
}

impl WholeResult {
    pub fn start(source: &Source, statement: Statement) -> Result<Self> {
        let dialect = source.catalog.dialect()?;
        let rows = source.read(statement, None)?;
        let Some(first) = rows.next()? else { bail!("The engine returned no result.") };
        let schema = render::decode(first.clone())?.schema();
        Ok(Self {
            rows,
            schema,
            types_vary: source.grant.engine == Engine::Sqlpad || dialect.spelling.types_vary,
            first: Some(first),
            row_count: 0,
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The columns with repeated names numbered, and a note if any were.
    pub fn distinct_columns(&self) -> (Columns, Vec<String>) {
        let mut names: Vec<_> = self.schema.fields().iter().map(|field| field.name().clone()).collect();
        let renamed = render::make_distinct(&mut names);
        (Columns { names, types_vary: self.types_vary }, renamed.into_iter().collect())
    }

    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.next_encoded()?.map(|bytes| self.count(bytes)).transpose()
    }

    /// Also writes the batch to `sink`.
    pub fn copy_next(&mut self, sink: &Sink) -> Result<Option<RecordBatch>> {
        let Some(chunk) = self.next_encoded()?.map(Chunk::Batch) else { return Ok(None) };
        sink.write(&chunk)?;
        let Chunk::Batch(bytes) = chunk else { unreachable!("it was just made so") };
        self.count(bytes).map(Some)
    }

    pub fn row_count(&self) -> u64 {
        self.row_count
    }

    pub fn notes(&self) -> Vec<String> {
        self.rows.notes()
    }

    fn next_encoded(&mut self) -> Result<Option<Vec<u8>>> {
        match self.first.take() {
            Some(first) => Ok(Some(first)),
            None => self.rows.next(),
        }
    }

    fn count(&mut self, bytes: Vec<u8>) -> Result<RecordBatch> {
        let batch = render::decode(bytes)?;
        self.row_count += batch.num_rows() as u64;
        progress::report(self.row_count);
        Ok(batch)
    }
}
