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

    /// For a claim that is compared with a column of whole numbers, where an engine would take `'1.4'` or `'1a'` for 1.
    pub fn confirm_whole(&self, name: &str) -> Result<()> {
        match self.get(name)? {
            Value::Text(text) if text.parse::<i128>().is_err() => {
                Err(Error::Refused(format!("a row filter needs the claim {name} to be a whole number")))
            }
            _ => Ok(()),
        }
    }

    /// The value of each, in order.
    pub fn all(&self, names: &[String]) -> Result<Vec<Value>> {
        names.iter().map(|name| self.get(name).cloned()).collect()
    }
}
