//! Steps through the permitted rows of a gate's table.
//!
//! A row on which the filter fails is not permitted. If it failed the query instead, `WHERE salary > N` would tell by
//! its failure what that row's salary is.

use std::ffi::{CStr, c_int};
use std::hash::BuildHasher;

use fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::types::{Null, ValueRef};
use rusqlite::vtab::{Context, Filters, VTabCursor};
use rusqlite::{CachedStatement, Error, ErrorCode, Result, Row, Rows, ffi};
use self_cell::{MutBorrow, self_cell};

use super::gate::Gate;
use super::path::Path;
use crate::failure::LONG_PATTERN;
use crate::quick;

self_cell!(
    struct Running<'db> {
        owner: MutBorrow<CachedStatement<'db>>,
        #[covariant]
        dependent: Rows,
    }
);

impl<'db> Running<'db> {
    fn start<'v>(gate: &'db Gate, sql: &str, values: impl Iterator<Item = ValueRef<'v>>) -> Result<Self> {
        let mut statement = gate.db.prepare_cached(sql)?;
        for (slot, value) in values.enumerate() {
            statement.raw_bind_parameter(slot + 1, value)?;
        }
        Ok(Self::new(MutBorrow::new(statement), |statement| statement.borrow_mut().raw_query()))
    }

    fn advance(&mut self) -> Result<()> {
        self.with_dependent_mut(|_, rows| rows.advance())
    }

    fn row(&self) -> Option<&Row<'_>> {
        self.borrow_dependent().get()
    }
}

/// A value that a search is bounded by. Unlike rusqlite's own, it keeps text that is not UTF-8.
enum Bound {
    Null,
    Integer(i64),
    Real(f64),
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

impl Bound {
    fn of(value: ValueRef<'_>) -> Self {
        match value {
            ValueRef::Null => Self::Null,
            ValueRef::Integer(number) => Self::Integer(number),
            ValueRef::Real(number) => Self::Real(number),
            ValueRef::Text(bytes) => Self::Text(bytes.into()),
            ValueRef::Blob(bytes) => Self::Blob(bytes.into()),
        }
    }

    fn value(&self) -> ValueRef<'_> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Real(number) => ValueRef::Real(*number),
            Self::Text(bytes) => ValueRef::Text(bytes),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }
}

/// One search of the table.
struct Scan<'a> {
    gate: &'a Gate,
    path: Path,
    bounds: Vec<Bound>,
    /// The query whose current row is the scan's.
    rows: Running<'a>,
    /// How many rows have been given.
    given: usize,
    /// Once the search has failed, it goes on by the keys of all rows, and tries the filter on each row by itself.
    keys: Option<Running<'a>>,
}

impl<'a> Scan<'a> {
    fn start(gate: &'a Gate, path: Path, bounds: Vec<Bound>) -> Result<Self> {
        let rows = Running::start(gate, &path.sql(&gate.table), bounds.iter().map(Bound::value))?;
        Ok(Self { gate, path, bounds, rows, given: 0, keys: None })
    }

    fn advance(&mut self) -> Result<()> {
        if self.keys.is_some() {
            return self.advance_by_key();
        }
        match self.rows.advance() {
            Err(error) if self.may_be_of_one_row(&error) => self.start_again_by_key(),
            outcome => {
                self.given += 1;
                outcome
            }
        }
    }

    /// The keys come in the same order as the rows did, so those that were given are passed over.
    fn start_again_by_key(&mut self) -> Result<()> {
        let sql = self.path.keys_sql(&self.gate.table);
        self.keys = Some(Running::start(self.gate, &sql, self.bounds.iter().map(Bound::value))?);
        for _ in 0..=self.given {
            self.advance_by_key()?;
        }
        Ok(())
    }

    fn advance_by_key(&mut self) -> Result<()> {
        let table = &self.gate.table;
        loop {
            let keys = self.keys.as_mut().ok_or(Error::InvalidQuery)?;
            keys.advance()?;
            let Some(row) = self.keys.as_ref().and_then(Running::row) else {
                // The last query by key has one row at most, so this ends it.
                return self.rows.advance();
            };
            let key = || (0..table.key.len()).map(|at| row.get_ref_unwrap(at));
            let mut verdict = Running::start(self.gate, &table.verdict_sql(), key())?;
            match verdict.advance() {
                Ok(()) if verdict.row().is_some() => {
                    self.rows = Running::start(self.gate, &self.path.row_sql(table), key())?;
                    return self.rows.advance();
                }
                Err(error) if !self.may_be_of_one_row(&error) => return Err(error),
                Ok(()) | Err(_) => {}
            }
        }
    }

    fn may_be_of_one_row(&self, error: &Error) -> bool {
        let is_of_every_row = error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation);
        self.gate.table.filter.is_some() && !is_of_every_row && lack(self.gate, error).is_none()
    }
}

/// An error that ends the query even when a filter meets it, such as a missing claim or a filter that reads itself.
/// It is known by its code, which no read has otherwise.
pub(super) fn of_every_row(message: String) -> Error {
    Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CONSTRAINT), Some(message))
}

/// The bare code of an error that comes from a lack of time or resources, or from a damaged file, and from no value.
fn lack(gate: &Gate, error: &Error) -> Option<ffi::Error> {
    use ErrorCode::*;
    let cause = error.sqlite_error()?;
    if matches!(
        cause.code,
        OperationInterrupted | DatabaseBusy | DatabaseCorrupt | OutOfMemory | SystemIoFailure | DiskFull
    ) {
        return Some(*cause);
    }
    // The filter must not fail for good by limits that only a quick statement has.
    let is_too_large = cause.code == TooBig || error.to_string() == LONG_PATTERN;
    (is_too_large && quick::is_limited(&gate.db)).then(|| ffi::Error::new(ffi::SQLITE_TOOBIG))
}

#[repr(C)]
pub(super) struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    gate: &'a Gate,
    scan: Option<Scan<'a>>,
}

impl<'a> Cursor<'a> {
    /// A subquery that fails would hide every row, and the table would pass for empty. So that fails each query.
    pub(super) fn open(gate: &'a Gate) -> Result<Self> {
        let cursor = Self { base: Default::default(), gate, scan: None };
        if let Some(trial) = &gate.subquery_trial {
            run_filter(gate, || Running::start(gate, trial, std::iter::empty())?.advance())?;
        }
        Ok(cursor)
    }

    fn current(&self) -> Option<(&Path, &Row<'_>)> {
        let scan = self.scan.as_ref()?;
        Some((&scan.path, scan.rows.row()?))
    }
}

/// Does work that runs the filter, which must not come back to its own table.
fn run_filter<T>(gate: &Gate, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let failed = || of_every_row(format!("the row filter of {} failed", gate.table.name));
    if gate.stepping.replace(true) {
        return Err(failed());
    }
    let outcome = work();
    gate.stepping.set(false);
    // SQLite's message may quote a hidden row or the filter.
    outcome.map_err(|error| match lack(gate, &error) {
        Some(cause) => Error::SqliteFailure(cause, None),
        None => failed(),
    })
}

// SAFETY: the struct is `repr(C)` and starts with the base.
unsafe impl VTabCursor for Cursor<'_> {
    fn filter(&mut self, _: c_int, path: Option<&CStr>, arguments: &Filters<'_>) -> Result<()> {
        // This returns the last statement to the cache.
        self.scan = None;
        let table = &self.gate.table;
        let mut path = path.and_then(|text| Path::parse(text.to_str().ok()?)).ok_or(Error::InvalidQuery)?;
        // Whether the text '01' equals the number 1 depends on where the number is from, which is not told here.
        let decidable = path.bounds.iter().zip(arguments.iter()).take_while(|(bound, value)| {
            path.is_on_numbers(table, **bound) || !matches!(value, ValueRef::Integer(_) | ValueRef::Real(_))
        });
        path.bounds.truncate(decidable.count());

        let bounds = arguments.iter().take(path.bounds.len()).map(Bound::of).collect();
        self.scan = Some(run_filter(self.gate, || Scan::start(self.gate, path, bounds))?);
        self.next()
    }

    fn next(&mut self) -> Result<()> {
        run_filter(self.gate, || self.scan.as_mut().map_or(Ok(()), Scan::advance))
    }

    fn eof(&self) -> bool {
        self.current().is_none()
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        match self.current() {
            Some((path, row)) if path.uses(column as usize) => {
                context.set_result(row.get_ref(path.position(column as usize))?)
            }
            _ => context.set_result(Null),
        }
    }

    /// SQLite uses this to see a row once, and the view above keeps it from the agent.
    fn rowid(&self) -> Result<i64> {
        let (_, row) = self.current().ok_or(Error::QueryReturnedNoRows)?;
        let end = row.as_ref().column_count();
        let key = (end - self.gate.table.key.len()..end).map(|at| row.get_ref(at)).collect::<Result<Vec<_>>>()?;
        Ok(match key[..] {
            [ValueRef::Integer(id)] => id,
            _ => self.gate.key_hasher.hash_one(format!("{key:?}")) as i64,
        })
    }
}
