//! Read-only connections, kept between calls when that holds no lock and cannot go stale.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sqlmoat_contract::Call;
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::Error;

use crate::failure::{Failure, Result, translate};
use crate::location::{Access, Fingerprint, HAS_LOCKS, Location};
use crate::session::{Handle, Session, wait_for_lock};

const MAX_IDLE: usize = 16;
const USUAL: Access = if HAS_LOCKS { Access::Read } else { Access::ReadUnlocked };

pub(crate) struct Pool {
    location: Arc<Location>,
    may_recover: bool,
    policy: Option<Policy>,
    idle: Mutex<Vec<(Handle, Fingerprint)>>,
}

impl Pool {
    pub(crate) fn new(location: Location, may_recover: bool) -> Arc<Self> {
        Arc::new(Self { location: Arc::new(location), may_recover, policy: None, idle: Mutex::default() })
    }

    /// A pool whose connections show the same database as `policy` permits.
    pub(crate) fn under(&self, policy: Policy) -> Arc<Self> {
        Arc::new(Self {
            location: self.location.clone(),
            may_recover: self.may_recover,
            policy: Some(policy),
            idle: Mutex::default(),
        })
    }

    pub(crate) fn open(&self, access: Access) -> Result<Handle> {
        Handle::open(&self.location, access, self.policy.as_ref())
    }

    /// Runs `work` on a reader, again if a lock was in its way.
    pub(crate) fn with_reader<T>(self: &Arc<Self>, call: &Call, work: impl Fn(Lease) -> Result<T>) -> Result<T> {
        match wait_for_lock(call, || work(self.lease(call, USUAL)?)) {
            // With no log there is no writer, so the file alone is the whole database while it stays unchanged.
            Err(Failure::NoSideFiles) if !self.location.has_wal() => work(self.lease(call, Access::ReadUnlocked)?),
            Err(Failure::Crashed) if self.may_recover => {
                self.location.open(Access::Write)?.execute_batch("SELECT 1 FROM sqlite_schema").map_err(translate)?;
                work(self.lease(call, USUAL)?)
            }
            outcome => outcome,
        }
    }

    fn lease(self: &Arc<Self>, call: &Call, access: Access) -> Result<Lease> {
        let fingerprint = self.location.fingerprint()?;
        if access == Access::ReadUnlocked {
            self.location.confirm_no_writer()?;
        }
        let kept = {
            let mut idle = self.idle();
            idle.retain(|(_, opened)| *opened == fingerprint && access == USUAL);
            idle.pop()
        };
        let handle = match kept {
            Some((handle, _)) => handle,
            None => self.open(access)?,
        };
        let session = Session::begin(handle, call)?;
        if self.policy.is_some() {
            // The stand-ins must be for the schema that is read, and a gate's queries must share one snapshot.
            session.control_transaction("BEGIN")?;
            session.confirm_survey()?;
        }
        Ok(Lease { session: Some(session), pool: self.clone(), access, fingerprint })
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
        if self.access != Access::ReadUnlocked {
            return Ok(());
        }
        self.pool.location.confirm_no_writer()?;
        if self.pool.location.fingerprint()? != self.fingerprint {
            return Err(Error::Unavailable("the database changed during the query; run it again".into()).into());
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
        let reusable = self.access == USUAL
            && session.call().check().is_ok()
            && (session.survey().is_none() || session.control_transaction("COMMIT").is_ok())
            && session.db().is_autocommit()
            && !self.pool.location.has_wal();
        let mut idle = self.pool.idle();
        if reusable && idle.len() < MAX_IDLE {
            idle.push((session.end(), self.fingerprint));
        }
    }
}
