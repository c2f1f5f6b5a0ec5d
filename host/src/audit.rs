//! The audit log: a line of JSON for each call, from what the host saw. It holds no parameter, row or error text.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Instant, SystemTime};

use chrono::{DateTime, SecondsFormat, Utc};
use serde::Serialize;

/// The most of a tool's name that is logged.
const MAX_NAME_CHARS: usize = 200;

/// A call that sends more SQL than this is refused, so that all that ran is in the log.
const MAX_SQL_BYTES: usize = 4 << 20;

pub struct AuditLog(Mutex<File>);

impl AuditLog {
    /// The log holds SQL, so only its owner may read it.
    pub fn open(path: &Path) -> io::Result<Arc<Self>> {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        Ok(Arc::new(Self(Mutex::new(options.create(true).append(true).open(path)?))))
    }

    pub fn begin(self: &Arc<Self>, caller: &str, tool: &str) -> Entry {
        let seen = Seen {
            time: timestamp(SystemTime::now()),
            caller: caller.into(),
            tool: tool.chars().take(MAX_NAME_CHARS).collect(),
            ..Seen::default()
        };
        Entry { log: Some(self.clone()), began: Instant::now(), trail: Trail(Arc::new(Mutex::new(seen))) }
    }
}

#[derive(Default, Serialize)]
struct Seen {
    time: String,
    caller: String,
    tool: String,
    connection: Option<String>,
    statements: Vec<Sent>,
    outcome: &'static str,
    rows: u64,
    duration_ms: f64,
    #[serde(skip)]
    sql_bytes: usize,
}

#[derive(Serialize)]
struct Sent {
    connection: String,
    sql: String,
}

/// Where a call's imports note what they did.
#[derive(Clone)]
pub struct Trail(Arc<Mutex<Seen>>);

impl Trail {
    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn opened(&self, connection: &str) {
        self.seen().connection.get_or_insert_with(|| connection.into());
    }

    /// False if there is no room, and then the SQL must not run.
    pub fn sending(&self, connection: &str, sql: &str) -> bool {
        let mut seen = self.seen();
        seen.sql_bytes += size_of::<Sent>() + connection.len() + sql.len();
        let fits = seen.sql_bytes <= MAX_SQL_BYTES;
        seen.statements.extend(fits.then(|| Sent { connection: connection.into(), sql: sql.into() }));
        fits
    }

    pub fn count_rows(&self, rows: u64) {
        self.seen().rows += rows;
    }
}

/// A call in progress. If it is dropped, the client withdrew it.
pub struct Entry {
    log: Option<Arc<AuditLog>>,
    began: Instant,
    pub trail: Trail,
}

impl Entry {
    pub fn finish(&mut self, outcome: &'static str) -> io::Result<()> {
        let Some(log) = self.log.take() else { return Ok(()) };
        let mut seen = self.trail.seen();
        (seen.outcome, seen.duration_ms) = (outcome, self.began.elapsed().as_micros() as f64 / 1000.0);
        let line = serde_json::to_string(&*seen)? + "\n";
        log.0.lock().unwrap_or_else(PoisonError::into_inner).write_all(line.as_bytes())
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        if let Err(error) = self.finish("cancelled") {
            eprintln!("sqlmoat: the audit log: {error}");
        }
    }
}

pub fn timestamp(time: SystemTime) -> String {
    DateTime::<Utc>::from(time).to_rfc3339_opts(SecondsFormat::Millis, true)
}
