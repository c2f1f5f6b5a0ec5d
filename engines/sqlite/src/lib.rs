//! The SQLite capability: one database file, behind a wall that holds whatever SQL arrives.

mod batch;
mod catalog;
mod collation;
mod cursor;
mod failure;
pub mod heap;
mod idle;
mod location;
mod policy;
mod pool;
mod quick;
mod session;
mod spill;
mod statement;
#[cfg(test)]
mod tests;
mod wall;
mod write;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::{
    Depth, Dialect, Error, Fact, Scope, Statement, Table, TableEntry, TableName, Traits, Written,
};
use sqlmoat_contract::{Call, Connection, Finish, Result, Rows, Source};

use crate::cursor::Cursor;
use crate::failure::Failure;
use crate::location::Location;
pub use crate::policy::CLAIM_FUNCTION;
use crate::pool::{Lease, Pool};
pub use crate::spill::limit_temporary_files;

/// A SQLite database. Nothing is opened until a call needs it.
#[derive(Clone)]
pub struct SqliteSource {
    /// For the agent's SQL.
    pool: Arc<Pool>,
    /// For our own queries of the catalog. It is another only under a policy.
    catalog: Arc<Pool>,
    only_quick: bool,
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
        Self { catalog: pool.clone(), pool, only_quick: false }
    }

    /// Shows only what `policy` permits.
    pub fn under(self, policy: &Policy) -> Self {
        if policy.tables.is_empty() { self } else { Self { pool: self.pool.under(policy.clone()), ..self } }
    }

    /// Does only work that is sure to stop when it is told. Any other fails as too large, with no effect and no rows.
    pub fn only_quick(self) -> Self {
        Self { only_quick: true, ..self }
    }

    /// The rules that do not fit the database. If it cannot be read now, its first call checks them.
    pub fn policy_faults(&self) -> Vec<String> {
        match self.pool.with_reader(&Call::new(Duration::from_secs(1)), |_| Ok(())) {
            Err(Failure::Misfit(faults)) => faults,
            _ => Vec::new(),
        }
    }

    /// Runs a table's row filter on each row. A query only leaves out the rows on which it fails, so this is how the
    /// operator learns of them. The error may quote a hidden value.
    pub fn try_filter(&self, call: &Call, table: &str) -> Result<()> {
        Ok(self.pool.with_reader(call, |lease| {
            let Some(sql) = lease.survey().and_then(|survey| survey.filter_trial(table)) else { return Ok(()) };
            lease.db().query_row(&sql, [], |_| Ok(())).map_err(|error| lease.explain(error))
        })?)
    }
}

impl Source for SqliteSource {
    fn connect(&self, call: &Call, _scope: &Scope) -> Result<Box<dyn Connection>> {
        let Self { pool, catalog, only_quick } = self.clone();
        Ok(Box::new(SqliteConnection { pool, catalog, only_quick, call: call.clone() }))
    }
}

struct SqliteConnection {
    pool: Arc<Pool>,
    catalog: Arc<Pool>,
    only_quick: bool,
    call: Call,
}

impl SqliteConnection {
    fn look_up<T>(&self, pool: &Arc<Pool>, work: impl Fn(&Lease) -> failure::Result<T>) -> Result<T> {
        let bounded =
            |lease: Lease| if self.only_quick { quick::look_up(&lease, || work(&lease)) } else { work(&lease) };
        Ok(pool.with_reader(&self.call, bounded)?)
    }
}

impl Connection for SqliteConnection {
    fn traits(&mut self) -> Result<Traits> {
        Ok(Dialect::Sqlite.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        // Reading the schema shows that the file is still there and still a database.
        let version = self.pool.with_reader(&self.call, |lease| {
            catalog::load_schema(lease.db()).map_err(|error| lease.explain(error))?;
            Ok(format!("SQLite {}", rusqlite::version()))
        })?;
        Ok(vec![Fact { name: "engine".into(), value: version }])
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let start = |lease| match limit {
            _ if !self.only_quick => Cursor::start(lease, statement::prepare, statement, limit),
            // Once rows have been given it is too late to decline, so the first batch must be the last.
            Some(_) => Some(Cursor::start(lease, quick::prepare, statement, limit)?)
                .filter(Cursor::is_finished)
                .ok_or_else(|| quick::declined().into()),
            None => Err(quick::declined().into()),
        };
        Ok(Box::new(self.pool.with_reader(&self.call, start)?))
    }

    fn write(&mut self, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        let prepare = if self.only_quick { quick::prepare } else { statement::prepare };
        Ok(write::run(&self.pool, &self.call, prepare, statement, finish, limit)?)
    }

    fn schema_version(&mut self) -> Result<Option<u64>> {
        Ok(Some(self.catalog.with_reader(&self.call, |lease| catalog::version(&lease))?))
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        self.look_up(&self.catalog, catalog::tables)
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let mut tables = self.look_up(&self.catalog, |lease| catalog::describe(lease, names, depth))?;
        if !Arc::ptr_eq(&self.pool, &self.catalog) {
            let mark = |lease: &Lease| Ok(tables.iter().cloned().map(|table| policy::mark(lease, table?)).collect());
            tables = self.look_up(&self.pool, mark)?;
        }
        let lacked_memory = tables.iter().any(|table| matches!(table, Err(Error::TooLarge(_))));
        if self.only_quick && lacked_memory { Err(quick::declined()) } else { Ok(tables) }
    }
}
