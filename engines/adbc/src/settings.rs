//! What the operator chose for one connection.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlmoat_contract::types::{Dialect, Scope};

/// An engine, and the way to its data.
#[derive(Clone, Serialize, Deserialize)]
pub enum Product {
    /// A DuckDB file.
    Duckdb {
        /// Where it is.
        path: PathBuf,
        /// SQL that is run each time it is opened, before its settings are locked.
        setup: Vec<String>,
        /// Other databases that `setup` attaches.
        attached: Vec<PathBuf>,
        /// Whether this is the run of the operator's own script, which nothing confines.
        scripted: bool,
    },
    /// ClickHouse as a library.
    Chdb {
        /// The directory of its databases. With none they last as long as the server.
        path: Option<PathBuf>,
    },
    /// Any other ADBC driver.
    Other {
        /// Its name, library or manifest.
        driver: String,
        /// The function that starts it, if not the usual one.
        entrypoint: Option<String>,
        /// Its database options.
        options: Vec<(String, String)>,
        /// The SQL that it speaks.
        dialect: Dialect,
    },
}

/// All that a worker is told.
#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    /// The engine.
    pub product: Product,
    /// The driver's library, if the operator named it.
    pub library: Option<PathBuf>,
    /// Where unqualified names are, for a call that does not say.
    pub default_scope: Scope,
    /// DuckDB's `search_path`, for a call that names no scope.
    pub search_path: Option<String>,
    /// Whether anything may write to it.
    pub writable: bool,
    /// Directories whose files SQL may read.
    pub directories: Vec<PathBuf>,
    /// On DuckDB, those of the directories whose files are tables.
    pub tables_in_files: Option<sqlmoat_files::Directories>,
    /// Whether a policy keeps DuckDB's own readers out of the directories.
    pub closes_directories: bool,
    /// Single files that the engine may read.
    pub files: Vec<PathBuf>,
    /// Files that no directory exposes.
    pub hidden: Vec<PathBuf>,
    /// TCP ports that it may connect to.
    pub ports: Vec<u16>,
    /// What is taken out of connection errors.
    pub secrets: Vec<String>,
    /// Whether chDB may run where the system cannot confine it.
    pub allow_unconfined: bool,
    /// A directory of its own, to write in.
    pub private: PathBuf,
    /// The worker's memory.
    pub memory_bytes: u64,
    /// Disk for spilling.
    pub spill_bytes: u64,
    /// How long a call may run.
    pub timeout: Duration,
}

impl Settings {
    /// With nothing granted, and the limits yet to be set.
    pub fn new(product: Product) -> Self {
        Self {
            product,
            library: None,
            default_scope: Scope::DEFAULT,
            search_path: None,
            writable: false,
            directories: Vec::new(),
            tables_in_files: None,
            closes_directories: false,
            files: Vec::new(),
            hidden: Vec::new(),
            ports: Vec::new(),
            secrets: Vec::new(),
            allow_unconfined: false,
            private: PathBuf::new(),
            memory_bytes: 0,
            spill_bytes: 0,
            timeout: Duration::ZERO,
        }
    }
}

impl Product {
    /// Such as `DuckDB`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Duckdb { .. } => "DuckDB",
            Self::Chdb { .. } => "ClickHouse",
            Self::Other { .. } => "ADBC",
        }
    }

    /// The SQL that it speaks.
    pub fn dialect(&self) -> Dialect {
        match self {
            Self::Duckdb { .. } => Dialect::Duckdb,
            Self::Chdb { .. } => Dialect::Clickhouse,
            Self::Other { dialect, .. } => *dialect,
        }
    }

    /// Whether SQL can be granted directories and hosts.
    pub fn is_embedded(&self) -> bool {
        matches!(self, Self::Duckdb { .. } | Self::Chdb { .. })
    }
}
