//! A statement that gives rows.

use arrow_array::RecordBatch;
use arrow_flight::FlightInfo;
use arrow_flight::sql::CommandStatementQuery;
use sqlmoat_contract::types::Statement;
use sqlmoat_contract::{Result, Rows};

use crate::fault::Outcome;
use crate::link::Link;
use crate::params::{Prepared, explain};
use crate::pool::Lease;
use crate::results::Results;

/// The server has said where the rows will be.
pub(crate) struct Planned {
    pub(crate) link: Link,
    pub(crate) info: FlightInfo,
    /// To be kept until the rows are read.
    pub(crate) prepared: Option<Prepared>,
}

impl Planned {
    pub(crate) async fn new(lease: &mut Lease, statement: &Statement) -> Outcome<Self> {
        let link = lease.session.link.clone();
        let (info, prepared) = if statement.params.is_empty() {
            let command = CommandStatementQuery { query: statement.sql.clone(), transaction_id: None };
            (link.flight_info(&command).await?, None)
        } else {
            let mut prepared = Prepared::new(&lease.session, statement).await?;
            (link.flight_info(&prepared.bind().await?).await.map_err(explain)?, Some(prepared))
        };
        lease.running = Some(info.clone());
        Ok(Self { link, info, prepared })
    }
}

pub(crate) struct Query {
    pub(crate) results: Results,
    pub(crate) first: Option<RecordBatch>,
    _prepared: Option<Prepared>,
}

impl Query {
    /// Waits for the first batch, since until then a read can still be tried again.
    pub(crate) async fn start(lease: &mut Lease, statement: &Statement) -> Outcome<Self> {
        let Planned { link, info, prepared } = Planned::new(lease, statement).await?;
        let mut results = Results::new(&link, info);
        let first = results.next().await.map_err(|fault| if prepared.is_some() { explain(fault) } else { fault })?;
        Ok(Self { results, first, _prepared: prepared })
    }
}

/// The stream is dropped before the session is given back.
pub(crate) struct FlightRows {
    pub(crate) query: Query,
    pub(crate) lease: Lease,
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
        self.lease.is_cut = !self.query.results.has_ended();
    }
}
