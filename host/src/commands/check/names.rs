//! Finds the rules that name nothing, and the name that was probably meant.

use sqlmoat_contract::policy::{ANY_TABLE, Policy, rule_names};

use super::report::Report;

/// A relation's path and its columns.
pub type Relation = (Vec<String>, Vec<String>);

/// Tries the rules that name a table.
pub fn check_tables(policy: &Policy, relations: &[Relation], report: &mut Report) {
    for (table, rules) in policy.tables.iter().filter(|(table, _)| *table != ANY_TABLE) {
        let meant: Vec<_> = relations.iter().filter(|(path, _)| names_of(path).contains(table)).collect();
        if meant.is_empty() {
            let known = relations.iter().flat_map(|(path, _)| names_of(path));
            report.fail(format!("there is no table {table}{}", suggestion(table, known)));
            continue;
        }
        let columns = meant.iter().flat_map(|(_, columns)| columns);
        for rule in rules.columns.keys() {
            if !columns.clone().any(|column| column.eq_ignore_ascii_case(rule)) {
                report.fail(format!("there is no column {table}.{rule}{}", suggestion(rule, columns.clone().cloned())));
            }
        }
    }
}

/// Tries the rules for a column of any table. The server runs with one that matches nothing, and it protects nothing.
pub fn check_shared(policy: &Policy, relations: &[Relation], report: &mut Report) {
    let columns = relations.iter().flat_map(|(_, columns)| columns);
    for rule in policy.tables.get(ANY_TABLE).iter().flat_map(|rules| rules.columns.keys()) {
        if !columns.clone().any(|column| column.eq_ignore_ascii_case(rule)) {
            report.fail(format!("{ANY_TABLE}.{rule} matches no column{}", suggestion(rule, columns.clone().cloned())));
        }
    }
}

/// Every name by which `safe` can list one of these relations or its columns.
pub fn safe_names(relations: &[Relation]) -> impl Iterator<Item = String> {
    relations.iter().flat_map(|(path, columns)| {
        let mut names = names_of(path);
        for table in names.clone() {
            names.extend(columns.iter().map(|column| format!("{table}.{}", column.to_ascii_lowercase())));
        }
        names
    })
}

/// The fault for an entry of `safe` that is none of `known`.
pub fn unmatched_safe(entry: &str, known: impl Iterator<Item = String>) -> String {
    format!("safe lists {entry}, which matches nothing{}", suggestion(entry, known))
}

/// The end of a fault, which is empty if no name is near.
fn suggestion(typed: &str, known: impl Iterator<Item = String>) -> String {
    let most = (typed.len() / 3).max(2);
    let near = known.filter(|name| name.len().abs_diff(typed.len()) <= most);
    match near.map(|name| (strsim::osa_distance(&typed.to_lowercase(), &name.to_lowercase()), name)).min() {
        Some((slips, name)) if slips <= most => format!("; did you mean {name}?"),
        _ => String::new(),
    }
}

fn names_of(path: &[String]) -> Vec<String> {
    rule_names(&path.iter().map(String::as_str).collect::<Vec<_>>()).collect()
}
