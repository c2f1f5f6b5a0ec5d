//! A walled connection at work for one call.

use std::cell::Cell;
use std::sync::Arc;

use rusqlite::ErrorCode;
use rusqlite::limits::Limit;
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, StopHook, locked};

use crate::failure::{Failure, Result, translate};
use crate::location::{Access, Location};
use crate::policy::{self, Survey};
use crate::wall::{self, Wall};
use crate::{catalog, collation, heap, quick};

/// How many of SQLite's instructions run between looks at the clock.
const INSTRUCTIONS_PER_CHECK: i32 = 10_000;

const WASI_CACHE_KIB: i32 = 48 << 10;

/// An open connection with its wall raised.
pub(crate) struct Handle {
    db: rusqlite::Connection,
    wall: Wall,
    survey: Option<Arc<Survey>>,
    caller: policy::Caller,
    /// Dropped after the connection, which points to it.
    collations: collation::Missing,
}

impl Handle {
    pub(crate) fn open(location: &Location, access: Access, policy: Option<&Policy>) -> Result<Self> {
        let mut db =
            if policy.is_some() { location.open_attached(access, policy::RAW)? } else { location.open(access)? };
        if cfg!(target_os = "wasi") {
            // There is no temporary directory. This drops all temporary views, so it must come before the policy's.
            db.pragma_update(None, "temp_store", "memory").map_err(translate)?;
        }
        enlarge_cache(&db, policy.map(|_| policy::RAW))?;
        let caller = policy::Caller::default();
        let survey = policy.map(|policy| policy::substitute(&db, policy, &caller)).transpose()?;
        let wall = Wall::raise(&mut db, access, survey.clone()).map_err(translate)?;
        let handle = Self { db, wall, survey, caller, collations: collation::Missing::default() };
        if policy.is_none() {
            // Under a policy, whether one is used could depend on a hidden row.
            if access != Access::Write {
                handle.collations.supply(&handle.db);
            }
            // Now, so that it does not count against the first statement.
            catalog::load_schema(&handle.db).map_err(translate)?;
        }
        Ok(handle)
    }
}

/// On WASI each read of a page is a call out of the sandbox, which costs more than the query's own work.
fn enlarge_cache(db: &rusqlite::Connection, schema: Option<&str>) -> Result<()> {
    if cfg!(target_os = "wasi") {
        db.pragma_update(schema, "cache_size", -WASI_CACHE_KIB).map_err(translate)?;
    }
    Ok(())
}

pub(crate) struct Session {
    handle: Handle,
    call: Call,
    /// Running out of memory can cost a connection its copy of the schema.
    ran_out: Cell<bool>,
    _interrupt: StopHook,
}

impl Session {
    pub(crate) fn begin(mut handle: Handle, call: &Call) -> Result<Self> {
        // The progress handler needs no thread, and the interrupt reaches queries of few, slow instructions.
        let watched = call.clone();
        handle
            .db
            .progress_handler(INSTRUCTIONS_PER_CHECK, Some(move || watched.check().is_err()))
            .map_err(translate)?;
        *locked(&handle.caller) = call.claims().clone();
        // What the last call left unasked is not this one's.
        let _ = handle.collations.confirm_unused();
        let interrupt = handle.db.get_interrupt_handle();
        Ok(Self {
            handle,
            call: call.clone(),
            ran_out: false.into(),
            _interrupt: call.on_stop(move || interrupt.interrupt()),
        })
    }

    /// None if the connection is not fit for another call.
    pub(crate) fn end(self) -> Option<Handle> {
        let is_fit = !self.ran_out.get() && self.db().is_autocommit() && wall::set_limits(self.db()).is_ok();
        is_fit.then_some(self.handle)
    }

    /// Declines `work` if it needs more than `bytes` of SQLite's memory.
    pub(crate) fn within<T>(&self, bytes: isize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        heap::within(bytes, work).unwrap_or_else(|| {
            self.ran_out.set(true);
            Err(quick::declined().into())
        })
    }

    /// Under a policy: lets go of the file and keeps the stand-ins, which are slow to make.
    pub(crate) fn detach(&self) -> Result<()> {
        let is_attached = self.db().is_readonly(policy::RAW).is_ok();
        if is_attached { self.own(|db| db.execute("DETACH ?1", [policy::RAW]).map(drop)) } else { Ok(()) }
    }

    /// Undoes [`Self::detach`], and says whether the stand-ins still fit.
    pub(crate) fn attach(&self, location: &Location, access: Access) -> Result<bool> {
        self.own(|db| {
            db.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 1)?;
            let attached = location.attach(db, access, policy::RAW).and_then(|()| enlarge_cache(db, Some(policy::RAW)));
            wall::set_limits(db).map(|()| attached)
        })??;
        match self.survey() {
            Some(survey) => self.own(|db| survey.fits(db)),
            None => Ok(false),
        }
    }

    /// Fails if what was read may rest on an order that is not the database's own.
    pub(crate) fn confirm_collations(&self) -> Result<()> {
        Ok(self.handle.collations.confirm_unused()?)
    }

    pub(crate) fn db(&self) -> &rusqlite::Connection {
        &self.handle.db
    }

    pub(crate) fn wall(&self) -> &Wall {
        &self.handle.wall
    }

    pub(crate) fn call(&self) -> &Call {
        &self.call
    }

    pub(crate) fn survey(&self) -> Option<&Survey> {
        self.handle.survey.as_deref()
    }

    /// Runs what the wall would refuse the agent.
    pub(crate) fn own<T>(&self, work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T>) -> Result<T> {
        self.wall().state().own_statement = true;
        let outcome = work(self.db());
        self.wall().state().own_statement = false;
        outcome.map_err(|error| self.explain(error))
    }

    pub(crate) fn control_transaction(&self, sql: &str) -> Result<()> {
        self.own(|db| db.prepare_cached(sql)?.execute([]).map(drop))
    }

    /// Within a transaction: fails as a lock does, to be tried again, if the stand-ins are for an older schema.
    pub(crate) fn confirm_survey(&self) -> Result<()> {
        match self.survey() {
            Some(survey) if !self.own(|db| survey.is_current(db))? => Err(Failure::Locked),
            _ => Ok(()),
        }
    }

    /// Puts the agent's own words back into text that quotes its statement.
    pub(crate) fn as_written(&self, text: &str) -> String {
        self.wall().state().rewritten.as_written(text)
    }

    /// Names the real cause of an error from this connection.
    pub(crate) fn explain(&self, error: rusqlite::Error) -> Failure {
        if let Err(missing) = self.confirm_collations() {
            return missing;
        }
        if let Some(refusal) = self.wall().state().refusal.take() {
            return refusal.into();
        }
        if let (Some(ErrorCode::OperationInterrupted), Err(stop)) = (error.sqlite_error_code(), self.call.check()) {
            return stop.into();
        }
        match (translate(error), self.survey()) {
            (Failure::Other(Error::Invalid(message)), Some(survey)) => {
                survey.explain(&self.as_written(&message)).into()
            }
            (failure, _) => failure,
        }
    }
}

/// Repeats `attempt` for as long as another process's lock is in its way and the call has time.
pub(crate) fn wait_for_lock<T>(call: &Call, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    call.check()?;
    loop {
        match attempt() {
            Err(Failure::Locked) if call.check().is_ok() => {}
            outcome => return outcome,
        }
    }
}
