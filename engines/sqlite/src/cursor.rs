//! A read in progress.

use arrow_array::RecordBatch;
use rusqlite::Statement as Compiled;
use self_cell::{MutBorrow, self_cell};
use sqlmoat_contract::types::{Error, Statement};
use sqlmoat_contract::{Result, Rows};

use crate::batch::BatchReader;
use crate::failure::{self, Failure};
use crate::pool::Lease;
use crate::statement::Prepare;
use crate::wall::READS_ONLY;

self_cell!(
    struct Prepared {
        owner: Lease,
        #[not_covariant]
        dependent: Compiled,
    }
);

type Stepping<'a> = (&'a Lease, rusqlite::Rows<'a>);

self_cell!(
    struct Running {
        owner: MutBorrow<Prepared>,
        #[not_covariant]
        dependent: Stepping,
    }
);

// SAFETY: a SQLite connection may move between threads, and everything that borrows this one moves with it.
unsafe impl Send for Running {}

pub(crate) struct Cursor {
    /// Dropped after the last row, which ends the read transaction.
    running: Option<Running>,
    reader: BatchReader,
    first: Option<RecordBatch>,
    notes: Vec<String>,
}

impl Cursor {
    /// Reads the first batch at once, since that is when a lock can be in the way.
    pub(crate) fn start(
        lease: Lease,
        prepare: Prepare,
        statement: &Statement,
        limit: Option<u32>,
    ) -> failure::Result<Self> {
        let prepared = Prepared::try_new(lease, |lease| {
            let compiled = prepare(lease, statement)?;
            let reads = compiled.readonly() || lease.wall().state().asked_journal_mode;
            if reads { Ok(compiled) } else { Err(Failure::from(Error::NotARead(READS_ONLY.into()))) }
        })?;
        let lease = prepared.borrow_owner();
        let notes = lease.survey().map_or_else(Vec::new, |survey| survey.notes(&lease.wall().state().read));
        let running = Running::new(MutBorrow::new(prepared), |prepared| {
            prepared.borrow_mut().with_dependent_mut(|lease, compiled| (lease, compiled.raw_query()))
        });
        let mut cursor = Self { running: Some(running), reader: BatchReader::new(limit), first: None, notes };
        cursor.first = cursor.step()?;
        Ok(cursor)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.running.is_none()
    }

    fn step(&mut self) -> failure::Result<Option<RecordBatch>> {
        let Some(mut running) = self.running.take() else { return Ok(None) };
        let batch = running.with_dependent_mut(|_, (lease, rows)| {
            // A change would also be the real cause of an error.
            let batch = self.reader.read(lease, rows);
            lease.confirm_consistent().and(lease.confirm_collations()).and(batch)
        })?;
        if !self.reader.finished() {
            self.running = Some(running);
        }
        Ok(Some(batch))
    }
}

impl Rows for Cursor {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        match self.first.take() {
            Some(first) => Ok(Some(first)),
            None => Ok(self.step()?),
        }
    }

    fn notes(&mut self) -> Vec<String> {
        self.notes.clone()
    }
}
