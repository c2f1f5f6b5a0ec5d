//! The SQLite capability: one database file, behind a wall that holds whatever SQL arrives.

mod batch;
mod catalog;
mod cursor;
mod failure;
mod location;
mod policy;
mod pool;
mod session;
mod statement;
#[cfg(test)]
mod tests;
mod wall;
mod write;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::{Depth, Dialect, Fact, Scope, Statement, Table, TableEntry, TableName, Traits, Written};
use sqlmoat_contract::{Call, Connection, Result, Rows, Source};

use crate::cursor::Cursor;
use crate::failure::Failure;
use crate::location::Location;
pub use crate::policy::CLAIM_FUNCTION;
use crate::pool::Pool;

/// A SQLite database. Nothing is opened until a call needs it.
#[derive(Clone)]
pub struct SqliteSource {
    /// For the agent's SQL.
    pool: Arc<Pool>,
    /// For our own queries of the catalog. It is another only under a policy.
    catalog: Arc<Pool>,
}

impl SqliteSource {
    /// A database file, which is never created. If it `may_recover`, a read rolls back what a crashed writer left.
    pub fn file(path: PathBuf, may_recover: bool) -> Self {
        Self::at(Location::File(path), may_recover)
    }

    /// A database in memory, which `script` fills.
    pub fn in_memory(script: &str) -> Result<Self> {
        Location::memory(script).map(|location| Self::at(location, false))
    }

    fn at(location: Location, may_recover: bool) -> Self {
        let pool = Pool::new(location, may_recover);
        Self { catalog: pool.clone(), pool }
    }

    /// Shows only what `policy` permits.
    pub fn under(self, policy: &Policy) -> Self {
        if policy.tables.is_empty() { self } else { Self { pool: self.pool.under(policy.clone()), ..self } }
    }

    /// The rules that do not fit the database. If it cannot be read now, its first call checks them.
    pub fn policy_faults(&self) -> Vec<String> {
        match self.pool.with_reader(&Call::new(Duration::from_secs(1)), |_| Ok(())) {
            Err(Failure::Misfit(faults)) => faults,
            _ => Vec::new(),
        }
    }
}

impl Source for SqliteSource {
    fn connect(&self, call: &Call, _scope: &Scope) -> Result<Box<dyn Connection>> {
        Ok(Box::new(SqliteConnection { pool: self.pool.clone(), catalog: self.catalog.clone(), call: call.clone() }))
    }
}

struct SqliteConnection {
    pool: Arc<Pool>,
    catalog: Arc<Pool>,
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
        Ok(write::run(&self.pool, &self.call, statement, dry_run, limit)?)
    }

    fn schema_version(&mut self) -> Result<Option<u64>> {
        Ok(Some(self.catalog.with_reader(&self.call, |lease| catalog::version(&lease))?))
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        Ok(self.catalog.with_reader(&self.call, |lease| catalog::tables(&lease))?)
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let tables = self.catalog.with_reader(&self.call, |lease| catalog::describe(&lease, names, depth))?;
        if Arc::ptr_eq(&self.pool, &self.catalog) {
            return Ok(tables);
        }
        let marked = self.pool.with_reader(&self.call, |lease| {
            Ok(tables.iter().cloned().map(|table| policy::mark(&lease, table?)).collect())
        })?;
        Ok(marked)
    }
}
