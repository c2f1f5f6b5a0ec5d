//! Which statements are sure to stop when they are told.
//!
//! SQLite looks for an interrupt only where a loop goes round, and never inside a function or a virtual table.
//! So a statement is quick if its program is short, its values are small, and each function in it is known to take
//! time in proportion to its arguments. It is then never more than a fraction of a second from its next look.

use std::ffi::{CStr, c_int};

use rusqlite::limits::Limit;
use rusqlite::{Statement as Compiled, ffi};
use sqlmoat_contract::types::{Error, Statement};
use sqlmoat_sql::is_in;

use crate::failure::{Result, translate};
use crate::session::Session;
use crate::{policy, statement};

const MAX_SQL_BYTES: usize = 16 << 10;
const MAX_COMPILER_BYTES: isize = 512 << 10;
/// For a look at the catalog, which compiles views.
const MAX_CATALOG_BYTES: isize = 4 << 20;
const MAX_VALUE_BYTES: i32 = 64 << 10;
const MAX_INSTRUCTIONS: i32 = 1000;

/// A match costs the pattern's length times the text's, so it counts as that many instructions.
const MAX_PATTERN_BYTES: i32 = 64;
const MATCHES: &str = "glob like";

const LINEAR_FUNCTIONS: &str = "abs avg ceil ceiling coalesce count cume_dist current_date current_time current_timestamp \
    date datetime dense_rank exp first_value floor group_concat hex if ifnull iif julianday lag last_value lead length ln log \
    log10 log2 lower max min mod nth_value ntile nullif octet_length percent_rank pow power random rank round row_number \
    sign sqrt strftime string_agg substr substring sum time total typeof unixepoch upper";

/// For work that must be done again where it can be killed.
pub(crate) fn declined() -> Error {
    Error::TooLarge("the statement may not stop in time".into())
}

/// Which functions may be compiled. The planner itself calls those whose arguments are constant.
#[derive(Clone, Copy, Default)]
pub(crate) enum Functions {
    #[default]
    All,
    Quick,
    /// SQLite knows a view's columns before it comes to these, so a look at the catalog loses nothing.
    NoneInViews,
}

impl Functions {
    pub(crate) fn admit(self, name: &str, view: Option<&str>) -> bool {
        match self {
            Self::All => true,
            Self::Quick => is_quick_function(name),
            Self::NoneInViews => view.is_none(),
        }
    }
}

fn is_quick_function(name: &str) -> bool {
    is_in(LINEAR_FUNCTIONS, name) || is_in(MATCHES, name) || policy::is_own_function(name)
}

/// As [`statement::prepare`], for a quick statement. It fails later if it meets a large value.
pub(crate) fn prepare<'s>(session: &'s Session, statement: &Statement) -> Result<Compiled<'s>> {
    if statement.sql.len() > MAX_SQL_BYTES {
        return Err(declined().into());
    }
    let limit = |limit, value| session.db().set_limit(limit, value).map_err(translate);
    limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
    limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
    let compiled = bounded(session, MAX_COMPILER_BYTES, Functions::Quick, || {
        let compiled = statement::prepare(session, statement)?;
        if compiled.is_explain() > 0 || has_quick_program(session) { Ok(compiled) } else { Err(declined().into()) }
    });
    // If the schema changed before the first step, SQLite would compile another program and run it unseen.
    if session.db().is_autocommit() {
        limit(Limit::SQLITE_LIMIT_SQL_LENGTH, 0)?;
    }
    compiled
}

/// For queries of our own that compile views, which the agent may have written. Under a policy it cannot have.
pub(crate) fn look_up<T>(session: &Session, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let functions = if session.survey().is_some() { Functions::All } else { Functions::NoneInViews };
    let outcome = bounded(session, MAX_CATALOG_BYTES, functions, work);
    session.wall().state().refusal = None;
    outcome
}

/// Whether the connection has the limits of a quick statement now.
pub(crate) fn is_limited(db: &rusqlite::Connection) -> bool {
    db.limit(Limit::SQLITE_LIMIT_LENGTH).is_ok_and(|bytes| bytes == MAX_VALUE_BYTES)
}

fn bounded<T>(session: &Session, bytes: isize, functions: Functions, work: impl FnOnce() -> Result<T>) -> Result<T> {
    session.wall().state().functions = functions;
    let outcome = session.within(bytes, work);
    session.wall().state().functions = Functions::All;
    outcome
}

/// Reads the program of the statement that was just compiled. Only that shows a generated column's functions,
/// and every virtual table.
fn has_quick_program(session: &Session) -> bool {
    const OPCODE: c_int = 1;
    const OPERAND: c_int = 5;
    // SAFETY: the connection is open, and this thread's. Its newest statement is alive until the caller drops it,
    // and each text is used before the next step.
    unsafe {
        let newest = ffi::sqlite3_next_stmt(session.db().handle(), std::ptr::null_mut());
        let text = |text: *const u8| if text.is_null() { None } else { CStr::from_ptr(text.cast()).to_str().ok() };
        // A virtual table may have compiled statements of its own meanwhile.
        let is_wanted =
            text(ffi::sqlite3_sql(newest).cast()).is_some_and(|sql| session.wall().state().compiled.starts_with(sql));
        if !is_wanted || ffi::sqlite3_stmt_explain(newest, 1) != ffi::SQLITE_OK {
            return false;
        }
        let column = |column| text(ffi::sqlite3_column_text(newest, column)).unwrap_or_default();
        let mut total = 0;
        while total <= MAX_INSTRUCTIONS && ffi::sqlite3_step(newest) == ffi::SQLITE_ROW {
            total += cost(column(OPCODE), || column(OPERAND)).unwrap_or(MAX_INSTRUCTIONS + 1);
        }
        let was_read = ffi::sqlite3_reset(newest) == ffi::SQLITE_OK;
        ffi::sqlite3_stmt_explain(newest, 0) == ffi::SQLITE_OK && was_read && total <= MAX_INSTRUCTIONS
    }
}

/// None for an instruction that can run for any length of time.
fn cost<'a>(opcode: &str, operand: impl FnOnce() -> &'a str) -> Option<i32> {
    match opcode {
        "Function" | "PureFunc" | "AggStep" | "AggStep1" | "AggInverse" | "AggValue" | "AggFinal" => {
            let (name, _) = operand().split_once('(')?;
            is_quick_function(name).then(|| if is_in(MATCHES, name) { MAX_PATTERN_BYTES } else { 1 })
        }
        // No virtual table is read but through a filter.
        "VFilter" => policy::is_gate_path(operand()).then_some(1),
        "VBegin" | "VCheck" | "VCreate" | "VDestroy" | "VRename" | "VUpdate" => None,
        "Clear" | "Destroy" | "IntegrityCk" | "LoadAnalysis" | "ParseSchema" | "SqlExec" | "Vacuum" => None,
        _ => Some(1),
    }
}
