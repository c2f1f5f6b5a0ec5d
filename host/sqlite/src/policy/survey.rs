//! What a policy means for each table and view of one version of the schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rusqlite::Connection as Db;
use sqlmoat_contract::policy::Policy;

use super::protected::Protected;
use super::{RAW, reserved_word};
use crate::catalog::all;
use crate::failure::{Failure, Result, translate};

pub(crate) struct Survey {
    pub(crate) schema_version: i64,
    /// By name, in lower case.
    pub(super) objects: BTreeMap<String, Object>,
}

pub(super) enum Object {
    /// It needs no stand-in. It is writable if no write to it can read or change protected data.
    Plain {
        writable: bool,
    },
    Blocked,
    /// With the SQL that follows `CREATE VIEW`.
    View {
        definition: String,
    },
    Protected(Arc<Protected>),
}

impl Survey {
    /// A rule that names nothing fails every call, since its column may live on under another name.
    pub(super) fn take(db: &Db, policy: &Policy) -> Result<Self> {
        let mut faults = Vec::new();
        let survey = Self::read(db, policy, &mut faults).map_err(translate)?;
        let missing = policy.tables.keys().filter(|name| survey.find(name).is_none());
        faults.extend(missing.map(|name| format!("there is no table {name}")));
        if faults.is_empty() { Ok(survey) } else { Err(Failure::Misfit(faults)) }
    }

    fn read(db: &Db, policy: &Policy, faults: &mut Vec<String>) -> rusqlite::Result<Self> {
        // Read first, so that any later change shows as a newer version.
        let schema_version = schema_version(db)?;
        let sql = format!(
            "SELECT name, type = 'view', rootpage = 0, sql FROM {RAW}.sqlite_schema
            WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
        );
        let listed: Vec<(String, bool, bool, String)> = all(db, &sql, [], |row| row.try_into())?;
        let storage_prefixes: Vec<_> = (listed.iter().filter(|(_, view, unstored, _)| *unstored && !view))
            .map(|(name, ..)| name.to_ascii_lowercase() + "_")
            .collect();

        let mut objects = BTreeMap::new();
        for (name, view, unstored, sql) in listed {
            let key = name.to_ascii_lowercase();
            let is_storage = storage_prefixes.iter().any(|prefix| key.starts_with(prefix));
            let object = match policy.tables.get(&key) {
                Some(rules) if rules.blocked => Object::Blocked,
                Some(_) if unstored => {
                    faults.push(format!("{name} is a view or a virtual table, which can only be blocked whole"));
                    Object::Blocked
                }
                Some(rules) => Protected::read(db, name, rules, &policy.safe, faults)?
                    .map_or(Object::Blocked, |table| Object::Protected(Arc::new(table))),
                None if view => match sql.strip_prefix("CREATE VIEW ") {
                    Some(rest) if reserved_word(rest).is_none() => Object::View { definition: rest.into() },
                    _ => Object::Blocked,
                },
                // A full-text index, for one, holds a copy of columns that only its owner knows.
                None if (unstored || is_storage) && !policy.safe.contains(&key) => Object::Blocked,
                None => Object::Plain { writable: !unstored },
            };
            objects.insert(key, object);
        }
        let mut survey = Self { schema_version, objects };
        survey.withhold_writes(db)?;
        survey.withhold_filter_inputs(policy);
        Ok(survey)
    }

    /// Triggers and foreign keys work on the real tables.
    fn withhold_writes(&mut self, db: &Db) -> rusqlite::Result<()> {
        let sql = format!(
            r#"SELECT tbl_name, NULL FROM {RAW}.sqlite_schema WHERE type = 'trigger' UNION ALL
            SELECT name, "table" FROM {RAW}.sqlite_schema, pragma_foreign_key_list(name, '{RAW}')
            WHERE type = 'table' AND rootpage > 0"#
        );
        let is_plain = |survey: &Self, name: &str| matches!(survey.find(name), Some(Object::Plain { .. }));
        for (table, parent) in all::<(String, Option<String>)>(db, &sql, [], |row| row.try_into())? {
            if is_plain(self, &table) && parent.as_ref().is_some_and(|parent| is_plain(self, parent)) {
                continue;
            }
            for name in [table].into_iter().chain(parent) {
                if let Some(Object::Plain { writable }) = self.objects.get_mut(&name.to_ascii_lowercase()) {
                    *writable = false;
                }
            }
        }
        Ok(())
    }

    /// A write to a table that a filter reads could widen the filter. Any name in its text counts.
    fn withhold_filter_inputs(&mut self, policy: &Policy) {
        let unquoted = |text: &str| text.to_ascii_lowercase().replace(['"', '\'', '`'], "");
        let mut texts: Vec<_> =
            policy.tables.values().filter_map(|rules| rules.rows.as_deref()).map(unquoted).collect();
        let mut followed = BTreeSet::new();
        while let Some(text) = texts.pop() {
            for (name, object) in self.objects.iter_mut().filter(|(name, _)| text.contains(&unquoted(name))) {
                match object {
                    Object::Plain { writable } => *writable = false,
                    Object::View { definition } if followed.insert(name.clone()) => texts.push(unquoted(definition)),
                    _ => {}
                }
            }
        }
    }

    pub(crate) fn is_current(&self, db: &Db) -> rusqlite::Result<bool> {
        Ok(schema_version(db)? == self.schema_version)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Object> {
        self.objects.get(&name.to_ascii_lowercase())
    }

    pub(super) fn protected(&self) -> impl Iterator<Item = &Protected> {
        self.objects.values().filter_map(|object| match object {
            Object::Protected(table) => Some(table.as_ref()),
            _ => None,
        })
    }
}

fn schema_version(db: &Db) -> rusqlite::Result<i64> {
    db.prepare_cached(&format!("PRAGMA {RAW}.schema_version"))?.query_row([], |row| row.get(0))
}
