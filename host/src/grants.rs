//! What the guest may reach: the configured sources, by name.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use sqlmoat_contract::policy::{Policy, faults_in};
use sqlmoat_contract::settings::{Engine, Grant, Profile};
use sqlmoat_contract::types::{Depth, Error, Scope, TableName};
use sqlmoat_contract::{Call, Result, Source};
use sqlmoat_flight::{Auth, FlightSource};

use crate::audit::AuditLog;
use crate::config::{Config, ConnectionConfig, Limits, Target};
use crate::sinks::{Exports, Saved};
use crate::{files, remote_policy};

pub struct Grants {
    pub sources: Vec<Granted>,
    pub exports: Option<Arc<Exports>>,
    pub saved: Arc<Saved>,
    pub audit: Option<Arc<AuditLog>>,
    pub limits: Limits,
    pub profile: Profile,
    caller_state: Mutex<String>,
}

pub struct Granted {
    pub grant: Grant,
    pub source: Box<dyn Source>,
    /// Empty unless the guest holds it.
    pub remote_policy: Arc<Policy>,
}

impl Grants {
    /// Reaches no database: a source that is down must not delay or stop the start.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let limits = config.limits;
        let saved = Saved::new(limits.saved_bytes, limits.saved_life);
        let grant =
            |connection: &ConnectionConfig| grant(connection, config, &saved).with_context(|| connection.name.clone());
        let sources = config.connections.iter().map(grant).collect::<anyhow::Result<_>>()?;
        let exports = config.export_dir.as_ref().map(|path| Exports::new(path, limits.export_bytes)).transpose()?;
        Ok(Self {
            sources,
            exports,
            saved,
            audit: config.audit.clone(),
            limits,
            profile: config.profile,
            caller_state: Mutex::default(),
        })
    }

    pub fn caller_state(&self) -> MutexGuard<'_, String> {
        self.caller_state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn find(&self, engine: Engine, name: &str) -> Result<&Granted> {
        let granted = self.sources.iter().find(|granted| granted.grant.engine == engine && granted.grant.name == name);
        granted.ok_or_else(|| Error::NotGranted("no such connection is granted".into()))
    }

    /// For a call that ran out of time and could not say so itself.
    pub fn timeout_message(&self) -> String {
        let writable = self.sources.iter().any(|granted| granted.grant.writable);
        let advice =
            if writable { " If it was a write, check whether it took effect before you repeat it." } else { "" };
        format!("Timed out: the call was stopped after {} s.{advice}", self.limits.timeout.as_secs_f64())
    }
}

/// Checks the rules on data files, which takes their worker.
pub fn verify_policies(config: Config) -> Result<Config, Vec<String>> {
    let (saved, mut faults) = (Saved::new(0, config.limits.saved_life), Vec::new());
    for connection in config
        .connections
        .iter()
        .filter(|connection| connection.target.is_files() && !connection.policy.tables.is_empty())
    {
        let names: Vec<_> = connection.policy.tables.keys().cloned().map(TableName::bare).collect();
        let Ok(granted) = grant(connection, &config, &saved) else { continue };
        let opened = granted.source.connect(&Call::new(config.limits.timeout), &Scope::DEFAULT);
        let tables = opened.and_then(|mut opened| opened.describe(&names, Depth::Outline)).unwrap_or_default();
        let found = tables.iter().filter_map(|table| table.as_ref().err()).flat_map(faults_in);
        faults.extend(found.map(|fault| format!("{}: {fault}", connection.name)));
    }
    faults.dedup();
    if faults.is_empty() { Ok(config) } else { Err(faults) }
}

fn grant(connection: &ConnectionConfig, config: &Config, saved: &Arc<Saved>) -> anyhow::Result<Granted> {
    let (engine, source): (_, Box<dyn Source>) = match &connection.target {
        Target::Sample | Target::Sqlite(_) => {
            (Engine::Sqlite, Box::new(connection.sqlite_source().context("not SQLite")?))
        }
        Target::Directory(path) => (Engine::Files, Box::new(files::directory(path, connection, config)?)),
        Target::DataFile { path, name } => {
            (Engine::Files, Box::new(files::single_file(path, name, connection, config)?))
        }
        Target::Flight(settings) => {
            (Engine::FlightSql, Box::new(FlightSource::new(settings.as_ref().clone(), config.limits.timeout)))
        }
        Target::Saved => {
            let saved = saved.clone();
            (Engine::Saved, Box::new(files::handed(config, move |sql| saved.named_in(sql))?))
        }
    };
    let remote_policy = if engine == Engine::FlightSql { connection.policy.clone() } else { Policy::default() };
    let grant = Grant {
        name: connection.name.clone(),
        engine,
        writable: connection.writable,
        sso: matches!(&connection.target, Target::Flight(settings) if matches!(settings.auth, Auth::Sso { .. })),
        allowed: connection.allowed.clone(),
        rules: remote_policy::rules(&remote_policy),
        safe: remote_policy.safe.clone(),
        redactions: connection.redactions.clone(),
        shown: connection.shown.clone(),
    };
    Ok(Granted { grant, source, remote_policy: remote_policy.into() })
}
