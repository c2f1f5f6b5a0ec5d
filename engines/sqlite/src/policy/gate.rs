//! A virtual table that yields a protected table's permitted rows, from a query of our own.
//!
//! The agent's expressions run outside it, so none ever meets a hidden row, and SQLite's planner
//! sees neither the real indexes nor their statistics.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::hash::RandomState;
use std::sync::Arc;

use rusqlite::vtab::{IndexInfo, Module, VTab, VTabConfig, VTabConnection};
use rusqlite::{Connection as Db, Result, ffi};

use super::cursor::Cursor;
use super::path::Path;
use super::protected::Protected;
use super::quote;

/// Returns the query that reads it.
pub(super) fn register(db: &Db, table: &Arc<Protected>) -> Result<String> {
    const MODULE: Module<Gate> = Module::eponymous_only_module();
    let name = format!("sqlmoat_{}", table.name);
    db.create_module(name.as_str(), &MODULE, Some(table.clone()))?;
    Ok(format!("SELECT * FROM main.{}", quote(&name)))
}

#[repr(C)]
pub(super) struct Gate {
    base: ffi::sqlite3_vtab,
    pub(super) db: Db,
    pub(super) table: Arc<Protected>,
    pub(super) subquery_trial: Option<String>,
    /// Set while the filter runs, which must not come back here.
    pub(super) stepping: Cell<bool>,
    pub(super) key_hasher: RandomState,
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
        let gate = Self {
            base: Default::default(),
            db,
            subquery_trial: table.subquery_trial(),
            table,
            stepping: false.into(),
            key_hasher: RandomState::new(),
        };
        Ok((declaration.into(), gate))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        Path::choose(&self.table, info).map(|()| true)
    }

    fn open(&self) -> Result<Cursor<'_>> {
        Cursor::open(self)
    }
}
