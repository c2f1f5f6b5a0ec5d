use std::process::ExitCode;

use anyhow::Result;
use sqlmoat_contract::types::Scope;
use sqlmoat_contract::{Call, Source};

use super::{print, with_sandbox};
use crate::config::{Config, SignIn};
use crate::grants::Common;

/// Tries each connection and prints what is granted. Fails if any connection does.
pub fn check(config: &Config) -> Result<ExitCode> {
    let limits = config.limits;
    let mut exit = ExitCode::SUCCESS;
    for (connection, granted) in config.connections.iter().zip(Common::new(config)?.sources) {
        let access = if granted.grant.writable { "read-write" } else { "read-only" };
        print(&format!("{}: {}, {access}", connection.name, connection.target))?;
        if !connection.policy.tables.is_empty() {
            print(&format!(
                "  policy on: {}",
                connection.policy.tables.keys().cloned().collect::<Vec<_>>().join(", ")
            ))?;
        }
        if !connection.redactions.is_empty() {
            print(&format!("  redaction rules: {}", connection.redactions.len()))?;
        }
        let report = try_source(granted.source.as_ref(), &Call::new(limits.timeout)).unwrap_or_else(|error| {
            exit = ExitCode::FAILURE;
            format!("  FAILED: {}", error.reason())
        });
        print(&report)?;
    }
    if let Some(directory) = &config.export_dir {
        print(&format!("Exports: new files in {}, up to {} MiB", directory.display(), limits.export_bytes >> 20))?;
    }
    if let Some(http) = &config.http {
        let sign_in = match &http.sign_in {
            SignIn::Nobody => "no sign-in".into(),
            SignIn::Token(_) => "a bearer token".into(),
            SignIn::Oauth(oauth) => format!("tokens of {}", oauth.issuer),
        };
        print(&format!("HTTP: {}, with {sign_in}, for the hosts {}", http.address, http.hosts.join(", ")))?;
    }
    let offer = with_sandbox(super::grants(config)?, |sandbox| async move { sandbox.offer().await })?;
    let tools: Vec<_> = offer.tools.into_iter().map(|tool| tool.name).collect();
    print(&format!("Tools: {}", tools.join(", ")))?;
    print(&format!(
        "Limits: max_rows {}, max_cell_chars {}, max_result_bytes {}, timeout {} s",
        limits.max_rows,
        limits.max_cell_chars,
        limits.max_result_bytes,
        limits.timeout.as_secs_f64()
    ))?;
    Ok(exit)
}

fn try_source(source: &dyn Source, call: &Call) -> sqlmoat_contract::Result<String> {
    let mut connection = source.connect(call, &Scope::DEFAULT)?;
    let facts: String = connection.about()?.iter().map(|fact| format!("  {}: {}\n", fact.name, fact.value)).collect();
    Ok(format!("{facts}  tables: {}", connection.tables()?.len()))
}
