//! What the server itself says of a statement, and of the state of its catalog.

use sqlmoat_contract::types::{Scope, Statement, TableName};
use sqlmoat_contract::{Account, Result};

use crate::prepare::Attempt;
use crate::protocol::{Outbox, unexpected};
use crate::transaction::{Mode, Request};
use crate::wall::{ROW_WRITES, Wall, first_word};

/// Parsing locks each relation that a statement names, and those behind its views. This query reads no table, so it
/// adds no lock: its names come from the server's caches. 1259 is `pg_class`.
const LOCKED: &str = "SELECT DISTINCT pg_catalog.current_database(), o.object_names[1], o.object_names[2]
    FROM pg_catalog.pg_lock_status() l, pg_catalog.pg_identify_object_as_address(1259, l.relation, 0) o
    WHERE l.pid = pg_catalog.pg_backend_pid() AND l.locktype = 'relation' AND o.type <> 'index' ORDER BY 2, 3";

/// Every commit changes the snapshot. A standby's snapshot leaves out the transactions that are running, so there the
/// place in the log tells. The start time tells one server, or one restored copy, from another.
const STAMP: &str = "SELECT pg_catalog.txid_current_snapshot(), pg_catalog.pg_last_wal_replay_lsn(),
    pg_catalog.pg_postmaster_start_time(), pg_catalog.current_database(), current_user, pg_catalog.current_schemas(true)";

/// The statement is parsed, and never planned or run.
pub(crate) fn of(request: &Request, statement: &Statement) -> Result<Account> {
    // The server looks into other kinds of statement only when it runs them, so their account would be empty.
    if !ROW_WRITES.contains(&first_word(&statement.sql).as_str()) {
        Wall::around(&statement.sql, Mode::Read, &request.shared.settings)?;
    }
    let locked = |outbox: &mut Outbox, _: &Attempt<'_>| outbox.run(LOCKED, &[]);
    let (mut transaction, _) = Attempt::new(statement)?.prepare(request, Mode::Read, &Wall::NONE, locked)?;
    let table = |row: Vec<String>| {
        let [catalog, schema, name] = row.try_into().map_err(|_| unexpected())?;
        Ok(TableName { scope: Scope { catalog: Some(catalog), schema: Some(schema) }, name })
    };
    let tables = transaction.last_rows()?.into_iter().map(table).collect::<Result<_>>()?;
    Ok(Account { tables, ..Account::default() })
}

pub(crate) fn stamp(request: &Request) -> Result<String> {
    Ok(format!("{:?}", request.ask(STAMP, &[])?))
}
