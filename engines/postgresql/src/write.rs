//! A write. It is sent once, and `COMMIT` follows only when all else has succeeded.

use sqlmoat_contract::types::{Statement, Written};
use sqlmoat_contract::{Finish, Result, ipc};

use crate::prepare::{Attempt, Described};
use crate::protocol::{Outbox, tag, unexpected};
use crate::results::{Cells, max_row_bytes};
use crate::transaction::{Mode, Request, Transaction};
use crate::wall::Wall;

pub(crate) fn run(request: &Request, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
    let wall = Wall::around(&statement.sql, Mode::Write, &request.shared.settings)?;
    let mut attempt = Attempt::new(statement)?;
    let (mut transaction, columns) = attempt.prepare(request, Mode::Write, &wall, |_, _| Ok(()))?;
    transaction.ready()?;

    let mut outbox = Outbox::default();
    outbox.execute(&attempt.values, None)?;
    // A deferred constraint fails a dry run as it would the write.
    outbox.run("SET CONSTRAINTS ALL IMMEDIATE", &[])?;
    request.queue_identity_check(&mut outbox)?;
    outbox.sync();
    transaction.send(&outbox)?;
    let (affected, cells) = outcome(&mut transaction, &columns, limit)?;
    transaction.step(|wire, call| wire.rows(call))?;
    transaction.confirm_identity()?;
    transaction.ready()?;

    let returned = if columns.is_empty() { None } else { Some(returned(&mut transaction, &columns, cells)?) };
    if finish.commits(affected)? {
        transaction.commit()?;
        request.shared.types.forget();
    }
    Ok(Written { affected, returned })
}

/// How many rows were changed, and the first that were returned.
fn outcome(transaction: &mut Transaction, columns: &[Described], limit: u32) -> Result<(Option<u64>, Cells)> {
    let mut cells = Cells::new(columns.len());
    transaction.step(|wire, call| {
        wire.max_row_bytes = max_row_bytes(columns);
        wire.expect(tag::BIND_COMPLETE, call)?;
        loop {
            match wire.next(call)? {
                (tag::DATA_ROW, _) if cells.rows() >= limit as usize => {}
                (tag::DATA_ROW, row) if cells.bytes() + row.0.len() <= max_row_bytes(columns) => cells.push(row)?,
                (tag::DATA_ROW, _) => return Err(ipc::row_too_large().into()),
                // Such as `INSERT 0 3`, or `CREATE TABLE` with no count.
                (tag::COMMAND_COMPLETE, mut body) => {
                    return Ok((body.text()?.rsplit(' ').next().and_then(|count| count.parse().ok()), cells));
                }
                _ => return Err(unexpected().into()),
            }
        }
    })
}

fn returned(transaction: &mut Transaction, columns: &[Described], cells: Cells) -> Result<Vec<u8>> {
    let shared = transaction.request.shared.clone();
    let types = shared.types.of(columns, false, |sql, oids| {
        let mut outbox = Outbox::default();
        outbox.run(sql, &[oids])?;
        outbox.sync();
        transaction.send(&outbox)?;
        transaction.last_rows()
    })?;
    let bytes = ipc::encode(&cells.into_batch(columns, &types)?)?;
    if bytes.len() > ipc::MAX_ROW_BYTES { Err(ipc::row_too_large()) } else { Ok(bytes) }
}
