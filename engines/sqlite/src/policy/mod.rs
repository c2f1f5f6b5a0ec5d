//! Column and row policy, by substitution.
//!
//! The agent's SQL runs on an empty database, to which the real one is attached under a name that it
//! may not write. Temporary views, which SQLite looks at first, stand in for all that is protected.

mod cursor;
mod full_text;
mod gate;
mod listed;
mod listing;
mod path;
mod protected;
mod reserved;
mod rewrite;
mod survey;
#[cfg(test)]
mod tests;
mod tokens;
mod views;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use rusqlite::Connection as Db;
use rusqlite::config::DbConfig;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Null, ValueRef};
use sqlmoat_contract::policy::{Mask, Policy, blocked, note};
use sqlmoat_contract::types::{Error, Protection};
use sqlmoat_contract::{Claims, Result, locked};

pub(crate) use self::listing::mark;
pub(crate) use self::rewrite::Rewritten;
use self::survey::Object;
pub(crate) use self::survey::Survey;
use crate::failure::{self, Failure, translate};
use crate::statement::{accept_double_quoted_strings, to_sqlite};

/// The claims of the call that has the connection now.
pub(crate) type Caller = Arc<Mutex<Arc<Claims>>>;

/// The real database's name.
pub(crate) const RAW: &str = "sqlmoat_raw";
/// What the operator and the agent call it.
const SCHEMA: &str = "main";
/// The stand-in of `sqlite_schema`.
const CATALOG: &str = "sqlmoat_catalog";
/// The pragmas that tell only what a table's definition does.
pub(crate) const SCHEMA_PRAGMAS: [&str; 6] =
    ["foreign_key_list", "index_info", "index_list", "index_xinfo", "table_info", "table_xinfo"];

/// Gives a row filter the caller's claim of this number.
pub const CLAIM_FUNCTION: &str = "sqlmoat_claim";
/// No table has a name that starts so. A stand-in that reads one fails with the rest of the name.
const BLOCKED: &str = "sqlmoat_blocked:";
/// Fails as such a stand-in does, with the name that it is given.
const BLOCKED_FUNCTION: &str = "sqlmoat_blocked";

/// Finds what the policy means for the attached database, and creates the stand-ins.
pub(crate) fn substitute(db: &Db, policy: &Policy, caller: &Caller) -> failure::Result<Arc<Survey>> {
    let mut survey = Survey::take(db, policy)?;
    let names = policy.claims.clone();
    let caller = caller.clone();
    // A statement is reset before the next caller's turn, and so asks again.
    let defined = db.create_scalar_function(CLAIM_FUNCTION, 1, FunctionFlags::SQLITE_DETERMINISTIC, move |call| {
        let name = names.get((call.get::<u32>(0)? as usize).wrapping_sub(1)).map_or("", |name| name);
        let value = locked(&caller).get(name).and_then(to_sqlite);
        value.map_err(|error| cursor::of_every_row(error.reason().into()))
    });
    defined.and_then(|()| create_stand_ins(db, &survey, policy)).map_err(translate)?;
    survey.narrowed = views::narrow(db, &survey, policy).map_err(translate)?;
    // A misspelt "name" in a filter must not pass as a string.
    accept_double_quoted_strings(db, false).map_err(translate)?;
    let failures: Vec<_> = survey.protected().filter_map(|table| table.filter_fault(db)).collect();
    if failures.is_empty() { Ok(Arc::new(survey)) } else { Err(Failure::Misfit(failures)) }
}

fn create_stand_ins(db: &Db, survey: &Survey, policy: &Policy) -> rusqlite::Result<()> {
    for mask in [Mask::Last4, Mask::EmailDomain, Mask::Hash] {
        let masker = mask.masker(&policy.hash_key);
        let flags = FunctionFlags::SQLITE_DETERMINISTIC;
        db.create_scalar_function(mask_function(mask).as_str(), 1, flags, move |call| {
            Ok(match call.get_raw(0) {
                ValueRef::Null => masker(None),
                ValueRef::Integer(number) => masker(Some(number.to_string().as_bytes())),
                ValueRef::Real(number) => masker(Some(number.to_string().as_bytes())),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => masker(Some(bytes)),
            })
        })?;
    }
    db.create_scalar_function(BLOCKED_FUNCTION, 1, FunctionFlags::SQLITE_UTF8, |call| {
        Err::<Null, _>(rusqlite::Error::UserFunctionError(format!("{BLOCKED}{}", call.get::<String>(0)?).into()))
    })?;
    let mut own_views = Vec::new();
    for (name, object) in &survey.objects {
        let query = match object {
            Object::Plain { .. } => continue,
            // Created anew, a view reads the stand-ins. One that cannot be must not take the others with it.
            Object::View { definition } if db.execute(&format!("CREATE TEMP VIEW {definition}"), []).is_ok() => {
                continue;
            }
            Object::View { .. } | Object::Blocked => blocked_query(name),
            Object::Protected(table) if table.needs_gate => gate::register(db, table)?,
            Object::Protected(table) => table.direct_query(),
        };
        own_views.push((name.as_str(), query));
    }
    // Where a table starts in the file depends on the size of the others.
    own_views.push((CATALOG, format!("SELECT type, name, tbl_name, NULL AS rootpage, sql FROM {RAW}.sqlite_schema")));
    write_temporary_views(db, &own_views)?;
    // Fails unless SQLite has read them all.
    db.prepare(&format!("SELECT 1 FROM temp.{CATALOG}")).map(drop)
}

/// Each `CREATE VIEW` would scan all those before it. These go straight into the schema, which is then read once.
fn write_temporary_views(db: &Db, views: &[(&str, String)]) -> rusqlite::Result<()> {
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, true)?;
    let mut insert = db.prepare("INSERT INTO sqlite_temp_schema VALUES ('view', ?1, ?1, 0, ?2)")?;
    for (name, query) in views {
        insert.execute((name, format!("CREATE VIEW {} AS {query}", quote(name))))?;
    }
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_WRITABLE_SCHEMA, false)?;
    let version: i64 = db.pragma_query_value(Some("temp"), "schema_version", |row| row.get(0))?;
    db.pragma_update(Some("temp"), "schema_version", version + 1)?;
    db.execute_batch("SELECT 1 FROM sqlite_temp_schema LIMIT 0")
}

/// The masks and the like, none of which takes long.
pub(crate) fn is_own_function(name: &str) -> bool {
    name.starts_with(reserved::OWN_PREFIX)
}

/// Whether this is what the planner was told by a gate, and not by another virtual table.
pub(crate) fn is_gate_path(text: &str) -> bool {
    path::Path::parse(text).is_some()
}

fn blocked_query(name: &str) -> String {
    format!("SELECT * FROM {}", quote(&format!("{BLOCKED}{name}")))
}

fn mask_function(mask: Mask) -> String {
    format!("sqlmoat_{mask:?}")
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

impl Survey {
    /// The SQL to run in place of the agent's.
    pub(crate) fn admit(&self, sql: &str) -> Result<Rewritten> {
        rewrite::rewrite(self, sql)
    }

    /// Says so, if the policy is why SQL did not compile.
    pub(crate) fn explain(&self, message: &str) -> Error {
        let between = |start: &str, end: &str| message.strip_prefix(start)?.split(end).next();
        let column = between("no such column: ", " - ").or_else(|| between("cannot join using column ", " - "));
        let column = column.and_then(|name| name.trim_matches('"').rsplit('.').next());
        let owners = column.map_or_else(Vec::new, |column| self.blocked_columns(column));
        if let Some((_, table)) = message.split_once(BLOCKED) {
            blocked(table)
        } else if !owners.is_empty() {
            blocked(&owners.join(" or "))
        } else if let Some(table) = between("cannot modify ", " because it is a view") {
            Error::Refused(not_writable(table))
        } else {
            Error::Invalid(message.into())
        }
    }

    /// The columns of this name that tables lack, or failing that views.
    fn blocked_columns(&self, column: &str) -> Vec<String> {
        let of_tables: Vec<_> = self.protected().filter_map(|table| table.blocked_column(column)).collect();
        if !of_tables.is_empty() {
            return of_tables;
        }
        let views = self.narrowed.iter().filter(|(_, lost)| lost.iter().any(|own| own.eq_ignore_ascii_case(column)));
        views.map(|(view, _)| format!("{view}.{column}")).collect()
    }

    pub(crate) fn confirm_writable(&self, table: &str) -> Result<(), String> {
        match self.find(table) {
            Some(Object::Plain { writable: true }) => Ok(()),
            _ if table.starts_with("sqlite_") => Err("under a data policy the schema cannot be changed".into()),
            _ => Err(not_writable(table)),
        }
    }

    /// A query of our own that runs a table's filter on each row, and fails if it does. None if it has no rule.
    pub(crate) fn filter_trial(&self, table: &str) -> Option<String> {
        let Some(Object::Protected(table)) = self.find(table) else { return None };
        Some(format!("SELECT count(*) FROM {} WHERE {}", table.real_name(), table.condition()))
    }

    /// What was withheld from the tables that a statement reads.
    pub(crate) fn notes(&self, read: &BTreeSet<String>) -> Vec<String> {
        let tables = self.protected().filter(|table| read.contains(&table.key_name()));
        let mut notes: Vec<_> = tables.map(|table| table.note()).collect();
        for (view, lost) in self.narrowed.iter().filter(|(view, lost)| read.contains(*view) && !lost.is_empty()) {
            notes.push(note(view, lost.iter().map(|column| (column.as_str(), Some(Protection::Blocked))), false));
        }
        notes
    }
}

fn not_writable(table: &str) -> String {
    format!(
        "under a data policy {table} cannot be changed: it is protected or a view, has a trigger, feeds a row filter, or shares a foreign key with a protected table"
    )
}
