//! The checks of a configuration that need its sources.

use sqlmoat_contract::policy::ANY_TABLE;
use sqlmoat_contract::types::{Depth, Error, Scope, TableName};
use sqlmoat_contract::{Call, Connection};

use super::grant;
use crate::config::{Config, ConnectionConfig, Target};

/// Checks descriptions of local data, and the rules on data files.
pub fn verify(config: Config) -> Result<Config, Vec<String>> {
    let mut faults = Vec::new();
    for connection in &config.connections {
        let mut found = connection.policy.faults();
        if found.is_empty() {
            found = local_faults(connection, &config);
        }
        faults.extend(found.iter().map(|fault| format!("{}: {fault}", connection.name)));
    }
    faults.dedup();
    if faults.is_empty() { Ok(config) } else { Err(faults) }
}

/// A source that cannot be read now does not stop the start. Its first call checks the rules.
fn local_faults(connection: &ConnectionConfig, config: &Config) -> Vec<String> {
    let is_files = connection.target.is_files();
    let ruled = connection.policy.tables.keys().filter(|name| is_files && *name != ANY_TABLE);
    let ruled: Vec<_> = ruled.cloned().map(TableName::bare).collect();
    let is_local = is_files || matches!(connection.target, Target::Sqlite(_));
    if !is_local || (ruled.is_empty() && connection.descriptions.is_empty()) {
        return Vec::new();
    }
    let Ok(granted) = grant(connection, config) else { return Vec::new() };
    let Ok(mut opened) = granted.source.connect(&Call::new(config.limits.timeout), &Scope::DEFAULT) else {
        return Vec::new();
    };
    let faults = rule_faults(opened.as_mut(), &ruled);
    if faults.is_empty() { connection.descriptions.faults(opened.as_mut()).unwrap_or_default() } else { faults }
}

/// One table of files is unavailable only if its rules do not fit. A blocked one is refused, and a broken one invalid.
fn rule_faults(files: &mut dyn Connection, ruled: &[TableName]) -> Vec<String> {
    let mut faults = Vec::new();
    for table in files.describe(ruled, Depth::Outline).unwrap_or_default() {
        if let Err(Error::Unavailable(fault)) = table {
            faults.push(fault);
        }
    }
    faults
}
