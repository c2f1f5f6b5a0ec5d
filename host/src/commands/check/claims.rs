//! The claims with which a connection is tried: those of `--claim`, or else NULL.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::Value;
use sqlmoat_contract::{Call, Claims};

use super::report::{Report, listed};
use crate::config::{Config, ConnectionConfig, Target};

/// A value for each claim that a connection or its published SQL binds.
pub struct TrialClaims(Arc<Claims>);

impl TrialClaims {
    /// None if the connection cannot be tried without a real value.
    pub fn choose(config: &Config, connection: &ConnectionConfig, report: &mut Report) -> Option<Self> {
        let given = &config.fixed_claims.0;
        let mut missing = BTreeSet::from_iter(connection.claims());
        for item in &config.published {
            if item.query().is_some_and(|query| query.connection == connection.name) {
                missing.extend(item.claims().cloned());
            }
        }
        missing.retain(|name| !given.contains_key(name));

        // With none given, they may yet come from tokens. With some given, the rest were forgotten or misspelt.
        if !given.is_empty() {
            for name in &missing {
                report.fail(format!("the claim {name} is missing; --claim gives only {}", listed(given.keys())));
            }
        }
        // NULL is no role, and SQLPad binds no parameters.
        let needed = match &connection.target {
            Target::Server(server) => server.claims(),
            Target::Sqlpad(_) => connection.claims(),
            _ => Vec::new(),
        };
        let needed: Vec<_> = missing.iter().filter(|name| needed.contains(name)).collect();
        if !needed.is_empty() {
            report.say(format!(
                "not tried: the connection needs a real value for {}; give --claim NAME=VALUE",
                listed(needed)
            ));
            return None;
        }
        if !missing.is_empty() {
            report.say(format!(
                "claims: NULL stands in for {}; give --claim NAME=VALUE to try a real value",
                listed(&missing)
            ));
        }
        let mut claims = given.clone();
        claims.extend(missing.into_iter().map(|name| (name, Value::Null)));
        Some(Self(Arc::new(Claims(claims))))
    }

    pub fn call(&self, time: Duration) -> Call {
        Call::claiming(self.0.clone(), time)
    }

    /// Whether NULL stands in for a claim of this filter, as [`as_written`] gives it.
    pub fn lacks_one_of(&self, filter: &str) -> bool {
        let mut used = filter.split("$claims.").skip(1);
        used.any(|rest| self.0.0.iter().any(|(name, value)| *value == Value::Null && rest.starts_with(name.as_str())))
    }
}

/// A filter on one line, with the names of its claims in place of their numbers.
pub fn as_written(filter: &str, policy: &Policy) -> String {
    let mut filter = filter.to_owned();
    // From the last, since `$1` is also the start of `$10`.
    for (index, name) in policy.claims.iter().enumerate().rev() {
        for mark in [format!("{}({})", sqlmoat_sqlite::CLAIM_FUNCTION, index + 1), format!("${}", index + 1)] {
            filter = filter.replace(&mark, &format!("$claims.{name}"));
        }
    }
    filter.split_whitespace().collect::<Vec<_>>().join(" ")
}
