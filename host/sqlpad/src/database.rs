//! One of SQLPad's connections, for the ordinary tools.

use std::time::{Duration, Instant};

use serde_json::Value;
use sqlmoat_catalog::Grid;
use sqlmoat_contract::sqlpad_types::Batch;
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Call, Connection, Result, Rows};

use crate::api::{Api, Route};
use crate::connections::{self, Known};
use crate::values::JsonRows;
use crate::{batches, catalog, text};

/// For a lookup that only improves an error, and for stopping a batch.
const BRIEFLY: Duration = Duration::from_secs(5);

pub(crate) struct Database {
    api: Api,
    wanted: Option<String>,
    /// The scope within that connection.
    scope: Scope,
    known: Option<Known>,
    tables: Option<Vec<Table>>,
    current: Option<Scope>,
}

impl Database {
    pub(crate) fn new(api: Api, Scope { catalog, schema }: &Scope) -> Self {
        let scope = Scope { catalog: None, schema: schema.clone() };
        Self { api, wanted: catalog.clone(), scope, known: None, tables: None, current: None }
    }

    fn known(&mut self) -> Result<Known> {
        let known = self.known.take().map_or_else(|| connections::find(&self.api, self.wanted.as_deref()), Ok)?;
        Ok(self.known.insert(known).clone())
    }

    /// Gives the statement's last state.
    fn run(&mut self, Statement { sql, params }: &Statement) -> Result<Value> {
        if !params.is_empty() {
            return Err(Error::Invalid("SQLPad cannot bind parameters".into()));
        }
        let known = self.known()?;
        let batch = Batch {
            connection: known.id.clone(),
            statements: vec![(sql.clone(), String::new())],
            name: None,
            query: None,
        };
        let id = batches::start(&self.api, &batch)?["id"].take();
        let left = self.api.call.deadline().saturating_duration_since(Instant::now());
        let mut ended =
            batches::wait(&self.api, text(&id), left).map_err(|error| self.abandon(&known, text(&id), error))?;
        let statement = ended["statements"].as_array_mut().and_then(|all| {
            all.drain(..).reduce(|first, next| if first["status"] == "finished" { next } else { first })
        });
        let statement = statement.unwrap_or_default();
        match text(&statement["status"]) {
            "finished" => Ok(statement),
            "error" => {
                Err(Error::Invalid(text(&statement["error"]["title"]).trim_start_matches("SQLITE_ERROR: ").into()))
            }
            _ => Err(Error::Unavailable("the statement was cancelled in SQLPad".into())),
        }
    }

    fn abandon(&self, known: &Known, batch: &str, error: Error) -> Error {
        if known.can_cancel {
            let (api, batch) = (Api::new(&self.api.server, &Call::new(BRIEFLY)), batch.to_owned());
            std::thread::spawn(move || batches::cancel(&api, &batch));
            return error;
        }
        let reason = error.reason();
        Error::Unavailable(format!(
            "{reason}. SQLPad cannot stop a statement on this driver, so it may still be running"
        ))
    }

    fn grid(&mut self, sql: &str) -> Result<Grid> {
        Grid::collect(self.read(&Statement { sql: sql.into(), params: Vec::new() }, None)?)
    }

    fn all_tables(&mut self, api: &Api) -> Result<&mut Vec<Table>> {
        let id = self.known()?.id;
        let tables = self.tables.take().map_or_else(|| catalog::read(api, &id), Ok)?;
        Ok(self.tables.insert(tables))
    }

    fn entries(&mut self) -> Result<Vec<TableEntry>> {
        Ok(self.all_tables(&self.api.clone())?.iter().map(|table| table.entry.clone()).collect())
    }
}

impl Connection for Database {
    fn traits(&mut self) -> Result<Traits> {
        Ok(self.known()?.dialect.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        let (all, app) = (connections::list(&self.api)?, self.api.get(Route::Open, "app")?);
        Ok(vec![
            Fact::new("engine", format!("SQLPad {}", text(&app["version"]))),
            Fact::new("catalogs", connections::labels(&all)),
        ])
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let ended = self.run(statement)?;
        if limit.is_none() && ended["incomplete"] == true {
            return Err(Error::TooLarge(format!(
                "the whole result is needed, but SQLPad cut it at {} rows",
                ended["rowCount"]
            )));
        }
        let mut rows = batches::rows(&self.api, &ended)?;
        rows.truncate(limit.map_or(usize::MAX, |limit| limit as usize));
        Ok(Box::new(JsonRows::new(&ended, rows)))
    }

    fn write(&mut self, statement: &Statement, dry_run: bool, limit: u32) -> Result<Written> {
        if dry_run {
            return Err(Error::Refused("SQLPad cannot promise a rollback, so it has no dry run".into()));
        }
        let (id, ended) = (self.known()?.id, self.run(statement)?);
        catalog::reloads(&self.api).remove(&id);
        // The write is done, so nothing may turn the reply into an error.
        let rows = batches::rows(&self.api, &ended).ok().filter(|rows| !rows.is_empty());
        let mut returned =
            rows.map(|rows| sqlmoat_contract::CappedRows::new(Box::new(JsonRows::new(&ended, rows)), Some(limit)));
        Ok(Written { affected: None, returned: returned.as_mut().and_then(|rows| rows.next_encoded().ok()?) })
    }

    /// Asking costs a batch, so only a policy does. Otherwise names are shown with their schema.
    fn current_scope(&mut self) -> Result<Scope> {
        if let Some(current) = &self.current {
            return Ok(current.clone());
        }
        let current = match self.known()?.dialect {
            Dialect::Sqlite => Some(Scope { catalog: None, schema: Some("main".into()) }),
            _ if !self.api.server.settings.has_policy => None,
            Dialect::Postgresql => self.grid("SELECT NULL AS c, current_schema() AS s")?.scopes().pop(),
            Dialect::Clickhouse => self.grid("SELECT NULL AS c, currentDatabase() AS s")?.scopes().pop(),
            _ => None,
        };
        Ok(self.current.insert(current.unwrap_or(Scope::DEFAULT)).clone())
    }

    fn qualifier(&mut self) -> Result<Scope> {
        Ok(self.scope.clone())
    }

    fn schemas(&mut self) -> Result<Vec<Scope>> {
        let tables = self.all_tables(&self.api.within(BRIEFLY))?;
        let mut schemas: Vec<_> = tables.iter().map(|table| table.entry.name.scope.clone()).collect();
        schemas.dedup();
        Ok(schemas)
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        let (entries, current) = (self.entries()?, self.current_scope()?);
        Ok(sqlmoat_catalog::listing(entries, &self.scope, &current))
    }

    fn describe(&mut self, names: &[TableName], _: Depth) -> Result<Vec<Result<Table>>> {
        let (entries, current) = (self.entries()?, self.current_scope()?);
        let found = sqlmoat_catalog::find_all(&entries, names, &self.scope, &current);
        let tables = self.tables.as_deref().unwrap_or_default();
        let table = |entry: &&TableEntry| Ok(tables[entries.element_offset(entry).expect("it is one of them")].clone());
        let described: Vec<_> = found.iter().flatten().map(table).collect();
        Ok(sqlmoat_catalog::answers(found, described, &current))
    }
}
