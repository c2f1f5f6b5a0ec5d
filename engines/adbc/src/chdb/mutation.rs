//! `ALTER`, `DELETE` and `UPDATE` run in the background. One that fails or is given up on is tried for ever, even
//! by the next worker, and holds up each later one of its table. So each is noted in a file until it is over.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::UNIX_EPOCH;

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use super::library::{Bound, Link};
use crate::Settings;

pub(super) const FIRST_WORDS: [&str; 3] = ["alter", "delete", "update"];

/// One runs at a time, so that an unfinished one is known to be the one that was noted.
pub(super) fn begin(settings: &Settings, call: &Call) -> Result<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = loop {
        match TURN.try_lock() {
            Ok(turn) => break turn,
            Err(TryLockError::Poisoned(turn)) => break turn.into_inner(),
            Err(TryLockError::WouldBlock) => call.check()?,
        }
        std::thread::sleep(Call::POLL_INTERVAL);
    };
    let failed = |error| Error::Unavailable(format!("the worker cannot write to its directory: {error}"));
    std::fs::write(note(settings), "").map_err(failed).map(|()| turn)
}

/// Stops the one that was noted, unless it has finished. Older ones are another program's.
pub(super) fn end(settings: &Settings, link: &mut Link) {
    let Ok(begun) = note(settings).metadata().and_then(|note| note.modified()) else { return };
    let begun = begun.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    let sql = format!("KILL MUTATION WHERE NOT is_done AND toUnixTimestamp(create_time) >= {begun}");
    if link.query(&Bound { sql, params: Vec::new() }, "Null").is_ok() {
        let _ = std::fs::remove_file(note(settings));
    }
}

fn note(settings: &Settings) -> PathBuf {
    settings.private.join("mutating")
}
