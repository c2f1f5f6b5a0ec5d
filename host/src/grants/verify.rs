//! The checks of a configuration that need its sources.

use sqlmoat_contract::Call;
use sqlmoat_contract::policy::faults_in;
use sqlmoat_contract::types::{Depth, Scope, TableName};

use super::grant;
use crate::config::{Config, Target};

/// Checks what takes a source to check: descriptions of local data, and the rules on data files.
pub fn verify(config: Config) -> Result<Config, Vec<String>> {
    let mut faults = Vec::new();
    for connection in &config.connections {
        let names: Vec<_> = connection
            .policy
            .tables
            .keys()
            .filter(|_| connection.target.is_files())
            .cloned()
            .map(TableName::bare)
            .collect();
        let is_local = connection.target.is_files() || matches!(connection.target, Target::Sqlite(_));
        if !is_local || (names.is_empty() && connection.descriptions.is_empty()) {
            continue;
        }
        let Ok(granted) = grant(connection, &config) else { continue };
        let Ok(mut opened) = granted.source.connect(&Call::new(config.limits.timeout), &Scope::DEFAULT) else {
            continue;
        };
        let tables = opened.describe(&names, Depth::Outline).unwrap_or_default();
        let mut found: Vec<_> = tables.iter().filter_map(|table| table.as_ref().err()).flat_map(faults_in).collect();
        if found.is_empty() {
            found = connection.descriptions.faults(opened.as_mut()).unwrap_or_default();
        }
        faults.extend(found.iter().map(|fault| format!("{}: {fault}", connection.name)));
    }
    faults.dedup();
    if faults.is_empty() { Ok(config) } else { Err(faults) }
}
