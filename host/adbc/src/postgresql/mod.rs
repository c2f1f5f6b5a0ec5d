//! PostgreSQL. Each request is one transaction, and a read's is read-only and rolled back.

mod columns;
mod params;
mod session;

use std::sync::Arc;

use adbc_driver_manager::ManagedDriver;
use arrow_array::RecordBatch;
use sqlmoat_catalog::{POSTGRESQL, Queries};
use sqlmoat_contract::types::{Dialect, Error, Statement, Written};
use sqlmoat_contract::{Result, Rows};

use self::columns::Columns;
use self::session::{Pool, Session};
use crate::Settings;
use crate::access::{Backend, Request};
use crate::query::{Converted, Query, drain, returned};
use crate::sql::{Tokens, first_word};

const USE_COPY: &str = "adbc.postgresql.use_copy";

pub(crate) struct Postgresql(Arc<Pool>);

impl Postgresql {
    pub(crate) fn new(driver: ManagedDriver, settings: Arc<Settings>) -> Self {
        Self(Arc::new(Pool::new(driver, settings)))
    }

    /// Describing the statement also has the server refuse a text that holds several.
    fn prepare(&self, request: &Request, statement: &Statement, writes: bool) -> Result<(Session, Statement, Columns)> {
        let mut session = self.0.begin(request, writes)?;
        let mut statement = params::typed(&mut session, statement)?;
        let columns = Columns::of(&session.query(&statement.sql, &statement.params)?.columns()?);
        if statement.sql.contains(';') {
            statement.sql = Tokens::of(&statement.sql, Dialect::Postgresql)?.statements().concat();
        }
        Ok((session, statement, columns))
    }
}

impl Backend for Postgresql {
    fn queries(&self) -> Option<&'static Queries> {
        Some(&POSTGRESQL)
    }

    fn read(&self, request: &Request, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let (mut session, Statement { sql, params }, columns) = self.prepare(request, statement, false)?;
        let word = first_word(&sql);
        let query = if word == "explain" || word == "show" {
            session.query(&sql, &params)?.option(USE_COPY, "false")?
        } else if columns.is_empty() || ["call", "delete", "insert", "merge", "update"].contains(&word.as_str()) {
            return Err(Error::Refused("only one statement that reads can run here".into()));
        } else {
            // Only a query can stand here, and PostgreSQL keeps its order.
            let limit = limit.map_or("ALL".into(), |limit| limit.to_string());
            let sql = format!("SELECT {} FROM ({sql}\n) AS q({}) LIMIT {limit}", columns.selected(), columns.aliases());
            session.query(&sql, &params)?.option("adbc.postgresql.batch_size_hint_bytes", "1048576")?
        };
        session.mid_result = limit.is_none();
        let convert = move |session: &mut Session, batch: Option<RecordBatch>| {
            session.mid_result &= batch.is_some();
            batch.map(|batch| columns.convert(&batch)).transpose()
        };
        Ok(Box::new(Converted { query: query.start()?, convert, held: session }))
    }

    fn write(&self, request: &Request, statement: &Statement, dry_run: bool, limit: u32) -> Result<Written> {
        let (mut session, Statement { sql, params }, columns) = self.prepare(request, statement, true)?;
        let written = if columns.is_empty() {
            Written { affected: session.query(&sql, &params)?.update()?, returned: None }
        } else {
            let sql = match columns.need_text() {
                true => format!("WITH q({}) AS ({sql}\n) SELECT {} FROM q", columns.aliases(), columns.selected()),
                false => sql,
            };
            let (count, batch) =
                drain(&mut Query::start(session.query(&sql, &params)?.option(USE_COPY, "false")?)?, limit)?;
            Written { affected: Some(count), returned: returned(&columns.convert(&batch)?)? }
        };
        // A deferred constraint fails a dry run as it would the write.
        session.query(if dry_run { "SET CONSTRAINTS ALL IMMEDIATE" } else { "COMMIT" }, &[])?.update()?;
        Ok(written)
    }
}
