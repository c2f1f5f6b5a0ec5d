//! What a connection may do, whatever SQL it is given.
//!
//! Each write is stopped more than once. A reader's file is opened read-only, `query_only` is set,
//! and a statement that SQLite does not call read-only is never stepped. The authorizer and the
//! limit on attachments stop what a read-only handle still allows, such as `VACUUM INTO`.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard};

use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use sqlmoat_contract::ipc::MAX_ROW_BYTES;
use sqlmoat_contract::types::Error;
use sqlmoat_contract::{Call, locked};

use crate::location::Access;
use crate::policy::{Rewritten, SCHEMA_PRAGMAS, Survey};
use crate::{heap, quick};

/// A match costs the pattern's length times the text's.
pub(crate) const MAX_PATTERN_BYTES: i32 = 1000;

const LIMITS: [(Limit, i32); 5] = [
    // Helpers for large sorts, where SQLite is built with threads.
    (Limit::SQLITE_LIMIT_WORKER_THREADS, 2),
    (Limit::SQLITE_LIMIT_ATTACHED, 0),
    (Limit::SQLITE_LIMIT_LENGTH, MAX_ROW_BYTES as i32),
    (Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES),
    (Limit::SQLITE_LIMIT_SQL_LENGTH, i32::MAX),
];

/// Pragmas whose argument names what to look at.
const LOOKUP_PRAGMAS: &[&str] = &[
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
];

/// Pragmas that only report, as long as they have no argument.
const REPORTING_PRAGMAS: &[&str] = &[
    "application_id",
    "auto_vacuum",
    "cache_size",
    "collation_list",
    "compile_options",
    "data_version",
    "encoding",
    "foreign_keys",
    "freelist_count",
    "function_list",
    "journal_mode",
    "locking_mode",
    "max_page_count",
    "module_list",
    "page_count",
    "page_size",
    "pragma_list",
    "query_only",
    "recursive_triggers",
    "schema_version",
    "synchronous",
    "temp_store",
    "user_version",
];

pub(crate) const READS_ONLY: &str = "this statement would change the database, and only reads run here";

/// What passes between a connection's authorizer and its owner.
#[derive(Clone, Default)]
pub(crate) struct Wall(Arc<Mutex<WallState>>);

#[derive(Default)]
pub(crate) struct WallState {
    /// Why the last action was denied, since SQLite says only "not authorized".
    pub(crate) refusal: Option<Error>,
    /// Set while a statement of our own runs, such as `BEGIN`.
    pub(crate) own_statement: bool,
    /// Under a policy, the tables that the statement reads.
    pub(crate) read: BTreeSet<String>,
    /// Under a policy, how the statement was changed.
    pub(crate) rewritten: Rewritten,
    /// `PRAGMA journal_mode` only reports, but SQLite counts it as a write.
    pub(crate) asked_journal_mode: bool,
    /// The SQL that SQLite was given.
    pub(crate) compiled: String,
    pub(crate) functions: quick::Functions,
}

impl WallState {
    pub(crate) fn start_statement(&mut self, compiled: String, rewritten: Rewritten) {
        *self = Self { compiled, rewritten, functions: self.functions, ..Self::default() };
    }
}

pub(crate) fn set_limits(db: &rusqlite::Connection) -> rusqlite::Result<()> {
    LIMITS.into_iter().try_for_each(|(limit, value)| db.set_limit(limit, value).map(drop))
}

impl Wall {
    pub(crate) fn raise(
        db: &mut rusqlite::Connection,
        access: Access,
        survey: Option<Arc<Survey>>,
    ) -> rusqlite::Result<Self> {
        heap::cap();
        set_limits(db)?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_DEFENSIVE, true)?;
        // Views need this for full-text search. With no policy they gain nothing by it that the agent's own SQL lacks.
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, survey.is_none())?;
        db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, false)?;
        // Callers wait for a lock in a loop of their own, which can be cancelled.
        db.busy_timeout(Call::POLL_INTERVAL)?;
        db.pragma_update(None, "query_only", access != Access::Write)?;

        let wall = Self::default();
        let shared = wall.clone();
        db.authorizer(Some(move |context: AuthContext<'_>| {
            let mut state = shared.state();
            if state.own_statement {
                return Authorization::Allow;
            }
            let within_policy = match survey.as_ref() {
                Some(survey) => judge_policy(&context, access, survey, &mut state),
                None => Ok(()),
            };
            match within_policy.map_err(Error::Refused).and_then(|()| judge(&context, access, &mut state)) {
                Ok(()) => Authorization::Allow,
                Err(reason) => {
                    state.refusal = Some(reason);
                    Authorization::Deny
                }
            }
        }))?;
        Ok(wall)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, WallState> {
        locked(&self.0)
    }
}

/// The stand-ins hide the data. This stops what would go around them.
fn judge_policy(
    context: &AuthContext<'_>,
    access: Access,
    survey: &Survey,
    state: &mut WallState,
) -> Result<(), String> {
    use AuthAction::*;
    match context.action {
        Select | Read { .. } => {
            // The view that is being expanded. A CTE can have its name, which costs only a needless note.
            state.read.extend(context.accessor.map(str::to_ascii_lowercase));
            Ok(())
        }
        Function { .. } | Recursive => Ok(()),
        // Virtual tables ask for these.
        Pragma { pragma_name: "data_version" | "page_size", pragma_value: None } => Ok(()),
        Pragma { pragma_name, .. } if SCHEMA_PRAGMAS.iter().any(|name| name.eq_ignore_ascii_case(pragma_name)) => {
            Ok(())
        }
        Pragma { .. } => Err(format!("under a data policy the only pragmas are {}", SCHEMA_PRAGMAS.join(", "))),
        Insert { .. } | Update { .. } | Delete { .. } if access != Access::Write => Ok(()),
        Insert { table_name } | Update { table_name, .. } | Delete { table_name } => {
            survey.confirm_writable(table_name)
        }
        _ => Err("under a data policy only queries, INSERT, UPDATE and DELETE run".into()),
    }
}

fn judge(context: &AuthContext<'_>, access: Access, state: &mut WallState) -> Result<(), Error> {
    use AuthAction::*;
    let refuse = |reason: &str| Err(Error::Refused(reason.into()));
    match context.action {
        Function { function_name } if ["load_extension", "fts3_tokenizer"].contains(&function_name) => {
            refuse(&format!("{function_name}() is never allowed"))
        }
        Function { function_name } if !state.functions.admit(function_name, context.accessor) => Err(quick::declined()),
        Select | Read { .. } | Function { .. } | Recursive => Ok(()),
        // Virtual tables prepare writes to their own storage even when only read.
        Insert { .. } | Update { .. } | Delete { .. } => Ok(()),
        Pragma { pragma_name, pragma_value } => {
            let name = pragma_name.to_ascii_lowercase();
            let reports = REPORTING_PRAGMAS.contains(&name.as_str());
            if LOOKUP_PRAGMAS.contains(&name.as_str()) || (reports && pragma_value.is_none()) {
                state.asked_journal_mode |= name == "journal_mode";
                Ok(())
            } else if reports {
                refuse(&format!("PRAGMA {name} can be read but not set"))
            } else {
                refuse(&format!("PRAGMA {name} is not allowed; only those that describe the database are"))
            }
        }
        Attach { .. } | Detach { .. } => refuse("no other database file can be attached or written"),
        Transaction { .. } | Savepoint { .. } => refuse("each statement runs in a transaction of its own"),
        CreateTempIndex { .. } | CreateTempTable { .. } | CreateTempTrigger { .. } | CreateTempView { .. } => {
            refuse("a temporary object would not outlive this call; use WITH instead")
        }
        CreateIndex { .. }
        | CreateTable { .. }
        | CreateTrigger { .. }
        | CreateView { .. }
        | CreateVtable { .. }
        | DropIndex { .. }
        | DropTable { .. }
        | DropTrigger { .. }
        | DropView { .. }
        | DropVtable { .. }
        | AlterTable { .. }
        | Reindex { .. }
        | Analyze { .. }
            if access == Access::Write =>
        {
            Ok(())
        }
        _ => Err(Error::NotARead(READS_ONLY.into())),
    }
}
