//! The SQLite capability: one database file, behind a wall that holds whatever SQL arrives.

mod batch;
mod catalog;
mod cursor;
mod location;
mod pool;
mod session;
mod statement;
#[cfg(test)]
mod tests;
mod wall;
mod write;

use std::path::PathBuf;
use std::sync::Arc;

use sqlmoat_contract::types::{Depth, Dialect, Fact, Scope, Statement, Table, TableEntry, TableName, Traits, Written};
use sqlmoat_contract::{Call, Connection, Result, Rows, Source};

use crate::cursor::Cursor;
use crate::location::Location;
use crate::pool::Pool;

/// A SQLite database. Nothing is opened until a call needs it.
pub struct SqliteSource {
    pool: Arc<Pool>,
}

impl SqliteSource {
    /// A database file, which is never created.
    pub fn file(path: PathBuf) -> Self {
        Self { pool: Pool::new(Location::File(path)) }
    }

    /// A database in memory, which `script` fills.
    pub fn in_memory(script: &str) -> Result<Self> {
        Ok(Self { pool: Pool::new(Location::memory(script)?) })
    }
}

impl Source for SqliteSource {
    fn connect(&self, call: &Call, _scope: &Scope) -> Result<Box<dyn Connection>> {
        Ok(Box::new(SqliteConnection { pool: self.pool.clone(), call: call.clone() }))
    }
}

struct SqliteConnection {
    pool: Arc<Pool>,
    call: Call,
}

impl Connection for SqliteConnection {
    fn traits(&mut self) -> Result<Traits> {
        Ok(Dialect::Sqlite.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        // Reading the schema shows that the file is still there and still a database.
        let version = self.pool.with_reader(&self.call, |lease| {
            lease.db().execute_batch("SELECT 1 FROM sqlite_schema LIMIT 0").map_err(|error| lease.explain(error))?;
            Ok(format!("SQLite {}", rusqlite::version()))
        })?;
        Ok(vec![Fact { name: "engine".into(), value: version }])
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let cursor = self.pool.with_reader(&self.call, |lease| Cursor::start(lease, statement, limit))?;
        Ok(Box::new(cursor))
    }

    fn write(&mut self, statement: &Statement, dry_run: bool, limit: u32) -> Result<Written> {
        write::run(self.pool.location(), &self.call, statement, dry_run, limit)
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        self.pool.with_reader(&self.call, |lease| catalog::tables(&lease))
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        self.pool.with_reader(&self.call, |lease| catalog::describe(&lease, names, depth))
    }
}
