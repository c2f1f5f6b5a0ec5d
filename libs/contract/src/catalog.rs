//! Short ways to build the catalog's records.

use crate::types::{Column, ColumnType, Dialect, Fact, Scope, Table, TableEntry, TableName, Traits};

impl Scope {
    /// The connection's own catalog and schema.
    pub const DEFAULT: Self = Self { catalog: None, schema: None };

    /// This scope, with what it leaves open taken from `default`. Another catalog does not inherit the schema.
    pub fn or(&self, default: &Self) -> Self {
        match self {
            Self { catalog: None, schema } => {
                Self { catalog: default.catalog.clone(), schema: schema.clone().or(default.schema.clone()) }
            }
            own => own.clone(),
        }
    }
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
            constraints: Vec::new(),
            indexes: Vec::new(),
            row_estimate: None,
            ddl: None,
            comment: None,
            metrics: Vec::new(),
            notes: Vec::new(),
        }
    }
}

impl Column {
    /// A column of an engine that has only Arrow's types.
    pub fn of_arrow(field: &arrow_schema::Field) -> Self {
        Self {
            name: field.name().clone(),
            data_type: ColumnType::Arrow(field.data_type().to_string()),
            nullable: field.is_nullable(),
            default: None,
            generated: false,
            protection: None,
            comment: None,
        }
    }
}

impl Fact {
    /// From anything that is text.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}

sqlmoat_sql::dialect_facts!(Dialect);

impl From<Dialect> for Traits {
    fn from(dialect: Dialect) -> Self {
        Self { dialect }
    }
}
