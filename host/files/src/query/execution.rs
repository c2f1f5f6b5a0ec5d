//! A query in progress, on threads of its own.
//!
//! Dropping a runtime waits for its tasks. So once this is dropped the query has really stopped, and
//! if the drop hangs the host knows to kill the worker.

use std::collections::VecDeque;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, SessionState};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use futures::StreamExt;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result, Rows};
use tokio::runtime::{Builder, Runtime};

use crate::error::{external, find_cause, from_engine, in_file};

/// How much of a limited result is gathered before any is handed on, so that it can still be retried.
const GATHERED_BYTES: usize = 16 << 20;

/// What the result and its errors are labelled with.
pub(super) struct Presentation {
    pub(super) names: Vec<String>,
    pub(super) notes: Vec<String>,
    /// The Parquet reader's errors do not name the file.
    pub(super) parquet_labels: Vec<String>,
}

pub(crate) struct Execution {
    stream: Option<SendableRecordBatchStream>,
    runtime: Runtime,
    gathered: VecDeque<RecordBatch>,
    presentation: Presentation,
    call: Call,
}

impl Execution {
    pub(super) fn start(
        state: SessionState,
        plan: &LogicalPlan,
        presentation: Presentation,
        limit: Option<u32>,
        call: &Call,
    ) -> Result<Self, DataFusionError> {
        let runtime = match state.config().target_partitions() {
            1 => Builder::new_current_thread().enable_time().build(),
            threads => Builder::new_multi_thread().worker_threads(threads).enable_time().build(),
        }?;
        let stream =
            runtime.block_on(async { execute_stream(state.create_physical_plan(plan).await?, state.task_ctx()) })?;
        let empty = RecordBatch::new_empty(stream.schema());
        let mut execution =
            Self { stream: Some(stream), runtime, gathered: VecDeque::new(), presentation, call: call.clone() };

        let (mut rows, mut bytes) = (0, 0);
        while rows < limit.unwrap_or(1) as usize && bytes < GATHERED_BYTES {
            let Some(batch) = execution.pull()? else { break };
            rows += batch.num_rows();
            bytes += batch.get_array_memory_size();
            execution.gathered.push_back(batch);
        }
        if execution.gathered.is_empty() {
            execution.gathered.push_back(empty);
        }
        Ok(execution)
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>, DataFusionError> {
        while let Some(stream) = &mut self.stream {
            self.call.check().map_err(external)?;
            match self.runtime.block_on(async { tokio::time::timeout(Call::POLL_INTERVAL, stream.next()).await }) {
                Ok(Some(Ok(batch))) if batch.num_rows() == 0 => {}
                Ok(Some(batch)) => return batch.map(Some).map_err(|error| self.blame_file(error)),
                Ok(None) => self.stream = None,
                Err(_still_working) => {}
            }
        }
        Ok(None)
    }

    fn blame_file(&self, error: DataFusionError) -> DataFusionError {
        match error.find_root() {
            root @ (DataFusionError::ParquetError(_) | DataFusionError::ArrowError(..))
                if root.message().contains("Parquet") && find_cause::<Error>(&error).is_none() =>
            {
                external(in_file(&self.presentation.parquet_labels.join(" or "), root.message()))
            }
            _ => error,
        }
    }
}

impl Rows for Execution {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(batch) =
            self.gathered.pop_front().map_or_else(|| self.pull().map_err(from_engine), |batch| Ok(Some(batch)))?
        else {
            return Ok(None);
        };
        let columns = batch.columns().iter().map(without_views).collect::<Result<Vec<_>, _>>()?;
        let fields = (batch.schema_ref().fields().iter().zip(&columns).zip(&self.presentation.names)).map(
            |((field, column), name)| field.as_ref().clone().with_name(name).with_data_type(column.data_type().clone()),
        );
        let (schema, options) =
            (Schema::new(fields.collect::<Vec<_>>()), RecordBatchOptions::new().with_row_count(Some(batch.num_rows())));
        Ok(Some(RecordBatch::try_new_with_options(Arc::new(schema), columns, &options)?))
    }

    fn notes(&mut self) -> Vec<String> {
        self.presentation.notes.clone()
    }
}

/// A view array would carry to the host every page that its values came from.
fn without_views(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    match column.data_type() {
        DataType::Utf8View => cast(column, &DataType::LargeUtf8),
        DataType::BinaryView => cast(column, &DataType::LargeBinary),
        _ => Ok(column.clone()),
    }
}
