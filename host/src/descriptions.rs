//! What the operator says of tables and columns. It takes the place of the catalog's own comments.

use std::collections::BTreeMap;

use sqlmoat_contract::types::{Depth, Table, TableName};
use sqlmoat_contract::{Connection, Result};

/// By `table` or `table.column`, in ASCII lower case.
#[derive(Clone, Default)]
pub struct Descriptions(BTreeMap<String, String>);

impl Descriptions {
    pub fn new(given: BTreeMap<String, String>) -> Self {
        Self(given.into_iter().map(|(name, text)| (name.to_ascii_lowercase(), text)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn annotate(&self, table: &mut Table) {
        if self.is_empty() {
            return;
        }
        let name = table.entry.name.name.to_ascii_lowercase();
        table.comment = self.0.get(&name).cloned().or(table.comment.take());
        for column in &mut table.columns {
            column.comment =
                self.0.get(&format!("{name}.{}", column.name.to_ascii_lowercase())).cloned().or(column.comment.take());
        }
    }

    /// A fault for each that names nothing.
    pub fn faults(&self, connection: &mut dyn Connection) -> Result<Vec<String>> {
        let mut find = |name: &str| {
            connection
                .describe(&[TableName::bare(name.into())], Depth::Outline)
                .map(|mut found| found.swap_remove(0).ok())
        };
        let mut faults = Vec::new();
        for name in self.0.keys() {
            let (table, column) = name.rsplit_once('.').unwrap_or((name, ""));
            let is_column =
                find(table)?.is_some_and(|table| table.columns.iter().any(|own| own.name.eq_ignore_ascii_case(column)));
            if !is_column && find(name)?.is_none() {
                faults.push(format!("descriptions: there is no table or column {name}"));
            }
        }
        Ok(faults)
    }
}
