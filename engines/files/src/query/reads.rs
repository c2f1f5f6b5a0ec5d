//! What one statement has read, and what its caller should be told of that.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, policy};

use super::names::Names;
use crate::tables::{Note, Parquet};

pub(crate) struct Reads {
    pub(crate) names: Arc<Names>,
    /// The statement's words and the result's columns, in lower case.
    pub(crate) mentioned: HashSet<String>,
}

impl Reads {
    pub(crate) fn mention_columns(&mut self, batch: &RecordBatch) {
        self.mentioned.extend(batch.schema_ref().fields().iter().map(|field| field.name().to_lowercase()));
    }

    pub(crate) fn confirm_unchanged(&self) -> Result<()> {
        let found = self.names.found();
        found.tables.iter().flat_map(|(_, loaded)| &loaded.watched).try_for_each(|parquet| parquet.confirm_unchanged())
    }

    /// Those that the statement's own instance may have read.
    fn parquets(&self) -> Vec<Arc<Parquet>> {
        self.names.found().tables.iter().filter_map(|(_, loaded)| loaded.parquet.clone()).collect()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        self.relevant_notes().into_iter().map(|note| note.text).collect()
    }

    fn relevant_notes(&self) -> Vec<Note> {
        let found = self.names.found();
        let mut notes = Vec::new();
        for note in found.tables.iter().flat_map(|(_, loaded)| &loaded.notes) {
            let is_relevant = note.column.as_ref().is_none_or(|column| self.mentioned.contains(&column.to_lowercase()));
            if is_relevant && !notes.contains(note) {
                notes.push(note.clone());
            }
        }
        notes
    }

    /// Adds what DuckDB cannot know of the tables to its error.
    pub(crate) fn explain(&self, error: Error) -> Error {
        let cause = error.reason().lines().next().unwrap_or_default();
        if !matches!(error, Error::Invalid(_)) {
            return error;
        }
        if let Err(changed) = self.confirm_unchanged() {
            return changed;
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
