//! The caps on calls, disk and memory.

use std::time::Duration;

use sqlmoat_contract::settings;

use crate::given::Values;
use crate::setting;

/// Each field is described by its option in [`setting`].
#[allow(missing_docs)]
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
    /// Reports each that is out of range.
    pub fn read(values: &mut Values<'_>) -> Self {
        Self {
            max_rows: values.in_range(&setting::MAX_ROWS),
            max_cell_chars: values.in_range(&setting::MAX_CELL_CHARS),
            max_result_bytes: values.in_range(&setting::MAX_RESULT_BYTES),
            timeout: Duration::from_secs_f64(values.in_range(&setting::TIMEOUT)),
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

    /// The caps as the guest is told them. `max_sql_depth` depends on the stack that the guest is given.
    pub fn for_guest(&self, max_sql_depth: u32) -> settings::Limits {
        let Self { max_rows, max_cell_chars, max_result_bytes, timeout, .. } = *self;
        let timeout_ms = timeout.as_millis() as u32;
        settings::Limits { max_rows, max_cell_chars, max_result_bytes, timeout_ms, max_sql_depth }
    }
}
