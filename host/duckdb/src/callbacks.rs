//! What DuckDB calls to resolve a name, and how any callback's failure gets back to the statement's owner.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use crate::Tables;
use crate::api::{Handle, Opaque, Out, Text, api, call, get, make};

const ERROR_API: u32 = 1;

/// What an instance's callbacks share with the one connection that it has at a time.
#[derive(Default)]
pub(crate) struct Link(Mutex<Linked>);

#[derive(Default)]
struct Linked {
    tables: Option<Arc<dyn Tables>>,
    failure: Option<Failure>,
}

/// DuckDB would keep only its text.
enum Failure {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

impl Link {
    pub(crate) fn set(&self, tables: Option<Arc<dyn Tables>>) {
        *self.linked() = Linked { tables, failure: None };
    }

    pub(crate) fn tables(&self) -> Result<Arc<dyn Tables>> {
        self.linked().tables.clone().ok_or_else(|| Error::NotFound("there are no tables here".into()))
    }

    /// The cause of an error that DuckDB reported: a callback's own, if one failed.
    pub(crate) fn cause(&self, reported: Error) -> Error {
        let failure = self.linked().failure.take();
        match failure {
            Some(Failure::Error(error)) => error,
            Some(Failure::Panic(panic)) => resume_unwind(panic),
            None => reported,
        }
    }

    fn linked(&self) -> MutexGuard<'_, Linked> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Does a callback's work, so that no panic unwinds into DuckDB.
///
/// # Safety
/// `user_data` is the callback's own, which is an `Arc<Link>`, and so is `error`.
pub(crate) unsafe fn answer(user_data: Result<Handle>, error: Out, work: impl FnOnce(&Link) -> Result<()>) {
    if let Ok(user_data) = user_data {
        // SAFETY: the caller's promise.
        let link = unsafe { &*user_data.cast::<Arc<Link>>() };
        let failure = match catch_unwind(AssertUnwindSafe(|| work(link))) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => Failure::Error(error),
            Err(panic) => Failure::Panic(panic),
        };
        link.linked().failure.get_or_insert(failure);
    }
    // SAFETY: DuckDB gives each callback a live error, and copies the text.
    unsafe {
        (api().error_info_set_code)(*error, ERROR_API);
        (api().error_info_set_text)(*error, &Text::of("a table cannot be read"));
    }
}

/// A connection's own replacement is asked before DuckDB's, which would take a name for a path. Ours never declines.
///
/// # Safety
/// `connection` is live.
pub(crate) unsafe fn replace_names(connection: Handle, link: &Arc<Link>) -> Result<()> {
    // SAFETY: each handle is live, and the user data is what `replace` takes it for.
    unsafe {
        let factory = get!(connection_get_factory(connection))?;
        let scan = make!(replacement_scan_create(factory), replacement_scan_destroy)?;
        call!(replacement_scan_set_callback(scan.0, replace))?;
        call!(replacement_scan_set_user_data(scan.0, &mut Opaque::of(link.clone())))?;
        call!(connection_register_replacement_scan(connection, scan.0))
    }
}

unsafe extern "C" fn replace(info: Handle, _context: Handle, error: Out) {
    // SAFETY: `info` lives through the callback, and each part is copied while the name lives.
    unsafe {
        answer(get!(replacement_scan_get_user_data(info)), error, |link| {
            let name = make!(replacement_scan_get_name(info), qname_destroy)?;
            let mut parts = Vec::new();
            for index in 0..get!(qname_get_part_count(name.0))? {
                parts.push(get!(qname_get_part(name.0, index))?.read());
            }
            let replacement = link.tables()?.replace(&parts)?;
            call!(replacement_scan_set_subquery(info, &Text::of(&replacement.sql)))?;
            call!(replacement_scan_set_alias(info, &Text::of(&replacement.alias)))
        });
    }
}
