//! What is known of the catalog, kept while the files stay as they are.
//!
//! DuckDB's catalog functions go through every table, however few are asked about. So describing thousands in
//! parts would take time by the square of their number.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use sqlmoat_catalog::{Grid, assemble, describing, describing_where, parts};
use sqlmoat_contract::types::{Depth, Error, Table, TableEntry};
use sqlmoat_contract::{Result, locked};
use sqlmoat_sql::dialect::DUCKDB;

/// A request for this many tables is taken for a part of one for all.
const MANY_TABLES: usize = 500;

/// Runs a query.
type Ask<'a> = &'a dyn Fn(&str) -> Result<Grid>;

#[derive(Default)]
pub(super) struct KeptCatalog {
    entries: Kept<String, Vec<TableEntry>>,
    tables: Kept<(String, Depth), HashMap<Vec<String>, Result<Table>>>,
}

/// The last value that was made, and what it was made for.
struct Kept<Key, Value>(Mutex<Option<(Key, Arc<Value>)>>);

impl<Key, Value> Default for Kept<Key, Value> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<Key: PartialEq, Value> Kept<Key, Value> {
    fn get_or_make(&self, key: Option<Key>, make: impl FnOnce() -> Result<Value>) -> Result<Arc<Value>> {
        let last = || locked(&self.0);
        if let Some((_, value)) = last().as_ref().filter(|(known, _)| Some(known) == key.as_ref()) {
            return Ok(value.clone());
        }
        let value = Arc::new(make()?);
        *last() = key.map(|key| (key, value.clone()));
        Ok(value)
    }
}

/// In each method, `stamp` must have been taken before. With none, nothing is kept.
impl KeptCatalog {
    pub(super) fn entries(&self, stamp: Option<String>, ask: Ask<'_>) -> Result<Arc<Vec<TableEntry>>> {
        let queries = DUCKDB.catalog.as_ref().expect("DuckDB has them");
        self.entries.get_or_make(stamp, || Ok(ask(queries.tables)?.entries()))
    }

    pub(super) fn describe(
        &self,
        stamp: Option<String>,
        ask: Ask<'_>,
        entries: &[&TableEntry],
        depth: Depth,
    ) -> Result<Vec<Result<Table>>> {
        let answers = |queries: Vec<String>| queries.iter().map(|sql| ask(sql)).collect::<Result<Vec<_>>>();
        let Some(stamp) = stamp.filter(|_| entries.len() >= MANY_TABLES) else {
            return Ok(assemble(entries, &answers(describing(&DUCKDB, entries, depth)?)?));
        };
        let path = |entry: &TableEntry| parts(&entry.name).map(String::from).collect::<Vec<_>>();
        let all = self.tables.get_or_make(Some((stamp.clone(), depth)), || {
            let all = self.entries(Some(stamp), ask)?;
            // Each name is in a list that holds it.
            let grids = answers(describing_where(&DUCKDB, "table_name", depth))?;
            Ok(all.iter().map(path).zip(assemble(&all.iter().collect::<Vec<_>>(), &grids)).collect())
        })?;
        let dropped = |entry: &TableEntry| Err(Error::NotFound(format!("there is no table {}", entry.name.name)));
        Ok(entries.iter().map(|entry| all.get(&path(entry)).cloned().unwrap_or_else(|| dropped(entry))).collect())
    }
}
