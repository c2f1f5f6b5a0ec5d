//! A query in progress.
//!
//! Closing a connection waits for its tasks. So once this is dropped the query has really stopped, and
//! if the drop hangs the host knows to kill the worker.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, Rows, policy};
use sqlmoat_duckdb::{Connection, blank_under_nulls, exact};

use super::names::Names;
use crate::Context;
use crate::engine::Sealed;
use crate::tables::{Note, Parquet};

/// How much of a limited result is gathered before any is handed on, so that it can still be retried.
const GATHERED_BYTES: usize = 16 << 20;

/// How DuckDB's error for a full quota of disk can be told from one for memory.
const DISK_SETTING: &str = "max_temp_directory_size";

pub(crate) struct Execution {
    /// Dropped before `names`, which holds its files open.
    sealed: Sealed,
    names: Arc<Names>,
    /// The statement's words and the result's columns, in lower case.
    mentioned: Vec<String>,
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
        Self { sealed, names, mentioned: words, gathered: VecDeque::new(), spill_bytes }
    }

    pub(super) fn gather(&mut self, limit: Option<u32>) -> Result<()> {
        let (mut rows, mut bytes) = (0, 0);
        while self.gathered.is_empty() || (rows < limit.unwrap_or(0) as usize && bytes < GATHERED_BYTES) {
            let Some(batch) = self.pull()? else { break };
            rows += batch.num_rows();
            bytes += batch.get_array_memory_size();
            self.gathered.push_back(batch);
        }
        let columns = self.gathered.front().into_iter().flat_map(|batch| batch.schema_ref().fields());
        self.mentioned.extend(columns.map(|field| field.name().to_lowercase()));
        self.confirm_unchanged()
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>> {
        match self.sealed.with(Connection::next_batch)? {
            // The inner instances take their memory from the same heap.
            Some(batch) => exact(blank_under_nulls(batch)?).map(Some),
            None => self.confirm_unchanged().map(|()| None),
        }
    }

    /// DuckDB does not notice that a file was written while it read.
    fn confirm_unchanged(&self) -> Result<()> {
        self.parquets().iter().flat_map(|parquet| &parquet.files).try_for_each(|file| file.confirm_unchanged())
    }

    fn parquets(&self) -> Vec<Arc<Parquet>> {
        self.names.found().tables.iter().filter_map(|(_, loaded)| loaded.parquet.clone()).collect()
    }

    fn relevant_notes(&self) -> Vec<Note> {
        let (found, mut notes) = (self.names.found(), Vec::new());
        for note in found.tables.iter().flat_map(|(_, loaded)| &loaded.notes) {
            let is_relevant = note.column.as_ref().is_none_or(|column| self.mentioned.contains(&column.to_lowercase()));
            if is_relevant && !notes.contains(note) {
                notes.push(note.clone());
            }
        }
        notes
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
        if !matches!(error, Error::Invalid(_)) {
            return error;
        }
        let is_missing = |column: &str| {
            cause.starts_with("Binder Error")
                && cause.to_lowercase().contains(&format!("\"{}\"", column.to_lowercase()))
        };
        if let Some((table, column)) = self.names.found().blocked.iter().find(|(_, column)| is_missing(column)) {
            return policy::blocked(&format!("{table}.{column}"));
        }
        // A column that stayed text is the usual cause of these.
        let notes = self.relevant_notes().into_iter().filter(|note| note.column.is_some());
        let notes: Vec<_> = notes.map(|note| note.text).collect();
        if !notes.is_empty() && (cause.contains("VARCHAR") || cause.starts_with("Conversion Error")) {
            return Error::Invalid(format!("{}. Note: {}", cause.trim_end_matches('.'), notes.join(" ")));
        }
        let blamed = self.parquets().into_iter().map(|parquet| parquet.blame(error.clone()));
        // A table that names the very file knows better than one that only suspects itself.
        blamed.filter(|blamed| *blamed != error).min_by_key(|blamed| blamed.reason().contains("/fd/")).unwrap_or(error)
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
        self.relevant_notes().into_iter().map(|note| note.text).collect()
    }
}
