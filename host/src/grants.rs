//! What the guest may reach: the configured sources, by name.

use sqlmoat_contract::settings::{Engine, Grant};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Result, Source};
use sqlmoat_sqlite::SqliteSource;

use crate::config::{Config, ConnectionConfig, Limits, Target};

pub struct Grants {
    pub sources: Vec<Granted>,
    pub limits: Limits,
}

pub struct Granted {
    pub grant: Grant,
    pub source: Box<dyn Source>,
}

impl Grants {
    /// Reaches no database: a source that is down must not delay or stop the start.
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        Ok(Self { sources: config.connections.iter().map(grant).collect::<Result<_>>()?, limits: config.limits })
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

fn grant(connection: &ConnectionConfig) -> Result<Granted> {
    let (engine, source): (_, Box<dyn Source>) = match &connection.target {
        Target::Sample => (Engine::Sqlite, Box::new(SqliteSource::in_memory(include_str!("sample_shop.sql"))?)),
        Target::Sqlite(path) => (Engine::Sqlite, Box::new(SqliteSource::file(path.clone()))),
    };
    Ok(Granted { grant: Grant { name: connection.name.clone(), engine, writable: connection.writable }, source })
}
