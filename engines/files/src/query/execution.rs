//! A query in progress.
//!
//! Closing a connection waits for its tasks. So once this is dropped the query has really stopped, and
//! if the drop hangs the host knows to kill the worker.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, Rows};
use sqlmoat_duckdb::{Connection, exact, scrubbed};

use super::names::Names;
use super::reads::Reads;
use crate::Context;
use crate::engine::Sealed;

/// How much of a limited result is gathered before any is handed on, so that it can still be retried.
const GATHERED_BYTES: usize = 16 << 20;

/// How DuckDB's error for a full quota of disk can be told from one for memory.
const DISK_SETTING: &str = "max_temp_directory_size";

pub(crate) struct Execution {
    /// Dropped before `reads`, which holds its files open.
    sealed: Sealed,
    reads: Reads,
    /// Whether its caller may stop before the end, and so each batch must be known to be sound.
    is_limited: bool,
    gathered: VecDeque<RecordBatch>,
    spill_bytes: u64,
}

pub(super) fn wants_memory(error: &Error) -> bool {
    let reason = error.reason();
    (reason.starts_with("Out of Memory Error") || reason.contains("bad_alloc")) && !reason.contains(DISK_SETTING)
}

impl Execution {
    pub(super) fn new(context: &Context, sealed: Sealed, names: Arc<Names>, words: Vec<String>) -> Self {
        let spill_bytes = context.shared.settings.spill_bytes;
        let reads = Reads { names, mentioned: words.into_iter().collect() };
        Self { sealed, reads, is_limited: false, gathered: VecDeque::new(), spill_bytes }
    }

    pub(super) fn gather(&mut self, limit: Option<u32>) -> Result<()> {
        let mut rows = 0;
        let mut bytes = 0;
        while self.gathered.is_empty() || (rows < limit.unwrap_or(0) as usize && bytes < GATHERED_BYTES) {
            let Some(batch) = self.pull()? else { break };
            rows += batch.num_rows();
            bytes += batch.get_array_memory_size();
            self.gathered.push_back(batch);
        }
        if let Some(batch) = self.gathered.front() {
            self.reads.mention_columns(batch);
        }
        self.is_limited = limit.is_some();
        self.reads.confirm_unchanged()
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.sealed.with(Connection::next_batch)?;
        if batch.is_none() || self.is_limited {
            self.reads.confirm_unchanged()?;
        }
        // The inner instances take their memory from the same heap.
        batch.map(|batch| exact(scrubbed(&batch)?)).transpose()
    }

    /// Adds what DuckDB cannot know to its error.
    pub(super) fn explain(&self, error: Error) -> Error {
        let reason = error.reason();
        let cause = reason.lines().next().unwrap_or_default();
        if matches!(error, Error::TooLarge(_)) && reason.contains(DISK_SETTING) {
            return Error::TooLarge(format!(
                "the query needs more than {} MiB of disk to spill to",
                self.spill_bytes >> 20
            ));
        }
        if wants_memory(&error) {
            return Error::TooLarge(format!(
                "the query needs more memory than the worker has for it, even with spilling ({cause})"
            ));
        }
        self.reads.explain(error)
    }
}

impl Rows for Execution {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        match self.gathered.pop_front() {
            Some(batch) => Ok(Some(batch)),
            None => self.pull().map_err(|error| self.explain(error)),
        }
    }

    fn notes(&mut self) -> Vec<String> {
        self.reads.notes()
    }
}
