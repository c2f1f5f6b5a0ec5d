//! One call's reads and writes.

use std::sync::Arc;

use arrow_array::RecordBatch;
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Call, Connection, Finish, Result, Rows};

use crate::catalog;
use crate::fault::{Fault, Outcome, optional};
use crate::params::Prepared;
use crate::pool::{Lease, Pool};
use crate::query::{FlightRows, Query};
use crate::server::Server;
use crate::session::Session;
use crate::write::write;

pub(crate) struct FlightConnection {
    pool: Arc<Pool>,
    call: Call,
    scope: Scope,
    /// What the guest was told, and so what its guard assumed.
    told: Option<Traits>,
}

impl FlightConnection {
    pub(crate) fn new(pool: Arc<Pool>, call: Call, scope: Scope) -> Self {
        Self { pool, call, scope, told: None }
    }

    fn inquire<T>(&self, scope: &Scope, work: impl AsyncFn(&Session) -> Outcome<T>) -> Result<T> {
        let (_, answer) = self.pool.with_session(&self.call, async |lease| {
            lease.wake(false).await?;
            lease.session.enter(scope).await?;
            work(&lease.session).await
        })?;
        Ok(answer)
    }

    fn server(&self) -> Result<Server> {
        match self.pool.known_server() {
            Some(server) => Ok(server),
            None => self.inquire(&Scope::DEFAULT, async |session| Ok(session.server.clone())),
        }
    }

    async fn make_ready(&self, lease: &mut Lease, before_write: bool) -> Outcome<()> {
        if self.told.is_some_and(|told| told != lease.session.server.traits) {
            return Err(Error::Unavailable(
                "another kind of server now answers at this address; send the call again".into(),
            )
            .into());
        }
        lease.wake(before_write).await?;
        lease.session.enter(&self.scope).await
    }
}

impl Connection for FlightConnection {
    fn traits(&mut self) -> Result<Traits> {
        Ok(*self.told.insert(self.server()?.traits))
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        self.inquire(&self.scope, catalog::about)
    }

    fn read(&mut self, statement: &Statement, _limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let (lease, query) = self.pool.with_session(&self.call, async |lease| {
            self.make_ready(lease, false).await?;
            let mut query = Query::start(lease, statement).await?;
            // ROAPI names an empty result's columns only when the statement is prepared.
            if let Some(empty) = query.first.as_mut().filter(|batch| batch.num_columns() == 0 && batch.num_rows() == 0)
                && let Some(prepared) = optional(Prepared::new(&lease.session, statement).await)?
                && let Some(schema) = prepared.result_schema.clone()
            {
                *empty = RecordBatch::new_empty(schema.into());
            }
            Ok(query)
        })?;
        Ok(Box::new(FlightRows { query, lease }))
    }

    fn write(&mut self, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        // Only getting ready is ever repeated.
        let (mut lease, ()) = self.pool.with_session(&self.call, async |lease| self.make_ready(lease, true).await)?;
        if finish.may_roll_back() && !lease.session.server.has_private_sessions() {
            return Err(Error::no_dry_run("this server has no transaction to roll back"));
        }
        let written = lease.run(async |lease| {
            if !finish.may_roll_back() {
                return write(lease, statement, limit).await;
            }
            lease.reusable = false;
            lease.session.update("BEGIN TRANSACTION").await?;
            let written = write(lease, statement, limit).await?;
            let commits = finish.commits(written.affected);
            lease.session.update(if commits == Ok(true) { "COMMIT" } else { "ROLLBACK" }).await?;
            lease.reusable = true;
            commits?;
            Ok(written)
        });
        let unknown = "It was not sent again; check whether it took effect before you repeat it";
        written.map_err(|fault| match fault {
            Fault::Lost(reason, _) if finish != Finish::RollBack => {
                Error::Unavailable(format!("the connection was lost during the write ({reason}). {unknown}"))
            }
            Fault::Final(Error::Timeout) if finish != Finish::RollBack => {
                Error::Unavailable(format!("the write timed out. {unknown}"))
            }
            fault => fault.into(),
        })
    }

    fn current_scope(&mut self) -> Result<Scope> {
        self.inquire(&self.scope, async |session| {
            if session.server.has_private_sessions() || self.scope == Scope::DEFAULT {
                Ok(session.current.clone())
            } else {
                catalog::confirm_scope(session).await
            }
        })
    }

    fn qualifier(&mut self) -> Result<Scope> {
        Ok(if self.server()?.has_private_sessions() {
            Scope::DEFAULT
        } else {
            self.scope.or(&self.pool.settings.default_scope)
        })
    }

    // For the catalog, the call's scope only filters: its schema may be in any catalog.

    fn schemas(&mut self) -> Result<Vec<Scope>> {
        self.inquire(&Scope::DEFAULT, catalog::schemas)
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        self.inquire(&Scope::DEFAULT, async |session| catalog::tables(session, &self.scope).await)
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        self.inquire(&Scope::DEFAULT, async |session| catalog::describe(session, &self.scope, names, depth).await)
    }
}
