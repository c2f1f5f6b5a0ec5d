//! The arguments of a tool or prompt, read the way clients really send them.

use serde_json::{Map, Value};

use crate::problem::{Problem, Result, bail};

pub struct Arguments {
    given: Map<String, Value>,
    /// Those that were given as null or an empty string.
    blank: Map<String, Value>,
}

impl Arguments {
    /// Refuses any name not in `known`, since ignoring one would answer a different question.
    /// The refusal suggests only the `useful` ones.
    pub fn parse(json: &str, known: &[&str], useful: impl Fn(&str) -> bool) -> Result<Self> {
        let all: Map<String, Value> = serde_json::from_str(json)
            .map_err(|error| Problem::new(format!("The arguments are not a JSON object: {error}")))?;
        // Some clients fill every optional argument with null or an empty string.
        let (blank, given): (Map<_, _>, Map<_, _>) =
            all.into_iter().partition(|(_, value)| value.is_null() || *value == "");
        let Some(name) = given.keys().find(|name| !known.contains(&name.as_str())) else {
            return Ok(Self { given, blank });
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
        self.blank.get(name).is_some_and(Value::is_string)
    }

    pub fn is_null(&self, name: &str) -> bool {
        self.blank.get(name).is_some_and(Value::is_null)
    }

    pub fn required_text(&self, name: &str) -> Result<&str> {
        self.text(name)?.ok_or_else(|| Problem::new(format!("The argument {name} is missing or empty.")))
    }

    pub fn count(&self, name: &str) -> Result<Option<u32>> {
        self.read(name, "a whole number that is not negative", |value| {
            let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
            (number >= 0.0 && number.fract() == 0.0).then_some(number as u32)
        })
    }

    pub fn count_within(&self, name: &str, default: u32, most: u32) -> Result<u32> {
        match self.count(name)?.unwrap_or(default) {
            0 => bail!("The argument {name} must be 1 or more."),
            count if count > most => bail!("The argument {name} must be {most} or less."),
            count => Ok(count),
        }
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
        Ok(self.list_of(name, "an array", |item| Some(item.clone()))?.unwrap_or_default())
    }

    pub fn list_of<T>(&self, name: &str, kind: &str, convert: impl Fn(&Value) -> Option<T>) -> Result<Option<Vec<T>>> {
        self.read(name, kind, |value| unwrapped(value)?.as_array()?.iter().map(&convert).collect())
    }

    pub fn object(&self, name: &str) -> Result<Option<Value>> {
        self.read(name, "an object", |value| unwrapped(value).filter(Value::is_object))
    }

    pub fn read<'a, T>(
        &'a self,
        name: &str,
        kind: &str,
        convert: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = || Problem::new(format!("The argument {name} must be {kind}."));
        self.given.get(name).map(|value| convert(value).ok_or_else(wrong)).transpose()
    }
}

/// Some clients send an array or an object as a string of JSON.
fn unwrapped(value: &Value) -> Option<Value> {
    value.as_str().map_or_else(|| Some(value.clone()), |json| serde_json::from_str(json).ok())
}
