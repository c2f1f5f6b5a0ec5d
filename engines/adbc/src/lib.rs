//! The ADBC capability: what runs in the worker of a connection whose engine is a library.
//!
//! The library is loaded, the process is confined, and only then is a database opened.

mod access;
mod chdb;
mod driver;
mod duckdb;
mod granted_files;
mod other;
mod query;
mod settings;

use std::sync::Arc;

use sqlmoat_contract::types::{Error, Scope, Written};
use sqlmoat_contract::{Call, Connection, Result};
use sqlmoat_worker::{Attachments, Engine, Protections, Unconfined};

use crate::access::{Access, Backend, Request};
pub use crate::driver::SEARCH_VARIABLES;
use crate::granted_files::GrantedFiles;
pub use crate::settings::{Product, Settings};

struct Driven {
    backend: Arc<dyn Backend>,
    granted: GrantedFiles,
    settings: Arc<Settings>,
}

/// Loads the driver and confines the process. No database is opened yet.
pub fn start(settings: Settings, unconfined: Unconfined) -> Result<(Box<dyn Engine>, Protections)> {
    let settings = Arc::new(settings);
    let granted = GrantedFiles::survey(&settings)?;
    let backend: Arc<dyn Backend> = match &settings.product {
        Product::Duckdb { .. } => Arc::new(duckdb::Duckdb::new(settings.clone(), granted.clone())?),
        Product::Chdb { .. } => Arc::new(chdb::Chdb::new(driver::find(&settings)?.1, settings.clone())?),
        Product::Other { .. } => Arc::new(other::Other::new(driver::load(&settings)?, settings.clone())),
    };
    let protections = unconfined.confine(granted.reach(&settings).as_ref());
    if matches!(settings.product, Product::Chdb { .. }) && !protections.confined && !settings.allow_unconfined {
        return Err(Error::NotGranted(
            "chDB has no setting that confines it, and this system has no Landlock for files and TCP (Linux 6.7). \
             With --allow-unconfined the operator can rely on the SQL guard alone"
                .into(),
        ));
    }
    Ok((Box::new(Driven { backend, granted, settings }), protections))
}

impl Engine for Driven {
    fn connect(&self, call: &Call, scope: &Scope, _: Attachments) -> Result<Box<dyn Connection>> {
        let request = Request { call: call.clone(), scope: scope.or(&self.settings.default_scope) };
        Ok(Box::new(Access {
            backend: self.backend.clone(),
            settings: self.settings.clone(),
            request,
            asked: scope.clone(),
        }))
    }

    fn is_stale(&self) -> bool {
        // A script's worker is not confined to the files that it began with, and a new one would lose its session.
        !matches!(self.settings.product, Product::Duckdb { scripted: true, .. })
            && self.granted.is_outdated(&self.settings)
    }

    fn operate(&self, call: &Call, sql: &str) -> Result<Written> {
        self.backend.operate(call, sql)
    }
}
