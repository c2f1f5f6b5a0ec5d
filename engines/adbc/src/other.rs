//! A driver of which nothing is known but ADBC's own calls.

use std::sync::{Arc, Mutex};

use adbc_core::options::{InfoCode, ObjectDepth, OptionConnection};
use adbc_core::{Connection as _, Database, Driver, Optionable};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase, ManagedDriver};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader, StructArray};
use sqlmoat_catalog::Grid;
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Finish, Result, Rows, locked};

use crate::access::{Backend, Request};
use crate::query::{Converted, Query, explain, unreachable};
use crate::{Product, Settings};

pub(crate) struct Other {
    driver: ManagedDriver,
    database: Mutex<Option<ManagedDatabase>>,
    settings: Arc<Settings>,
}

/// A connection of one request's own. What it does not commit is rolled back.
struct Session {
    connection: ManagedConnection,
    in_transaction: bool,
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.in_transaction {
            let _ = self.connection.rollback();
        }
    }
}

impl Other {
    pub(crate) fn new(driver: ManagedDriver, settings: Arc<Settings>) -> Self {
        Self { driver, database: Mutex::default(), settings }
    }

    fn connect(&self, request: &Request) -> Result<Session> {
        let Product::Other { options, .. } = &self.settings.product else { unreachable!("it is made for no other") };
        let options = options.iter().map(|(name, value)| (name.as_str().into(), value.as_str().into()));
        let mut kept = locked(&self.database);
        let database = match kept.take() {
            Some(database) => Ok(database),
            None => self.driver.clone().new_database_with_opts(options),
        };
        let connection = database.and_then(|database| kept.insert(database).new_connection());
        let mut connection = connection.map_err(|error| unreachable(&self.settings, &error.message))?;
        let Scope { catalog, schema } = &request.scope;
        for (option, name) in [(OptionConnection::CurrentCatalog, catalog), (OptionConnection::CurrentSchema, schema)] {
            if let Some(name) = name.as_deref() {
                connection.set_option(option, name.into()).map_err(|error| explain(&request.call, &error.message))?;
            }
        }
        let in_transaction = connection.set_option(OptionConnection::AutoCommit, "false".into()).is_ok();
        Ok(Session { connection, in_transaction })
    }

    fn inquire(
        &self,
        request: &Request,
        ask: impl FnOnce(&ManagedConnection) -> adbc_core::error::Result<Box<dyn RecordBatchReader + Send>>,
    ) -> Result<Vec<RecordBatch>> {
        let session = self.connect(request)?;
        let batches = ask(&session.connection).map_err(|error| explain(&request.call, &error.message))?;
        Ok(batches.collect::<Result<_, _>>()?)
    }
}

impl Backend for Other {
    fn dialect(&self) -> Option<&'static sqlmoat_sql::Dialect> {
        None
    }

    fn catalog_stamp(&self) -> Option<String> {
        None
    }

    fn read(&self, request: &Request, statement: &Statement, _limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let mut session = self.connect(request)?;
        // Few drivers have this, so the guard and the account's rights are what keep a read a read.
        let _ = session.connection.set_option(OptionConnection::ReadOnly, "true".into());
        let query = Query::new(&mut session.connection, &request.call, &statement.sql, &statement.params)?.start()?;
        Ok(Box::new(Converted { query, held: session, convert: |_: &mut Session, batch| Ok(batch) }))
    }

    fn write(&self, request: &Request, statement: &Statement, finish: Finish, _limit: u32) -> Result<Written> {
        let mut session = self.connect(request)?;
        if finish.may_roll_back() && !session.in_transaction {
            return Err(Error::no_dry_run("this driver has no transaction to roll back"));
        }
        let affected =
            Query::new(&mut session.connection, &request.call, &statement.sql, &statement.params)?.update()?;
        if session.in_transaction && finish.commits(affected)? {
            session.connection.commit().map_err(|error| explain(&request.call, &error.message))?;
        }
        Ok(Written { affected, returned: None })
    }

    fn version(&self, request: &Request) -> Result<String> {
        let codes = [InfoCode::VendorName, InfoCode::VendorVersion];
        let mut grid = Grid::default();
        self.inquire(request, |connection| connection.get_info(Some(codes.into())))?
            .into_iter()
            .try_for_each(|batch| grid.push(batch))?;
        let mut facts: Vec<_> = grid.rows().map(|row| (row.name(0), row.name(1))).collect();
        facts.sort();
        Ok(facts.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" "))
    }

    fn current_scope(&self, request: &Request) -> Result<Scope> {
        let session = self.connect(request)?;
        let part = |option| session.connection.get_option_string(option).ok().filter(|name| !name.is_empty());
        Ok(Scope { catalog: part(OptionConnection::CurrentCatalog), schema: part(OptionConnection::CurrentSchema) })
    }

    fn everything(&self, request: &Request) -> Result<Vec<TableEntry>> {
        let batches = self
            .inquire(request, |connection| connection.get_objects(ObjectDepth::Tables, None, None, None, None, None))?;
        let mut entries = Vec::new();
        for (catalog, schemas) in batches.into_iter().flat_map(|batch| members(&StructArray::from(batch))) {
            for (schema, tables) in members(&schemas) {
                for (name, kind) in members(&tables) {
                    let scope = Scope { catalog: catalog.clone(), schema: schema.clone() };
                    let view = text(&kind).is_some_and(|kind| kind.to_uppercase().contains("VIEW"));
                    entries.push(TableEntry { name: TableName { scope, name: name.unwrap_or_default() }, view });
                }
            }
        }
        Ok(entries)
    }

    fn describe(&self, request: &Request, entries: &[&TableEntry], _: Depth) -> Result<Vec<Result<Table>>> {
        let session = self.connect(request)?;
        let describe = |entry: &&TableEntry| {
            let TableName { scope, name } = &entry.name;
            let schema = session.connection.get_table_schema(scope.catalog.as_deref(), scope.schema.as_deref(), name);
            let schema = schema.map_err(|error| explain(&request.call, &error.message))?;
            Ok(Table::new((*entry).clone(), schema.fields().iter().map(|field| Column::of_arrow(field)).collect()))
        };
        Ok(entries.iter().map(describe).collect())
    }
}

/// Each level of ADBC's catalog is a struct of a name, and then what is in it.
fn members(level: &dyn Array) -> Vec<(Option<String>, ArrayRef)> {
    let Some([names, contents, ..]) = level.as_struct_opt().map(StructArray::columns) else { return Vec::new() };
    let content = |row| contents.as_list_opt::<i32>().map_or_else(|| contents.slice(row, 1), |lists| lists.value(row));
    (0..level.len()).map(|row| (text(&names.slice(row, 1)), content(row))).collect()
}

fn text(cell: &ArrayRef) -> Option<String> {
    cell.as_string_opt::<i32>()?.iter().next()?.filter(|text| !text.is_empty()).map(Into::into)
}
