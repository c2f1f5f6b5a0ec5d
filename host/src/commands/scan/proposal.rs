//! Writes a scan's findings as a configuration file, with the reasons as comments.

use std::collections::BTreeSet;

use sqlmoat_contract::policy::{Policy, Treatment, join_name};

use super::inspect::{Finding, ScanReport};
use super::sample::ROWS;
use super::settings::Settings;
use crate::config::ConnectionConfig;

pub fn heading(from_file: bool) -> String {
    let mut text =
        comment(&format!("Proposed by sqlmoat scan, from names, types and up to {ROWS} rows of each table."));
    text += &comment("It misses some things and mistakes others: read it, then try it with sqlmoat check --config.");
    if from_file {
        text += &comment("Only the connections of the configuration are here. Put them in place of its own.");
    }
    text
}

pub fn section(connection: &ConnectionConfig, settings: &Settings, report: &ScanReport) -> String {
    let ScanReport { tables, views, partitions, .. } = report;
    let mut text = String::from("\n");
    text += &comment(&format!("Tables scanned: {tables}. Views skipped: {views}. Partitions skipped: {partitions}."));
    text.extend(report.gaps.iter().map(|gap| comment(&format!("INCOMPLETE: {gap}"))));
    let header = format!("connections.{}", key(&connection.name));
    text += &format!("[{header}]\n");
    text.extend(settings.keys.iter().map(|(name, value)| format!("{} = {value}\n", key(name))));
    text.extend(settings.left_out.iter().map(|what| comment(what)));

    let present = present_rules(&connection.policy);
    let mut seen = BTreeSet::new();
    let mut blocks = String::new();
    let mut masks = String::new();
    for Finding { rule, treatment, reason } in present.iter().chain(&report.findings) {
        // Rules match in any letter case, so two columns can share one.
        if !seen.insert(rule.to_ascii_lowercase()) {
            continue;
        }
        match treatment {
            Treatment::Block => blocks += &format!("    {}, {}", string(rule), comment(reason)),
            Treatment::Mask(mask) => {
                masks += &format!("{} = {} {}", string(rule), serde_json::json!(mask), comment(reason))
            }
        }
    }
    if !blocks.is_empty() {
        text += &format!("block = [\n{blocks}]\n");
    }
    if !masks.is_empty() {
        text += &format!("\n[{header}.mask]\n{masks}");
    }
    if seen.is_empty() && report.gaps.is_empty() {
        text += &comment("Nothing looked personal or secret.");
    }
    text
}

fn present_rules(policy: &Policy) -> Vec<Finding> {
    let mut rules = Vec::new();
    for (table, own) in &policy.tables {
        if own.blocked {
            rules.push((format!("{table}.*"), Treatment::Block));
        }
        for (column, treatment) in &own.columns {
            rules.push((join_name(table, column).unwrap_or_else(|| format!("{table}.{column}")), *treatment));
        }
    }
    rules.into_iter().map(|(rule, treatment)| Finding { rule, treatment, reason: "already a rule".into() }).collect()
}

/// Text from a database must not end the comment, and so become a setting.
fn comment(text: &str) -> String {
    format!("# {}\n", text.replace(char::is_control, " "))
}

fn key(name: &str) -> String {
    let is_bare = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
    if is_bare { name.into() } else { string(name) }
}

/// On one line, as a key must be. JSON's escapes are TOML's too, and lack only this one.
fn string(text: &str) -> String {
    serde_json::json!(text).to_string().replace('\u{7f}', r"\u007f")
}
