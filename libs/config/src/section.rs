//! A table of the configuration file, from which each known key is taken. What is left is a fault.

use serde::de::DeserializeOwned;

use crate::faults::Faults;

/// The keys of one table that have not been taken yet.
pub struct Section {
    /// The file and the path to this table, ready for a key to follow.
    prefix: String,
    table: toml::Table,
    known: Vec<String>,
}

impl Section {
    pub(crate) fn new(prefix: String, table: toml::Table) -> Self {
        Self { prefix, table, known: Vec::new() }
    }

    /// How a fault names this key.
    pub fn origin(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// None if the key is missing, or has the wrong type, which is a fault.
    pub fn take<T: DeserializeOwned>(&mut self, key: &str, faults: &mut Faults) -> Option<T> {
        self.known.push(key.to_owned());
        let converted = self.table.remove(key)?.try_into::<T>();
        faults.check(&self.origin(key), converted.map_err(|error| error.message().to_owned()))
    }

    /// Like [`Self::take`], but a missing key is a fault too.
    pub fn require<T: DeserializeOwned>(&mut self, key: &str, faults: &mut Faults) -> Option<T> {
        if !self.table.contains_key(key) {
            faults.add(&self.origin(key), "is missing");
        }
        self.take(key, faults)
    }

    /// The table under `key`, which is empty if there is none.
    pub fn section(&mut self, key: &str, faults: &mut Faults) -> Self {
        Self::new(format!("{}.", self.origin(key)), self.take(key, faults).unwrap_or_default())
    }

    /// Those that are left.
    pub fn keys(&self) -> Vec<String> {
        self.table.keys().cloned().collect()
    }

    /// For a table whose keys are the operator's own names: each with its table, in the file's order.
    pub fn named_sections(mut self, faults: &mut Faults) -> Vec<(String, Self)> {
        self.keys().into_iter().map(|name| (name.clone(), self.section(&name, faults))).collect()
    }

    /// Makes it a fault if the key is there.
    pub fn refuse(&mut self, key: &str, reason: &str, faults: &mut Faults) {
        if self.table.remove(key).is_some() {
            faults.add(&self.origin(key), reason);
        }
    }

    /// Reports each key that was not taken.
    pub fn finish(self, faults: &mut Faults) {
        for key in self.table.keys() {
            faults.unknown(&self.origin(key), key, self.known.iter().cloned());
        }
    }
}
