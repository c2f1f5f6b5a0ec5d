//! Sends the guest's statements: tells the engine the limit where it gains from that, and keeps a server's leftovers from the guest.

use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::settings::Engine;
use sqlmoat_contract::types::{Dialect, Error, Statement, Written};
use sqlmoat_contract::{Finish, Result, Rows, ipc};
use sqlmoat_sql::limit::limited;

use super::imports::OpenConnection;

impl OpenConnection {
    pub(super) fn read(
        &mut self,
        statement: &Statement,
        limit: Option<u32>,
        declared: &[StandIn],
    ) -> Result<Box<dyn Rows>> {
        let told = limit.map(|rows| self.with_limit(&statement.sql, rows)).transpose()?.flatten();
        let rows = match told {
            Some(sql) => match self.held.read(&Statement { sql, params: statement.params.clone() }, limit, declared) {
                // An unfinished query must get the error that it has by itself.
                Err(Error::Invalid(reason)) if blames_limit(&reason, limit) => {
                    self.held.read(statement, limit, declared)
                }
                outcome => outcome,
            },
            None => self.held.read(statement, limit, declared),
        }?;
        Ok(if self.may_send_leftovers() { sqlmoat_flight::scrubbed_rows(rows) } else { rows })
    }

    pub(super) fn write(
        &mut self,
        statement: &Statement,
        finish: Finish,
        limit: u32,
        declared: &[StandIn],
    ) -> Result<Written> {
        let mut written = self.held.write(statement, finish, limit, declared)?;
        self.granted.lexicon.forget();
        if self.may_send_leftovers() {
            let scrub = |bytes: Vec<u8>| ipc::encode(&sqlmoat_flight::scrubbed(&ipc::decode(&bytes).ok()?).ok()?).ok();
            written.returned = written.returned.and_then(scrub);
        }
        Ok(written)
    }

    /// A Flight SQL server's buffers can hold more than its cells show, and under a policy that may be protected.
    fn may_send_leftovers(&self) -> bool {
        self.granted.grant.engine == Engine::FlightSql && self.granted.keeper.has_rules()
    }

    fn with_limit(&mut self, sql: &str, rows: u32) -> Result<Option<String>> {
        let may_sort = || sql.as_bytes().windows(5).any(|word| word.eq_ignore_ascii_case(b"order"));
        let dialect = match self.granted.grant.engine {
            // These work far ahead of what is read. SQLPad adds a limit too, but only its own high one.
            Engine::FlightSql | Engine::Sqlpad => self.held.engine.traits()?.dialect,
            // Their protocols carry a limit.
            Engine::Servers => return Ok(None),
            // The others make rows only as they are read, unless they must sort them first.
            _ if !may_sort() => return Ok(None),
            Engine::Sqlite => Dialect::Sqlite,
            Engine::Files | Engine::Saved => Dialect::Duckdb,
            Engine::Adbc => self.held.engine.traits()?.dialect,
        };
        // On ClickHouse a limit after a union is its last query's.
        Ok(limited(sql, dialect.facts(), rows).filter(|_| dialect != Dialect::Clickhouse))
    }
}

fn blames_limit(reason: &str, limit: Option<u32>) -> bool {
    reason.contains("LIMIT") || limit.is_some_and(|rows| reason.contains(&format!("\"{rows}\"")))
}
