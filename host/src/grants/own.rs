//! What is one caller's alone.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Instant, SystemTime};

use sha2::{Digest, Sha256};
use sqlmoat_config::caller::Caller;
use sqlmoat_contract::locked;
use sqlmoat_contract::types::Fact;

use super::Common;
use crate::audit::timestamp;
use crate::config::{Change, Config};
use crate::sinks::{Links, Saved};
use crate::workers::files::SavedSource;

/// One user may take this fraction of the disk for saved results.
const PARTS_OF_QUOTA: u64 = 4;

pub struct Grants {
    common: Arc<Common>,
    pub caller: Caller,
    pub saved: Arc<Saved>,
    /// Reads this caller's saved results, and no other's.
    pub saved_source: SavedSource,
    pub sqlpad_batches: Arc<sqlmoat_sqlpad::Ledger>,
    pub links: Arc<Links>,
    started: SystemTime,
    kept: Mutex<Kept>,
}

/// What is kept for the guest between calls.
#[derive(Default)]
pub struct Kept {
    pub state: String,
    /// The text of each published resource, and when it was made.
    pub resources: HashMap<u32, (Instant, String)>,
    pub last_ended: Option<SystemTime>,
}

impl Deref for Grants {
    type Target = Common;

    fn deref(&self) -> &Common {
        &self.common
    }
}

impl Grants {
    pub fn new(common: Arc<Common>, caller: Caller, last_ended: Option<SystemTime>) -> Arc<Self> {
        let quota = match caller.subject {
            Some(_) => common.saved_quota.part(PARTS_OF_QUOTA, "one user's saved results"),
            None => common.saved_quota.clone(),
        };
        let saved = Saved::new(quota, common.limits.saved_life);
        let saved_source = SavedSource::new(&common.saved_worker, &saved);
        let kept = Mutex::new(Kept { last_ended, ..Kept::default() });
        Arc::new(Self {
            common,
            caller,
            saved,
            saved_source,
            sqlpad_batches: Default::default(),
            links: Arc::default(),
            started: SystemTime::now(),
            kept,
        })
    }

    /// The same caller's, after a reload. What was read under other rules or other claims is left behind, and so is
    /// whatever a call that is still running adds to that.
    pub fn renewed(&self, common: Arc<Common>, caller: Caller, change: &Change<'_>) -> Arc<Self> {
        let keeps_results = change.keeps_rules()
            && caller == self.caller
            && change.same(|config| (config.limits.saved_bytes, config.limits.saved_life));
        if !keeps_results {
            return Self::new(common, caller, Some(SystemTime::now()));
        }
        let mut renewed = Self::new(common, caller, self.kept().last_ended);
        let own = Arc::get_mut(&mut renewed).expect("it was just made");
        own.saved = self.saved.clone();
        own.saved_source = SavedSource::new(&own.common.saved_worker, &own.saved);
        own.sqlpad_batches = self.sqlpad_batches.clone();
        if change.same(|config| &config.export_dir) {
            own.links = self.links.clone();
        }
        own.started = self.started;
        own.kept().state.clone_from(&self.kept().state);
        renewed
    }

    pub fn common(&self) -> &Common {
        &self.common
    }

    /// For the one caller that stdio and the command line have.
    pub fn for_operator(common: Common, config: &Config) -> Arc<Self> {
        Self::new(
            common.into(),
            Caller { name: "stdio".into(), subject: None, claims: config.fixed_claims.clone() },
            None,
        )
    }

    pub fn kept(&self) -> MutexGuard<'_, Kept> {
        locked(&self.kept)
    }

    /// Whether the caller may be on another machine.
    pub fn is_remote(&self) -> bool {
        self.session_idle.is_some()
    }

    /// So that no user can take, or learn of, another's file names.
    pub fn export_folder(&self) -> Option<String> {
        Some(format!("{:.16x}", Sha256::digest(self.caller.subject.as_ref()?)))
    }

    pub fn about(&self) -> Vec<Fact> {
        let is_user = self.caller.subject.is_some();
        let mut facts = vec![Fact::new("transport", if self.is_remote() { "http" } else { "stdio" })];
        if is_user {
            facts.push(Fact::new("authenticated_user", self.caller.name.clone()));
            facts.push(Fact::new("session_scope", "per-user"));
        } else {
            facts.push(Fact::new("session_scope", if self.is_remote() { "shared" } else { "process" }));
        }
        facts.push(Fact::new("session_started", timestamp(self.started)));
        if let Some(idle) = self.session_idle {
            facts.push(Fact::new("session_idle_timeout_seconds", idle.as_secs().to_string()));
        }
        facts
    }
}
