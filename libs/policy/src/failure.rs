//! Keeps a filter, and the hidden values that it meets, out of an engine's errors.

use std::sync::Arc;

use arrow_array::RecordBatch;
use sqlmoat_catalog::Grid;
use sqlmoat_contract::types::{Error, Scope, Statement};
use sqlmoat_contract::{Call, Result, Rows};
use sqlmoat_sql::Dialect;

use crate::{Held, Keeper};

/// For each filter that may fail, its table's name and a statement that fails if it does.
type Trials = Vec<(String, Statement)>;

/// A statement with its stand-ins.
pub(crate) struct Sent {
    pub(crate) statement: Statement,
    /// None if it has no filter.
    filters: Option<(&'static Dialect, Trials)>,
    keeper: Arc<Keeper>,
    call: Call,
    scope: Scope,
}

impl Held {
    pub(crate) fn sent(&self, statement: Statement, filters: Option<(&'static Dialect, Trials)>) -> Sent {
        Sent { statement, filters, keeper: self.keeper.clone(), call: self.call.clone(), scope: self.scope.clone() }
    }
}

impl Sent {
    /// The agent's expressions meet only permitted rows, so its own errors are shown. An error is taken for
    /// the agent's once each filter has run alone on its whole table.
    pub(crate) fn explain(&self, error: Error) -> Error {
        let Some((dialect, _)) = &self.filters else { return error };
        if matches!(error, Error::Timeout | Error::Cancelled) {
            return error;
        }
        match (self.try_filters(), error) {
            (Err(own), _) => own,
            (Ok(()), Error::Invalid(reason)) => Error::Invalid(dialect.without_echo(&reason).into()),
            (Ok(()), other) => other,
        }
    }

    pub(crate) fn try_filters(&self) -> Result<()> {
        for (table, trial) in self.filters.iter().flat_map(|(_, trials)| trials) {
            let mut engine = self.keeper.source.connect(&self.call, &self.scope)?;
            match engine.read(trial, None).and_then(Grid::collect) {
                Ok(_) => {}
                Err(stopped @ (Error::Timeout | Error::Cancelled)) => return Err(stopped),
                Err(_) => {
                    return Err(Error::Unavailable(format!(
                        "the row filter of {table} fails on some row. The operator can find it with sqlmoat check"
                    )));
                }
            }
        }
        Ok(())
    }

    /// An error can come with any batch.
    pub(crate) fn watching(self, rows: Box<dyn Rows>) -> Box<dyn Rows> {
        if self.filters.is_some() { Box::new(Watched { rows, sent: self }) } else { rows }
    }
}

struct Watched {
    rows: Box<dyn Rows>,
    sent: Sent,
}

impl Rows for Watched {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.rows.next_batch().map_err(|error| self.sent.explain(error))
    }

    fn notes(&mut self) -> Vec<String> {
        self.rows.notes()
    }
}
