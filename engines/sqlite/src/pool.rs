//! Read-only connections, kept between calls when that holds no lock and cannot go stale.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use sqlmoat_contract::Call;
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::Error;

use crate::failure::{Failure, Result, translate};
use crate::idle::{self, Idle};
use crate::location::{Access, Fingerprint, HAS_LOCKS, Location};
use crate::session::{Handle, Session, wait_for_lock};

const USUAL: Access = if HAS_LOCKS { Access::Read } else { Access::ReadUnlocked };

pub(crate) struct Pool {
    location: Arc<Location>,
    may_recover: bool,
    policy: Option<Policy>,
    /// Marks its idle connections.
    id: u64,
}

impl Pool {
    pub(crate) fn new(location: Location, may_recover: bool) -> Arc<Self> {
        Self::at(Arc::new(location), may_recover, None)
    }

    /// A pool whose connections show the same database as `policy` permits.
    pub(crate) fn under(&self, policy: Policy) -> Arc<Self> {
        Self::at(self.location.clone(), self.may_recover, Some(policy))
    }

    fn at(location: Arc<Location>, may_recover: bool, policy: Option<Policy>) -> Arc<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self { location, may_recover, policy, id: COUNT.fetch_add(1, Ordering::Relaxed) })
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
        let session = match self.reuse(call, access, fingerprint)? {
            Some(session) => session,
            None => Session::begin(self.open(access)?, call)?,
        };
        if self.policy.is_some() {
            // The stand-ins must be for the schema that is read, and a gate's queries must share one snapshot.
            session.control_transaction("BEGIN")?;
            session.confirm_survey()?;
        }
        Ok(Lease { session: Some(session), pool: self.clone(), access, fingerprint })
    }

    fn reuse(&self, call: &Call, access: Access, fingerprint: Fingerprint) -> Result<Option<Session>> {
        while let Some(Idle { handle, opened, .. }) = idle::take(self.id) {
            let session = Session::begin(handle, call)?;
            if opened == Some(fingerprint) && access == USUAL {
                return Ok(Some(session));
            }
            let is_detached = self.policy.is_some() && session.detach().is_ok();
            match is_detached.then(|| session.attach(&self.location, access)) {
                Some(Ok(true)) => return Ok(Some(session)),
                // Another attempt follows, which must not find the stand-ins gone.
                Some(Err(failure @ (Failure::Locked | Failure::NoSideFiles))) => {
                    if session.detach().is_ok() {
                        self.keep(session, None);
                    }
                    return Err(failure);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn keep(&self, session: Session, opened: Option<Fingerprint>) {
        if let Some(handle) = session.end() {
            idle::keep(Idle { pool: self.id, handle, opened });
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        while idle::take(self.id).is_some() {}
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
        let has_policy = session.survey().is_some();
        if session.call().check().is_err() || (has_policy && session.control_transaction("COMMIT").is_err()) {
            return;
        }
        // Even when idle, a connection to a WAL database holds a shared lock.
        if self.access == USUAL && !self.pool.location.has_wal() {
            self.pool.keep(session, Some(self.fingerprint));
        } else if has_policy && session.detach().is_ok() {
            self.pool.keep(session, None);
        }
    }
}
