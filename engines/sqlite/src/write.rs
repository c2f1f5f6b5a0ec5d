//! Runs one write, on a connection and in a transaction that end with it.

use rusqlite::ffi;
use sqlmoat_contract::types::{Error, Statement, Written};
use sqlmoat_contract::{Call, Finish, ipc};

use crate::batch::BatchReader;
use crate::failure::Result;
use crate::location::Access;
use crate::pool::Pool;
use crate::session::{Session, wait_for_lock};
use crate::statement::Prepare;

/// Any early return closes the connection, which rolls the transaction back.
pub(crate) fn run(
    pool: &Pool,
    call: &Call,
    prepare: Prepare,
    statement: &Statement,
    finish: Finish,
    limit: u32,
) -> Result<Written> {
    let session = wait_for_lock(call, || {
        let session = Session::begin(pool.open(Access::Write)?, call)?;
        session.control_transaction("BEGIN IMMEDIATE")?;
        session.confirm_survey().map(|()| session)
    })?;
    let schema = schema_version(&session)?;
    let returned = {
        let mut prepared = prepare(&session, statement)?;
        let returns_rows = prepared.column_count() > 0;
        let mut rows = prepared.raw_query();
        let first = BatchReader::new(Some(limit)).read(&session, &mut rows)?;
        while rows.next().map_err(|error| session.explain(error))?.is_some() {}
        if returns_rows { Some(ipc::encode(&first)?) } else { None }
    };
    // SQLite counts no rows for DROP TABLE, which "0 rows" would make look harmless.
    let affected = (schema_version(&session)? == schema).then(|| session.db().changes());
    if finish.commits(affected)? {
        wait_for_lock(call, || session.control_transaction("COMMIT"))?;
    } else if breaks_deferred_keys(session.db()) {
        return Err(Error::Invalid("FOREIGN KEY constraint failed".into()).into());
    }
    Ok(Written { affected, returned })
}

fn schema_version(session: &Session) -> Result<i64> {
    session.own(|db| db.query_row("PRAGMA schema_version", [], |row| row.get(0)))
}

/// Whether a commit would fail, which a dry run must report too.
fn breaks_deferred_keys(db: &rusqlite::Connection) -> bool {
    let mut unresolved = 0;
    let mut unused = 0;
    // SAFETY: the handle is open while `db` is borrowed, and both pointers are to live integers.
    unsafe { ffi::sqlite3_db_status(db.handle(), ffi::SQLITE_DBSTATUS_DEFERRED_FKS, &mut unresolved, &mut unused, 0) };
    unresolved > 0
}
