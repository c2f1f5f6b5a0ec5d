//! SQLite and files hold their own policy, so this shows what their descriptions tell.
//!
//! A rule that names a wrong table or column of theirs has already stopped the start.

use std::time::Duration;

use sqlmoat_catalog::Grid;
use sqlmoat_contract::types::{Depth, Error, Protection, Scope, Statement, Table, TableName};
use sqlmoat_contract::{Call, Result, Source};
use sqlmoat_policy::FilterTrial;

use super::claims::{TrialClaims, as_written};
use super::names::{self, Relation};
use super::report::{Report, listed};
use super::server::outcome;
use crate::config::ConnectionConfig;

/// `whole` is for the catalog, and `timeout` for each filter.
pub fn add(
    connection: &ConnectionConfig,
    source: &dyn Source,
    claims: &TrialClaims,
    whole: &Call,
    timeout: Duration,
    report: &mut Report,
) -> Result<()> {
    let policy = &connection.policy;
    let mut opened = source.connect(whole, &Scope::DEFAULT)?;
    let listing: Vec<_> = opened.tables()?.into_iter().map(|entry| entry.name).collect();
    let mut relations = Vec::<Relation>::new();
    let mut shown = Vec::new();
    let mut unreachable = Vec::new();
    for (name, table) in listing.iter().zip(opened.describe(&listing, Depth::Outline)?) {
        let mut columns = Vec::new();
        match table {
            Ok(table) => {
                shown.push((name.name.clone(), details(&table)));
                columns = table.columns.into_iter().map(|column| column.name).collect();
            }
            Err(error) => unreachable.push((name.name.clone(), error.reason().into())),
        }
        relations.push((vec!["main".into(), name.name.clone()], columns));
    }
    shown.retain(|(_, details)| !details.is_empty());
    report.say_grouped("protected", shown);
    report.say_grouped("unreachable", unreachable);
    names::check_shared(policy, &relations, report);

    let mut filters = Vec::new();
    for (table, rules) in policy.tables.iter().filter(|(_, rules)| !rules.blocked) {
        let Some(filter) = rules.rows.as_ref().map(|filter| as_written(filter, policy)) else { continue };
        let trial = try_filter(connection, source, table, claims.lacks_one_of(&filter), &claims.call(timeout));
        filters.push((table.clone(), format!("{filter} ({})", outcome(&trial))));
        if let FilterTrial::Wrong(fault) = trial {
            report.fail(format!("the row filter of {table} {fault}"));
        }
    }
    report.say_grouped("rows of", filters);

    for entry in &policy.safe {
        // The engine's own tables are not listed, and what is allowed may be a function.
        let is_unlisted = opened.describe(&[TableName::bare(entry.clone())], Depth::Outline)?.iter().any(Result::is_ok);
        if is_unlisted || connection.allowed.contains(entry) || names::safe_names(&relations).any(|name| name == *entry)
        {
            report.say(format!("safe {entry}: shown as it is stored, with any protected data that it is made from"));
        } else {
            report.fail(names::unmatched_safe(entry, names::safe_names(&relations)));
        }
    }
    Ok(())
}

fn details(table: &Table) -> String {
    let mut details = String::new();
    for (label, protection) in [("blocked", Protection::Blocked), ("masked", Protection::Masked)] {
        let columns = table.columns.iter().filter(|column| column.protection == Some(protection));
        let names = listed(columns.map(|column| &column.name));
        if !names.is_empty() {
            details += &format!("\n    {label}: {names}");
        }
    }
    details
}

/// Counts the table's rows as the agent would, which runs the filter on each.
fn try_filter(
    connection: &ConnectionConfig,
    source: &dyn Source,
    table: &str,
    lacks_claim: bool,
    call: &Call,
) -> FilterTrial {
    let table = if connection.target.is_files() { table } else { table.strip_prefix("main.").unwrap_or(table) };
    let on_every_row = connection.sqlite_source(false).map_or(Ok(()), |sqlite| sqlite.try_filter(call, table));
    let table = connection.target.dialect().facts().quoted(table);
    let run = |sql: String| {
        let mut opened = source.connect(call, &Scope::DEFAULT)?;
        Grid::collect(opened.read(&Statement { sql, params: Vec::new() }, None)?)
    };
    if let Err(error) = run(format!("SELECT * FROM {table} LIMIT 0")) {
        return FilterTrial::Wrong(format!("does not compile: {}", error.reason()));
    } else if lacks_claim {
        return FilterTrial::OnlyCompiled;
    }
    match on_every_row.and_then(|()| run(format!("SELECT count(*) AS n FROM {table}"))) {
        Ok(grid) => FilterTrial::Permits(grid.rows().map(|row| row.name(0)).collect()),
        Err(Error::Timeout) => FilterTrial::TooSlow,
        Err(error) => FilterTrial::Wrong(format!("fails on some row: {}", error.reason())),
    }
}
