//! Keeps a filter, and the hidden values that it meets, out of an engine's errors.

use std::sync::Arc;

use arrow_array::RecordBatch;
use sqlmoat_catalog::Grid;
use sqlmoat_contract::types::{Error, Scope, Statement};
use sqlmoat_contract::{Call, Result, Rows};
use sqlmoat_sql::Dialect;

use crate::{Held, Keeper};

/// A statement that fails if a table's filter does.
pub(crate) struct Trial {
    pub(crate) subject: String,
    pub(crate) statement: Statement,
    pub(crate) may_fail: bool,
}

/// A statement with its stand-ins.
pub(crate) struct Sent {
    pub(crate) statement: Statement,
    /// One for each of its filters.
    pub(crate) trials: Vec<Trial>,
    /// Where no trial can tell whose an error is, the starts of the only messages that are shown.
    pub(crate) shown_errors: Option<&'static [&'static str]>,
    /// A function that it may reach, which reads protected data and is listed as safe.
    pub(crate) trusted_function: Option<String>,
    dialect: &'static Dialect,
    keeper: Arc<Keeper>,
    call: Call,
    scope: Scope,
}

const WITHHELD: &str = "the write failed, and the server's message is withheld because it could quote protected data. \
    A write fails on a value that does not convert or fit, where a read only warns. Run its SELECT alone to see the values";

impl Held {
    pub(crate) fn sent(&mut self, statement: Statement) -> Result<Sent> {
        Ok(Sent {
            statement,
            trials: Vec::new(),
            shown_errors: None,
            trusted_function: None,
            dialect: self.dialect()?,
            keeper: self.keeper.clone(),
            call: self.call.clone(),
            scope: self.scope.clone(),
        })
    }
}

impl Sent {
    /// The agent's expressions meet only permitted rows, so its own errors are shown. An error is taken for the agent's
    /// once each filter has run alone on its whole table, even one that we think cannot fail.
    pub(crate) fn explain(&self, error: Error) -> Error {
        if matches!(error, Error::Timeout | Error::Cancelled) {
            return error;
        }
        if let Err(failure) = self.run(self.trials.iter()) {
            return failure;
        }
        if let (Error::Invalid(_), Some(function)) = (&error, &self.trusted_function) {
            return Error::Invalid(format!(
                "the statement failed, and the engine's message is withheld because {function}() reads protected data. \
                 Check the types of its arguments, and try the rest of the statement without it"
            ));
        }
        match error {
            Error::Invalid(reason) if !self.may_show(&reason) => Error::Invalid(WITHHELD.into()),
            Error::Invalid(reason) if !self.trials.is_empty() => {
                Error::Invalid(self.dialect.without_echo(&reason).into())
            }
            other => other,
        }
    }

    fn may_show(&self, message: &str) -> bool {
        self.shown_errors.is_none_or(|starts| starts.iter().any(|start| message.starts_with(start)))
    }

    /// Before the statement runs. Otherwise `LIMIT 2` would fail just when the bad row comes before the second good one.
    pub(crate) fn try_filters_that_may_fail(&self) -> Result<()> {
        self.run(self.trials.iter().filter(|trial| trial.may_fail))
    }

    fn run<'t>(&self, trials: impl Iterator<Item = &'t Trial>) -> Result<()> {
        for Trial { subject, statement, .. } in trials {
            let mut engine = self.keeper.source.connect(&self.call, &self.scope)?;
            match engine.read(statement, None).and_then(Grid::collect) {
                Ok(_) => {}
                Err(stopped @ (Error::Timeout | Error::Cancelled)) => return Err(stopped),
                Err(_) => {
                    return Err(Error::Unavailable(format!(
                        "{subject} fails on some row. The operator can find it with sqlmoat check"
                    )));
                }
            }
        }
        Ok(())
    }

    /// An error can come with any batch.
    pub(crate) fn watching(self, rows: Box<dyn Rows>) -> Box<dyn Rows> {
        if self.trials.is_empty() && self.trusted_function.is_none() {
            rows
        } else {
            Box::new(Watched { rows, sent: self })
        }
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
