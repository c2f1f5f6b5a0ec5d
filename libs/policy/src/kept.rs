//! What is known of a catalog, kept between calls for as long as the engine shows that nothing has changed.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use sqlmoat_contract::types::Scope;
use sqlmoat_contract::{Result, locked};

use crate::Held;
use crate::facts::Facts;
use crate::functions::Listed;
use crate::judge::Judged;

/// With no policy, the engine is asked this often whether its catalog has changed.
const TRUSTED_FOR: Duration = Duration::from_secs(5);
/// Callers with other roles or schemas see other catalogs.
const MAX_SNAPSHOTS: usize = 32;
/// A snapshot that has been asked about more names than this is not used again.
const MAX_ENTRIES: usize = 20_000;

#[derive(Default)]
pub(crate) struct Snapshots(Mutex<Vec<Arc<Snapshot>>>);

pub(crate) struct Snapshot {
    scope: Scope,
    stamp: Option<String>,
    known: Mutex<Known>,
}

#[derive(Default)]
pub(crate) struct Known {
    confirmed_at: Option<Instant>,
    /// By the word that was asked about, in ASCII lower case.
    pub(crate) relations: HashMap<String, Vec<Arc<Facts>>>,
    /// By folded name.
    pub(crate) functions: HashMap<String, Vec<Listed>>,
    pub(crate) has_every_function: bool,
    /// What SQL can call with no name: the text that shows its use, and what it calls.
    pub(crate) hooks: Option<Vec<(String, String)>>,
    pub(crate) judged: HashMap<Vec<String>, Arc<Judged>>,
    pub(crate) next_number: usize,
    pub(crate) policy_fits: bool,
}

impl Snapshot {
    pub(crate) fn known(&self) -> MutexGuard<'_, Known> {
        locked(&self.known)
    }
}

impl Snapshots {
    pub(crate) fn forget(&self) {
        locked(&self.0).clear();
    }

    fn find(&self, scope: &Scope, is_current: impl Fn(&Snapshot) -> bool) -> Option<Arc<Snapshot>> {
        let has_room = |snapshot: &Snapshot| {
            let known = snapshot.known();
            known.relations.len() + known.functions.len() < MAX_ENTRIES
        };
        let kept = locked(&self.0);
        kept.iter()
            .rev()
            .find(|snapshot| snapshot.scope == *scope && is_current(snapshot) && has_room(snapshot))
            .cloned()
    }

    fn keep(&self, snapshot: &Arc<Snapshot>) {
        let mut kept = locked(&self.0);
        if kept.len() == MAX_SNAPSHOTS {
            kept.remove(0);
        }
        kept.push(snapshot.clone());
    }
}

impl Held {
    /// The same one for the whole call. Under a policy it is never older than the call, unless the stamp is the same.
    pub(crate) fn snapshot(&mut self) -> Result<Arc<Snapshot>> {
        if let Some(snapshot) = &self.snapshot {
            return Ok(snapshot.clone());
        }
        let snapshots = &self.keeper.snapshots;
        let has_rules = self.keeper.has_rules();
        let is_recent =
            |kept: &Snapshot| !has_rules && kept.known().confirmed_at.is_some_and(|at| at.elapsed() < TRUSTED_FOR);
        if let Some(recent) = snapshots.find(&self.scope, is_recent) {
            return Ok(self.snapshot.insert(recent).clone());
        }
        // The stamp is taken first, so nothing in a snapshot is older than its stamp.
        let stamp = self.engine.catalog_stamp()?;
        let snapshot =
            snapshots.find(&self.scope, |kept| stamp.is_some() && kept.stamp == stamp).unwrap_or_else(|| {
                let fresh =
                    Arc::new(Snapshot { scope: self.scope.clone(), stamp: stamp.clone(), known: Mutex::default() });
                if stamp.is_some() || !has_rules {
                    snapshots.keep(&fresh);
                }
                fresh
            });
        snapshot.known().confirmed_at = Some(Instant::now());
        Ok(self.snapshot.insert(snapshot).clone())
    }
}

/// Each name once, in ASCII lower case.
pub(crate) fn keys<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    names.into_iter().map(|name| name.to_ascii_lowercase()).filter(|name| seen.insert(name.clone())).collect()
}
