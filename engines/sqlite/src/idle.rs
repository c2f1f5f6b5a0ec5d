//! The idle connections of all databases. They share SQLite's heap, so the one that was used longest ago gives way.

use std::sync::{Mutex, MutexGuard};

use sqlmoat_contract::locked;

use crate::heap;
use crate::location::Fingerprint;
use crate::session::Handle;

/// Each holds a file open.
const MAX_CONNECTIONS: usize = 64;

/// While more of the heap than this is in use, only the newest is kept.
const MAX_HEAP_BYTES: i64 = heap::HEAP_BYTES / 3;

/// Oldest first.
static IDLE: Mutex<Vec<Idle>> = Mutex::new(Vec::new());

pub(crate) struct Idle {
    pub(crate) pool: u64,
    pub(crate) handle: Handle,
    /// The state of the file that it has open. None if it has let go of the file.
    pub(crate) opened: Option<Fingerprint>,
}

pub(crate) fn take(pool: u64) -> Option<Idle> {
    let mut idle = idle();
    idle.iter().rposition(|kept| kept.pool == pool).map(|place| idle.remove(place))
}

pub(crate) fn keep(newest: Idle) {
    let mut list = idle();
    list.push(newest);
    while list.len() > MAX_CONNECTIONS || (list.len() > 1 && heap::used_bytes() > MAX_HEAP_BYTES) {
        let oldest = list.remove(0);
        drop((list, oldest));
        list = idle();
    }
}

fn idle() -> MutexGuard<'static, Vec<Idle>> {
    locked(&IDLE)
}
