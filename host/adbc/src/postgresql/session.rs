//! Connections to the server, each lent to one transaction at a time.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use adbc_core::options::OptionDatabase;
use adbc_core::{Connection as _, Database, Driver};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase, ManagedDriver};
use sqlmoat_catalog::Grid;
use sqlmoat_contract::types::{Error, Value};
use sqlmoat_contract::{Call, Result};

use crate::access::Request;
use crate::query::{Query, execute, quoted, unreachable};
use crate::{Product, Settings};

const MAX_IDLE: usize = 8;
/// The guard's reading of strings, and our reading of values, rest on these.
const SETTINGS: &str =
    "SET LOCAL standard_conforming_strings = on; SET LOCAL client_encoding = UTF8; SET LOCAL DateStyle = ISO";
/// What a rollback alone would leave for the next caller.
const CLEAN_UP: &str = "ROLLBACK; SELECT pg_catalog.pg_advisory_unlock_all(); DEALLOCATE ALL; CLOSE ALL; RESET ALL; DISCARD TEMP; DISCARD SEQUENCES";

pub(super) struct Pool {
    driver: ManagedDriver,
    settings: Arc<Settings>,
    database: Mutex<Option<ManagedDatabase>>,
    idle: Mutex<Vec<ManagedConnection>>,
}

/// A transaction, which is rolled back when this is dropped.
pub(super) struct Session {
    connection: ManagedConnection,
    /// Whether the server may have any number of rows still to send.
    pub(super) mid_result: bool,
    call: Call,
    pool: Arc<Pool>,
}

impl Pool {
    pub(super) fn new(driver: ManagedDriver, settings: Arc<Settings>) -> Self {
        Self { driver, settings, database: Mutex::default(), idle: Mutex::default() }
    }

    pub(super) fn begin(self: &Arc<Self>, request: &Request, writes: bool) -> Result<Session> {
        let path = request.scope.schema.as_ref().map(|schema| format!("SET LOCAL search_path = {};", quoted(schema)));
        // The server stops by itself if this process is killed. After a first query, READ ONLY cannot be taken back.
        let begin = format!(
            "BEGIN {}; {SETTINGS}; SET LOCAL statement_timeout = {}; {} SELECT",
            if writes { "READ WRITE" } else { "READ ONLY" },
            self.settings.timeout.as_millis() + 1000,
            path.unwrap_or_default()
        );
        let connection = loop {
            let kept = self.idle().pop();
            let (is_new, mut connection) = (kept.is_none(), kept.map_or_else(|| self.connect(), Ok)?);
            match execute(&mut connection, &request.call, &begin) {
                Ok(()) => break connection,
                Err(error) if is_new || request.call.check().is_err() => return Err(error),
                Err(_) => {}
            }
        };
        let mut session = Session { connection, mid_result: false, call: request.call.clone(), pool: self.clone() };
        match &request.scope.catalog {
            Some(catalog) if session.text("SELECT current_database()")? != *catalog => {
                Err(Error::NotFound("a PostgreSQL connection reaches one catalog, and this is another".into()))
            }
            _ => Ok(session),
        }
    }

    fn connect(&self) -> Result<ManagedConnection> {
        let Product::Postgresql { uri, .. } = &self.settings.product else { unreachable!("it is made for no other") };
        let failed = |error: adbc_core::error::Error| unreachable(&self.settings, &error.message);
        let kept = || self.database.lock().unwrap_or_else(PoisonError::into_inner);
        let known = kept().clone();
        let open = || self.driver.clone().new_database_with_opts([(OptionDatabase::Uri, uri.as_str().into())]);
        let database = known.map_or_else(open, Ok).map_err(failed)?;
        *kept() = Some(database.clone());
        database.new_connection().map_err(failed)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<ManagedConnection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Session {
    pub(super) fn query(&mut self, sql: &str, params: &[Value]) -> Result<Query> {
        Query::new(&mut self.connection, &self.call, sql, params)
    }

    pub(super) fn text(&mut self, sql: &str) -> Result<String> {
        Ok(Grid::collect(Box::new(self.query(sql, &[])?.start()?))?.rows().map(|row| row.name(0)).collect())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.mid_result {
            let _ = self.connection.get_cancel_handle().try_cancel();
        // A cancel that is on its way could meet the next caller's query.
        } else if self.call.check().is_ok()
            && execute(&mut self.connection, &Call::new(Duration::from_secs(1)), CLEAN_UP).is_ok()
        {
            let mut idle = self.pool.idle();
            if idle.len() < MAX_IDLE {
                idle.push(self.connection.clone());
            }
        }
    }
}
