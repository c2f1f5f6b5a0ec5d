//! Why work on a database failed. The kinds that this crate acts on stay apart until they leave it.

use rusqlite::{ErrorCode, ffi};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{ipc, policy};

use crate::heap::HEAP_BYTES;
use crate::wall::MAX_PATTERN_BYTES;
use crate::{collation, spill};

pub(crate) const LONG_PATTERN: &str = "LIKE or GLOB pattern too complex";

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub(crate) enum Failure {
    /// Another process is in the way, so a new attempt may succeed.
    Locked,
    /// A writer left a journal, which only another writer can roll back.
    Crashed,
    /// The files beside the database cannot be made, as in a directory that is read-only.
    NoSideFiles,
    /// The faults of a policy that does not fit the schema.
    Misfit(Vec<String>),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let reason = match failure {
            Failure::Locked => "another process holds a lock on the database; try again later",
            Failure::Crashed => {
                "a writer crashed and left a journal; open the database once with write access to recover it"
            }
            Failure::NoSideFiles => "SQLite cannot open or create its journal, WAL or temporary files",
            Failure::Misfit(faults) => return policy::misfit(&faults),
            Failure::Other(error) => return error,
        };
        Self::Unavailable(reason.into())
    }
}

pub(crate) fn translate(error: rusqlite::Error) -> Failure {
    let (cause, message) = match error {
        rusqlite::Error::SqliteFailure(cause, message) => (cause, message.unwrap_or_else(|| cause.to_string())),
        rusqlite::Error::SqlInputError { error, msg, .. } => (error, msg),
        rusqlite::Error::MultipleStatement => return Error::Refused("send one statement at a time".into()).into(),
        rusqlite::Error::Empty => return Error::Invalid("the SQL holds no statement".into()).into(),
        other => return Error::Invalid(other.to_string()).into(),
    };
    match (cause.code, cause.extended_code.get()) {
        (ErrorCode::DatabaseBusy, _) => Failure::Locked,
        (ErrorCode::CannotOpen, _) | (_, ffi::SQLITE_READONLY_DIRECTORY) => Failure::NoSideFiles,
        (_, ffi::SQLITE_READONLY_ROLLBACK) => Failure::Crashed,
        (ErrorCode::OutOfMemory, _) => {
            Error::TooLarge(format!("the statement needs more than SQLite's {} MiB of memory", HEAP_BYTES >> 20)).into()
        }
        (_, spill::OVER_QUOTA) => spill::over_quota().into(),
        (ErrorCode::TooBig, _) => ipc::row_too_large().into(),
        (
            ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt | ErrorCode::SystemIoFailure | ErrorCode::DiskFull,
            _,
        ) => Error::Unavailable(message).into(),
        _ if message == LONG_PATTERN => Error::TooLarge(format!("{message}: it can have {MAX_PATTERN_BYTES} bytes")).into(),
        _ if message.starts_with("no such collation sequence") => {
            Error::Invalid(format!("{message}. {}", collation::ADVICE)).into()
        }
        _ if message == "no query solution" => Error::Invalid(format!(
            "{message}: the table's key has a collation that only its own application knows, or INDEXED BY names an index that cannot be used"
        ))
        .into(),
        _ => Error::Invalid(message).into(),
    }
}
