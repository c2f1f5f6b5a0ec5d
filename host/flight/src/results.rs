//! A result's batches, from each of its endpoints in order.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::sql::{CommandStatementQuery, ProstMessageExt};
use arrow_flight::{FlightEndpoint, FlightInfo};
use arrow_schema::{Schema, SchemaRef};
use futures::TryStreamExt;
use sqlmoat_contract::types::Error;

use crate::fault::Outcome;
use crate::link::Link;

/// The most that is held of an answer about the catalog.
const MAX_CATALOG_BYTES: usize = 128 << 20;

pub(crate) struct Results {
    link: Link,
    endpoints: VecDeque<FlightEndpoint>,
    current: Option<FlightRecordBatchStream>,
    /// For the empty batch that a result with no rows gives. None once any batch is given.
    schema: Option<SchemaRef>,
}

impl Results {
    pub(crate) fn new(link: &Link, mut info: FlightInfo) -> Self {
        let endpoints = std::mem::take(&mut info.endpoint).into();
        let schema = Arc::new(info.try_decode_schema().unwrap_or_else(|_| Schema::empty()));
        Self { link: link.clone(), endpoints, current: None, schema: Some(schema) }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.current.is_none() && self.endpoints.is_empty()
    }

    pub(crate) async fn next(&mut self) -> Outcome<Option<RecordBatch>> {
        loop {
            if let Some(stream) = &mut self.current {
                match stream.try_next().await? {
                    Some(batch) if batch.num_rows() == 0 => continue,
                    Some(batch) => {
                        self.schema = None;
                        return Ok(Some(batch));
                    }
                    None => {
                        // An empty endpoint's stream may have no columns, and the announcement none either.
                        let streamed = stream.schema().filter(|schema| !schema.fields().is_empty());
                        self.schema = self.schema.take().map(|announced| streamed.cloned().unwrap_or(announced));
                    }
                }
            }
            self.current = None;
            let Some(endpoint) = self.endpoints.pop_front() else {
                return Ok(self.schema.take().map(RecordBatch::new_empty));
            };
            self.current = Some(self.link.fetch(endpoint).await?);
        }
    }
}

/// A small result of our own asking, held whole.
pub(crate) struct Grid(pub(crate) Vec<RecordBatch>);

impl Grid {
    pub(crate) async fn of(link: &Link, command: &impl ProstMessageExt) -> Outcome<Self> {
        let mut results = Results::new(link, link.flight_info(command).await?);
        let (mut batches, mut bytes) = (Vec::new(), 0);
        while let Some(batch) = results.next().await? {
            bytes += batch
                .columns()
                .iter()
                .map(|column| column.to_data().get_slice_memory_size().unwrap_or(0))
                .sum::<usize>();
            if bytes > MAX_CATALOG_BYTES {
                return Err(Error::TooLarge("the server's catalog is larger than 128 MiB".into()).into());
            }
            batches.push(batch);
        }
        Ok(Self(batches))
    }

    pub(crate) async fn of_sql(link: &Link, sql: &str) -> Outcome<Self> {
        Self::of(link, &CommandStatementQuery { query: sql.into(), transaction_id: None }).await
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.0.iter().flat_map(|batch| (0..batch.num_rows()).map(move |index| Row { batch, index }))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    batch: &'a RecordBatch,
    index: usize,
}

impl Row<'_> {
    /// None for NULL, and for a column that is not there.
    pub(crate) fn text(&self, column: usize) -> Option<String> {
        let (mut cells, mut index) = (self.batch.columns().get(column)?, self.index);
        if let Some(union) = cells.as_union_opt() {
            (cells, index) = (union.child(union.type_id(index)), union.value_offset(index));
        }
        let formatter = ArrayFormatter::try_new(cells, &FormatOptions::new()).ok()?;
        (cells.is_valid(index) && !cells.data_type().is_null()).then(|| formatter.value(index).to_string())
    }

    pub(crate) fn name(&self, column: usize) -> String {
        self.text(column).unwrap_or_default()
    }

    pub(crate) fn is_true(&self, column: usize) -> bool {
        self.name(column) == "true"
    }

    pub(crate) fn names(&self, column: usize) -> Vec<String> {
        let list =
            self.batch.columns().get(column).and_then(|cells| Some(cells.as_list_opt::<i32>()?.value(self.index)));
        list.iter().filter_map(|items| items.as_string_opt::<i32>()).flatten().flatten().map(str::to_owned).collect()
    }

    pub(crate) fn bytes(&self, column: usize) -> Option<&[u8]> {
        Some(self.batch.columns().get(column)?.as_binary_opt::<i32>()?.value(self.index))
    }
}
