//! The arguments of a tool or prompt, read the way clients really send them.

use serde_json::{Map, Value};

use crate::problem::{Problem, Result, bail};

pub struct Arguments {
    given: Map<String, Value>,
    /// Those that were given as an empty string.
    empty: Vec<String>,
}

impl Arguments {
    /// Refuses any name not in `known`, since ignoring one would answer a different question.
    /// The refusal suggests only the `useful` ones.
    pub fn parse(json: &str, known: &[&str], useful: impl Fn(&str) -> bool) -> Result<Self> {
        let mut given: Map<String, Value> = serde_json::from_str(json)
            .map_err(|error| Problem(format!("The arguments are not a JSON object: {error}")))?;
        // Some clients fill every optional argument with null or an empty string.
        let empty = given.iter().filter(|(_, value)| *value == "").map(|(name, _)| name.clone()).collect();
        given.retain(|_, value| !value.is_null() && value.as_str() != Some(""));
        let Some(name) = given.keys().find(|name| !known.contains(&name.as_str())) else {
            return Ok(Self { given, empty });
        };
        let suggested: Vec<_> = known.iter().copied().filter(|name| useful(name)).collect();
        if suggested.is_empty() {
            bail!("Unknown argument {name}: none are taken.");
        }
        bail!("Unknown argument {name}. The arguments are: {}.", suggested.join(", "))
    }

    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        self.read(name, "a string", Value::as_str)
    }

    pub fn is_empty_text(&self, name: &str) -> bool {
        self.empty.iter().any(|empty| empty == name)
    }

    pub fn required_text(&self, name: &str) -> Result<&str> {
        self.text(name)?.ok_or_else(|| Problem(format!("The argument {name} is missing or empty.")))
    }

    pub fn count(&self, name: &str) -> Result<Option<u32>> {
        self.read(name, "a whole number that is not negative", |value| {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
            (number >= 0.0 && number.fract() == 0.0).then_some(number as u32)
        })
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.truth(name)?.unwrap_or(false))
    }

    pub fn truth(&self, name: &str) -> Result<Option<bool>> {
        self.read(name, "true or false", |value| {
            value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
        })
    }

    pub fn list(&self, name: &str) -> Result<Vec<Value>> {
        let items = |value: &Value| value.as_array().cloned().or_else(|| serde_json::from_str(value.as_str()?).ok());
        Ok(self.read(name, "an array", items)?.unwrap_or_default())
    }

    pub fn read<'a, T>(
        &'a self,
        name: &str,
        kind: &str,
        convert: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = || Problem(format!("The argument {name} must be {kind}."));
        self.given.get(name).map(|value| convert(value).ok_or_else(wrong)).transpose()
    }
}
