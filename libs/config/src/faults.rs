//! Collects what is wrong with the settings, so that one start reports all of it.

use std::fmt::Display;

/// Each is a line that starts with its origin: the flag, the variable, or the file and the key.
#[derive(Clone, Default)]
pub struct Faults(Vec<String>);

impl Faults {
    /// Adds one.
    pub fn add(&mut self, origin: &str, fault: impl Display) {
        self.0.push(format!("{origin}: {fault}"));
    }

    /// Gives the value, or adds the error as a fault.
    pub fn check<T>(&mut self, origin: &str, outcome: Result<T, impl Display>) -> Option<T> {
        outcome.map_err(|fault| self.add(origin, fault)).ok()
    }

    /// Reports a name that is not among `known`, with the one that was probably meant.
    pub fn unknown(&mut self, origin: &str, name: &str, known: impl IntoIterator<Item = String>) {
        let distances = known
            .into_iter()
            .map(|known| (strsim::damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase()), known));
        match distances.min() {
            Some((0..=2, nearest)) => self.add(origin, format!("is not a setting; did you mean {nearest}?")),
            _ => self.add(origin, "is not a setting"),
        }
    }

    /// Adds all of another list.
    pub fn extend(&mut self, others: &Self) {
        self.0.extend_from_slice(&others.0);
    }

    /// Whether there is one.
    pub fn any(&self) -> bool {
        !self.0.is_empty()
    }

    /// The faults as an error, or else the value.
    pub fn or_else<T>(self, value: T) -> Result<T, Vec<String>> {
        if self.0.is_empty() { Ok(value) } else { Err(self.0) }
    }
}

impl From<Faults> for Vec<String> {
    fn from(faults: Faults) -> Self {
        faults.0
    }
}
