//! A table of the configuration file, from which each known key is taken. What is left is a fault.

use serde::de::DeserializeOwned;

use super::faults::Faults;

pub struct Section {
    /// The file and the path to this table, ready for a key to follow.
    prefix: String,
    table: toml::Table,
    known: Vec<String>,
}

impl Section {
    pub fn new(prefix: String, table: toml::Table) -> Self {
        Self { prefix, table, known: Vec::new() }
    }

    pub fn origin(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &str, faults: &mut Faults) -> Option<T> {
        self.known.push(key.to_owned());
        let converted = self.table.remove(key)?.try_into::<T>();
        faults.check(&self.origin(key), converted.map_err(|error| error.message().to_owned()))
    }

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

    pub fn keys(&self) -> Vec<String> {
        self.table.keys().cloned().collect()
    }

    /// For a table whose keys are the operator's own names: each with its table, in the file's order.
    pub fn named_sections(mut self, faults: &mut Faults) -> Vec<(String, Self)> {
        self.keys().into_iter().map(|name| (name.clone(), self.section(&name, faults))).collect()
    }

    pub fn refuse(&mut self, key: &str, reason: &str, faults: &mut Faults) {
        if self.table.remove(key).is_some() {
            faults.add(&self.origin(key), reason);
        }
    }

    pub fn finish(self, faults: &mut Faults) {
        for key in self.table.keys() {
            faults.unknown(&self.origin(key), key, self.known.iter().cloned());
        }
    }
}
