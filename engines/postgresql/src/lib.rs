//! sqlmoat's PostgreSQL client. It is synchronous, and takes every value as the server's own text.
//!
//! Each request is one transaction on a pooled connection, and leaves nothing behind on it. A read is sent whole,
//! with its setup and its clean-up, so it takes one round trip and works through a pooler in transaction mode.

mod access;
mod account;
mod catalog;
mod connect;
mod identity;
mod params;
mod pool;
mod prepare;
mod protocol;
mod read;
mod results;
mod transaction;
mod wall;
mod write;

use sqlmoat_contract::types::Scope;
pub use sqlmoat_typed::{Order, interval_micros, money_units};

pub use crate::access::Postgresql;
pub use crate::connect::{Host, Target};
pub use crate::identity::{Given, Identity};

/// What the operator chose for one connection.
#[derive(Clone)]
pub struct Settings {
    /// The server, and how to sign in to it.
    pub target: Target,
    /// Where unqualified names are, for a call that does not say.
    pub default_scope: Scope,
    /// The role and the settings of each call.
    pub identity: Identity,
    /// Functions that SQL may call though they can act outside its transaction, in lower case.
    pub allowed: Vec<String>,
}
