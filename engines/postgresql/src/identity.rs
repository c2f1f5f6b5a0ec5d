//! The role and the settings that each call runs under, for the server's own row security.

use sqlmoat_contract::types::{Error, Value};
use sqlmoat_contract::{Claims, Result};

use crate::transaction::is_reserved;

const CLAIM_MARK: &str = "$claims.";

/// A role or a setting's value.
#[derive(Clone)]
pub enum Given {
    /// The same for every caller.
    Fixed(String),
    /// From the caller's claim of this name.
    Claim(String),
}

impl Given {
    /// Reads `$claims.NAME`, or any text that does not mention a claim.
    pub fn parse(text: &str) -> Result<Self, String> {
        match text.strip_prefix(CLAIM_MARK) {
            Some(name) if !name.is_empty() && !name.contains([' ', '$']) => {
                Ok(Self::Claim(name.trim_matches('"').into()))
            }
            _ if text.contains("$claim") => {
                Err(format!("a claim must be the whole value, as in \"{CLAIM_MARK}tenant\""))
            }
            _ => Ok(Self::Fixed(text.into())),
        }
    }

    fn text(&self, claims: &Claims) -> Result<String> {
        let name = match self {
            Self::Fixed(text) => return Ok(text.clone()),
            Self::Claim(name) => name,
        };
        match claims.get(name)? {
            Value::Text(text) | Value::Decimal(text) => Ok(text.clone()),
            Value::Integer(number) => Ok(number.to_string()),
            Value::Real(number) => Ok(number.to_string()),
            Value::Boolean(truth) => Ok(truth.to_string()),
            _ => Err(Error::Refused(format!("the claim {name} is not text, a number or a truth value"))),
        }
    }
}

/// What is set at the start of each transaction. The default is nothing.
#[derive(Clone, Default)]
pub struct Identity {
    /// The role to take.
    pub role: Option<Given>,
    settings: Vec<(String, Given)>,
}

impl Identity {
    /// Fails for a setting that the client's own promises rest on.
    pub fn set(&mut self, name: String, value: Given) -> Result<(), String> {
        if name.eq_ignore_ascii_case("role") {
            return Err("is a key of its own, beside settings".into());
        }
        if is_reserved(&name) {
            return Err("is set by sqlmoat itself, and cannot be changed".into());
        }
        self.settings.push((name, value));
        Ok(())
    }

    /// The claims that it needs.
    pub fn claims(&self) -> Vec<String> {
        let claim = |(_, given): (&str, &Given)| if let Given::Claim(name) = given { Some(name.clone()) } else { None };
        self.all().filter_map(claim).collect()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.all().map(|(name, _)| name).collect()
    }

    /// Each name with this caller's value.
    pub(crate) fn values(&self, claims: &Claims) -> Result<Vec<(&str, String)>> {
        let value = |(name, given): (_, &Given)| match (name, given.text(claims)?) {
            // To the server, this means the account that signed in.
            ("role", role) if role == "none" => Err(Error::Refused("\"none\" is not a role".into())),
            pair => Ok(pair),
        };
        self.all().map(value).collect()
    }

    /// The role comes last, since it may lack the right to make a setting.
    fn all(&self) -> impl Iterator<Item = (&str, &Given)> {
        let settings = self.settings.iter().map(|(name, given)| (name.as_str(), given));
        settings.chain(self.role.iter().map(|role| ("role", role)))
    }
}
