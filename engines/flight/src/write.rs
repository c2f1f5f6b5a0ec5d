//! One statement that changes something, by whichever call the server takes it.

use arrow_array::RecordBatch;
use arrow_flight::sql::{CommandPreparedStatementUpdate, CommandStatementUpdate};
use arrow_select::concat::concat_batches;
use sqlmoat_catalog::Grid;
use sqlmoat_contract::ipc;
use sqlmoat_contract::types::{Dialect, Statement, Written};
use sqlmoat_sql::{Tokens, guard, is_in};

use crate::fault::Outcome;
use crate::params::{Prepared, explain};
use crate::pool::Lease;
use crate::query::{Planned, Query};
use crate::results::Results;
use crate::session::row_count;

pub(crate) async fn write(lease: &mut Lease, statement: &Statement, limit: u32) -> Outcome<Written> {
    let dialect = lease.session.server.traits.dialect;
    // These servers lack the update call, or answer it and do nothing.
    if matches!(dialect, Dialect::Datafusion | Dialect::Spark) {
        return through_query(lease, statement, limit).await;
    }
    // The update call gives no rows, and GizmoSQL takes their first cell for the count.
    let tokens = Tokens::of_any_length(&statement.sql, dialect.facts())?;
    let returns = tokens.level_from(0).any(|at| tokens.word(at) == "returning" && !tokens.is_label(at));
    let verb = guard::main_word(&tokens);
    if returns || verb == "explain" || is_in(dialect.facts().statements.reads, verb) {
        let planned = Planned::new(lease, statement).await?;
        let (count, returned) = lease.see_through(keep_first(planned, limit as usize)).await?;
        return Ok(Written { affected: (returns && verb != "explain").then_some(count), returned });
    }
    let link = lease.session.link.clone();
    let reply = if statement.params.is_empty() {
        let command = CommandStatementUpdate { query: statement.sql.clone(), transaction_id: None };
        lease.see_through(async move { link.put(&command, None).await }).await?
    } else {
        let prepared = Prepared::new(&lease.session, statement).await?;
        let command = CommandPreparedStatementUpdate { prepared_statement_handle: prepared.handle.clone() };
        lease.see_through(async move { link.put(&command, prepared.values()).await.map_err(explain) }).await?
    };
    Ok(Written { affected: row_count(reply), returned: None })
}

/// Reads to the end. Gives the number of rows, and the first of them.
async fn keep_first(planned: Planned, limit: usize) -> Outcome<(u64, Option<Vec<u8>>)> {
    let Planned { link, info, prepared: _prepared } = planned;
    let mut results = Results::new(&link, info);
    let mut count = 0;
    let mut kept = Vec::<RecordBatch>::new();
    let mut bytes = 0;
    while let Some(batch) = results.next_as_sent().await? {
        if count < limit && bytes <= ipc::MAX_ROW_BYTES {
            let part = batch.slice(0, batch.num_rows().min(limit - count));
            bytes +=
                part.columns().iter().filter_map(|cells| cells.to_data().get_slice_memory_size().ok()).sum::<usize>();
            kept.push(part);
        }
        count += batch.num_rows();
    }
    // The write is done, so rows that cannot be shown must not turn the reply into an error.
    let whole = kept.first().and_then(|first| concat_batches(first.schema_ref(), &kept).ok());
    let encoded = whole.and_then(|batch| ipc::encode(&results.exact(batch).ok()?).ok());
    Ok((count as u64, encoded.filter(|bytes| bytes.len() <= ipc::MAX_ROW_BYTES)))
}

async fn through_query(lease: &mut Lease, statement: &Statement, limit: u32) -> Outcome<Written> {
    let mut query = Query::start(lease, statement).await?;
    let mut first = Grid::default();
    if let Some(batch) = query.first.take() {
        first.push(batch)?;
    }
    while query.results.next().await?.is_some() {}
    let Some(batch) = first.first() else { return Ok(Written { affected: None, returned: None }) };
    let names: Vec<_> = batch.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
    Ok(match names.as_slice() {
        ["count"] => Written { affected: first.rows().next().and_then(|row| row.name(0).parse().ok()), returned: None },
        [] | ["value"] => Written { affected: None, returned: None },
        _ => Written {
            affected: None,
            returned: Some(ipc::encode(&batch.slice(0, batch.num_rows().min(limit as usize)))?),
        },
    })
}
