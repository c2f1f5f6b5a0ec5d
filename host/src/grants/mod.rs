//! What the guest may reach: the configured sources, by name.

mod own;
mod renew;
mod verify;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use sqlmoat_config::descriptions::Descriptions;
use sqlmoat_config::limits::Limits;
use sqlmoat_config::published::Published;
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::published_types::Route;
use sqlmoat_contract::settings::{Engine, Grant, Profile};
use sqlmoat_contract::types::{Error, Fact};
use sqlmoat_contract::{Lexicon, Result, Source};
use sqlmoat_files::Directories;
use sqlmoat_flight::{Auth, FlightSource};
use sqlmoat_policy::Keeper;
use sqlmoat_sqlpad::Sqlpad;
use sqlmoat_worker::WorkerSource;

pub use self::own::Grants;
pub use self::verify::verify;
use crate::audit::AuditLog;
use crate::config::{Config, ConnectionConfig, Target, our_readers};
use crate::init::Introspection;
use crate::sinks::{Exports, Quota};
use crate::workers::sqlite::Sqlite;
use crate::workers::{adbc, files};

/// What all callers have in common.
pub struct Common {
    pub sources: Vec<Arc<Granted>>,
    pub published: Vec<Published>,
    pub builtin_tools: bool,
    /// None unless a person must approve each write.
    pub time_to_approve: Option<Duration>,
    pub options: Vec<Fact>,
    pub introspection: Option<Arc<Introspection>>,
    pub exports: Option<Arc<Exports>>,
    pub audit: Option<Arc<AuditLog>>,
    pub limits: Limits,
    pub profile: Profile,
    saved_worker: WorkerSource,
    saved_quota: Arc<Quota>,
    /// None on stdio.
    session_idle: Option<Duration>,
}

pub struct Granted {
    pub grant: Grant,
    /// What is sent straight to it meets no policy, but on SQLite and files, which hold their own.
    pub source: Arc<dyn Source>,
    /// The policy on any other engine.
    pub keeper: Arc<Keeper>,
    pub descriptions: Descriptions,
    pub lexicon: Lexicon,
    /// The claims without which a caller cannot use it.
    pub claims: Vec<String>,
    /// What a profile reports of it.
    pub shown: Vec<Fact>,
    /// The requests beyond its databases, which only their profile is granted.
    pub sqlpad: Option<Sqlpad>,
    /// For data files, the same source, to which each caller lends its saved results.
    pub files: Option<WorkerSource>,
}

impl Granted {
    /// For a script, whose worker is already running.
    pub fn replace_source(&mut self, source: Arc<dyn Source>) {
        self.keeper = self.keeper.with_source(source.clone());
        self.source = source;
    }
}

impl Common {
    /// Reaches no database: a source that is down must not delay or stop the start.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let grant = |connection: &ConnectionConfig| {
            grant(connection, config).map(Arc::new).with_context(|| connection.name.clone())
        };
        let export_dir = if config.builtin_tools { config.export_dir.as_ref() } else { None };
        Ok(Self {
            sources: config.connections.iter().map(grant).collect::<anyhow::Result<_>>()?,
            published: config.published.clone(),
            builtin_tools: config.builtin_tools,
            time_to_approve: config.time_to_approve,
            options: config.options.clone(),
            introspection: config.introspection.clone(),
            exports: export_dir.map(|path| Exports::new(path, config.limits.export_bytes)).transpose()?,
            audit: config.audit.clone(),
            limits: config.limits,
            profile: config.profile,
            saved_worker: files::handed(config)?,
            saved_quota: Quota::new(config.limits.saved_bytes, "saved results"),
            session_idle: config.http.as_ref().map(|http| http.session_idle),
        })
    }

    /// A connection to which the guest may send SQL of its own.
    pub fn find(&self, engine: Engine, name: &str) -> Result<&Arc<Granted>> {
        let granted = self.sources.iter().find(|granted| granted.grant.engine == engine && granted.grant.name == name);
        let mut queries = self.published.iter().filter_map(Published::query);
        let is_open =
            self.builtin_tools || queries.any(|query| query.route == Route::Guarded && query.connection == name);
        match granted {
            Some(granted) if is_open => Ok(granted),
            _ => Err(Error::NotGranted("no such connection is granted".into())),
        }
    }

    /// For a call that ran out of time and could not say so itself.
    pub fn timeout_message(&self) -> String {
        let writable = self.sources.iter().any(|granted| granted.grant.writable)
            || self.published.iter().filter_map(Published::query).any(|query| query.writes);
        let advice =
            if writable { " If it was a write, check whether it took effect before you repeat it." } else { "" };
        format!("Timed out: the call was stopped after {} s.{advice}", self.limits.timeout.as_secs_f64())
    }
}

fn grant(connection: &ConnectionConfig, config: &Config) -> anyhow::Result<Granted> {
    let mut sqlpad = None;
    let mut files = None;
    let mut file_rules = None;
    let mut queries = config.published.iter().filter_map(Published::query);
    let is_written = connection.writable || queries.any(|query| query.writes && query.connection == connection.name);
    let (engine, source): (_, Box<dyn Source>) = match &connection.target {
        Target::Sample | Target::Sqlite(_) => (Engine::Sqlite, Box::new(Sqlite::new(connection, is_written, config)?)),
        Target::Directory(path) => {
            (Engine::Files, Box::new(files.insert(files::directory(path, connection, config)?).clone()))
        }
        Target::DataFile { path, name } => {
            (Engine::Files, Box::new(files.insert(files::single_file(path, name, connection, config)?).clone()))
        }
        Target::Flight(settings) => {
            (Engine::FlightSql, Box::new(FlightSource::new(settings.as_ref().clone(), config.limits.timeout)))
        }
        Target::Adbc(target) => {
            let mut target = target.clone();
            target.settings.writable = is_written;
            files::grant_beside_database(&mut target, connection, config)?;
            file_rules = target.settings.tables_in_files.as_ref().map(Directories::rules);
            (Engine::Adbc, Box::new(adbc::source(&target, config)?))
        }
        Target::Server(server) => (Engine::Servers, server.source(config.limits.timeout)),
        Target::Sqlpad(settings) => {
            (Engine::Sqlpad, Box::new(sqlpad.insert(Sqlpad::new(settings.as_ref().clone())).clone()))
        }
        Target::Saved => (Engine::Saved, Box::new(files::handed(config)?)),
    };
    let policy = if matches!(engine, Engine::FlightSql | Engine::Adbc | Engine::Servers | Engine::Sqlpad) {
        connection.policy.clone()
    } else {
        Policy::default()
    };
    let readers: Vec<String> = if file_rules.is_some() { our_readers().map(Into::into).collect() } else { Vec::new() };
    let grant = Grant {
        name: connection.name.clone(),
        engine,
        product: connection.target.product().into(),
        writable: connection.writable && config.builtin_tools,
        directories: connection.adbc().map(|target| target.directories.clone()).unwrap_or_default(),
        hosts: connection.adbc().map(|target| target.hosts.clone()).unwrap_or_default(),
        sso: matches!(&connection.target, Target::Flight(settings) if matches!(settings.auth, Auth::Sso { .. })),
        allowed: connection.allowed.clone(),
        rules: policy.tables.keys().cloned().collect(),
        safe: [&policy.safe[..], &readers].concat(),
        redactions: connection.redactions.clone(),
    };
    if config.profile != Profile::Sqlpad || !config.builtin_tools {
        sqlpad = None;
    }
    let source = Arc::<dyn Source>::from(source);
    let settings = sqlmoat_policy::Settings {
        policy,
        allowed: grant.allowed.clone(),
        directories: grant.directories.clone(),
        file_rules: file_rules.unwrap_or_default(),
        readers,
        hosts: grant.hosts.clone(),
        is_confined: connection.adbc().is_some_and(|target| target.settings.product.is_embedded()),
        through_sqlpad: engine == Engine::Sqlpad,
    };
    Ok(Granted {
        grant,
        keeper: Keeper::new(source.clone(), settings),
        source,
        sqlpad,
        files,
        descriptions: connection.descriptions.clone(),
        lexicon: Lexicon::default(),
        claims: connection.claims(),
        shown: connection.shown.clone(),
    })
}
