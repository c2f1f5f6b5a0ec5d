use std::time::Duration;

use arrow_array::RecordBatch;

use crate::types::*;
use crate::{Call, Finish, Result};

/// A database that the operator granted. It lives as long as the server, and serves calls at once.
pub trait Source: Send + Sync {
    /// Gives one call its access. Everything that it returns stops when `call` says so.
    fn connect(&self, call: &Call, scope: &Scope) -> Result<Box<dyn Connection>>;

    /// Starts or goes on with a single sign-on, waiting for the user no longer than `wait`.
    fn sign_in(&self, _call: &Call, _wait: Duration) -> Result<SignIn> {
        Err(Error::NotGranted("this connection has no single sign-on".into()))
    }
}

/// One call's access to a database: the `connection` resource, documented in `wit/capabilities.wit`.
pub trait Connection: Send {
    /// What kind of engine this is.
    fn traits(&mut self) -> Result<Traits>;

    /// Reaches the engine and reports on it.
    fn about(&mut self) -> Result<Vec<Fact>>;

    /// Starts a statement that changes nothing. `limit` is the most rows that will be taken, so the
    /// engine can avoid working ahead; the host drops any beyond it.
    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>>;

    /// Runs a read, and gives about `max_bytes` of it in one of the engine's own formats.
    fn render(&mut self, _statement: &Statement, _format: &str, _max_bytes: usize) -> Result<Rendered> {
        Err(Error::Invalid("this engine has no output formats of its own".into()))
    }

    /// Runs an operator's statements in one transaction, and gives the outcome of the last.
    /// With no `writes` the transaction is read-only. A dry run counts the rows of all.
    fn run_script(&mut self, statements: &[Statement], writes: Option<Finish>, limit: u32) -> Result<Written> {
        match (statements, writes) {
            ([only], Some(finish)) => self.write(only, finish, limit),
            _ => Err(Error::Invalid("several statements in one tool run on DuckDB alone".into())),
        }
    }

    /// Runs one statement in its own transaction. The host has checked the grant.
    /// At most `limit` rows of a `RETURNING` clause are kept.
    fn write(&mut self, _statement: &Statement, _finish: Finish, _limit: u32) -> Result<Written> {
        Err(Error::NotGranted("this connection is read-only".into()))
    }

    /// Where unqualified names are looked up.
    fn current_scope(&mut self) -> Result<Scope> {
        Ok(Scope::DEFAULT)
    }

    /// What the guest must write before unqualified table names.
    fn qualifier(&mut self) -> Result<Scope> {
        Ok(Scope::DEFAULT)
    }

    /// Every schema, on an engine that has them.
    fn schemas(&mut self) -> Result<Vec<Scope>> {
        Ok(Vec::new())
    }

    /// A number that changes with the schema, on an engine that has a cheap one.
    fn schema_version(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Text that differs whenever the catalog may have changed, on an engine that has a cheap sign of that.
    fn catalog_stamp(&mut self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Asks the engine what a statement would read, and runs none of it. None if the engine cannot say.
    fn account(&mut self, _statement: &Statement) -> Result<Option<Account>> {
        Ok(None)
    }

    /// The tables and views in scope, sorted by name.
    fn tables(&mut self) -> Result<Vec<TableEntry>>;

    /// One answer for each name, in order.
    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>>;
}

/// An engine's own account of a statement.
#[derive(Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Account {
    /// Its tables, views and sequences. A name has no scope if the engine has not resolved it.
    pub tables: Vec<TableName>,
    /// The functions that stand where a table does, if the engine says.
    pub table_functions: Vec<String>,
    /// The other functions, if the engine says.
    pub functions: Vec<String>,
}

/// A result that is still being read. Dropping it stops the engine.
pub trait Rows: Send {
    /// The next rows. The first call yields a batch even if it is empty, to carry the columns.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>>;

    /// What the reader should know about the rows so far.
    fn notes(&mut self) -> Vec<String> {
        Vec::new()
    }
}
