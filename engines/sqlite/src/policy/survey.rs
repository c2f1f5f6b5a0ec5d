//! What a policy means for each table and view of one version of the schema.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rusqlite::Connection as Db;
use sqlmoat_contract::policy::{ANY_TABLE, Policy, rule_names};

use super::full_text::content_table;
use super::listed::{Listed, copiers, list};
use super::protected::Protected;
use super::reserved::Reserved;
use super::rewrite::rewrite;
use super::tokens::{self, Token};
use super::{RAW, SCHEMA};
use crate::catalog::{all, digest};
use crate::failure::{Failure, Result, translate};

pub(crate) struct Survey {
    schema_version: i64,
    schema_digest: u64,
    /// By name, in lower case.
    pub(super) objects: BTreeMap<String, Object>,
    pub(super) reserved: Reserved,
    /// The columns that views have lost, by the view's name in lower case.
    pub(super) narrowed: BTreeMap<String, Vec<String>>,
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
        let mut faults = policy.faults();
        let survey = Self::read(db, policy, &mut faults).map_err(translate)?;
        let known: BTreeSet<_> =
            survey.objects.keys().flat_map(|name| rule_names(&[SCHEMA, name]).collect::<Vec<_>>()).collect();
        let missing = policy.tables.keys().filter(|name| *name != ANY_TABLE && !known.contains(*name));
        faults.extend(missing.map(|name| format!("there is no table {name}")));
        if faults.is_empty() { Ok(survey) } else { Err(Failure::Misfit(faults)) }
    }

    fn read(db: &Db, policy: &Policy, faults: &mut Vec<String>) -> rusqlite::Result<Self> {
        // Read first, so that any later change shows as a newer version.
        let schema_version = schema_version(db)?;
        let schema_digest = digest(db, RAW)?;
        let listed = list(db)?;
        let copiers = copiers(db, policy, &listed)?;
        let mut objects = BTreeMap::new();
        for table in &listed {
            let may_copy = copiers.iter().any(|copier| table.belongs_to(copier));
            objects.insert(table.name.to_ascii_lowercase(), table.judge(db, policy, may_copy, faults)?);
        }
        let mut survey =
            Self { schema_version, schema_digest, objects, reserved: Reserved::read(db)?, narrowed: BTreeMap::new() };
        survey.rewrite_views();
        survey.withhold_writes(db)?;
        survey.withhold_filter_inputs(policy, &listed);
        Ok(survey)
    }

    /// A view's SQL is held to the same terms as the agent's.
    fn rewrite_views(&mut self) {
        let rewritten: Vec<_> = self.views().map(|(name, sql)| (name.to_owned(), rewrite(self, sql))).collect();
        for (name, outcome) in rewritten {
            self.objects.insert(name, outcome.map_or(Object::Blocked, |view| Object::View { definition: view.sql }));
        }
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
    fn withhold_filter_inputs(&mut self, policy: &Policy, listed: &[Listed]) {
        let names = |sql: &str| tokens::all(sql).iter().filter_map(Token::name).collect::<BTreeSet<_>>();
        let filters: BTreeSet<_> = policy.tables.values().filter_map(|rules| rules.rows.as_deref()).collect();
        let mut texts: Vec<_> = filters.into_iter().map(names).collect();
        let inputs =
            self.objects.iter_mut().filter(|(_, object)| matches!(object, Object::Plain { .. } | Object::View { .. }));
        let mut inputs: Vec<_> = inputs.collect();
        while let Some(text) = texts.pop() {
            for (name, object) in inputs.extract_if(.., |(name, _)| text.contains(name.as_str())) {
                // A full-text index gives the values of its content table.
                let index = listed.iter().find(|table| table.name.eq_ignore_ascii_case(name));
                texts.extend(index.and_then(|index| content_table(&index.sql)).map(|table| [table].into()));
                match object {
                    Object::Plain { writable } => *writable = false,
                    Object::View { definition } => texts.push(names(definition)),
                    _ => {}
                }
            }
        }
    }

    pub(crate) fn is_current(&self, db: &Db) -> rusqlite::Result<bool> {
        Ok(schema_version(db)? == self.schema_version)
    }

    /// For a file that was opened again, and may be another.
    pub(crate) fn fits(&self, db: &Db) -> rusqlite::Result<bool> {
        Ok(digest(db, RAW)? == self.schema_digest && self.is_current(db)?)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Object> {
        self.objects.get(&name.to_ascii_lowercase())
    }

    /// The name and the definition of each.
    pub(super) fn views(&self) -> impl Iterator<Item = (&str, &str)> {
        self.objects.iter().filter_map(|(name, object)| match object {
            Object::View { definition } => Some((name.as_str(), definition.as_str())),
            _ => None,
        })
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
