//! Runs a read, and streams its rows.

use arrow_array::RecordBatch;
use mysql_common::packets::Column;
use sqlmoat_catalog::Grid;
use sqlmoat_contract::types::Statement;
use sqlmoat_contract::{Call, Result, Rows, confirm_parameter_count};

use crate::columns::Batch;
use crate::fault::{Answer, UNKNOWN_STATEMENT_ID};
use crate::params;
use crate::pool::{Lease, Request};
use crate::reply::{Next, Start};
use crate::session::Session;
use crate::wall::{Clearance, clear_read, into_refused};

const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 1 << 20;

impl Request {
    pub(crate) fn read(&self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let call = &self.call;
        let clearance = clear_read(&statement.sql)?;
        let params = params::encode(self, &statement.params)?;
        // The run is sent before the statement's id is known, which saves a round trip. The session has no other
        // statement, so a wrong guess runs nothing.
        let is_sent_ahead = clearance == Clearance::Run;
        let (mut lease, prepared) = self.begin(limit, |session| {
            let id = session.send_prepare(&statement.sql);
            if is_sent_ahead {
                session.execute(id, &params);
            }
            session.prepared(call)
        })?;
        let started = lease.run(|session| {
            let prepared = match prepared {
                Ok(prepared) => prepared,
                Err(fault) if is_sent_ahead => return session.wire.done(call).map(|_| Err(fault)),
                Err(fault) => return Ok(Err(fault)),
            };
            confirm_parameter_count(prepared.num_params().into(), statement)?;
            if is_sent_ahead {
                match session.wire.start(call)? {
                    Err(fault) if fault.number == UNKNOWN_STATEMENT_ID => {}
                    started => return Ok(started),
                }
            } else if prepared.num_columns() == 0 {
                return Err(into_refused());
            }
            session.execute(prepared.statement_id(), &params);
            session.wire.start(call)
        })?;
        let Ok(Start::Rows(columns)) = started else {
            lease.give_back();
            return Err(started.map_or_else(Into::into, |_| into_refused()));
        };
        let left = limit.map_or(usize::MAX, |limit| limit as usize);
        Ok(Box::new(Streamed { lease, call: call.clone(), columns, left, has_ended: false }))
    }

    /// The whole result of a query of our own.
    pub(crate) fn ask(&self, sql: &str) -> Result<Grid> {
        Grid::collect(self.read(&Statement { sql: sql.into(), params: Vec::new() }, None)?)
    }
}

/// Dropped before its end, its lease stops the query.
struct Streamed {
    lease: Lease,
    call: Call,
    columns: Vec<Column>,
    /// How many more rows will be taken.
    left: usize,
    has_ended: bool,
}

impl Rows for Streamed {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        if self.has_ended {
            return Ok(None);
        }
        let mut batch = Batch::new(&self.columns);
        // One more, so that a result which the server cut at the limit is read to its end.
        let most = self.left.saturating_add(1).min(BATCH_ROWS);
        let outcome = self.lease.run(|session| fill(&mut batch, most, session, &self.call))?;
        if !matches!(outcome, Ok(false)) {
            self.lease.give_back();
        }
        self.has_ended = outcome?;
        self.left = self.left.saturating_sub(batch.rows);
        batch.finish().map(Some)
    }
}

/// Says whether the result has ended.
fn fill(batch: &mut Batch<'_>, most: usize, session: &mut Session, call: &Call) -> Result<Answer<bool>> {
    call.check()?;
    while batch.rows < most && batch.bytes < BATCH_BYTES {
        match session.wire.next(call)? {
            Ok(Next::Row(row)) => batch.push(row)?,
            Ok(Next::End(_)) => return Ok(Ok(true)),
            Err(fault) => return Ok(Err(fault)),
        }
    }
    Ok(Ok(false))
}
