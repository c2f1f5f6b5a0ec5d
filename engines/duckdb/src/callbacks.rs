//! What DuckDB calls to resolve a name, and how any callback's failure gets back to the statement's owner.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard};

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, locked};

use crate::Tables;
use crate::api::{Handle, Out, Text, api, call, get, make};

const ERROR_API: u32 = 1;

/// What a connection shares with the callbacks of its statements.
#[derive(Default)]
pub(crate) struct Link {
    tables: Option<Arc<dyn Tables>>,
    failure: Mutex<Option<Failure>>,
}

thread_local! {
    /// A table function belongs to the whole instance, and is not told which connection binds it.
    /// But DuckDB binds on the thread that called it.
    static CALLER: RefCell<Arc<Link>> = RefCell::default();
}

/// DuckDB would keep only its text.
enum Failure {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

impl Link {
    pub(crate) fn to(tables: Option<Arc<dyn Tables>>) -> Arc<Self> {
        Arc::new(Self { tables, failure: Mutex::default() })
    }

    /// That of the connection for which this thread has called DuckDB.
    pub(crate) fn of_caller() -> Arc<Self> {
        CALLER.with_borrow(Arc::clone)
    }

    /// Makes calls of DuckDB that may bind a statement. One connection's callback may use another connection.
    pub(crate) fn calling<T>(self: &Arc<Self>, work: impl FnOnce() -> T) -> T {
        let outer = CALLER.replace(self.clone());
        let outcome = catch_unwind(AssertUnwindSafe(work));
        CALLER.set(outer);
        outcome.unwrap_or_else(|panic| resume_unwind(panic))
    }

    pub(crate) fn tables(&self) -> Result<&dyn Tables> {
        self.tables.as_deref().ok_or_else(|| Error::NotFound("there are no tables here".into()))
    }

    /// The cause of an error that DuckDB reported: a callback's own, if one failed.
    pub(crate) fn cause(&self, reported: Error) -> Error {
        let failure = self.failure().take();
        match failure {
            Some(Failure::Error(error)) => error,
            Some(Failure::Panic(panic)) => resume_unwind(panic),
            None => reported,
        }
    }

    fn failure(&self) -> MutexGuard<'_, Option<Failure>> {
        locked(&self.failure)
    }
}

/// Does a callback's work, so that no panic unwinds into DuckDB.
///
/// # Safety
/// `error` is the callback's own.
pub(crate) unsafe fn answer(link: &Link, error: Out, work: impl FnOnce() -> Result<()>) {
    let failure = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return,
        Ok(Err(error)) => Failure::Error(error),
        Err(panic) => Failure::Panic(panic),
    };
    link.failure().get_or_insert(failure);
    // SAFETY: DuckDB gives each callback a live error, and copies the text.
    unsafe {
        (api().error_info_set_code)(*error, ERROR_API);
        (api().error_info_set_text)(*error, &Text::of("a table cannot be read"));
    }
}

/// A connection's own replacement is asked before DuckDB's, which would take a name for a path.
///
/// # Safety
/// `connection` is live.
pub(crate) unsafe fn replace_names(connection: Handle) -> Result<()> {
    // SAFETY: each handle is live.
    unsafe {
        let factory = get!(connection_get_factory(connection))?;
        let scan = make!(replacement_scan_create(factory), replacement_scan_destroy)?;
        call!(replacement_scan_set_callback(scan.0, replace))?;
        call!(connection_register_replacement_scan(connection, scan.0))
    }
}

unsafe extern "C" fn replace(info: Handle, _context: Handle, error: Out) {
    let link = Link::of_caller();
    // SAFETY: `info` lives through the callback, and each part is copied while the name lives.
    unsafe {
        answer(&link, error, || {
            let name = make!(replacement_scan_get_name(info), qname_destroy)?;
            let mut parts = Vec::new();
            for index in 0..get!(qname_get_part_count(name.0))? {
                parts.push(get!(qname_get_part(name.0, index))?.read());
            }
            let Some(replacement) = link.tables()?.replace(&parts)? else { return Ok(()) };
            call!(replacement_scan_set_subquery(info, &Text::of(&replacement.sql)))?;
            call!(replacement_scan_set_alias(info, &Text::of(&replacement.alias)))
        });
    }
}
