//! Puts the settings together from every source.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sqlmoat_config::faults::Faults;
use sqlmoat_config::given::{self, Values};
use sqlmoat_config::http_setting::{BEARER_TOKEN_FILE, TLS_CERT, TLS_KEY};
use sqlmoat_config::naming::check_distinct;
use sqlmoat_config::setting::{
    ALLOW_SQL_WRITES, ALLOW_WRITES, APPROVAL_SECONDS, AUDIT_LOG, BUILTIN_TOOLS, CONFIG, EXPORT_DIR, INIT, PROFILE,
};
use sqlmoat_config::{drafts, file};
use sqlmoat_contract::settings::Profile;
use sqlmoat_flight::Auth;

use super::*;

impl Config {
    /// Only reads. [`Self::prepare`] then makes the directories and opens the log.
    pub fn load(targets: &[OsString], flags: Vec<Given>) -> Result<Self, Vec<String>> {
        let mut faults = Faults::default();
        let mut given = given::with_environment(flags, &mut faults);
        let path = Values { given: &given, faults: &mut faults }.path(&CONFIG, false);
        // Taken first, so that a change while the file is read is not missed.
        let stamps = path.iter().cloned().map(Stamp::of).collect();
        let file =
            path.as_ref().map(|path| file::read(path, ConnectionConfig::from_file, &mut faults)).unwrap_or_default();
        given.extend(file.given);
        let targets: Vec<_> =
            targets.iter().filter(|target| target.is_empty() || !given::is_blank(&target.to_string_lossy())).collect();
        let mut connections: Vec<_> =
            targets.iter().filter_map(|target| ConnectionConfig::from_argument(target, &mut faults)).collect();
        connections.extend(slots::connections(&mut faults));
        connections.extend(file.connections);

        let init = Values { given: &given, faults: &mut faults }.path(&INIT, false);
        let profile = apply_profile(&mut given, &mut connections, !targets.is_empty(), init.is_some(), &mut faults);
        match &path {
            _ if !connections.is_empty() || faults.any() => {}
            // An agent would take the sample for the data that this file was meant to name.
            Some(path) => faults.add(&path.display().to_string(), "has no [connections.NAME], and no target is given"),
            None => connections.push(ConnectionConfig::sample()),
        }

        let mut values = Values { given: &given, faults: &mut faults };
        let limits = Limits::read(&mut values);
        let export_dir = values.path(&EXPORT_DIR, true);
        let allow_writes = values.allows_writes(&ALLOW_WRITES);
        let builtin_tools = values.switch(&BUILTIN_TOOLS);
        let time_to_approve = std::time::Duration::from_secs(values.number(&APPROVAL_SECONDS, 1..=86_400));
        let asks = values.asks(&ALLOW_WRITES) || values.asks(&ALLOW_SQL_WRITES);
        let fixed_claims = Arc::new(values.fixed_claims());
        adbc::complete(&mut connections, &mut values);
        policy::complete(&mut connections, &given, export_dir.as_deref(), values.faults);
        sqlpad::complete(&mut connections, profile, &mut values);
        connections.push(ConnectionConfig::saved());
        for connection in &mut connections {
            // SQLPad has a switch of its own.
            connection.writable &=
                matches!(connection.target, Target::Sqlpad(_)) || (allow_writes && connection.target.takes_writes());
        }
        check_distinct(connections.iter().map(|connection| &connection.name), &mut faults);
        let published = drafts::complete(file.drafts, &connections, profile, &mut faults);
        if !builtin_tools && published.is_empty() && init.is_none() && !faults.any() {
            faults.add("builtin_tools", "is false, but nothing is published");
        }

        let mut config = Self {
            connections,
            profile,
            options: match profile {
                Profile::Duckdb => duckdb::options(allow_writes),
                Profile::Sqlpad => sqlpad::options(&given),
                _ => Vec::new(),
            },
            published,
            builtin_tools,
            hides_builtin_tools: !builtin_tools,
            allow_writes,
            time_to_approve: asks.then_some(time_to_approve),
            init,
            introspection: None,
            export_dir,
            audit: None,
            own_files: Vec::new(),
            limits,
            http: None,
            fixed_claims,
            stamps,
            audit_file: None,
            file_text: file.text,
            callers: file.callers,
            given,
        };
        if config.init.is_none() {
            config.choose_transport(&mut faults);
        }
        config.own_files = config.find_own_files();
        config.stamp_secrets();
        faults.or_else(config)
    }

    /// Adds what a script gave to `mcp_server_start`, as the weakest source.
    pub fn with_script(mut self, started: &crate::init::Started) -> Result<Self, Vec<String>> {
        let mut faults = Faults::default();
        duckdb::add_transport(&mut self.given, started, &mut faults);
        self.choose_transport(&mut faults);
        self.own_files = self.find_own_files();
        faults.or_else(self)
    }

    /// Whether `--claim` gives claims although callers' tokens do.
    pub fn has_two_sources_of_claims(&self) -> bool {
        !self.fixed_claims.0.is_empty() && self.http.as_ref().is_some_and(Http::has_users)
    }

    fn choose_transport(&mut self, faults: &mut Faults) {
        self.http = Http::read(&mut Values { given: &self.given, faults }, &self.callers);
        let Some(http) = &self.http else { return };
        let exports = self.export_dir.as_deref().and_then(|path| path.canonicalize().ok()).filter(|_| http.has_users());
        for connection in &self.connections {
            if matches!(&connection.target, Target::Flight(settings) if matches!(settings.auth, Auth::Sso { .. })) {
                faults.add(&connection.name, "single sign-on is for stdio, since over HTTP one user's would serve all");
            } else if exports.as_ref().is_some_and(|exports| connection.target.overlaps(exports)) {
                faults.add(
                    &connection.name,
                    "its directory and the export directory must be apart, or callers could read one another's exports",
                );
            }
        }
    }

    fn stamp_secrets(&mut self) {
        let strongest = |setting| self.given.iter().find(|given| given.sets(setting)).map(Given::path);
        let named = [&BEARER_TOKEN_FILE, &TLS_CERT, &TLS_KEY].into_iter().filter_map(strongest);
        let of_http = named.chain(self.callers.token_files.clone()).filter(|_| self.http.is_some());
        let of_connections = self.connections.iter().flat_map(|connection| connection.own_files.clone());
        self.stamps.extend(of_http.chain(of_connections).map(Stamp::of));
    }

    pub(super) fn find_own_files(&self) -> Vec<PathBuf> {
        let own = [&CONFIG, &INIT, &AUDIT_LOG, &BEARER_TOKEN_FILE, &TLS_KEY];
        let named = self.given.iter().filter(|given| own.iter().any(|setting| given.sets(setting))).map(Given::path);
        let secrets = self.connections.iter().flat_map(|connection| connection.own_files.clone());
        named
            .chain(secrets)
            .chain(self.callers.token_files.clone())
            .filter_map(|path| Path::canonicalize(&path).ok())
            .collect()
    }
}

/// A replaced server's variables choose its profile, unless something else names a connection.
fn apply_profile(
    given: &mut Vec<Given>,
    connections: &mut Vec<ConnectionConfig>,
    has_targets: bool,
    has_script: bool,
    faults: &mut Faults,
) -> Profile {
    let named = Values { given, faults }.get(&PROFILE, |name| match name {
        "chdb" => Ok(Profile::Chdb),
        "duckdb" => Ok(Profile::Duckdb),
        "gizmosql" => Ok(Profile::Gizmosql),
        "sql-explorer" => Ok(Profile::SqlExplorer),
        "sqlpad" => Ok(Profile::Sqlpad),
        _ => Err(format!("must be chdb, duckdb, gizmosql, sql-explorer or sqlpad, not \"{name}\"")),
    });
    let profile = named.unwrap_or(match !has_targets && connections.is_empty() {
        _ if has_script => Profile::Duckdb,
        true if chdb::is_configured() => Profile::Chdb,
        true if gizmosql::is_configured() => Profile::Gizmosql,
        true if sql_explorer::is_configured() => Profile::SqlExplorer,
        true if sqlpad::is_configured(given) => Profile::Sqlpad,
        _ => Profile::Native,
    });
    match profile {
        Profile::Chdb => chdb::apply(given, connections, faults),
        Profile::Duckdb => duckdb::apply(given, connections, has_script, faults),
        Profile::Gizmosql => gizmosql::apply(given, connections, faults),
        Profile::SqlExplorer => sql_explorer::apply(given, connections, faults),
        Profile::Sqlpad => sqlpad::apply(given, connections, faults),
        Profile::Native => {}
    }
    if has_script && profile != Profile::Duckdb {
        faults.add("--init", "runs only in the duckdb profile");
    }
    profile
}
