//! Short ways to build the catalog's records.

use crate::types::{Column, Scope, Table, TableEntry, TableName};

impl Scope {
    /// The connection's own catalog and schema.
    pub const DEFAULT: Self = Self { catalog: None, schema: None };
}

impl TableName {
    /// A name with no catalog or schema.
    pub fn bare(name: String) -> Self {
        Self { scope: Scope::DEFAULT, name }
    }
}

impl Table {
    /// A table of which only the columns are known.
    pub fn new(entry: TableEntry, columns: Vec<Column>) -> Self {
        Self {
            entry,
            columns,
            primary_key: Vec::new(),
            foreign_keys: Vec::new(),
            indexes: Vec::new(),
            row_estimate: None,
            ddl: None,
            comment: None,
            notes: Vec::new(),
        }
    }
}
