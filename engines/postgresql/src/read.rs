//! A read, whose rows are taken from the socket only as fast as they are wanted.

use std::sync::Arc;

use arrow_array::RecordBatch;
use sqlmoat_contract::types::{Error, Statement};
use sqlmoat_contract::{Result, Rows};

use crate::prepare::{Attempt, Described};
use crate::protocol::{tag, unexpected};
use crate::results::{Cells, Type, max_row_bytes};
use crate::transaction::{Mode, Request, Transaction};
use crate::wall::{QUERIES, Wall, first_word};

/// A batch ends with the row that takes it past this.
const BATCH_BYTES: usize = 1 << 20;

pub(crate) struct Reading {
    /// None once the last row has been read.
    transaction: Option<Transaction>,
    request: Request,
    columns: Vec<Described>,
    /// Found for the first batch.
    types: Option<Vec<Arc<Type>>>,
    is_whole: bool,
    first: Option<RecordBatch>,
}

pub(crate) fn start(request: &Request, statement: &Statement, limit: Option<u32>, wall: &Wall) -> Result<Reading> {
    let mut attempt = Attempt::new(statement)?;
    let is_query = QUERIES.contains(&first_word(&statement.sql).as_str());
    attempt.outer_limit = if is_query { limit } else { None };
    let (mut transaction, columns) = attempt.prepare(request, Mode::Read, wall, |outbox, attempt| {
        let portal_limit = if attempt.outer_limit.is_none() { limit } else { None };
        outbox.execute(&attempt.values, portal_limit)?;
        request.queue_identity_check(outbox)
    })?;
    if columns.is_empty() {
        return Err(Error::NotARead("only one statement that reads can run here".into()));
    }
    transaction.step(|wire, call| {
        wire.max_row_bytes = max_row_bytes(&columns);
        wire.expect(tag::BIND_COMPLETE, call).map(drop)
    })?;
    let transaction = Some(transaction);
    let request = request.clone();
    let mut reading = Reading { transaction, request, columns, types: None, is_whole: limit.is_none(), first: None };
    // An error in the first rows is then the statement's, to which the guest adds its advice.
    reading.first = reading.fetch()?;
    Ok(reading)
}

impl Rows for Reading {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        match self.first.take() {
            Some(first) => Ok(Some(first)),
            None => self.fetch(),
        }
    }
}

impl Reading {
    fn fetch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(mut transaction) = self.transaction.take() else { return Ok(None) };
        let mut cells = Cells::new(self.columns.len());
        let has_more = transaction.step(|wire, call| {
            while cells.bytes() < BATCH_BYTES {
                match wire.next(call)? {
                    (tag::DATA_ROW, row) => cells.push(row)?,
                    (tag::COMMAND_COMPLETE | tag::PORTAL_SUSPENDED, _) => return Ok(false),
                    _ => return Err(unexpected().into()),
                }
            }
            wire.shrink();
            Ok(true)
        })?;
        if has_more {
            self.transaction = Some(transaction);
        } else {
            transaction.confirm_identity()?;
            transaction.ready()?;
            // The question about types can then use the same connection.
            drop(transaction);
        }
        let types = match &mut self.types {
            Some(_) if cells.is_empty() => return Ok(None),
            Some(types) => types,
            // A whole result may be put in order, which takes an enum's labels as they are now.
            unknown => {
                let ask = |sql: &str, oids: &str| self.request.ask(sql, &[oids]);
                unknown.insert(self.request.shared.types.of(&self.columns, self.is_whole, ask)?)
            }
        };
        cells.into_batch(&self.columns, types).map(Some)
    }
}
