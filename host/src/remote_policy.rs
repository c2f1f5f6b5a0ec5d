//! The host's small part in a policy on a remote engine: it tells the guest the rules, and marks the catalog.

use sqlmoat_contract::Result;
use sqlmoat_contract::policy::{self, Mask, Policy, TableRules, Treatment};
use sqlmoat_contract::settings::{RemoteMask, Rule};
use sqlmoat_contract::types::{Protection, Table};

/// What a remote engine cannot hold.
pub fn faults(policy: &Policy) -> impl Iterator<Item = String> {
    policy.tables.iter().filter_map(|(table, rules)| {
        let filter = rules.rows.as_deref().unwrap_or_default().to_lowercase();
        let fault = if rules.columns.values().any(|treatment| *treatment == Treatment::Mask(Mask::Hash)) {
            "cannot have a hash, whose key would travel in SQL"
        } else if mentions(&filter, "select") || mentions(&filter, "from") {
            "cannot have SELECT or FROM in its filter, since a query could define that table anew"
        } else if table.contains('.') {
            "must be named with no schema, and the rule holds in all of them"
        } else {
            return None;
        };
        Some(format!("on a remote engine {table} {fault}"))
    })
}

pub fn rules(policy: &Policy) -> Vec<Rule> {
    let rule = |(table, rules): (&String, &TableRules)| {
        let mut rule = Rule { table: table.clone(), blocked: Vec::new(), masks: Vec::new(), rows: rules.rows.clone() };
        for (column, treatment) in rules.columns.clone() {
            match treatment {
                Treatment::Block => rule.blocked.push(column),
                Treatment::Mask(Mask::Null | Mask::Hash) => rule.masks.push((column, RemoteMask::Null)),
                Treatment::Mask(Mask::Redact) => rule.masks.push((column, RemoteMask::Redact)),
                Treatment::Mask(Mask::Last4) => rule.masks.push((column, RemoteMask::Last4)),
                Treatment::Mask(Mask::EmailDomain) => rule.masks.push((column, RemoteMask::EmailDomain)),
            }
        }
        rule
    };
    policy.tables.iter().map(rule).collect()
}

pub fn mark(policy: &Policy, mut table: Table) -> Result<Table> {
    let name = table.entry.name.name.clone();
    let Some(rules) = policy.tables.get(&name.to_ascii_lowercase()) else { return Ok(table) };
    let missing = rules.missing_columns(&name, table.columns.iter().map(|column| &column.name));
    if let Some(fault) = missing.into_iter().next() {
        return Err(policy::misfit(&[fault]));
    }
    let names: Vec<_> =
        table.columns.iter().map(|column| column.name.to_ascii_lowercase().replace('"', "\"\"")).collect();
    for column in &mut table.columns {
        let key = column.name.to_ascii_lowercase();
        // DuckDB gives a generated column's expression as its default.
        let default = column.default.as_deref().unwrap_or_default().to_ascii_lowercase();
        let may_derive = !rules.columns.is_empty()
            && names.iter().any(|other| mentions(&default, other))
            && !policy.safe.contains(&format!("{}.{key}", name.to_ascii_lowercase()));
        column.protect(match rules.treatment(&key) {
            Some(treatment) if !rules.blocked => Some(treatment.into()),
            _ => (rules.blocked || may_derive).then_some(Protection::Blocked),
        });
    }
    table.row_estimate.take_if(|_| rules.blocked || rules.rows.is_some());
    let columns = table.columns.iter().map(|column| (&*column.name, column.protection));
    table.notes.push(policy::note(&name, columns, rules.rows.is_some()));
    Ok(table)
}

fn mentions(sql: &str, name: &str) -> bool {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    sql.match_indices(name).any(|(at, _)| !sql[..at].ends_with(is_word) && !sql[at + name.len()..].starts_with(is_word))
}
