//! The operator's settings: flags over variables over the file, with every fault found at once.

mod adbc;
mod chdb;
mod connection;
mod duckdb;
mod faults;
mod file;
mod flight;
mod given;
mod gizmosql;
mod keys;
mod policy;
mod published;
mod section;
mod setting;
mod sql_explorer;
mod target;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sqlmoat_contract::settings::Profile;
use sqlmoat_contract::types::Fact;

pub use self::adbc::AdbcTarget;
pub use self::connection::{ConnectionConfig, SAVED};
use self::faults::{Faults, NOT_BUILT};
pub use self::given::Given;
use self::given::Values;
pub use self::published::{Body, Draft, Sql, check_format, parameter_kind, table_name};
pub use self::setting::{SETTINGS, Setting};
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
    pub init: Option<PathBuf>,
    pub introspection: Option<Arc<Introspection>>,
    pub export_dir: Option<PathBuf>,
    pub audit: Option<Arc<AuditLog>>,
    /// sqlmoat's own files, which no granted directory exposes.
    pub own_files: Vec<PathBuf>,
    pub limits: Limits,
}

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_rows: u32,
    pub max_cell_chars: u32,
    pub max_result_bytes: u32,
    pub timeout: Duration,
    pub export_bytes: u64,
    pub saved_bytes: u64,
    pub saved_life: Duration,
    pub worker_memory_bytes: u64,
    pub spill_bytes: u64,
}

impl Config {
    pub fn load(targets: &[OsString], flags: Vec<Given>) -> Result<Self, Vec<String>> {
        let mut faults = Faults::default();
        let mut given = flags;
        given.extend(given::from_environment(&mut faults));
        let path = Values { given: &given, faults: &mut faults }.path(&setting::CONFIG, false);
        let file = path.as_ref().map(|path| file::read(path, &mut faults)).unwrap_or_default();
        let own_files = file.connections.iter().flat_map(|connection| &connection.own_files).chain(&path);
        let mut own_files: Vec<_> = own_files.filter_map(|path| path.canonicalize().ok()).collect();
        given.extend(file.given);
        for refused in given.iter().filter(|given| !given.setting.built) {
            faults.add(&refused.origin, NOT_BUILT);
        }

        let mut connections: Vec<_> =
            targets.iter().filter_map(|target| ConnectionConfig::from_argument(target, &mut faults)).collect();
        connections.extend(file.connections);
        let named = Values { given: &given, faults: &mut faults }.get(&setting::PROFILE, |name| match name {
            "gizmosql" => Ok(Profile::Gizmosql),
            "sql-explorer" => Ok(Profile::SqlExplorer),
            "duckdb" => Ok(Profile::Duckdb),
            "chdb" => Ok(Profile::Chdb),
            _ => Err(format!("must be chdb, duckdb, gizmosql or sql-explorer, not \"{name}\"")),
        });
        let init = Values { given: &given, faults: &mut faults }.path(&setting::INIT, false);
        own_files.extend(init.iter().filter_map(|path| path.canonicalize().ok()));
        let profile = named.unwrap_or(match targets.is_empty() && connections.is_empty() {
            _ if init.is_some() => Profile::Duckdb,
            true if chdb::is_configured() => Profile::Chdb,
            true if gizmosql::is_configured() => Profile::Gizmosql,
            true if sql_explorer::is_configured() => Profile::SqlExplorer,
            _ => Profile::Native,
        });
        match profile {
            Profile::Gizmosql => gizmosql::apply(&mut given, &mut connections, &mut faults),
            Profile::SqlExplorer => sql_explorer::apply(&mut given, &mut connections, &mut faults),
            Profile::Chdb => chdb::apply(&mut given, &mut connections, &mut faults),
            Profile::Duckdb => duckdb::apply(&mut given, &mut connections, init.is_some(), &mut faults),
            Profile::Native => {}
        }
        if init.is_some() && profile != Profile::Duckdb {
            faults.add("--init", "runs only in the duckdb profile");
        }

        let mut values = Values { given: &given, faults: &mut faults };
        let limits = Limits::from_values(&mut values);
        let allow_writes = values.switch(&setting::ALLOW_WRITES);
        let export_dir = values.path(&setting::EXPORT_DIR, true);
        let builtin_tools = values.switch(&setting::BUILTIN_TOOLS);
        adbc::complete(&mut connections, &mut values);
        values.get(&setting::TRANSPORT, |name| match name {
            "stdio" => Ok(()),
            "http" => Err(format!("http {NOT_BUILT}")),
            _ => Err(format!("must be stdio, not \"{name}\"")),
        });

        match &path {
            _ if !connections.is_empty() || faults.any() => {}
            // An agent would take the sample for the data that this file was meant to name.
            Some(path) => faults.add(&path.display().to_string(), "has no [connections.NAME], and no target is given"),
            None => connections.push(ConnectionConfig::sample()),
        }
        policy::complete(&mut connections, &given, export_dir.as_deref(), &mut faults);
        connections.push(ConnectionConfig::saved());
        let mut names = HashSet::new();
        for connection in &mut connections {
            connection.writable &= allow_writes && connection.target.takes_writes();
            if !names.insert(connection.name.to_lowercase()) {
                faults.add(&connection.name, "two connections have this name; tell them apart with NAME=TARGET");
            }
        }
        let published = published::complete(file.drafts, &connections, profile, &mut faults);
        if !builtin_tools && published.is_empty() && init.is_none() && !faults.any() {
            faults.add("builtin_tools", "is false, but nothing is published");
        }
        let options = if profile == Profile::Duckdb { duckdb::options(allow_writes) } else { Vec::new() };
        // Last, so that a start that fails leaves no file.
        let log = given.iter().find(|given| given.setting.flag == setting::AUDIT_LOG.flag && !faults.any());
        let audit = log.and_then(|log| {
            let path = target::resolve(log.value.as_ref(), &log.directory);
            let opened = AuditLog::open(&path).map_err(|error| format!("{}: {error}", path.display()));
            own_files.extend(path.canonicalize());
            faults.check(&log.origin, opened)
        });
        faults.or_else(Self {
            connections,
            profile,
            options,
            published,
            builtin_tools,
            hides_builtin_tools: !builtin_tools,
            allow_writes,
            init,
            introspection: None,
            export_dir,
            audit,
            own_files,
            limits,
        })
    }
}

impl Limits {
    fn from_values(values: &mut Values<'_>) -> Self {
        Self {
            max_rows: values.number(&setting::MAX_ROWS, 1..=1_000_000),
            max_cell_chars: values.number(&setting::MAX_CELL_CHARS, 1..=16_000_000),
            // The reply and its copies must fit the guest's memory, and a note must fit the reply.
            max_result_bytes: values.number(&setting::MAX_RESULT_BYTES, 500..=16_000_000),
            timeout: Duration::from_secs_f64(values.number(&setting::TIMEOUT, 0.1..=86_400.0)),
            export_bytes: values.mebibytes(&setting::MAX_EXPORT_MIB, 1),
            saved_bytes: values.mebibytes(&setting::MAX_SAVED_MIB, 0),
            saved_life: Duration::from_secs(values.number(&setting::SAVED_SECONDS, 1..=30 * 86_400)),
            worker_memory_bytes: values.mebibytes(&setting::WORKER_MEMORY_MIB, 256),
            spill_bytes: values.mebibytes(&setting::MAX_SPILL_MIB, 0),
        }
    }
}
