//! The instances of DuckDB. Starting one takes longer than most queries, so each is used again, by one at a time.
//!
//! The agent's SQL runs on a sealed instance, which can open no file but the unprotected Parquet files that it was
//! started with. Protected data is read on an inner instance, which runs only SQL of ours and the operator's.

mod inner;
mod sealed;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use sqlmoat_contract::types::Error;
use sqlmoat_duckdb::Instance;

pub(crate) use self::inner::{Inner, Selection, TableSource, select_list};
pub(crate) use self::sealed::{Paths, Room, Sealed};
use crate::Settings;

/// How many instances of each kind are kept beside the main one.
const MAX_IDLE: usize = 4;

pub(crate) struct Engine {
    working_bytes: u64,
    spill_bytes: u64,
    threads: usize,
    scratch: PathBuf,
    sealed: Mutex<sealed::Pool>,
    inner: Mutex<Vec<Instance>>,
}

impl Engine {
    /// Starts no instance yet.
    pub(crate) fn new(settings: &Settings, scratch: PathBuf) -> Arc<Self> {
        let Settings { working_bytes, spill_bytes, threads, .. } = *settings;
        Arc::new(Self {
            working_bytes,
            spill_bytes,
            threads,
            scratch,
            sealed: Mutex::default(),
            inner: Mutex::default(),
        })
    }
}

/// With no temporary directory nothing spills.
fn options(threads: usize, memory_bytes: u64, temporary: &str) -> Vec<(&'static str, String)> {
    let off = [
        "allow_persistent_secrets",
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        // It goes by path, and the path of a descriptor soon means another file.
        "enable_external_file_cache",
    ];
    let mut options = vec![
        ("arrow_lossless_conversion", "true".into()),
        // They are for remote files, and their stacks count against the worker's memory.
        ("async_threads", "0".into()),
        ("memory_limit", format!("{memory_bytes}B")),
        ("temp_directory", temporary.into()),
        ("threads", threads.to_string()),
    ];
    options.extend(off.map(|name| (name, "false".into())));
    options
}

/// After such an error DuckDB refuses every statement.
fn is_fatal(error: &Error) -> bool {
    ["FATAL Error", "INTERNAL Error"].iter().any(|kind| error.reason().starts_with(kind))
}
