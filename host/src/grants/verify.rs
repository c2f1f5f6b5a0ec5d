//! The checks of a configuration that need its sources.

use sqlmoat_contract::policy::ANY_TABLE;
use sqlmoat_contract::types::{Depth, Error, Scope, TableName};
use sqlmoat_contract::{Call, Source};
use tracing::subscriber::NoSubscriber;

use super::grant;
use crate::config::{Config, ConnectionConfig, Target};

/// What the check of one connection came to.
#[derive(Default)]
struct Findings {
    /// What is wrong with the settings. Each stops the start.
    faults: Vec<String>,
    /// What could not be checked, and why. Data that cannot be read now does not stop the start, since each call
    /// checks the rules again.
    gaps: Vec<String>,
}

/// Checks descriptions of local data, and the rules on data files. It warns of whatever it could not check.
pub fn verify(config: Config) -> Result<Config, Vec<String>> {
    let mut faults = Vec::new();
    let mut gaps = Vec::new();
    for connection in &config.connections {
        let findings = check_connection(connection, &config);
        let named = |finding: &String| format!("{}: {finding}", connection.name);
        faults.extend(findings.faults.iter().map(named));
        gaps.extend(findings.gaps.iter().map(named));
    }
    faults.dedup();
    if !faults.is_empty() {
        return Err(faults);
    }
    for gap in gaps {
        warn(&gap);
    }
    Ok(config)
}

/// Once an HTTP server runs, as it does at a reload, its log is JSON.
fn warn(gap: &str) {
    let has_log = tracing::dispatcher::get_default(|current| !current.is::<NoSubscriber>());
    if has_log {
        tracing::warn!(reason = gap, "not checked");
    } else {
        eprintln!("sqlmoat: {gap}");
    }
}

fn check_connection(connection: &ConnectionConfig, config: &Config) -> Findings {
    let mut findings = Findings { faults: connection.policy.faults(), gaps: Vec::new() };
    if !findings.faults.is_empty() {
        return findings;
    }
    let ruled = ruled_files(connection);
    let is_local = connection.target.is_files() || matches!(connection.target, Target::Sqlite(_));
    if !is_local || (ruled.is_empty() && connection.descriptions.is_empty()) {
        return findings;
    }
    match grant(connection, config) {
        Ok(granted) => {
            let call = Call::new(config.limits.timeout);
            if let Err(error) = check_data(connection, granted.source.as_ref(), &ruled, &call, &mut findings) {
                findings.gaps.push(format!("its rules and descriptions could not be checked: {}", error.reason()));
            }
        }
        Err(error) => findings.faults.push(format!("{error:#}")),
    }
    findings
}

/// The tables of data files that have rules of their own.
fn ruled_files(connection: &ConnectionConfig) -> Vec<&String> {
    if !connection.target.is_files() {
        return Vec::new();
    }
    connection.policy.tables.keys().filter(|name| *name != ANY_TABLE).collect()
}

/// A rule's `book.sheet` has two parts, as it has in SQL.
fn table_name(rule: &str) -> TableName {
    match rule.rsplit_once('.') {
        Some((book, sheet)) => {
            TableName { scope: Scope { catalog: None, schema: Some(book.into()) }, name: sheet.into() }
        }
        None => TableName::bare(rule.into()),
    }
}

fn check_data(
    connection: &ConnectionConfig,
    source: &dyn Source,
    ruled: &[&String],
    call: &Call,
    findings: &mut Findings,
) -> sqlmoat_contract::Result<()> {
    let mut opened = source.connect(call, &Scope::DEFAULT)?;
    let names: Vec<_> = ruled.iter().map(|rule| table_name(rule)).collect();
    for (&table, described) in ruled.iter().zip(opened.describe(&names, Depth::Outline)?) {
        match described {
            Ok(_) => {}
            // One table of files is unavailable only if its rules do not fit it.
            Err(Error::Unavailable(fault)) => findings.faults.push(fault),
            // Its rule is that it cannot be read.
            Err(_) if connection.policy.tables[table].blocked => {}
            Err(error) => {
                findings.gaps.push(format!("the rules on {table} could not be checked: {}", error.reason()));
            }
        }
    }
    if findings.faults.is_empty() {
        findings.faults = connection.descriptions.faults(opened.as_mut())?;
    }
    Ok(())
}
