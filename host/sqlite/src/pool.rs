//! Read-only connections, kept between calls when that holds no lock and cannot go stale.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, Result};

use crate::location::{Access, Fingerprint, Location};
use crate::session::{Handle, Session, lacks_side_files, wait_for_lock};

const MAX_IDLE: usize = 4;

pub(crate) struct Pool {
    location: Location,
    idle: Mutex<Vec<(Handle, Fingerprint)>>,
}

impl Pool {
    pub(crate) fn new(location: Location) -> Arc<Self> {
        Arc::new(Self { location, idle: Mutex::default() })
    }

    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    /// Runs `work` on a reader, again if a lock was in its way.
    pub(crate) fn with_reader<T>(self: &Arc<Self>, call: &Call, work: impl Fn(Lease) -> Result<T>) -> Result<T> {
        match wait_for_lock(call, || work(self.lease(call, Access::Read)?)) {
            // With no log there is no writer, so the file alone is the whole database while it stays unchanged.
            Err(error) if lacks_side_files(&error) && !self.location.has_wal() => {
                work(self.lease(call, Access::ReadUnlocked)?)
            }
            outcome => outcome,
        }
    }

    fn lease(self: &Arc<Self>, call: &Call, access: Access) -> Result<Lease> {
        let fingerprint = self.location.fingerprint()?;
        let kept = {
            let mut idle = self.idle();
            idle.retain(|(_, opened)| *opened == fingerprint && access == Access::Read);
            idle.pop()
        };
        let handle = match kept {
            Some((handle, _)) => handle,
            None => Handle::open(&self.location, access)?,
        };
        Ok(Lease { session: Some(Session::begin(handle, call)?), pool: self.clone(), access, fingerprint })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Handle, Fingerprint)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A reader on loan.
pub(crate) struct Lease {
    session: Option<Session>,
    pool: Arc<Pool>,
    access: Access,
    fingerprint: Fingerprint,
}

impl Lease {
    /// Fails if what was just read may mix two states of the database.
    pub(crate) fn confirm_consistent(&self) -> Result<()> {
        if self.access == Access::ReadUnlocked && self.pool.location.fingerprint()? != self.fingerprint {
            return Err(Error::Unavailable("the database changed during the query; run it again".into()));
        }
        Ok(())
    }
}

impl Deref for Lease {
    type Target = Session;

    fn deref(&self) -> &Session {
        self.session.as_ref().expect("taken only on drop")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(session) = self.session.take() else { return };
        // Even when idle, a connection to a WAL database holds a shared lock.
        let reusable = self.access == Access::Read
            && session.call().check().is_ok()
            && session.db().is_autocommit()
            && !self.pool.location.has_wal();
        let mut idle = self.pool.idle();
        if reusable && idle.len() < MAX_IDLE {
            idle.push((session.end(), self.fingerprint));
        }
    }
}
