//! Goes through one connection's tables, and judges each column.

use std::time::Duration;

use sqlmoat_contract::policy::{ANY_TABLE, Mask, Treatment, join_name};
use sqlmoat_contract::types::{Depth, Error, Scope, Table, TableName};
use sqlmoat_contract::{Call, Connection, Result, Source};

use super::kind::Kind;
use super::{names, sample, values};
use crate::config::{ConnectionConfig, Target};

/// Describing a table may read the whole catalog, so many are asked for at once.
const TABLES_PER_REQUEST: usize = 50;

#[derive(Default)]
pub struct ScanReport {
    pub findings: Vec<Finding>,
    pub tables: usize,
    pub views: usize,
    pub partitions: usize,
    /// What could not be looked at or given a rule, and why.
    pub gaps: Vec<String>,
}

pub struct Finding {
    /// The column, as a rule names it.
    pub rule: String,
    pub treatment: Treatment,
    pub reason: String,
}

struct Inspection<'a> {
    config: &'a ConnectionConfig,
    source: &'a dyn Source,
    timeout: Duration,
    report: ScanReport,
}

pub fn inspect(config: &ConnectionConfig, source: &dyn Source, timeout: Duration) -> ScanReport {
    let mut inspection = Inspection { config, source, timeout, report: ScanReport::default() };
    if let Err(error) = inspection.all_tables() {
        inspection.report.gaps.push(format!("the tables could not be listed: {}", error.reason()));
    }
    inspection.report
}

impl Inspection<'_> {
    /// Each request has the whole timeout to itself.
    fn connect(&self) -> Result<Box<dyn Connection>> {
        self.source.connect(&Call::new(self.timeout), &Scope::DEFAULT)
    }

    fn all_tables(&mut self) -> Result<()> {
        let (current, tables) = self.list()?;
        for tables in tables.chunks(TABLES_PER_REQUEST) {
            let described = self.connect().and_then(|mut connection| connection.describe(tables, Depth::Outline));
            let described = described.unwrap_or_else(|error| vec![Err(error); tables.len()]);
            for ((name, table), rule_name) in tables.iter().zip(described).zip(self.rule_names(tables, &current)) {
                match (table, rule_name) {
                    (Ok(table), Ok(rule_name)) => self.one_table(name, &table, &rule_name, &current),
                    (Err(error), _) => self.gap(&name.name, &format!("was not scanned: {}", cause(&error))),
                    (_, Err(error)) => self.gap(&name.name, &format!("was not scanned: {}", error.reason())),
                }
            }
        }
        Ok(())
    }

    /// The current scope, and the tables to scan. Views and partitions follow the rules of other tables.
    fn list(&mut self) -> Result<(Scope, Vec<TableName>)> {
        let mut connection = self.connect()?;
        let current = connection.current_scope()?;
        let entries = connection.tables()?;
        let partitions = sample::partitions(connection.as_mut()).unwrap_or_else(|error| {
            self.report.gaps.push(format!("partitions could not be told from tables: {}", error.reason()));
            Vec::new()
        });
        let mut tables = Vec::new();
        for entry in entries {
            let schema = entry.name.scope.or(&current).schema.unwrap_or_default();
            let has_marks = self
                .config
                .descriptions
                .models
                .of(&entry.name, &current)
                .iter()
                .any(|model| model.has_personal_column());
            if entry.view && has_marks && matches!(self.config.target, Target::Sqlite(_)) {
                self.gap(
                    &entry.name.name,
                    "is a view with columns that a model marks as personal; give its tables rules",
                );
            } else if entry.view && !has_marks {
                self.report.views += 1;
            } else if partitions.contains(&(schema, entry.name.name.clone())) {
                self.report.partitions += 1;
            } else {
                tables.push(entry.name);
            }
        }
        Ok((current, tables))
    }

    /// What a rule calls each table.
    fn rule_names(&self, tables: &[TableName], current: &Scope) -> Vec<Result<String>> {
        if let Target::Directory(path) = &self.config.target {
            let root_name = path.file_name().unwrap_or_default().to_string_lossy();
            return match cap_std::fs::Dir::open_ambient_dir(path, cap_std::ambient_authority()) {
                Ok(folder) => {
                    sqlmoat_files::rule_names(folder.into_std_file(), &root_name, &Call::new(self.timeout), tables)
                }
                Err(error) => vec![Err(Error::Unavailable(error.to_string())); tables.len()],
            };
        }
        let qualified = |table: &TableName| match table.scope.or(current).schema.filter(|schema| !schema.is_empty()) {
            Some(schema) => Ok(format!("{schema}.{}", table.name)),
            None => Ok(table.name.clone()),
        };
        tables.iter().map(qualified).collect()
    }

    fn one_table(&mut self, name: &TableName, table: &Table, rule_name: &str, current: &Scope) {
        self.report.tables += 1;
        let sampled = self.connect().and_then(|mut opened| sample::first_values(opened.as_mut(), name, &table.columns));
        let sampled = sampled.unwrap_or_else(|error| {
            self.gap(rule_name, &format!("was judged by its names alone: {}", cause(&error)));
            vec![Vec::new(); table.columns.len()]
        });
        let columns: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
        let path: Vec<_> = rule_name.split('.').collect();
        let present = self.config.policy.rules_for(&path, &columns).unwrap_or_default();
        for (column, sample) in table.columns.iter().zip(sampled) {
            if present.blocked || present.treatment(&column.name).is_some() {
                continue;
            }
            let by_name = names::judge(&name.name, &column.name, sample::type_name(column));
            let is_marked =
                self.config.descriptions.models.of(name, current).iter().any(|model| model.is_personal(&column.name));
            let (kind, evidence) = match (by_name, values::judge(&sample)) {
                (None, None) if is_marked => (Kind::Marked, "model"),
                (Some(named), Some(seen)) if named == seen => (named, "name and values"),
                // A password that looks like an address is still a password.
                (Some(named), _) if named.treatment() == Treatment::Block => (named, "name"),
                (_, Some(seen)) => (seen, "values"),
                (Some(named), None) => (named, "name"),
                (None, None) if values::has_mention(&sample) => (Kind::Mention, "values"),
                (None, None) => continue,
            };
            self.propose(table, rule_name, &column.name, kind, evidence);
        }
    }

    fn propose(&mut self, table: &Table, rule_name: &str, column: &String, kind: Kind, evidence: &str) {
        if values::judge(std::slice::from_ref(column)).is_some() {
            return self
                .gap(rule_name, "has a column whose name looks like a value; if it is a file, set header = false");
        }
        let Some(rule) = join_name(rule_name, column).filter(|_| rule_name != ANY_TABLE) else {
            return self
                .gap(rule_name, &format!("has {} in {column:?}, which no rule can name; rename it", kind.label()));
        };
        let mut reason = format!("{}, by its {evidence}", kind.label());
        let mut treatment = kind.treatment();
        let is_key =
            table.primary_key.contains(column) || table.foreign_keys.iter().any(|key| key.columns.contains(column));
        let target = &self.config.target;
        let can_hash = target.is_files() || matches!(target, Target::Sqlite(_) | Target::Server(_));
        if is_key && can_hash && kind != Kind::Secret {
            treatment = Treatment::Mask(Mask::Hash);
            reason += "; a key, so give what joins to it a hash too";
        }
        self.report.findings.push(Finding { rule, treatment, reason });
    }

    fn gap(&mut self, table: &str, what: &str) {
        self.report.gaps.push(format!("{table:?} {what}"));
    }
}

/// An engine's complaint about data may quote it.
fn cause(error: &Error) -> &str {
    match error {
        Error::Invalid(_) => "it cannot be read. Query it to see the engine's error, which may quote a value",
        _ => error.reason(),
    }
}
