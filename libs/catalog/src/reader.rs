//! A whole catalog, on an engine whose dialect has the queries for it.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Depth, Error, Scope, Table, TableEntry, TableName};
use sqlmoat_sql::Dialect;
use sqlmoat_sql::dialect::CatalogQueries;

use crate::{Grid, answers, assemble, describing, find_all, listing};

/// Each method is that of [`Connection`](sqlmoat_contract::Connection). A call's own scope only filters, so
/// but for `current_scope` the queries are to run in the connection's default one.
pub struct Reader<'a> {
    /// The engine's SQL.
    pub dialect: &'static Dialect,
    /// Runs a query.
    pub ask: &'a dyn Fn(&str) -> Result<Grid>,
}

impl Reader<'_> {
    fn queries(&self) -> Result<&'static CatalogQueries> {
        self.dialect
            .catalog
            .as_ref()
            .ok_or_else(|| Error::Invalid("this dialect has no queries for its catalog".into()))
    }

    /// Where unqualified names are looked up.
    pub fn current_scope(&self) -> Result<Scope> {
        Ok((self.ask)(self.queries()?.current)?.scopes().pop().unwrap_or(Scope::DEFAULT))
    }

    /// Every schema, sorted.
    pub fn schemas(&self) -> Result<Vec<Scope>> {
        let mut schemas = (self.ask)(self.queries()?.schemas)?.scopes();
        schemas.sort_by(|a, b| (&a.catalog, &a.schema).cmp(&(&b.catalog, &b.schema)));
        Ok(schemas)
    }

    /// The tables within `asked`.
    pub fn tables(&self, asked: &Scope) -> Result<Vec<TableEntry>> {
        Ok(listing((self.ask)(self.queries()?.tables)?.entries(), asked, &self.current_scope()?))
    }

    /// One answer for each name.
    pub fn describe(&self, asked: &Scope, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let all = (self.ask)(self.queries()?.tables)?.entries();
        let current = self.current_scope()?;
        let found = find_all(&all, names, asked, &current);
        let entries: Vec<_> = found.iter().flatten().copied().collect();
        let grids =
            describing(self.dialect, &entries, depth)?.iter().map(|sql| (self.ask)(sql)).collect::<Result<Vec<_>>>()?;
        Ok(answers(found, assemble(&entries, &grids), &current))
    }
}
