//! The SQLite capability. A statement that is sure to stop when told runs in this process, and any other in a worker.

use std::ffi::OsString;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::*;
use sqlmoat_contract::{Call, Connection, Finish, Result, Rows, Source};
use sqlmoat_sqlite::SqliteSource;
use sqlmoat_worker::{Attachments, Engine, Launch, WorkerSource};

use crate::config::{Config, ConnectionConfig, Target};
use crate::memory;
use crate::private::PrivateDirectory;
use crate::workers::life;

pub const SAMPLE: &str = include_str!("sample_shop.sql");

/// The temporary files of all statements in this process together. One that needs more goes to a worker.
const OWN_SPILL_BYTES: u64 = 128 << 20;

/// SQLite's heap has a cap of its own. The rest is for copies of the largest row.
const WORKER_MEMORY_BYTES: u64 = 768 << 20;

/// Where SQLite puts temporary files, and what it takes for local time.
const VARIABLES: [&str; 6] = ["SQLITE_TMPDIR", "TEMP", "TMP", "TMPDIR", "TZ", "TZDIR"];

const TIME_TO_RECOVER: Duration = Duration::from_millis(200);

/// All that a worker is told.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    /// None for the sample, of which each process has its own copy while nothing may write to it.
    path: Option<OsString>,
    may_recover: bool,
    policy: Policy,
    spill_bytes: u64,
}

impl Orders {
    fn source(&self) -> SqliteSource {
        let source = match &self.path {
            Some(path) => SqliteSource::file(path.into(), self.may_recover),
            None => SqliteSource::in_memory(SAMPLE).expect("the sample is valid"),
        };
        source.under(&self.policy)
    }
}

pub struct Sqlite {
    here: SqliteSource,
    workers: WorkerSource,
    _sample_directory: Option<PrivateDirectory>,
}

impl Sqlite {
    pub fn new(connection: &ConnectionConfig, is_written: bool, config: &Config) -> anyhow::Result<Self> {
        let (path, sample_directory) = match &connection.target {
            Target::Sqlite(path) => (Some(path.clone()), None),
            _ if is_written => {
                let directory = PrivateDirectory::new()?;
                let path = directory.path().join("shop.db");
                rusqlite::Connection::open(&path)?.execute_batch(&format!("PRAGMA synchronous = off; {SAMPLE}"))?;
                (Some(path), Some(directory))
            }
            _ => (None, None),
        };
        let spill_bytes = config.limits.spill_bytes;
        let orders = Orders {
            path: path.map(Into::into),
            may_recover: is_written,
            policy: connection.policy.clone(),
            spill_bytes,
        };
        let mut environment = memory::worker_environment();
        environment.extend(VARIABLES.into_iter().filter_map(|name| Some((name, std::env::var(name).ok()?))));
        let launch = Launch {
            engine: life::SQLITE,
            working_directory: None,
            exclusive: false,
            settings: serde_json::to_vec(&orders)?,
            directory: None,
            memory_bytes: WORKER_MEMORY_BYTES,
            environment,
        };
        sqlmoat_sqlite::limit_temporary_files(spill_bytes.min(OWN_SPILL_BYTES));
        Ok(Self {
            here: orders.source().only_quick(),
            workers: WorkerSource::new(Dialect::Sqlite, launch),
            _sample_directory: sample_directory,
        })
    }
}

impl Source for Sqlite {
    fn connect(&self, call: &Call, scope: &Scope) -> Result<Box<dyn Connection>> {
        Ok(Box::new(Either {
            here: self.here.clone(),
            workers: self.workers.clone(),
            call: call.clone(),
            scope: scope.clone(),
        }))
    }
}

struct Either {
    here: SqliteSource,
    workers: WorkerSource,
    call: Call,
    scope: Scope,
}

impl Either {
    /// What is too large for this process has had no effect, and so can be done again.
    fn run<T>(&self, work: impl Fn(&mut dyn Connection) -> Result<T>) -> Result<T> {
        match work(self.here.connect(&self.call, &self.scope)?.as_mut()) {
            Err(Error::TooLarge(_)) => work(self.workers.connect(&self.call, &self.scope)?.as_mut()),
            outcome => outcome,
        }
    }
}

impl Connection for Either {
    fn traits(&mut self) -> Result<Traits> {
        Ok(Dialect::Sqlite.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        self.run(|connection| connection.about())
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        self.run(|connection| connection.read(statement, limit))
    }

    fn write(&mut self, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        let outcome = self.run(|connection| connection.write(statement, finish, limit));
        if matches!(outcome, Err(Error::Unavailable(_) | Error::Cancelled)) {
            // A worker that was killed leaves a journal, which keeps out other programs that may only read.
            self.here.connect(&Call::new(TIME_TO_RECOVER), &self.scope)?.about().ok();
        }
        outcome
    }

    fn schema_version(&mut self) -> Result<Option<u64>> {
        self.run(|connection| connection.schema_version())
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        self.run(|connection| connection.tables())
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        self.run(|connection| connection.describe(names, depth))
    }
}

/// What runs in the worker.
pub struct SqliteEngine(SqliteSource);

impl SqliteEngine {
    pub fn new(orders: Orders) -> Self {
        memory::serve_sqlite();
        sqlmoat_sqlite::limit_temporary_files(orders.spill_bytes);
        Self(orders.source())
    }
}

impl Engine for SqliteEngine {
    fn connect(&self, call: &Call, scope: &Scope, _: Attachments) -> Result<Box<dyn Connection>> {
        self.0.connect(call, scope)
    }
}
