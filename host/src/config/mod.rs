//! The operator's settings: flags over variables over the file, with every fault found at once.

mod adbc;
mod callers;
mod change;
mod chdb;
mod connection;
mod dial;
mod duckdb;
mod faults;
mod file;
mod flight;
mod given;
mod gizmosql;
mod http;
mod http_setting;
mod keys;
mod limits;
mod load;
mod mysql;
mod policy;
mod postgresql;
mod published;
mod section;
mod server;
mod setting;
mod slots;
mod sql_explorer;
mod sqlpad;
mod stamp;
mod target;

use std::path::PathBuf;
use std::sync::Arc;

use sqlmoat_contract::Claims;
use sqlmoat_contract::settings::Profile;
use sqlmoat_contract::types::Fact;

pub use self::adbc::AdbcTarget;
pub use self::change::Change;
pub use self::connection::{ConnectionConfig, SAVED};
pub use self::duckdb::OUR_READERS;
pub use self::given::Given;
pub use self::http::{Http, Oauth, SignIn};
pub use self::http_setting::HTTP_SETTINGS;
pub use self::limits::Limits;
pub use self::published::{Body, Draft, Sql, check_format, parameter_kind, table_name};
pub use self::setting::{SETTINGS, SQLPAD_SETTINGS, Setting, every_setting};
pub use self::stamp::Stamp;
pub use self::target::Target;
use crate::audit::AuditLog;
use crate::init::Introspection;
use crate::published::Published;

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
    callers: callers::Callers,
    /// What a script's own choice of transport is added to.
    given: Vec<Given>,
}

impl Config {
    pub fn has_file(&self) -> bool {
        self.given.iter().any(|given| given.sets(&setting::CONFIG))
    }

    /// The claims that connections and published SQL mention.
    pub fn bound_claims(&self) -> Vec<String> {
        let of_connections = self.connections.iter().flat_map(ConnectionConfig::claims);
        of_connections.chain(self.published.iter().flat_map(Published::claims).cloned()).collect()
    }
}
