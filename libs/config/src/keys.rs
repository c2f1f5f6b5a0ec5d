//! Reads a connection's keys, among them secrets, which come from variables and files.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::faults::Faults;
use crate::paths::resolve;
use crate::section::Section;

/// A table of the file, with all that reading it needs.
pub struct Keys<'a> {
    /// The table.
    pub section: &'a mut Section,
    /// What a path in it is relative to.
    pub directory: &'a Path,
    /// Where its faults go.
    pub faults: &'a mut Faults,
    /// The files that were read.
    pub files: Vec<PathBuf>,
}

impl Keys<'_> {
    /// See [`Section::take`].
    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        self.section.take(key, self.faults)
    }

    /// From the variable that `NAME_env` names, or the file that `NAME_file` does.
    pub fn secret(&mut self, name: &str) -> Option<String> {
        let [variable_key, file_key] = ["env", "file"].map(|source| format!("{name}_{source}"));
        self.section.refuse(
            name,
            &format!("a secret is not written here; use {variable_key} or {file_key}"),
            self.faults,
        );
        let variable = self.section.take::<String>(&variable_key, self.faults);
        match (variable, self.file(&file_key)) {
            (Some(variable), None) => Some(self.variable(&variable_key, &variable).unwrap_or_default()),
            (None, Some(text)) => Some(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into()),
            (None, None) => None,
            (Some(_), Some(_)) => {
                self.fault(&file_key, &format!("and {variable_key} cannot both be set"));
                Some(String::new())
            }
        }
    }

    /// The value of the variable `name`, which `key` named.
    pub fn variable(&mut self, key: &str, name: &str) -> Option<String> {
        let value = std::env::var(name).ok().filter(|value| !crate::given::is_blank(value));
        self.faults.check(&self.section.origin(key), value.ok_or(format!("the variable {name} is not set")))
    }

    /// Empty if it cannot be read, so that one fault does not cause another.
    pub fn file(&mut self, key: &str) -> Option<String> {
        let path = resolve(&self.section.take::<PathBuf>(key, self.faults)?, self.directory);
        let text = std::fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()));
        self.files.push(path);
        Some(self.faults.check(&self.section.origin(key), text).unwrap_or_default())
    }

    /// Adds a fault of this key.
    pub fn fault(&mut self, key: &str, fault: &str) {
        self.faults.add(&self.section.origin(key), fault);
    }
}
