//! The caps on calls, disk and memory.

use std::time::Duration;

use super::given::Values;
use super::setting;

/// The reply and its copies must fit the guest's memory, and a note must fit the reply.
pub(super) const RESULT_BYTES: std::ops::RangeInclusive<u32> = 500..=16_000_000;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_rows: u32,
    pub max_cell_chars: u32,
    pub max_result_bytes: u32,
    pub timeout: Duration,
    pub export_bytes: u64,
    pub saved_bytes: u64,
    pub saved_life: Duration,
    pub worker_memory_bytes: u64,
    pub spill_bytes: u64,
    pub running_calls: usize,
    pub calls_per_user: usize,
    pub waiting_calls: usize,
}

impl Limits {
    pub(super) fn read(values: &mut Values<'_>) -> Self {
        Self {
            max_rows: values.number(&setting::MAX_ROWS, 1..=1_000_000),
            max_cell_chars: values.number(&setting::MAX_CELL_CHARS, 1..=16_000_000),
            max_result_bytes: values.number(&setting::MAX_RESULT_BYTES, RESULT_BYTES),
            timeout: Duration::from_secs_f64(values.number(&setting::TIMEOUT, 0.1..=86_400.0)),
            export_bytes: values.mebibytes(&setting::MAX_EXPORT_MIB, 1),
            saved_bytes: values.mebibytes(&setting::MAX_SAVED_MIB, 0),
            saved_life: Duration::from_secs(values.number(&setting::SAVED_SECONDS, 1..=30 * 86_400)),
            worker_memory_bytes: values.mebibytes(&setting::WORKER_MEMORY_MIB, 256),
            spill_bytes: values.mebibytes(&setting::MAX_SPILL_MIB, 0),
            running_calls: values.number(&setting::MAX_RUNNING_CALLS, 1..=256),
            calls_per_user: values.number(&setting::MAX_CALLS_PER_CALLER, 1..=256),
            waiting_calls: values.number(&setting::MAX_WAITING_CALLS, 0..=10_000),
        }
    }
}
