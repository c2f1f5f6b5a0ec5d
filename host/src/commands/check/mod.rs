//! `sqlmoat check`: tries each connection, its policy and its published SQL, and shows what the agent will see.

mod claims;
mod local;
mod names;
mod published;
mod report;
mod server;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use sqlmoat_contract::Call;
use sqlmoat_contract::types::Scope;

use self::claims::TrialClaims;
use self::report::Report;
use super::{print, with_sandbox};
use crate::config::{Config, ConnectionConfig, SignIn};
use crate::grants::{Common, Granted};

/// Going through a whole catalog takes far longer than a call may.
const CATALOG_TIME: Duration = Duration::from_secs(600);

/// Prints what is granted. Fails if any connection does, or any rule, filter, claim or published statement is wrong.
pub fn check(config: &Config) -> Result<ExitCode> {
    let limits = config.limits;
    let mut exit = ExitCode::SUCCESS;
    for (connection, granted) in config.connections.iter().zip(Common::new(config)?.sources) {
        let access = if granted.grant.writable { "read-write" } else { "read-only" };
        print(&format!("{}: {}, {access}", connection.name, connection.target))?;
        if !connection.policy.tables.is_empty() {
            print(&format!("  policy on: {}", report::listed(connection.policy.tables.keys())))?;
        }
        if !connection.redactions.is_empty() {
            print(&format!("  redaction rules: {}", connection.redactions.len()))?;
        }
        let mut report = Report::default();
        if let Err(error) = try_connection(config, connection, &granted, &mut report) {
            report.fail(error.reason());
        }
        print(&report.text())?;
        if report.has_faults() {
            exit = ExitCode::FAILURE;
        }
    }
    if let Some(directory) = &config.export_dir {
        print(&format!("Exports: new files in {}, up to {} MiB", directory.display(), limits.export_bytes >> 20))?;
    }
    if let Some(http) = &config.http {
        let sign_in = match &http.sign_in {
            SignIn::Nobody => "no sign-in".into(),
            SignIn::Token(_) => "a bearer token".into(),
            SignIn::Callers(callers) => {
                format!("the tokens of {}", report::listed(callers.iter().map(|(caller, _)| &caller.name)))
            }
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

fn try_connection(
    config: &Config,
    connection: &ConnectionConfig,
    granted: &Granted,
    report: &mut Report,
) -> sqlmoat_contract::Result<()> {
    let Some(claims) = TrialClaims::choose(config, connection, report) else { return Ok(()) };
    let timeout = config.limits.timeout;
    try_source(granted, &claims.call(timeout), report)?;
    let whole = claims.call(CATALOG_TIME.max(timeout));
    if granted.keeper.has_rules() {
        let review = granted.keeper.connect(&whole, &Scope::DEFAULT)?.review(timeout)?;
        server::add(&review, &connection.policy, report);
    } else if !connection.policy.tables.is_empty() {
        local::add(connection, granted.source.as_ref(), &claims, &whole, timeout, report)?;
    }
    published::add(config, granted, &claims, report);
    Ok(())
}

fn try_source(granted: &Granted, call: &Call, report: &mut Report) -> sqlmoat_contract::Result<()> {
    let mut connection = granted.source.connect(call, &Scope::DEFAULT)?;
    let facts = connection.about()?;
    let tables = connection.tables()?;
    for fact in facts {
        report.say(format!("{}: {}", fact.name, fact.value));
    }
    report.say(format!("tables: {}", tables.len()));
    let models = &granted.descriptions.models;
    if models.count() > 0 {
        let current = connection.current_scope()?;
        match tables.iter().map(|table| models.of(&table.name, &current).len()).sum() {
            0 => {
                report.fail("no model matches a table. A manifest names the schemas of the target that it was made for")
            }
            matched => report.say(format!("models: {matched} of {} match a table", models.count())),
        }
    }
    Ok(())
}
