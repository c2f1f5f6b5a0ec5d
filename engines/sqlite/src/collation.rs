//! Collations that only a database's own application has.
//!
//! SQLite will not even scan a table whose key has one. So a reader is given one that fails the statement
//! if it is ever used, since any order of ours could give a wrong answer.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{Arc, Mutex};

use rusqlite::{Connection as Db, ffi};
use sqlmoat_contract::locked;
use sqlmoat_contract::types::Error;

pub(crate) const ADVICE: &str = "If only the database's own application has it, \
    add COLLATE BINARY or COLLATE NOCASE where these values are compared, grouped or sorted";

/// The name of the missing collation that a connection's statement has used. It must outlive the connection.
#[derive(Default)]
pub(crate) struct Missing(Arc<Used>);

type Used = Mutex<Option<String>>;

struct StandIn {
    name: String,
    used: *const Used,
    db: *mut ffi::sqlite3,
}

impl Missing {
    pub(crate) fn supply(&self, db: &Db) {
        // SAFETY: the connection is open, and `self` outlives it.
        unsafe { ffi::sqlite3_collation_needed(db.handle(), Arc::as_ptr(&self.0).cast_mut().cast(), Some(define)) };
    }

    /// Fails if one was used since this was last asked.
    pub(crate) fn confirm_unused(&self) -> Result<(), Error> {
        let used = locked(&self.0).take();
        match used {
            Some(name) => Err(Error::Invalid(format!("no such collation sequence: {name}. {ADVICE}"))),
            None => Ok(()),
        }
    }
}

unsafe extern "C" fn define(used: *mut c_void, db: *mut ffi::sqlite3, _: c_int, name: *const c_char) {
    // SAFETY: SQLite passes its connection and a C string, and gives the box to `forget` when it closes.
    unsafe {
        let stand_in = StandIn { name: CStr::from_ptr(name).to_string_lossy().into(), used: used.cast(), db };
        let stand_in = Box::into_raw(Box::new(stand_in)).cast();
        if ffi::sqlite3_create_collation_v2(db, name, ffi::SQLITE_UTF8, stand_in, Some(fail), Some(forget)) != 0 {
            forget(stand_in);
        }
    }
}

unsafe extern "C" fn fail(stand_in: *mut c_void, _: c_int, _: *const c_void, _: c_int, _: *const c_void) -> c_int {
    // SAFETY: it is the box from `define`, whose connection is at work. Any thread may interrupt that.
    unsafe {
        let StandIn { name, used, db } = &*stand_in.cast::<StandIn>();
        locked(&**used).get_or_insert_with(|| name.clone());
        ffi::sqlite3_interrupt(*db);
    }
    0
}

unsafe extern "C" fn forget(stand_in: *mut c_void) {
    // SAFETY: it is the box from `define`, and is not used again.
    drop(unsafe { Box::from_raw(stand_in.cast::<StandIn>()) });
}
