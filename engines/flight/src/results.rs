//! A result's batches, from each of its endpoints in order.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_flight::decode::FlightRecordBatchStream;
use arrow_flight::sql::{CommandStatementQuery, ProstMessageExt};
use arrow_flight::{FlightEndpoint, FlightInfo};
use arrow_schema::{Field, FieldRef, Schema, SchemaRef};
use futures::TryStreamExt;
use sqlmoat_catalog::Grid;

use crate::fault::Outcome;
use crate::link::Link;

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
        self.next_as_sent().await?.map(|batch| self.exact(batch)).transpose()
    }

    /// GizmoSQL is asked for DuckDB's own types as they are, since Arrow's nearest ones lose values.
    pub(crate) fn exact(&self, batch: RecordBatch) -> Outcome<RecordBatch> {
        if self.link.session.get().is_none() || batch.num_columns() == 0 {
            return Ok(batch);
        }
        // A geometry stays the bytes of its WKB.
        let plain = |field: &FieldRef| match field.extension_type_name() {
            Some(name) if name.starts_with("geoarrow") => {
                Field::new(field.name(), field.data_type().clone(), true).into()
            }
            _ => field.clone(),
        };
        let schema = Schema::new(batch.schema_ref().fields().iter().map(plain).collect::<Vec<_>>());
        Ok(sqlmoat_duckdb::exact(RecordBatch::try_new(schema.into(), batch.columns().to_vec())?)?)
    }

    pub(crate) async fn next_as_sent(&mut self) -> Outcome<Option<RecordBatch>> {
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

/// Holds the whole answer to a command.
pub(crate) async fn grid(link: &Link, command: &impl ProstMessageExt) -> Outcome<Grid> {
    let mut results = Results::new(link, link.flight_info(command).await?);
    let mut grid = Grid::default();
    while let Some(batch) = results.next().await? {
        grid.push(batch)?;
    }
    Ok(grid)
}

pub(crate) async fn sql_grid(link: &Link, sql: &str) -> Outcome<Grid> {
    grid(link, &CommandStatementQuery { query: sql.into(), transaction_id: None }).await
}
