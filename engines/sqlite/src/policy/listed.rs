//! Decides what stands in for one table or view.

use std::collections::HashMap;
use std::sync::Arc;

use rusqlite::Connection as Db;
use sqlmoat_contract::policy::{ANY_TABLE, Policy, TableRules};

use super::protected::Protected;
use super::survey::Object;
use super::{RAW, SCHEMA, full_text};
use crate::catalog::all;

/// A table or view, as the schema has it.
pub(super) struct Listed {
    pub(super) name: String,
    kind: Kind,
    pub(super) sql: String,
    pub(super) without_rowid: bool,
    pub(super) strict: bool,
}

#[derive(PartialEq)]
enum Kind {
    Stored,
    View,
    Virtual,
}

pub(super) fn list(db: &Db) -> rusqlite::Result<Vec<Listed>> {
    let sql = "SELECT name, wr, strict FROM pragma_table_list WHERE schema = ?1";
    let layouts = all(db, sql, [RAW], |row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?))))?;
    let layouts: HashMap<String, (bool, bool)> = layouts.into_iter().collect();
    let sql = format!(
        "SELECT name, type = 'view', rootpage = 0, sql FROM {RAW}.sqlite_schema
        WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
    );
    all(db, &sql, [], |row| {
        let kind = match (row.get(1)?, row.get(2)?) {
            (true, _) => Kind::View,
            (false, true) => Kind::Virtual,
            (false, false) => Kind::Stored,
        };
        let name = row.get(0)?;
        let (without_rowid, strict) = match layouts.get(&name) {
            None if kind == Kind::Stored => return Err(rusqlite::Error::QueryReturnedNoRows),
            layout => layout.copied().unwrap_or_default(),
        };
        Ok(Listed { name, kind, sql: row.get(3)?, without_rowid, strict })
    })
}

/// The virtual tables that may hold a copy of protected data: all but the full-text indexes of tables with no rule.
pub(super) fn copiers<'a>(db: &Db, policy: &Policy, listed: &'a [Listed]) -> rusqlite::Result<Vec<&'a Listed>> {
    let virtual_tables: Vec<_> = listed.iter().filter(|table| table.kind == Kind::Virtual).collect();
    let mut copiers = Vec::new();
    for &index in &virtual_tables {
        let content = full_text::content_table(&index.sql)
            .and_then(|name| listed.iter().find(|table| table.name.eq_ignore_ascii_case(&name)));
        let is_harmless = match content {
            // The index would read a view on the real tables, and not its stand-in.
            Some(content) if content.kind == Kind::Stored => {
                let is_storage =
                    virtual_tables.iter().any(|other| other.name != index.name && content.belongs_to(other));
                !is_storage && content.rules(db, policy)?.is_none() && index.is_free_of_rules(db, policy)
            }
            _ => false,
        };
        if !is_harmless {
            copiers.push(index);
        }
    }
    Ok(copiers)
}

impl Listed {
    /// Whether it is this virtual table, or has the name of a table in which that one stores its data.
    pub(super) fn belongs_to(&self, owner: &Self) -> bool {
        let name = self.name.to_ascii_lowercase();
        name.strip_prefix(&owner.name.to_ascii_lowercase()).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
    }

    pub(super) fn judge(
        &self,
        db: &Db,
        policy: &Policy,
        may_copy: bool,
        faults: &mut Vec<String>,
    ) -> rusqlite::Result<Object> {
        let path = [SCHEMA, self.name.as_str()];
        let named = policy.rules_for(&path, &[]);
        let is_suspect = may_copy && !policy.is_safe(&path);
        Ok(match (&self.kind, named) {
            (_, Some(rules)) if rules.blocked => Object::Blocked,
            (Kind::View | Kind::Virtual, Some(_)) => {
                faults.push(format!("{} is a view or a virtual table, which can only be blocked whole", self.name));
                Object::Blocked
            }
            (Kind::View, None) => match self.sql.strip_prefix("CREATE VIEW ") {
                Some(definition) => Object::View { definition: definition.into() },
                None => Object::Blocked,
            },
            (_, None) if is_suspect => Object::Blocked,
            // A search reads every column, so none can be withheld alone.
            (Kind::Virtual, None) if !self.is_free_of_rules(db, policy) => Object::Blocked,
            (Kind::Virtual, None) => Object::Plain { writable: false },
            (Kind::Stored, _) => match self.rules(db, policy)? {
                Some(rules) => Protected::read(db, self, &rules, policy, faults)?
                    .map_or(Object::Blocked, |table| Object::Protected(Arc::new(table))),
                None => Object::Plain { writable: true },
            },
        })
    }

    fn rules(&self, db: &Db, policy: &Policy) -> rusqlite::Result<Option<TableRules>> {
        let mut columns: Vec<String> = Vec::new();
        if policy.tables.contains_key(ANY_TABLE) {
            let sql = "SELECT name FROM pragma_table_xinfo(?1, ?2) WHERE hidden <> 1";
            columns = all(db, sql, [&self.name, RAW], |row| row.get(0))?;
        }
        Ok(policy.rules_for(&[SCHEMA, &self.name], &columns.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    /// The columns of a virtual table whose module is missing cannot be read, and then it is not known to be.
    fn is_free_of_rules(&self, db: &Db, policy: &Policy) -> bool {
        matches!(self.rules(db, policy), Ok(None))
    }
}
