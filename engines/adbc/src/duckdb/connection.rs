//! A connection to the database, however that was opened.

use adbc_driver_manager::ManagedConnection;
use arrow_array::RecordBatch;
use sqlmoat_contract::types::{Error, Statement};
use sqlmoat_contract::{Call, Result, Rows};
use sqlmoat_files::Joined;

use crate::query::{Query, execute, explain};

/// Its rows are those of the statement that was last started.
pub(super) enum Connection {
    Driver(Option<Query>, ManagedConnection),
    WithFiles(Joined, Call),
}

impl Connection {
    /// Runs SQL of our own that gives no rows.
    pub(super) fn execute(&mut self, call: &Call, sql: &str) -> Result<()> {
        match self {
            Self::Driver(query, connection) => {
                *query = None;
                execute(connection, call, sql)
            }
            Self::WithFiles(joined, _) => joined.execute(sql).map_err(|error| sorted(call, error)),
        }
    }

    pub(super) fn start(&mut self, call: &Call, statement: &Statement) -> Result<()> {
        let started = match self {
            Self::Driver(query, connection) => {
                *query = None;
                let started = Query::new(connection, call, &statement.sql, &statement.params).and_then(Query::start);
                started.map(|started| *query = Some(started))
            }
            Self::WithFiles(joined, _) => joined.start(statement).map_err(|error| sorted(call, error)),
        };
        started.map_err(advised)
    }
}

impl Rows for Connection {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = match self {
            Self::Driver(query, _) => query.as_mut().map_or(Ok(None), Query::next_batch),
            Self::WithFiles(joined, call) => joined.next_batch().map_err(|error| sorted(call, error)),
        };
        batch.map_err(advised)?.map(sqlmoat_duckdb::exact).transpose()
    }

    fn notes(&mut self) -> Vec<String> {
        match self {
            Self::Driver(..) => Vec::new(),
            Self::WithFiles(joined, _) => joined.notes(),
        }
    }
}

/// Gives DuckDB's own error the kind that it has when it comes through the driver.
fn sorted(call: &Call, error: Error) -> Error {
    match error {
        Error::Invalid(reason) => explain(call, &reason),
        other => other,
    }
}

/// A view or a macro can name a file that the statement does not show.
fn advised(error: Error) -> Error {
    match error.reason().lines().next() {
        Some(cause) if cause.starts_with("Permission Error: Cannot access file") => {
            // Beside a database that can be written, only single files are granted.
            let on_globs = if cause.contains('*') { ". If it is granted, name each file with no glob" } else { "" };
            Error::Refused(format!("{cause}. The operator can grant its directory with --allow-dir{on_globs}"))
        }
        _ => error,
    }
}
