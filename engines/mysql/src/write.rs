//! Runs one statement that changes something, in a transaction of its own.

use mysql_common::constants::StatusFlags;
use mysql_common::packets::Column;
use sqlmoat_contract::ipc::{self, MAX_ROW_BYTES};
use sqlmoat_contract::types::{Error, Statement, Written};
use sqlmoat_contract::{Call, Finish, Result, confirm_parameter_count};

use crate::columns::Batch;
use crate::fault::CANNOT_BE_PREPARED;
use crate::pool::Request;
use crate::reply::{Next, Start};
use crate::session::Session;
use crate::{dry_run, params, wall};

impl Request {
    pub(crate) fn write(&self, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        let call = &self.call;
        let params = params::encode(self, &statement.params)?;
        if finish.may_roll_back() {
            dry_run::check_text(self, &statement.sql)?;
        }
        let (mut lease, prepared) = self.begin(None, |session| {
            session.order("SET SESSION TRANSACTION READ WRITE");
            session.order("START TRANSACTION");
            session.prepare(&statement.sql, call)
        })?;
        // From here on nothing is tried again.
        let written = lease.run(|session| {
            match prepared {
                Ok(prepared) => {
                    confirm_parameter_count(prepared.num_params().into(), statement)?;
                    if finish.may_roll_back() {
                        dry_run::check_tables(session, &statement.sql, &params, call)?;
                    }
                    session.execute(prepared.statement_id(), &params);
                }
                // Such as CREATE TRIGGER. The server still takes only one statement.
                Err(fault) if fault.number == CANNOT_BE_PREPARED && params.is_empty() && !finish.may_roll_back() => {
                    session.wire.query(&statement.sql)
                }
                Err(fault) => return Err(fault.into()),
            }
            let can_be_undone = wall::changes_only_rows(&statement.sql);
            let written = outcome(session, limit, call).map_err(|error| in_doubt(error, !can_be_undone))?;
            call.check()?;
            let verdict = finish.commits(written.affected);
            let commits = verdict == Ok(true);
            session.wire.query(if commits { "COMMIT" } else { "ROLLBACK" });
            let ended = session.wire.done(call).map_err(|error| in_doubt(error, commits))??;
            if !commits && ended.warnings() > 0 {
                return Err(Error::Invalid("the server could not roll all of the dry run back; check the data".into()));
            }
            verdict.map(|_| written)
        })?;
        // Any other may have done what a reset does not undo, such as USE or SET ROLE.
        if wall::changes_only_rows(&statement.sql) {
            lease.give_back();
        }
        Ok(written)
    }
}

/// Says so if a write that got no answer may have been made.
fn in_doubt(error: Error, may_have_committed: bool) -> Error {
    match error {
        Error::Unavailable(_) | Error::Timeout | Error::Cancelled if may_have_committed => Error::Unavailable(format!(
            "{}, so the statement may still be running or have taken effect; check before you send it again",
            error.reason()
        )),
        error => error,
    }
}

/// A procedure may give several results, of which the first is kept.
fn outcome(session: &mut Session, limit: u32, call: &Call) -> Result<Written> {
    let mut first = None;
    loop {
        let (written, status) = match session.wire.start(call)?? {
            Start::Done(ok) => (Written { affected: Some(ok.affected_rows()), returned: None }, ok.status_flags()),
            Start::Rows(columns) => returned(session, &columns, limit, call)?,
        };
        let written = first.take().unwrap_or(written);
        if !status.contains(StatusFlags::SERVER_MORE_RESULTS_EXISTS) {
            return Ok(written);
        }
        first = Some(written);
    }
}

/// The rows of a `RETURNING` clause, of which there is one for each row that changed.
fn returned(session: &mut Session, columns: &[Column], limit: u32, call: &Call) -> Result<(Written, StatusFlags)> {
    let mut batch = Batch::new(columns);
    let mut count = 0;
    loop {
        call.check()?;
        match session.wire.next(call)?? {
            Next::Row(row) if count < limit.into() => batch.push(row)?,
            Next::Row(_) => {}
            Next::End(status) => {
                return Ok((Written { affected: Some(count), returned: Some(ipc::encode(&batch.finish()?)?) }, status));
            }
        }
        count += 1;
        if batch.bytes > MAX_ROW_BYTES {
            return Err(Error::TooLarge(format!("the rows returned pass {} MiB; return less", MAX_ROW_BYTES >> 20)));
        }
    }
}
