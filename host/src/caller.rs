//! Who is calling.

use std::sync::Arc;

use sqlmoat_contract::Claims;

#[derive(Clone, Default)]
pub struct Caller {
    /// For the logs.
    pub name: String,
    /// What tells this user from every other, under OAuth. Otherwise all clients are one caller.
    pub subject: Option<String>,
    pub claims: Arc<Claims>,
}
