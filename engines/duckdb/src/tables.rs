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
    /// Starts a pass.
    pub scan: Arc<Scan>,
}

/// Gives the columns of a schema, of which text may come as a dictionary. It may leave out rows that fail a comparison.
type Scan = dyn Fn(SchemaRef, &[Comparison]) -> Batches + Send + Sync;

/// A condition that the statement puts on a table's rows. It cannot fail on any row.
#[derive(Clone, PartialEq)]
pub struct Comparison {
    /// The column.
    pub column: String,
    /// What follows the column in SQL, such as `>= '5'`.
    pub test: String,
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
    /// Answers for a name, given in its parts, that is not one of the statement's own. None leaves it to DuckDB,
    /// which may take it for a path.
    fn replace(&self, name: &[String]) -> Result<Option<Replacement>>;

    /// Answers a call of [`FUNCTION`].
    fn open(&self, arguments: Arguments) -> Result<Table>;
}
