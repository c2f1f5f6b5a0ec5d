//! Column and row policy, by substitution.
//!
//! The agent's SQL runs on an empty database, to which the real one is attached under a name that it
//! may not write. Temporary views, which SQLite looks at first, stand in for all that is protected.

mod gate;
mod listing;
mod path;
mod protected;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use rusqlite::Connection as Db;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;
use sqlmoat_contract::policy::{Mask, Policy, blocked};
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Claims, Result};

pub(crate) use self::listing::mark;
use self::survey::Object;
pub(crate) use self::survey::Survey;
use crate::failure::{self, Failure, translate};
use crate::statement::to_sqlite;

/// The claims of the call that has the connection now.
pub(crate) type Caller = Arc<Mutex<Arc<Claims>>>;

/// The real database's name.
pub(crate) const RAW: &str = "sqlmoat_raw";

/// Gives a row filter the caller's claim of this number.
pub const CLAIM_FUNCTION: &str = "sqlmoat_claim";
/// No table has a name that starts so. A stand-in that reads one fails with the rest of the name.
const BLOCKED: &str = "sqlmoat_blocked:";

/// The ways past the stand-ins. SQLite's names have no escapes, so SQL that uses one has it in its text.
const RESERVED: [&str; 4] = ["sqlmoat_", "sqlite_", "dbstat", "rtreecheck"];

/// Finds what the policy means for the attached database, and creates the stand-ins.
pub(crate) fn substitute(db: &Db, policy: &Policy, caller: &Caller) -> failure::Result<Arc<Survey>> {
    let survey = Survey::take(db, policy)?;
    let (names, caller) = (policy.claims.clone(), caller.clone());
    // A statement is reset before the next caller's turn, and so asks again.
    let defined = db.create_scalar_function(CLAIM_FUNCTION, 1, FunctionFlags::SQLITE_DETERMINISTIC, move |call| {
        let name = names.get((call.get::<u32>(0)? as usize).wrapping_sub(1)).map_or("", |name| name);
        let value = caller.lock().unwrap_or_else(PoisonError::into_inner).get(name).and_then(to_sqlite);
        value.map_err(|error| rusqlite::Error::UserFunctionError(error.into()))
    });
    defined.and_then(|()| create_stand_ins(db, &survey, policy)).map_err(translate)?;
    let failures: Vec<_> = survey.protected().filter_map(|table| table.filter_fault(db)).collect();
    if failures.is_empty() { Ok(Arc::new(survey)) } else { Err(Failure::Misfit(failures)) }
}

fn create_stand_ins(db: &Db, survey: &Survey, policy: &Policy) -> rusqlite::Result<()> {
    for mask in [Mask::Last4, Mask::EmailDomain, Mask::Hash] {
        let (masker, flags) = (mask.masker(&policy.hash_key), FunctionFlags::SQLITE_DETERMINISTIC);
        db.create_scalar_function(mask_function(mask).as_str(), 1, flags, move |call| {
            Ok(match call.get_raw(0) {
                ValueRef::Null => masker(None),
                ValueRef::Integer(number) => masker(Some(number.to_string().as_bytes())),
                ValueRef::Real(number) => masker(Some(number.to_string().as_bytes())),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => masker(Some(bytes)),
            })
        })?;
    }
    for (name, object) in &survey.objects {
        let view = |query: String| format!("CREATE TEMP VIEW {} AS {query}", quote(name));
        let failing = || view(format!("SELECT * FROM {}", quote(&format!("{BLOCKED}{name}"))));
        match object {
            Object::Plain { .. } => 0,
            Object::Blocked => db.execute(&failing(), [])?,
            // Created anew, a view reads the stand-ins.
            Object::View { definition } => db.execute(&format!("CREATE TEMP VIEW {definition}"), [])?,
            Object::Protected(table) if table.needs_gate => db.execute(&view(gate::register(db, table)?), [])?,
            Object::Protected(table) => db.execute(&view(table.direct_query()), [])?,
        };
    }
    Ok(())
}

fn mask_function(mask: Mask) -> String {
    format!("sqlmoat_{mask:?}")
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn reserved_word(sql: &str) -> Option<&'static str> {
    let sql = sql.to_ascii_lowercase().replace("sqlite_version", " ");
    RESERVED.into_iter().find(|word| sql.contains(word))
}

impl Survey {
    pub(crate) fn admit(&self, sql: &str) -> Result<()> {
        reserved_word(sql).map_or(Ok(()), |word| {
            Err(Error::Refused(format!(
                "under a data policy SQL cannot hold \"{word}\". Use list_tables and describe_table, or pass such text as a parameter"
            )))
        })
    }

    /// Says so, if the policy is why SQL did not compile.
    pub(crate) fn explain(&self, message: &str) -> Error {
        let between = |start: &str, end: &str| message.strip_prefix(start)?.split(end).next();
        let column = between("no such column: ", " - ").or_else(|| between("cannot join using column ", " - "));
        let column = column.and_then(|name| name.trim_matches('"').rsplit('.').next());
        let owners: Vec<_> = self.protected().filter_map(|table| table.blocked_column(column?)).collect();
        if let Some((_, table)) = message.split_once(BLOCKED) {
            blocked(table)
        } else if !owners.is_empty() {
            blocked(&owners.join(" or "))
        } else if let Some(table) = between("cannot modify ", " because it is a view") {
            Error::Refused(not_writable(table))
        } else if let Some(table) = between("no such table: main.", "\n") {
            Error::Refused(format!("under a data policy, write {table} without main"))
        } else {
            Error::Invalid(message.into())
        }
    }

    pub(crate) fn confirm_writable(&self, table: &str) -> Result<(), String> {
        match self.find(table) {
            Some(Object::Plain { writable: true }) => Ok(()),
            _ if table.starts_with("sqlite_") => Err("under a data policy the schema cannot be changed".into()),
            _ => Err(not_writable(table)),
        }
    }

    /// What was withheld from the tables that a statement reads.
    pub(crate) fn notes(&self, read: &BTreeSet<String>) -> Vec<String> {
        self.protected()
            .filter(|table| read.contains(&table.name.to_ascii_lowercase()))
            .map(|table| table.note())
            .collect()
    }
}

fn not_writable(table: &str) -> String {
    format!(
        "under a data policy {table} cannot be changed: it is protected or a view, has a trigger, feeds a row filter, or shares a foreign key with a protected table"
    )
}
