//! The connection `saved`, as one caller has it.

use std::sync::Arc;

use arrow_array::RecordBatch;
use sqlmoat_contract::types::{Depth, Error, Fact, Scope, Statement, Table, TableEntry, TableName, Traits};
use sqlmoat_contract::{Call, Connection, Result, Rows, Source};
use sqlmoat_worker::WorkerSource;

use crate::sinks::Saved;

/// A worker is handed the results that a request names. The host holds them, so it answers `DROP TABLE` itself.
pub struct SavedSource {
    worker: WorkerSource,
    saved: Arc<Saved>,
}

struct SavedConnection {
    worker: Box<dyn Connection>,
    saved: Arc<Saved>,
}

struct NoRows;

impl SavedSource {
    pub fn new(worker: &WorkerSource, saved: &Arc<Saved>) -> Self {
        Self { worker: saved.lend_to(worker), saved: saved.clone() }
    }
}

impl Source for SavedSource {
    fn connect(&self, call: &Call, scope: &Scope) -> Result<Box<dyn Connection>> {
        Ok(Box::new(SavedConnection { worker: self.worker.connect(call, scope)?, saved: self.saved.clone() }))
    }
}

impl Connection for SavedConnection {
    fn traits(&mut self) -> Result<Traits> {
        self.worker.traits()
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        self.worker.about()
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let sql = statement.sql.to_ascii_lowercase();
        match sql.trim_end().trim_end_matches(';').split_whitespace().collect::<Vec<_>>().as_slice() {
            ["drop", "table", name] => self.saved.remove(name.trim_matches('"'))?,
            ["drop", "table", "if", "exists", name] => _ = self.saved.remove(name.trim_matches('"')),
            ["drop", ..] => return Err(Error::Invalid("to drop a saved result, write DROP TABLE and its name".into())),
            _ => return self.worker.read(statement, limit),
        }
        Ok(Box::new(NoRows))
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        Ok(Vec::new())
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        self.worker.describe(names, depth)
    }
}

impl Rows for NoRows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        Ok(None)
    }
}
