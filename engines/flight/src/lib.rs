//! The Flight SQL capability: a remote engine at an address that the operator configured.
//!
//! `link` makes the raw calls, `session` keeps a signed-in link in a known state, and `pool` lends
//! sessions to calls and replaces those that the server has lost.

mod casts;
mod catalog;
mod connection;
mod cookies;
mod fault;
mod link;
mod params;
mod pool;
mod query;
mod results;
mod server;
mod session;
mod settings;
mod sso;
mod stop;
mod tls;
mod write;

use std::sync::Arc;
use std::time::Duration;

use sqlmoat_contract::types::{Scope, SignIn};
use sqlmoat_contract::{Call, Connection, Result, Source};

use crate::connection::FlightConnection;
use crate::pool::Pool;
pub use crate::pool::close_sessions;
pub use crate::settings::{Address, Auth, Remedies, Settings, Tls};
pub use sqlmoat_typed::{scrubbed, scrubbed_rows};

/// A Flight SQL server. Nothing is dialled until a call needs it.
pub struct FlightSource(Arc<Pool>);

impl FlightSource {
    /// `timeout` is set on the server too, where it has such a setting.
    pub fn new(settings: Settings, timeout: Duration) -> Self {
        Self(Pool::new(settings, timeout))
    }
}

impl Source for FlightSource {
    fn connect(&self, call: &Call, scope: &Scope) -> Result<Box<dyn Connection>> {
        Ok(Box::new(FlightConnection::new(self.0.clone(), call.clone(), scope.clone())))
    }

    fn sign_in(&self, call: &Call, wait: Duration) -> Result<SignIn> {
        let outcome = self.0.sso.sign_in(&self.0.settings, call, wait)?;
        if outcome == SignIn::Complete {
            self.0.forget_sessions();
        }
        Ok(outcome)
    }
}
