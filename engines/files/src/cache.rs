//! What was learnt from files, kept while they stay as they were and there is room.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use sqlmoat_contract::{Call, Result, locked};

use crate::tree::Version;

/// What an entry costs beside its value.
const ENTRY_BYTES: usize = 512;

/// Says what is cached, and from which states of which files.
#[derive(Clone)]
pub(crate) struct Key {
    name: String,
    versions: Vec<Version>,
    /// Judged before the files are read.
    settled: bool,
}

impl Key {
    pub(crate) fn new(name: String, versions: Vec<Version>) -> Self {
        Self { name, settled: versions.iter().all(Version::is_settled), versions }
    }
}

pub(crate) trait Weigh: Any + Send + Sync {
    fn bytes(&self) -> usize;
}

pub(crate) struct Cache {
    capacity: usize,
    state: Mutex<State>,
    loaded: Condvar,
}

#[derive(Default)]
struct State {
    entries: HashMap<String, Entry>,
    loading: HashSet<String>,
    bytes: usize,
    clock: u64,
}

struct Entry {
    versions: Vec<Version>,
    value: Arc<dyn Any + Send + Sync>,
    bytes: usize,
    last_used: u64,
}

impl Cache {
    pub(crate) fn new(capacity: u64) -> Self {
        Self { capacity: capacity as usize, state: Mutex::default(), loaded: Condvar::new() }
    }

    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    /// Also drops an entry whose files have changed.
    pub(crate) fn get<T: Weigh>(&self, key: &Key) -> Option<Arc<T>> {
        let state = &mut *self.state();
        let entry = state.entries.get_mut(&key.name)?;
        if entry.versions != key.versions {
            state.remove(&key.name);
            return None;
        }
        state.clock += 1;
        entry.last_used = state.clock;
        entry.value.clone().downcast().ok()
    }

    pub(crate) fn put<T: Weigh>(&self, key: &Key, value: T) -> Arc<T> {
        let bytes = value.bytes() + key.name.len() + ENTRY_BYTES;
        let value = Arc::new(value);
        let mut state = self.state();
        state.remove(&key.name);
        if key.settled && bytes <= self.capacity {
            while state.bytes + bytes > self.capacity {
                let oldest =
                    state.entries.iter().min_by_key(|(_, entry)| entry.last_used).map(|(name, _)| name.clone());
                state.remove(&oldest.expect("what is counted is there"));
            }
            state.bytes += bytes;
            state.clock += 1;
            let entry = Entry { versions: key.versions.clone(), value: value.clone(), bytes, last_used: state.clock };
            state.entries.insert(key.name.clone(), entry);
        }
        value
    }

    /// Calls that want the same thing at once wait for one of them to load it.
    pub(crate) fn get_or_load<T: Weigh>(
        &self,
        key: &Key,
        call: &Call,
        load: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut state = self.state();
        while !state.loading.insert(key.name.clone()) {
            call.check()?;
            state = self.loaded.wait_timeout(state, Call::POLL_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
        }
        drop(state);
        let _loading = Loading { cache: self, name: &key.name };
        match self.get(key) {
            Some(kept) => Ok(kept),
            None => Ok(self.put(key, load()?)),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        locked(&self.state)
    }
}

impl State {
    fn remove(&mut self, name: &str) {
        self.bytes -= self.entries.remove(name).map_or(0, |entry| entry.bytes);
    }
}

struct Loading<'a> {
    cache: &'a Cache,
    name: &'a str,
}

impl Drop for Loading<'_> {
    fn drop(&mut self) {
        self.cache.state().loading.remove(self.name);
        self.cache.loaded.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Weight(usize);

    impl Weigh for Weight {
        fn bytes(&self) -> usize {
            self.0
        }
    }

    #[test]
    fn the_least_recently_used_entry_makes_room() {
        let cache = Cache::new(25_000);
        let [a, b, c, huge] = ["a", "b", "c", "huge"].map(|name| Key::new(name.into(), Vec::new()));
        cache.put(&a, Weight(10_000));
        cache.put(&b, Weight(10_000));
        cache.get::<Weight>(&a).unwrap();
        cache.put(&c, Weight(10_000));
        cache.put(&huge, Weight(25_000));
        assert_eq!([a, b, c, huge].map(|key| cache.get::<Weight>(&key).is_some()), [true, false, true, false]);
    }
}
