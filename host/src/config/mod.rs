//! The operator's settings: flags over variables over the file, with every fault found at once.
//!
//! What the components read too is in `libs/config`. This module adds the other engines, the profiles and the listener.

mod adbc;
mod change;
mod chdb;
mod connection;
mod dial;
mod duckdb;
mod flight;
mod gizmosql;
mod http;
mod load;
mod mysql;
mod policy;
mod postgresql;
mod prepare;
mod published;
mod server;
mod slots;
mod sql_explorer;
mod sqlpad;
mod stamp;
mod target;

use std::path::PathBuf;
use std::sync::Arc;

use sqlmoat_config::callers::Callers;
use sqlmoat_config::given::Given;
use sqlmoat_config::limits::Limits;
use sqlmoat_config::published::Published;
use sqlmoat_config::setting::CONFIG;
use sqlmoat_contract::Claims;
use sqlmoat_contract::settings::Profile;
use sqlmoat_contract::types::Fact;

pub use self::adbc::AdbcTarget;
pub use self::change::Change;
pub use self::connection::{ConnectionConfig, SAVED};
pub use self::duckdb::our_readers;
pub use self::http::{Http, Oauth, SignIn};
pub use self::stamp::Stamp;
pub use self::target::Target;
use crate::audit::AuditLog;
use crate::init::Introspection;

#[derive(Clone)]
pub struct Config {
    /// The first is the default, and the last is [`SAVED`].
    pub connections: Vec<ConnectionConfig>,
    pub profile: Profile,
    /// The profile's own settings, for the guest.
    pub options: Vec<Fact>,
    pub published: Vec<Published>,
    pub builtin_tools: bool,
    /// Whether the operator hid them, which a script cannot undo.
    pub hides_builtin_tools: bool,
    pub allow_writes: bool,
    /// None unless a person must approve each write.
    pub time_to_approve: Option<std::time::Duration>,
    pub init: Option<PathBuf>,
    pub introspection: Option<Arc<Introspection>>,
    pub export_dir: Option<PathBuf>,
    pub audit: Option<Arc<AuditLog>>,
    /// sqlmoat's own files, which no granted directory exposes.
    pub own_files: Vec<PathBuf>,
    pub limits: Limits,
    /// None on stdio.
    pub http: Option<Http>,
    /// The claims of a caller who has no token.
    pub fixed_claims: Arc<Claims>,
    /// The files that these settings were read from, as they were then.
    pub stamps: Vec<Stamp>,
    audit_file: Option<Stamp>,
    file_text: String,
    callers: Callers,
    /// What a script's own choice of transport is added to.
    given: Vec<Given>,
}

impl Config {
    pub fn has_file(&self) -> bool {
        self.given.iter().any(|given| given.sets(&CONFIG))
    }

    /// The claims that connections and published SQL mention.
    pub fn bound_claims(&self) -> Vec<String> {
        let of_connections = self.connections.iter().flat_map(ConnectionConfig::claims);
        of_connections.chain(self.published.iter().flat_map(Published::claims).cloned()).collect()
    }
}
