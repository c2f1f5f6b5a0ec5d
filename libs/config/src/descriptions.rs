//! What the operator says of tables and columns, in the configuration or in models. It takes the place of the
//! catalog's own comments.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use sqlmoat_contract::types::{Depth, Error, Scope, Table, TableName};
use sqlmoat_contract::{Call, Connection, Result, Source};

use crate::keys::Keys;
use crate::models::Models;
use crate::paths::resolve;

/// One connection's.
#[derive(Clone, Default)]
pub struct Descriptions {
    /// By `table` or `table.column`, in ASCII lower case.
    given: BTreeMap<String, String>,
    /// What dbt or Ossie says.
    pub models: Arc<Models>,
}

/// Adds them to the tables of one call.
pub struct Annotator<'a> {
    descriptions: &'a Descriptions,
    current: Scope,
    shows_values: bool,
}

impl Annotator<'_> {
    /// The configuration's text wins over a model's.
    pub fn annotate(&self, table: &mut Table) {
        let Descriptions { given, models } = self.descriptions;
        for model in models.of(&table.entry.name, &self.current) {
            model.annotate(table, &self.current, self.shows_values);
        }
        if given.is_empty() {
            return;
        }
        let name = table.entry.name.name.to_ascii_lowercase();
        table.comment = given.get(&name).cloned().or(table.comment.take());
        for column in &mut table.columns {
            column.comment =
                given.get(&format!("{name}.{}", column.name.to_ascii_lowercase())).cloned().or(column.comment.take());
        }
    }
}

impl Descriptions {
    /// Reads a connection's `descriptions` and `models`.
    pub fn read(keys: &mut Keys<'_>) -> Self {
        let given: BTreeMap<String, String> = keys.take("descriptions").unwrap_or_default();
        let given = given.into_iter().map(|(name, text)| (name.to_ascii_lowercase(), text)).collect();
        let mut models = Models::default();
        for path in keys.take::<Vec<PathBuf>>("models").unwrap_or_default() {
            let path = resolve(&path, keys.directory);
            if let Err(fault) = models.add_file(&path) {
                keys.fault("models", &format!("{}: {fault}", path.display()));
            }
            keys.files.push(path);
        }
        Self { given, models: models.into() }
    }

    /// Whether the configuration itself has none.
    pub fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    /// `shows_values` is whether the values that a model allows may be added to a column that has no mark.
    pub fn annotator(&self, source: &dyn Source, call: &Call, shows_values: bool) -> Result<Annotator<'_>> {
        let current = match self.models.count() {
            0 => Scope::DEFAULT,
            _ => source.connect(call, &Scope::DEFAULT)?.current_scope()?,
        };
        Ok(Annotator { descriptions: self, current, shows_values })
    }

    /// A fault for each that names nothing.
    pub fn faults(&self, connection: &mut dyn Connection) -> Result<Vec<String>> {
        let mut find = |name: &str| {
            match connection.describe(&[TableName::bare(name.into())], Depth::Outline)?.swap_remove(0) {
                Ok(table) => Ok(Some(table)),
                // The table is there, and cannot be read.
                Err(error @ (Error::Invalid(_) | Error::Unavailable(_) | Error::Timeout)) => Err(error),
                Err(_) => Ok(None),
            }
        };
        let mut faults = Vec::new();
        for name in self.given.keys() {
            let (table, column) = name.rsplit_once('.').unwrap_or((name, ""));
            let is_column =
                find(table)?.is_some_and(|table| table.columns.iter().any(|own| own.name.eq_ignore_ascii_case(column)));
            if !is_column && find(name)?.is_none() {
                faults.push(format!("descriptions: there is no table or column {name}"));
            }
        }
        Ok(faults)
    }
}
