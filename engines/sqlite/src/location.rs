//! Where a database is, and whether it is still the one that was opened.

use std::fmt::Write;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::SystemTime;

use rusqlite::config::DbConfig;
use rusqlite::{ErrorCode, OpenFlags};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use crate::catalog::load_schema;
use crate::failure::{self, Failure, translate};

const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_URI.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

/// WASI has no file locks, so there SQLite cannot keep out of another process's way.
pub(crate) const HAS_LOCKS: bool = !cfg!(target_os = "wasi");

pub(crate) enum Location {
    File(PathBuf),
    /// SQLite frees a shared memory database with its last connection, so one is kept.
    Memory {
        uri: String,
        _keeper: Mutex<rusqlite::Connection>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    /// Reads without locks or a WAL index, for a WAL database in a directory that cannot be written,
    /// and on a system that has no locks.
    ReadUnlocked,
    Write,
}

/// Changes when the file is written or replaced.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Fingerprint {
    length: u64,
    modified: Option<SystemTime>,
    /// The inode and its change time catch a copy that keeps the length and modification time.
    #[cfg(unix)]
    inode: (u64, i64, i64),
    /// Its count of commits shows two that came within one tick of the clock. It is read only where there are no locks,
    /// since closing a file drops all of this process's.
    header: [u8; 28],
}

impl Location {
    pub(crate) fn memory(script: &str) -> Result<Self> {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let uri = format!("file:/sqlmoat-{}?vfs=memdb", COUNT.fetch_add(1, Ordering::Relaxed));
        let keeper = rusqlite::Connection::open(&uri)
            .and_then(|db| db.execute_batch(script).map(|()| db))
            .map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(Self::Memory { uri, _keeper: Mutex::new(keeper) })
    }

    pub(crate) fn open(&self, access: Access) -> failure::Result<rusqlite::Connection> {
        let mode = match access {
            Access::Write => OpenFlags::SQLITE_OPEN_READ_WRITE,
            Access::Read | Access::ReadUnlocked => OpenFlags::SQLITE_OPEN_READ_ONLY,
        };
        rusqlite::Connection::open_with_flags(self.uri(access), FLAGS | mode).map_err(cannot_open)
    }

    /// Opens an empty database, with this one attached to it as `name`.
    pub(crate) fn open_attached(&self, access: Access, name: &str) -> failure::Result<rusqlite::Connection> {
        let db = rusqlite::Connection::open_in_memory_with_flags(FLAGS | OpenFlags::SQLITE_OPEN_READ_WRITE);
        let db = db.map_err(translate)?;
        db.busy_timeout(Call::POLL_INTERVAL).map_err(translate)?;
        self.attach(&db, access, name).map(|()| db)
    }

    pub(crate) fn attach(&self, db: &rusqlite::Connection, access: Access, name: &str) -> failure::Result<()> {
        let uri = self.uri(access);
        let mode = if access == Access::Write { "rw" } else { "ro" };
        let uri = format!("{uri}{}mode={mode}", if uri.contains('?') { '&' } else { '?' });
        let attach = || db.execute("ATTACH ?1 AS ?2", [&uri, name]).map(drop);
        let skip_faults = |skip| db.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, skip).map(drop);
        match attach() {
            // Under another name, a view or a trigger that says `main.t` makes SQLite call the schema corrupt.
            // If the schema is sound under its own name, SQLite may skip those: a policy runs neither as it is.
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
                load_schema(&self.open(access)?).map_err(translate)?;
                skip_faults(true).and_then(|()| attach()).and(skip_faults(false))
            }
            outcome => outcome,
        }
        .map_err(translate)
    }

    fn uri(&self, access: Access) -> String {
        match self {
            Self::Memory { uri, .. } => uri.clone(),
            Self::File(path) if access == Access::ReadUnlocked => file_uri(path) + "?immutable=1",
            Self::File(path) => file_uri(path),
        }
    }

    pub(crate) fn fingerprint(&self) -> Result<Fingerprint> {
        let Self::File(path) = self else { return Ok(Fingerprint::default()) };
        let metadata = path
            .metadata()
            .map_err(|error| Error::Unavailable(format!("the database file cannot be read: {error}")))?;
        Ok(Fingerprint {
            header: if HAS_LOCKS { [0; 28] } else { first_bytes(path) },
            length: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: {
                use std::os::unix::fs::MetadataExt;
                (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
            },
        })
    }

    /// Whether a write-ahead log lies beside the file, as it does while anyone has a WAL database open.
    pub(crate) fn has_wal(&self) -> bool {
        self.side_file("-wal").is_some_and(|wal| wal.exists())
    }

    /// Fails unless the file alone is the whole database.
    pub(crate) fn confirm_no_writer(&self) -> Result<()> {
        let is_live = |ending| self.side_file(ending).is_some_and(|path| first_bytes(&path) != [0; 8]);
        match ["-wal", "-journal"].into_iter().find(|ending| is_live(ending)) {
            Some(ending) => Err(Error::Unavailable(format!(
                "the database has a live {ending} file, so it may be stale or half written, and cannot be locked from here. \
                 Try again once its writer has closed it"
            ))),
            None => Ok(()),
        }
    }

    fn side_file(&self, ending: &str) -> Option<PathBuf> {
        let Self::File(path) = self else { return None };
        let mut name = path.clone().into_os_string();
        name.push(ending);
        Some(name.into())
    }
}

/// Zeros for a file that is missing or shorter, and not for one that cannot be read.
fn first_bytes<const COUNT: usize>(path: &Path) -> [u8; COUNT] {
    let mut bytes = [0; COUNT];
    match File::open(path).and_then(|mut file| file.read(&mut bytes)) {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => [u8::MAX; COUNT],
        _ => bytes,
    }
}

/// rusqlite's message holds the path, which the agent is not told.
fn cannot_open(error: rusqlite::Error) -> Failure {
    match error.sqlite_error_code() {
        Some(ErrorCode::OutOfMemory) => translate(error),
        _ => Error::Unavailable("the database file is missing, or this user may not open it".into()).into(),
    }
}

fn file_uri(path: &Path) -> String {
    let mut uri = String::from("file:");
    for &byte in path.as_os_str().as_encoded_bytes() {
        if byte.is_ascii_alphanumeric() {
            uri.push(byte.into());
        } else {
            let _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}
