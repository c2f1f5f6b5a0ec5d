//! Runs SQL: SQLPad answers at once with a batch, which is polled until it ends.

use std::time::{Duration, Instant};

use serde_json::value::RawValue;
use serde_json::{Value, json};
use sqlmoat_contract::sqlpad_types::{Batch, Page};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use crate::api::{Api, Route, segment, unreadable};
use crate::{catalog, connections, items, text};

/// Between polls it waits a quarter of the time so far, within these bounds.
const PAUSES: [Duration; 2] = [Duration::from_millis(4), Duration::from_secs(1)];
/// The most of a result that crosses to the guest at once.
const MAX_PAGE_BYTES: usize = 4 << 20;

pub(crate) fn start(api: &Api, batch: &Batch) -> Result<Value> {
    let sql: Vec<_> = batch.statements.iter().map(|(sent, _)| sent.as_str()).collect();
    let connection = connections::find(api, Some(&batch.connection))?.id;
    let mut body = json!({"connectionId": connection, "batchText": sql.join(";")});
    for (key, value) in [("name", &batch.name), ("queryId", &batch.query)] {
        if let Some(value) = value {
            body[key] = value.as_str().into();
        }
    }
    api.send("POST", Route::Connection, "batches", &body)
}

pub(crate) fn has_ended(batch: &Value) -> bool {
    let runs = |item: &Value| ["queued", "started"].contains(&text(&item["status"]));
    // After an error SQLPad marks the later statements a moment after the batch.
    !runs(batch) && (batch["status"] != "error" || !items(&batch["statements"]).iter().any(runs))
}

pub(crate) fn wait(api: &Api, id: &str, patience: Duration) -> Result<Value> {
    let path = format!("batches/{}", segment(id)?);
    let began = Instant::now();
    loop {
        let next_poll = Instant::now() + (began.elapsed() / 4).clamp(PAUSES[0], PAUSES[1]);
        while let Some(left) = next_poll.min(began + patience).checked_duration_since(Instant::now()) {
            api.call.check()?;
            std::thread::sleep(left.min(Call::POLL_INTERVAL));
        }
        let batch = api.get(Route::Batch, &path)?;
        if has_ended(&batch) || began.elapsed() >= patience {
            return Ok(batch);
        }
    }
}

pub(crate) fn cancel(api: &Api, id: &str) -> Result<Value> {
    let connection = wait(api, id, Duration::ZERO)?["connectionId"].take();
    api.send(
        "PUT",
        Route::Connection,
        &format!("batches/{}/cancel", segment(id)?),
        &json!({"connectionId": connection}),
    )
}

/// Each row is left as text until it is needed.
pub(crate) fn rows(api: &Api, statement: &Value) -> Result<Vec<Box<RawValue>>> {
    if statement["rowCount"] == 0 {
        return Ok(Vec::new());
    }
    let path = format!("statements/{}/results", segment(text(&statement["id"]))?);
    serde_json::from_slice(&api.bytes("GET", Route::Batch, &path, &Value::Null)?).map_err(unreadable)
}

pub(crate) fn page(api: &Api, page: &Page, max_rows: u32) -> Result<Value> {
    let mut statement = api.get(Route::Batch, &format!("statements/{}", segment(&page.statement)?))?;
    if api.server.settings.only.is_some() {
        connections::find(api, wait(api, text(&statement["batchId"]), Duration::ZERO)?["connectionId"].as_str())?;
    }
    if statement["status"] != "finished" {
        return Err(Error::Refused(format!(
            "there are no results, since the statement's status is {}",
            statement["status"]
        )));
    }
    let rows = rows(api, &statement)?;
    let mut bytes = 0;
    let wanted = rows.iter().skip(page.offset as usize).take(page.limit.min(max_rows) as usize);
    let fitting = wanted.take_while(|row| {
        let before = bytes;
        bytes += row.get().len();
        before < MAX_PAGE_BYTES
    });
    statement["rows"] =
        fitting.map(|row| serde_json::from_str::<Value>(row.get()).map_err(unreadable)).collect::<Result<_>>()?;
    Ok(statement)
}

/// For an admin's token SQLPad lists everyone's.
pub(crate) fn history(api: &Api) -> Result<Vec<Value>> {
    let all = api.get(Route::Open, "query-history")?;
    let app = api.get(Route::Open, "app")?;
    let only = api.server.settings.only.as_deref();
    let is_own =
        |run: &&Value| run["userId"] == app["currentUser"]["id"] && only.is_none_or(|id| run["connectionId"] == id);
    let reads_catalog = |run: &&Value| text(&run["queryText"]).starts_with(catalog::OPENING);
    Ok(items(&all).iter().filter(|run| is_own(run) && !reads_catalog(run)).cloned().collect())
}
