//! What a connection's owner supplies: the tables behind the names in its SQL.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use sqlmoat_contract::Result;

/// The table function whose calls [`Tables::open`] answers.
pub const FUNCTION: &str = "read_file";

/// A table's rows, in order. Reading them may block.
pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Rows in Arrow, which DuckDB reads where they are.
#[derive(Clone)]
pub struct Table {
    /// Its columns.
    pub schema: SchemaRef,
    /// How many rows it has, if that is known. The planner goes by it, and shows it.
    pub rows: Option<u64>,
    /// Starts a pass over the columns of the schema that it is given.
    pub scan: Arc<dyn Fn(SchemaRef) -> Batches + Send + Sync>,
}

/// The arguments of one call of [`FUNCTION`].
#[derive(Clone, Default, PartialEq)]
pub struct Arguments {
    /// Those with no name.
    pub positional: Vec<serde_json::Value>,
    /// The others.
    pub named: serde_json::Map<String, serde_json::Value>,
}

/// What stands in place of a table's name.
pub struct Replacement {
    /// A query.
    pub sql: String,
    /// The name that qualifies its columns, unless the statement gives another.
    pub alias: String,
}

/// DuckDB asks these while it binds a statement, and may ask the same thing more than once.
pub trait Tables: Send + Sync {
    /// Answers for a name, given in its parts, that is not one of the statement's own.
    fn replace(&self, name: &[String]) -> Result<Replacement>;

    /// Answers a call of [`FUNCTION`].
    fn open(&self, arguments: Arguments) -> Result<Table>;
}

/// One table, which every name means.
impl Tables for Table {
    fn replace(&self, name: &[String]) -> Result<Replacement> {
        Ok(Replacement { sql: format!("FROM {FUNCTION}()"), alias: name.join(".") })
    }

    fn open(&self, _: Arguments) -> Result<Table> {
        Ok(self.clone())
    }
}
