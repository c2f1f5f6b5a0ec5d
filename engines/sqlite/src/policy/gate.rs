//! A virtual table that yields a protected table's permitted rows, from a query of our own.
//!
//! The agent's expressions run outside it, so none ever meets a hidden row, and SQLite's planner
//! sees neither the real indexes nor their statistics.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, CString, c_int};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::types::{Null, ValueRef};
use rusqlite::vtab::{Context, Filters, IndexInfo, Module, VTab, VTabConfig, VTabConnection, VTabCursor};
use rusqlite::{CachedStatement, Connection as Db, Error, ErrorCode, Result, Row, Rows, ffi};
use self_cell::{MutBorrow, self_cell};

use super::path::Path;
use super::protected::Protected;
use super::quote;
use crate::failure::LONG_PATTERN;
use crate::quick;

/// Returns the query that reads it.
pub(super) fn register(db: &Db, table: &Arc<Protected>) -> Result<String> {
    const MODULE: Module<Gate> = Module::eponymous_only_module();
    let name = format!("sqlmoat_{}", table.name);
    db.create_module(name.as_str(), &MODULE, Some(table.clone()))?;
    Ok(format!("SELECT * FROM main.{}", quote(&name)))
}

#[repr(C)]
struct Gate {
    base: ffi::sqlite3_vtab,
    db: Db,
    table: Arc<Protected>,
    /// Set while the filter runs, which must not come back here.
    stepping: Cell<bool>,
    key_hasher: RandomState,
}

// SAFETY: it moves between threads only with the connection that owns it.
unsafe impl Send for Gate {}

// SAFETY: the struct is `repr(C)` and starts with the base.
unsafe impl VTab for Gate {
    type Aux = Arc<Protected>;
    type Cursor<'a> = Cursor<'a>;

    fn connect(
        db: &mut VTabConnection,
        table: Option<&Self::Aux>,
        _module: &str,
        _database: &str,
        _name: &str,
        _arguments: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        let table = table.expect("register gives it").clone();
        db.config(VTabConfig::Innocuous)?;
        let columns: Vec<_> = (table.shown.iter())
            .map(|shown| format!("{} {} COLLATE {}", quote(&shown.name), shown.affinity, quote(&shown.collation)))
            .collect();
        let declaration = CString::new(format!("CREATE TABLE x({})", columns.join(", ")))?;
        // SAFETY: SQLite disconnects a virtual table before it closes the connection.
        let db = unsafe { Db::from_handle(db.handle()) }?;
        let gate = Self { base: Default::default(), db, table, stepping: false.into(), key_hasher: RandomState::new() };
        Ok((declaration.into(), gate))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        Path::choose(&self.table, info).map(|()| true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        Ok(Cursor { base: Default::default(), gate: self, scan: None })
    }
}

self_cell!(
    struct Running<'db> {
        owner: MutBorrow<CachedStatement<'db>>,
        #[covariant]
        dependent: Rows,
    }
);

#[repr(C)]
struct Cursor<'a> {
    base: ffi::sqlite3_vtab_cursor,
    gate: &'a Gate,
    scan: Option<(Path, Running<'a>)>,
}

impl Cursor<'_> {
    fn current(&self) -> Option<(&Path, &Row<'_>)> {
        let (path, running) = self.scan.as_ref()?;
        Some((path, running.borrow_dependent().get()?))
    }

    /// SQLite's message may quote a hidden row or the filter. Only the bare code of a lack of time or resources passes.
    fn conceal(&self, error: Error) -> Error {
        use ErrorCode::*;
        match error.sqlite_error() {
            Some(cause)
                if matches!(
                    cause.code,
                    OperationInterrupted | DatabaseBusy | OutOfMemory | SystemIoFailure | DiskFull
                ) =>
            {
                Error::SqliteFailure(*cause, None)
            }
            // The filter must not fail for good by limits that only a quick statement has.
            Some(cause)
                if (cause.code == TooBig || error.to_string() == LONG_PATTERN) && quick::is_limited(&self.gate.db) =>
            {
                Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_TOOBIG), None)
            }
            _ => self.filter_failed("failed"),
        }
    }

    fn filter_failed(&self, how: &str) -> Error {
        Error::ModuleError(format!("the row filter of {} {how}", self.gate.table.name))
    }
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

        let mut statement = self.gate.db.prepare_cached(&path.sql(table)).map_err(|error| self.conceal(error))?;
        for (slot, value) in arguments.iter().take(path.bounds.len()).enumerate() {
            statement.raw_bind_parameter(slot + 1, value)?;
        }
        self.scan =
            Some((path, Running::new(MutBorrow::new(statement), |statement| statement.borrow_mut().raw_query())));
        self.next()
    }

    fn next(&mut self) -> Result<()> {
        if self.gate.stepping.replace(true) {
            return Err(self.filter_failed("reads that table"));
        }
        let outcome = self.scan.as_mut().map_or(Ok(()), |(_, scan)| scan.with_dependent_mut(|_, rows| rows.advance()));
        self.gate.stepping.set(false);
        outcome.map_err(|error| self.conceal(error))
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
