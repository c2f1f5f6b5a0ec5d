//! sqlmoat's client for MySQL and MariaDB.
//!
//! It speaks the protocol itself, on `mysql_common`'s packets, so that it can run through a bastion, never offers
//! the server several statements or local files, and sends a whole read at once.

mod access;
mod account;
mod columns;
mod dry_run;
mod fault;
mod handshake;
mod mentions;
mod params;
mod pool;
mod read;
mod reply;
mod session;
mod stamp;
mod wall;
mod wire;
mod write;

use std::sync::Arc;

use sqlmoat_contract::types::{Error, Scope, Value};
use sqlmoat_contract::{Call, Connection, Result, Source};
use sqlmoat_dial::{Password, Route, Tls};

use crate::access::Access;
use crate::pool::{Pool, Request};

/// A server, and how to sign in to it.
#[derive(Clone)]
pub struct Settings {
    /// The way there.
    pub route: Route,
    /// Whether the connection is encrypted.
    pub encryption: Encryption,
    /// The account. None is the anonymous one.
    pub user: Option<String>,
    /// Its password.
    pub password: Password,
    /// Where unqualified names are looked up, unless a call says otherwise.
    pub database: Option<String>,
    /// The role to take on for each call.
    pub role: Option<Role>,
}

/// Whether a connection uses TLS.
#[derive(Clone)]
pub enum Encryption {
    /// Never.
    Disabled,
    /// If the server offers it.
    Preferred(Tls),
    /// Always.
    Required(Tls),
}

/// A role that is granted to the account.
#[derive(Clone)]
pub enum Role {
    /// The same for every caller.
    Named(String),
    /// The one that this claim of the caller names.
    Claimed(String),
}

/// A MySQL or MariaDB server, with a pool of connections to it.
pub struct MysqlSource(Arc<Pool>);

impl MysqlSource {
    /// Reaches nothing yet.
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Pool::new(settings)))
    }
}

impl Source for MysqlSource {
    fn connect(&self, call: &Call, scope: &Scope) -> Result<Box<dyn Connection>> {
        if scope.catalog.is_some() {
            return Err(Error::Invalid("MySQL and MariaDB have no catalogs; give the database as schema".into()));
        }
        let settings = &self.0.settings;
        let role = match &settings.role {
            None => None,
            Some(Role::Named(name)) => Some(name.clone()),
            Some(Role::Claimed(claim)) => match call.claims().get(claim)? {
                Value::Text(name) => Some(name.clone()),
                _ => return Err(Error::Refused(format!("the claim {claim} names a role, so it must be text"))),
            },
        };
        let database = scope.schema.clone().or_else(|| settings.database.clone());
        let request = Request { pool: self.0.clone(), call: call.clone(), database, role };
        Ok(Box::new(Access { request, asked: scope.clone(), stamp: None }))
    }
}
