//! The path of every statement: bind, parse, look up the names, admit, and apply the policy.

use std::sync::atomic::{AtomicUsize, Ordering};

use sqlmoat_sql::guard::{self, Guard, Intent, Parsed, Question};
use sqlmoat_sql::introspection::{self, Description};
use sqlmoat_sql::sqlpad::{Place, unsplittable};
use sqlmoat_sql::{Tokens, policy};

use super::{Source, bind, known};
use crate::catalog::DEFAULT_SCOPE;
use crate::problem::Result;
use crate::wit::settings::{self, Engine, Profile};
use crate::wit::types::{Dialect, Statement, Traits};
use crate::wit::{names, profiles};

/// Who wrote a statement. Of the operator's, only the kind is checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Agent,
    Operator,
}

/// A statement as it is to be sent.
pub(super) struct Prepared {
    pub(super) statement: Statement,
    /// What the policy withholds from it.
    pub(super) notes: Vec<String>,
    /// What to say before the engine's error, if it names a blocked column.
    pub(super) hint: String,
}

impl Source {
    pub(super) fn prepare(&self, author: Author, mut statement: Statement, intent: Intent) -> Result<Prepared> {
        let traits = self.connection.traits()?;
        let guard = self.guard(traits);
        if matches!(self.grant.engine, Engine::Sqlite | Engine::Files | Engine::Saved) {
            guard::check_walled(&statement.sql, &guard, intent)?;
            return Ok(Prepared { statement, notes: Vec::new(), hint: String::new() });
        }

        guard::check_length(&statement.sql)?;
        if guard.is_confined && introspection::may_ask(&statement.sql) {
            statement.sql = self_description().map_or(statement.sql.clone(), |server| server.expand(&statement.sql));
        }
        // A wrong parameter is reported last, since mending it is no use if the statement is refused.
        let bound = bind::bind(statement.clone(), traits, self.grant.engine == Engine::Sqlpad);
        let Statement { sql, params } = bound.as_ref().map_or(statement, Clone::clone);
        let mut sql = self.qualified(sql, &guard)?;
        if guard.safe.is_some() {
            sql = policy::with_views_for_functions(&Tokens::of_any_length(&sql, guard.dialect)?).unwrap_or(sql);
        }
        let parsed = Parsed::new(Tokens::of_any_length(&sql, guard.dialect)?);

        let question = Question::of(&parsed.tokens, &guard);
        let is_needless = question == Question::default() || (author == Author::Operator && guard.safe.is_none());
        let catalog = if is_needless {
            Default::default()
        } else {
            known::catalog(names::look_up(&self.connection, &question.relations, &question.functions)?)
        };
        match author {
            Author::Agent => guard.admit(&parsed, intent, &catalog, self)?,
            Author::Operator => guard.check_kind(&parsed, intent, self)?,
        }

        bound?;

        let mut prepared =
            Prepared { statement: Statement { sql: sql.clone(), params }, notes: Vec::new(), hint: String::new() };
        if guard.safe.is_some() {
            let rewritten = policy::rewrite(&parsed, &catalog, NEXT_STAND_IN.load(Ordering::Relaxed))?;
            NEXT_STAND_IN.fetch_add(rewritten.stand_ins.len(), Ordering::Relaxed);
            for stand_in in rewritten.stand_ins {
                names::declare(&known::stand_in(stand_in, &parsed.tokens, &prepared.statement.params)?)?;
            }
            prepared.hint = rewritten.blocked.iter().map(|column| format!("{column} is blocked by policy. ")).collect();
            prepared.statement.sql = rewritten.sql;
            prepared.notes = rewritten.notes;
        }
        if self.grant.engine == Engine::Sqlpad {
            prepared.statement.sql = unsplittable(&prepared.statement.sql, guard.dialect, Place::Alone)?;
        }
        Ok(prepared)
    }

    fn guard(&self, traits: Traits) -> Guard {
        let grant = &self.grant;
        Guard {
            is_confined: (grant.engine, traits.dialect) == (Engine::Adbc, Dialect::Duckdb),
            max_depth: settings::caps().max_sql_depth as usize,
            allowed: grant.allowed.clone(),
            safe: (!grant.rules.is_empty()).then(|| grant.safe.clone()),
            directories: grant.directories.clone(),
            hosts: grant.hosts.clone(),
            scope: [self.scope.catalog.clone(), self.scope.schema.clone()],
            ..Guard::new(traits.dialect.facts())
        }
    }

    /// Where callers share a session, the call's catalog and schema are written into the names.
    fn qualified(&self, sql: String, guard: &Guard) -> Result<String> {
        let shares_sessions = matches!(self.grant.engine, Engine::FlightSql | Engine::Sqlpad);
        let qualifier = if shares_sessions { self.connection.qualifier()? } else { DEFAULT_SCOPE };
        if qualifier == DEFAULT_SCOPE {
            return Ok(sql);
        }
        let parsed = Parsed::new(Tokens::of_any_length(&sql, guard.dialect)?);
        Ok(guard::qualify(&parsed, &[qualifier.catalog, qualifier.schema])?)
    }
}

/// The statements of one call must not share the names of their stand-ins.
static NEXT_STAND_IN: AtomicUsize = AtomicUsize::new(1);

/// Numbers this call's stand-ins from 1, so that a reply does not depend on earlier calls.
pub fn begin_call() {
    NEXT_STAND_IN.store(1, Ordering::Relaxed);
}

fn self_description() -> Option<Description> {
    if settings::presented() != Profile::Duckdb {
        return None;
    }
    serde_json::from_str(&profiles::self_description()?).ok()
}
