//! Who is calling.

use std::sync::Arc;

use serde_json::Value as Json;
use sqlmoat_contract::Claims;
use sqlmoat_contract::types::Value;

/// One user, or all clients where they are not told apart.
#[derive(Clone, Default, PartialEq)]
pub struct Caller {
    /// For the logs.
    pub name: String,
    /// What tells this user from every other, under OAuth or `[callers.NAME]`. Otherwise all clients are one caller.
    pub subject: Option<String>,
    /// What the operator's SQL may bind.
    pub claims: Arc<Claims>,
}

/// A list or an object is its JSON.
pub fn claim_value(claim: &Json) -> Option<Value> {
    match claim {
        Json::Null => None,
        Json::Bool(truth) => Some(Value::Boolean(*truth)),
        Json::String(text) => (!text.is_empty()).then(|| Value::Text(text.clone())),
        // As a float, a large number could equal another tenant's.
        other => Some(other.as_i64().map_or_else(|| Value::Text(other.to_string()), Value::Integer)),
    }
}
