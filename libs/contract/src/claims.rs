//! What a caller's token says, for the operator's SQL to bind.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::types::{Error, Value};

/// The claims that the configuration mentions and the token has, by name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claims(pub BTreeMap<String, Value>);

impl Claims {
    /// A missing claim refuses, since NULL could match more than was meant.
    pub fn get(&self, name: &str) -> Result<&Value> {
        let missing = || Error::Refused(format!("this needs the claim {name}, which the caller's token lacks"));
        self.0.get(name).ok_or_else(missing)
    }

    /// The value of each, in order.
    pub fn all(&self, names: &[String]) -> Result<Vec<Value>> {
        names.iter().map(|name| self.get(name).cloned()).collect()
    }
}
