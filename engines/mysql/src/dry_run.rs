//! Refuses a dry run that could not be rolled back.

use mysql_common::constants::SessionStateType;
use mysql_common::io::ParseBuf;
use mysql_common::packets::OkPacket;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use crate::fault::{CANNOT_EXPLAIN_VIEW, Fault};
use crate::mentions::{Known, Text};
use crate::pool::Request;
use crate::reply::Start;
use crate::session::Session;
use crate::wall;

fn refused(reason: &str) -> Error {
    Error::no_dry_run(&format!("{reason}; nothing was run. Preview the rows with a SELECT"))
}

/// What can be told before the server sees the statement.
pub(crate) fn check_text(request: &Request, sql: &str) -> Result<()> {
    if !wall::changes_only_rows(sql) {
        return Err(refused("MySQL and MariaDB can roll back only INSERT, UPDATE, DELETE and REPLACE"));
    }
    let known = Known::load(request)?;
    let text = Text::new(sql)?;
    let views = known.tables.iter().filter(|table| table.view && text.mentions(&table.name.name));
    let views = views.filter(|view| text.may_reach(&view.name, request)).map(|view| view.name.clone());
    let reach = known.through_views(views.collect(), request)?;
    // MariaDB runs a stored function even to explain a statement, so `check_tables` would come too late.
    match known.functions_in(&text).chain(&reach.functions).next() {
        Some(function) => Err(refused(&format!("the stored function {function} may do what cannot be rolled back"))),
        None => Ok(()),
    }
}

/// Explaining a statement locks every table that it could write, also through views and triggers that the account
/// cannot see. The server then reports what kinds of table the transaction has locked.
pub(crate) fn check_tables(session: &mut Session, sql: &str, params: &[u8], call: &Call) -> Result<()> {
    let unexplained = |fault: Fault| match fault.number {
        CANNOT_EXPLAIN_VIEW => refused("the account needs SHOW VIEW, and rights to a view's tables, to see into it"),
        // To explain a statement the server may read rows, and quote one that a policy hides.
        number => refused(&format!("the server cannot say which tables it writes (error {number})")),
    };
    session.order("SET SESSION session_track_transaction_info = 'STATE'");
    session.order("START TRANSACTION");
    let explain = session.prepare(&format!("EXPLAIN {sql}"), call)?.map_err(unexplained)?;
    session.execute(explain.statement_id(), params);
    if let Start::Rows(_) = session.wire.start(call)?.map_err(unexplained)? {
        session.wire.skip_rows(call)??;
    }
    // The report comes with the next OK packet, and from MariaDB only if the setting changes.
    session.wire.query("SET SESSION session_track_transaction_info = 'CHARACTERISTICS'");
    match transaction_state(&session.wire.done(call)??) {
        Some(state) if state.contains(&b'w') => Err(refused(
            "the statement, or a view or trigger behind it, writes a table with no transactions, such as a MyISAM one",
        )),
        Some(state) if state.contains(&b'W') => Ok(()),
        _ => Err(refused("the server does not confirm that it writes only tables with transactions")),
    }
}

/// Eight letters, among them `W` for a write to a table with transactions and `w` for one to any other.
fn transaction_state(ok: &OkPacket<'_>) -> Option<Vec<u8>> {
    let mut changes = ParseBuf(ok.session_state_info_ref()?);
    loop {
        let kind = changes.checked_eat_u8()?;
        let data = changes.checked_eat_lenenc_str()?;
        if kind == SessionStateType::SESSION_TRACK_TRANSACTION_STATE as u8 {
            return ParseBuf(data).checked_eat_lenenc_str().map(Vec::from);
        }
    }
}
