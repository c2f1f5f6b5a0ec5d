//! One call's reads and writes.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_flight::sql::{CommandPreparedStatementUpdate, CommandStatementQuery};
use sqlmoat_catalog::Grid;
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Call, Connection, Result, Rows, ipc};

use crate::catalog;
use crate::fault::{Fault, Outcome, optional};
use crate::params::{Prepared, explain};
use crate::pool::{Lease, Pool};
use crate::results::Results;
use crate::server::Server;
use crate::session::{Session, row_count};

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
        self.pool
            .known_server()
            .map_or_else(|| self.inquire(&Scope::DEFAULT, async |session| Ok(session.server.clone())), Ok)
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
                && let Some(prepared) = optional(Prepared::new(&lease.session.link, statement).await)?
                && let Some(schema) = prepared.result_schema.clone()
            {
                *empty = RecordBatch::new_empty(schema.into());
            }
            Ok(query)
        })?;
        Ok(Box::new(FlightRows { query, lease }))
    }

    fn write(&mut self, statement: &Statement, dry_run: bool, limit: u32) -> Result<Written> {
        // Only getting ready is ever repeated.
        let (mut lease, ()) = self.pool.with_session(&self.call, async |lease| self.make_ready(lease, true).await)?;
        if dry_run && !lease.session.server.has_private_sessions() {
            return Err(Error::Refused(
                "this server has no transaction to roll back, so a dry run is not possible".into(),
            ));
        }
        let written = lease.run(async |lease| {
            if !dry_run {
                return write(lease, statement, limit).await;
            }
            lease.reusable = false;
            lease.session.update("BEGIN TRANSACTION").await?;
            let written = write(lease, statement, limit).await?;
            lease.session.update("ROLLBACK").await?;
            lease.reusable = true;
            Ok(written)
        });
        let unknown = "It was not sent again; check whether it took effect before you repeat it";
        written.map_err(|fault| match fault {
            Fault::Lost(reason) if !dry_run => {
                Error::Unavailable(format!("the connection was lost during the write ({reason}). {unknown}"))
            }
            Fault::Final(Error::Timeout) if !dry_run => Error::Unavailable(format!("the write timed out. {unknown}")),
            fault => fault.into(),
        })
    }

    fn current_scope(&mut self) -> Result<Scope> {
        self.inquire(&self.scope, async |session| {
            match session.server.has_private_sessions() || self.scope == Scope::DEFAULT {
                true => Ok(session.current.clone()),
                false => catalog::confirm_scope(session).await,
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

async fn write(lease: &mut Lease, statement: &Statement, limit: u32) -> Outcome<Written> {
    let session = &lease.session;
    // These servers lack the update call, or answer it and do nothing. They write through a query.
    if matches!(session.server.traits.dialect, Dialect::Datafusion | Dialect::Spark) {
        let mut query = Query::start(lease, statement).await?;
        let mut first = Grid::default();
        query.first.take().map_or(Ok(()), |batch| first.push(batch))?;
        while query.results.next().await?.is_some() {}
        let (batch, count) = (first.first(), first.rows().next().and_then(|row| row.name(0).parse().ok()));
        return Ok(
            match batch
                .map(|batch| batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>())
                .as_deref()
            {
                Some(["count"]) => Written { affected: count, returned: None },
                None | Some([] | ["value"]) => Written { affected: None, returned: None },
                _ => Written {
                    affected: None,
                    returned: batch
                        .map(|batch| ipc::encode(&batch.slice(0, batch.num_rows().min(limit as usize))))
                        .transpose()?,
                },
            },
        );
    }
    let affected = if statement.params.is_empty() {
        session.update(&statement.sql).await?
    } else {
        let prepared = Prepared::new(&session.link, statement).await?;
        let command = CommandPreparedStatementUpdate { prepared_statement_handle: prepared.handle.clone() };
        row_count(session.link.put(&command, Some(&prepared.values)).await.map_err(explain)?)
    };
    Ok(Written { affected, returned: None })
}

struct Query {
    results: Results,
    first: Option<RecordBatch>,
    _prepared: Option<Prepared>,
}

impl Query {
    /// Waits for the first batch, since until then a read can still be tried again.
    async fn start(lease: &mut Lease, statement: &Statement) -> Outcome<Self> {
        let link = lease.session.link.clone();
        let mut prepared = None;
        let start = async {
            let info = if statement.params.is_empty() {
                link.flight_info(&CommandStatementQuery { query: statement.sql.clone(), transaction_id: None }).await?
            } else {
                link.flight_info(&prepared.insert(Prepared::new(&link, statement).await?).bind().await?).await?
            };
            lease.running = Some(info.clone());
            let mut results = Results::new(&link, info);
            Ok((results.next().await?, results))
        };
        let (first, results) =
            start.await.map_err(|fault| if statement.params.is_empty() { fault } else { explain(fault) })?;
        Ok(Self { results, first, _prepared: prepared })
    }
}

/// The stream is dropped before the session is given back.
struct FlightRows {
    query: Query,
    lease: Lease,
}

impl Rows for FlightRows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if let Some(first) = self.query.first.take() {
            return Ok(Some(first));
        }
        Ok(self.lease.run(async |_| self.query.results.next().await)?)
    }
}

impl Drop for FlightRows {
    fn drop(&mut self) {
        // DuckDB takes no new query while a result is open, and the server learns late that this one was dropped.
        self.lease.reusable &= self.query.results.has_ended() || !self.lease.session.server.has_private_sessions();
    }
}
