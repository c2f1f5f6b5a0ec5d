//! One of SQLPad's connections, for the ordinary tools.

use std::time::Duration;

use serde_json::Value;
use sqlmoat_catalog::{Grid, answers, find_all, listing};
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Connection, Finish, Result, Rows};

use crate::api::{Api, Route};
use crate::catalog::Catalog;
use crate::connections::{self, Known};
use crate::values::JsonRows;
use crate::{batches, exact, schema, statement, text};

/// For a lookup that only improves an error.
const BRIEFLY: Duration = Duration::from_secs(5);

pub(crate) struct Database {
    api: Api,
    wanted: Option<String>,
    /// The scope within that connection.
    scope: Scope,
    known: Option<Known>,
    listed: Option<Listed>,
    current: Option<Scope>,
}

struct Listed {
    entries: Vec<TableEntry>,
    /// One for each entry, if they are from SQLPad's own account of the schema.
    tables: Option<Vec<Table>>,
}

impl Database {
    pub(crate) fn new(api: Api, Scope { catalog, schema }: &Scope) -> Self {
        let scope = Scope { catalog: None, schema: schema.clone() };
        Self { api, wanted: catalog.clone(), scope, known: None, listed: None, current: None }
    }

    fn known(&mut self) -> Result<Known> {
        let known = match self.known.take() {
            Some(known) => known,
            None => connections::find(&self.api, self.wanted.as_deref())?,
        };
        Ok(self.known.insert(known).clone())
    }

    fn run(&mut self, sql: &str) -> Result<Value> {
        let known = self.known()?;
        statement::run(&self.api, &known, sql)
    }

    fn listed(&mut self, api: &Api) -> Result<&Listed> {
        let known = self.known()?;
        let list = || match Catalog::of(api, &known).map(|catalog| catalog.entries()) {
            // The server may be too old for our queries, or only resemble the one that its driver is for.
            None | Some(Err(Error::Invalid(_))) => {
                let tables = schema::read(api, &known.id)?;
                Ok(Listed { entries: tables.iter().map(|table| table.entry.clone()).collect(), tables: Some(tables) })
            }
            Some(entries) => entries.map(|entries| Listed { entries, tables: None }),
        };
        let listed = match self.listed.take() {
            Some(listed) => listed,
            None => list()?,
        };
        Ok(self.listed.insert(listed))
    }
}

fn text_of(statement: &Statement) -> Result<&str> {
    if statement.params.is_empty() {
        Ok(&statement.sql)
    } else {
        Err(Error::Invalid("SQLPad cannot bind parameters".into()))
    }
}

impl Connection for Database {
    fn traits(&mut self) -> Result<Traits> {
        match self.known()?.dialect {
            // Our own client has the server confirm what a query reads, and sets the mode in which it is read.
            Dialect::Mysql if self.api.server.settings.has_policy => Err(Error::Refused(
                "a data policy cannot be held on MySQL behind SQLPad. The operator can connect to it with mysql://"
                    .into(),
            )),
            dialect => Ok(dialect.into()),
        }
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        let all = connections::list(&self.api)?;
        let app = self.api.get(Route::Open, "app")?;
        Ok(vec![
            Fact::new("engine", format!("SQLPad {}", text(&app["version"]))),
            Fact::new("catalogs", connections::labels(&all)),
        ])
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let sql = text_of(statement)?;
        let wrapped = if self.known()?.dialect == Dialect::Postgresql { exact::wrapped(sql) } else { None };
        let (mut ended, is_wrapped) = match wrapped.map(|wrapped| self.run(&wrapped)) {
            Some(Ok(ended)) => (ended, true),
            Some(Err(error)) if !exact::may_be_to_blame(&error) => return Err(error),
            _ => (self.run(sql)?, false),
        };
        let mut rows = batches::rows(&self.api, &ended)?;
        if is_wrapped {
            exact::unwrap(&mut ended, &mut rows)?;
        }
        if limit.is_none() && ended["incomplete"] == true {
            return Err(Error::TooLarge(format!(
                "the whole result is needed, but SQLPad cut it at {} rows",
                ended["rowCount"]
            )));
        }
        rows.truncate(limit.map_or(usize::MAX, |limit| limit as usize));
        Ok(Box::new(JsonRows::new(&ended, rows)))
    }

    fn write(&mut self, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        if finish.may_roll_back() {
            return Err(Error::no_dry_run("SQLPad cannot promise a rollback"));
        }
        let id = self.known()?.id;
        let ended = self.run(text_of(statement)?)?;
        schema::reloads(&self.api).remove(&id);
        // The write is done, so nothing may turn the reply into an error.
        let rows = batches::rows(&self.api, &ended).ok().filter(|rows| !rows.is_empty());
        let mut returned =
            rows.map(|rows| sqlmoat_contract::CappedRows::new(Box::new(JsonRows::new(&ended, rows)), Some(limit)));
        Ok(Written { affected: None, returned: returned.as_mut().and_then(|rows| rows.next_encoded().ok()?) })
    }

    /// Asking costs a batch, so it is done only for a policy, and on MySQL, where each database is a schema.
    /// Otherwise names are shown with their schema.
    fn current_scope(&mut self) -> Result<Scope> {
        if let Some(current) = &self.current {
            return Ok(current.clone());
        }
        let dialect = self.known()?.dialect;
        let needs_asking = self.api.server.settings.has_policy || dialect == Dialect::Mysql;
        let mut ask = |function: &str| -> Result<_> {
            let sql = format!("SELECT NULL AS c, {function}() AS s");
            Ok(Grid::collect(self.read(&Statement { sql, params: Vec::new() }, None)?)?.scopes().pop())
        };
        let current = match dialect {
            Dialect::Sqlite => Some(Scope { catalog: None, schema: Some("main".into()) }),
            _ if !needs_asking => None,
            Dialect::Postgresql => ask("current_schema")?,
            Dialect::Mysql => ask("DATABASE")?,
            Dialect::Clickhouse => ask("currentDatabase")?,
            _ => None,
        };
        Ok(self.current.insert(current.unwrap_or(Scope::DEFAULT)).clone())
    }

    fn qualifier(&mut self) -> Result<Scope> {
        Ok(self.scope.clone())
    }

    fn schemas(&mut self) -> Result<Vec<Scope>> {
        let entries = self.listed(&self.api.within(BRIEFLY))?.entries.clone();
        let shown = listing(entries, &Scope::DEFAULT, &Scope::DEFAULT);
        let mut schemas: Vec<_> = shown.into_iter().map(|entry| entry.name.scope).collect();
        schemas.dedup();
        Ok(schemas)
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        let entries = self.listed(&self.api.clone())?.entries.clone();
        let current = self.current_scope()?;
        Ok(listing(entries, &self.scope, &current))
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        let api = self.api.clone();
        let known = self.known()?;
        let scope = self.scope.clone();
        let current = self.current_scope()?;
        let Listed { entries, tables } = self.listed(&api)?;
        let found = find_all(entries, names, &scope, &current);
        let wanted: Vec<_> = found.iter().flatten().copied().collect();
        let described = match (tables, Catalog::of(&api, &known)) {
            (None, Some(catalog)) => catalog.describe(&wanted, depth)?,
            _ => {
                let table = |entry: &&TableEntry| Some(Ok(tables.as_ref()?[entries.element_offset(entry)?].clone()));
                wanted.iter().filter_map(table).collect()
            }
        };
        Ok(answers(found, described, &current))
    }
}
