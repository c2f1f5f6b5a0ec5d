//! Runs one statement to its end.

use std::time::Duration;

use serde_json::Value;
use sqlmoat_contract::sqlpad_types::Batch;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};
use sqlmoat_sql::sqlpad::STILL_QUEUED;

use crate::api::Api;
use crate::connections::Known;
use crate::{batches, text};

/// The most of a call's time that is kept back, to learn how far the statement has come.
const LAST_LOOK: Duration = Duration::from_millis(500);
const TIME_TO_CANCEL: Duration = Duration::from_secs(5);

/// Gives the statement's last state.
pub(crate) fn run(api: &Api, known: &Known, sql: &str) -> Result<Value> {
    let batch =
        Batch { connection: known.id.clone(), statements: vec![(sql.into(), String::new())], name: None, query: None };
    let id = batches::start(api, &batch)?["id"].take();
    let id = text(&id);
    let left = api.time_left();
    let mut last =
        batches::wait(api, id, left - LAST_LOOK.min(left / 4)).map_err(|error| abandon(api, known, id, error))?;
    if !batches::has_ended(&last) {
        return Err(if last["statements"][0]["status"] == "queued" && !known.can_cancel {
            Error::Unavailable(STILL_QUEUED.into())
        } else {
            abandon(api, known, id, Error::Timeout)
        });
    }
    let all = last["statements"].as_array_mut().map(std::mem::take).unwrap_or_default();
    let statement = all.into_iter().reduce(|first, next| if first["status"] == "finished" { next } else { first });
    let statement = statement.unwrap_or_default();
    match text(&statement["status"]) {
        "finished" => Ok(statement),
        "error" => Err(Error::Invalid(text(&statement["error"]["title"]).trim_start_matches("SQLITE_ERROR: ").into())),
        _ => Err(Error::Unavailable("the statement was cancelled in SQLPad".into())),
    }
}

fn abandon(api: &Api, known: &Known, batch: &str, error: Error) -> Error {
    if known.can_cancel {
        let api = Api::new(&api.server, &Call::new(TIME_TO_CANCEL));
        let batch = batch.to_owned();
        std::thread::spawn(move || batches::cancel(&api, &batch));
        return error;
    }
    let reason = error.reason();
    Error::Unavailable(format!("{reason}. SQLPad cannot stop a statement on this driver, so it may still be running"))
}
