//! One request's access to an engine. The catalog is read the same way on all of them.

use std::sync::Arc;

use sqlmoat_catalog::{Grid, answers, assemble, describing, find_all, listing};
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Call, Connection, Finish, Result, Rows};
use sqlmoat_sql::Dialect;
use sqlmoat_sql::dialect::CatalogQueries;

use crate::Settings;

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) call: Call,
    pub(crate) scope: Scope,
}

/// An engine. It serves requests at once, and keeps nothing of one for the next.
pub(crate) trait Backend: Send + Sync {
    /// None where ADBC's own calls give the catalog.
    fn dialect(&self) -> Option<&'static Dialect>;

    fn queries(&self) -> Option<&'static CatalogQueries> {
        self.dialect()?.catalog.as_ref()
    }

    /// See [`Connection::catalog_stamp`].
    fn catalog_stamp(&self) -> Option<String>;

    fn read(&self, request: &Request, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>>;

    fn write(&self, request: &Request, statement: &Statement, finish: Finish, limit: u32) -> Result<Written>;

    fn render(&self, _: &Request, _: &Statement, _format: &str, _max_bytes: usize) -> Result<Rendered> {
        Err(Error::Invalid("only ClickHouse has output formats of its own".into()))
    }

    fn run_script(
        &self,
        request: &Request,
        statements: &[Statement],
        writes: Option<Finish>,
        limit: u32,
    ) -> Result<Written> {
        match (statements, writes) {
            ([only], Some(finish)) => self.write(request, only, finish, limit),
            _ => Err(Error::Invalid("several statements in one tool run on DuckDB alone".into())),
        }
    }

    fn operate(&self, _: &Call, _sql: &str) -> Result<Written> {
        Err(Error::NotGranted("only DuckDB runs a script".into()))
    }

    fn ask(&self, request: &Request, sql: &str) -> Result<Grid> {
        Grid::collect(self.read(request, &Statement { sql: sql.into(), params: Vec::new() }, None)?)
    }

    fn version(&self, request: &Request) -> Result<String> {
        Ok(self.ask(request, "SELECT version()")?.rows().map(|row| row.name(0)).collect())
    }

    fn current_scope(&self, request: &Request) -> Result<Scope> {
        let grid = self.queries().map(|queries| self.ask(request, queries.current)).transpose()?;
        Ok(grid.and_then(|grid| grid.scopes().pop()).unwrap_or(Scope::DEFAULT))
    }

    /// Adds the granted files to a listing, on an engine where they are tables.
    fn add_files(&self, _: &Call, _: &mut Vec<TableEntry>) -> Result<()> {
        Ok(())
    }

    /// Gives its answer to each name that is a file's and not the engine's own.
    fn describe_files(&self, _: &Call, _: &[TableName], _: Depth, _: &mut [Result<Table>]) -> Result<()> {
        Ok(())
    }

    /// Every table, with its full name.
    fn everything(&self, request: &Request) -> Result<Vec<TableEntry>> {
        let Some(queries) = self.queries() else { return Ok(Vec::new()) };
        Ok(self.ask(request, queries.tables)?.entries())
    }

    fn describe(&self, request: &Request, entries: &[&TableEntry], depth: Depth) -> Result<Vec<Result<Table>>> {
        let queries = match self.dialect() {
            Some(dialect) => describing(dialect, entries, depth)?,
            None => Vec::new(),
        };
        Ok(assemble(entries, &queries.iter().map(|sql| self.ask(request, sql)).collect::<Result<Vec<_>>>()?))
    }
}

pub(crate) struct Access {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) request: Request,
    /// The call's own scope, which for the catalog only filters.
    pub(crate) asked: Scope,
}

impl Access {
    fn at_home(&self) -> Request {
        Request { call: self.request.call.clone(), scope: self.settings.default_scope.clone() }
    }
}

impl Connection for Access {
    fn traits(&mut self) -> Result<Traits> {
        Ok(self.settings.product.dialect().into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        let name = self.settings.product.name();
        let version = self.backend.version(&self.request)?;
        let version = version.trim_start_matches(name).split(" on ").next().unwrap_or_default().trim();
        Ok(vec![Fact::new("engine", format!("{name} {version}"))])
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        self.backend.read(&self.request, statement, limit)
    }

    fn render(&mut self, statement: &Statement, format: &str, max_bytes: usize) -> Result<Rendered> {
        self.backend.render(&self.request, statement, format, max_bytes)
    }

    fn run_script(&mut self, statements: &[Statement], writes: Option<Finish>, limit: u32) -> Result<Written> {
        self.backend.run_script(&self.request, statements, writes, limit)
    }

    fn write(&mut self, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        self.backend.write(&self.request, statement, finish, limit)
    }

    fn current_scope(&mut self) -> Result<Scope> {
        self.backend.current_scope(&self.request)
    }

    fn catalog_stamp(&mut self) -> Result<Option<String>> {
        Ok(self.backend.catalog_stamp())
    }

    fn schemas(&mut self) -> Result<Vec<Scope>> {
        let mut schemas = match self.backend.queries() {
            Some(queries) => self.backend.ask(&self.at_home(), queries.schemas)?.scopes(),
            None => self.backend.everything(&self.at_home())?.into_iter().map(|entry| entry.name.scope).collect(),
        };
        schemas.sort_by(|a, b| (&a.catalog, &a.schema).cmp(&(&b.catalog, &b.schema)));
        schemas.dedup();
        Ok(schemas)
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        let home = self.at_home();
        let mut tables = listing(self.backend.everything(&home)?, &self.asked, &self.backend.current_scope(&home)?);
        if self.asked == Scope::DEFAULT {
            self.backend.add_files(&home.call, &mut tables)?;
        }
        Ok(tables)
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let home = self.at_home();
        let all = self.backend.everything(&home)?;
        let current = self.backend.current_scope(&home)?;
        let found = find_all(&all, names, &self.asked, &current);
        let entries: Vec<_> = found.iter().flatten().copied().collect();
        let mut tables = answers(found, self.backend.describe(&home, &entries, depth)?, &current);
        self.backend.describe_files(&home.call, names, depth, &mut tables).map(|()| tables)
    }
}
