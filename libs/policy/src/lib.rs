//! Holds a policy on an engine that is reached only through its SQL, and trusts nothing that the guest sends.
//!
//! `facts` reads the catalog, `judge` decides how each relation may be read, `stand_in` writes the SQL for that, and
//! `wall` puts it before a statement and has the engine confirm what the statement reads.
//! With no policy, only the guard's questions about names come here.

mod claims;
mod facts;
mod failure;
mod filter;
mod functions;
mod harmless;
mod head;
mod judge;
mod kept;
mod marks;
mod may_fail;
mod rendered;
mod review;
mod spelling;
mod stand_in;
mod trusted;
mod view;
mod view_columns;
mod wall;
mod words;
mod writes;

use std::collections::HashMap;
use std::sync::Arc;

use sqlmoat_catalog::Grid;
use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::policy::Policy;
use sqlmoat_contract::types::{Error, Rendered, Scope, Statement, Written};
use sqlmoat_contract::{Call, Connection, Finish, Result, Rows, Source};
use sqlmoat_sql::Dialect;
use sqlmoat_sql::catalog::{Account, Catalog};
use sqlmoat_sql::dialect::Parser;
use sqlmoat_sql::guard::{Intent, Question};

use crate::judge::Judged;
use crate::kept::{Snapshot, Snapshots};
use crate::rendered::{OutputFormat, ROOM_FOR_COUNTS};
pub use crate::review::{Exposure, FilterTrial, Review, Reviewed, blaming};
use crate::spelling::Spelling;

/// What the operator set for one connection.
#[derive(Clone)]
pub struct Settings {
    /// The rules, of which there may be none.
    pub policy: Policy,
    /// The functions that the guard is to let through.
    pub allowed: Vec<String>,
    /// The directories whose files SQL may name.
    pub directories: Vec<String>,
    /// The rules that the engine holds itself on a granted file, which need name no table.
    pub file_rules: Vec<String>,
    /// The readers whose calls in a statement go through those rules. In a view or a macro they do not.
    pub readers: Vec<String>,
    /// The servers that SQL may name.
    pub hosts: Vec<String>,
    /// Whether the engine runs in our own worker, with no reach beyond its grant.
    pub is_confined: bool,
    /// Whether statements go through SQLPad, which binds no parameters.
    pub through_sqlpad: bool,
}

/// A source, its policy, and what is known of its catalog. It lives as long as the server.
pub struct Keeper {
    source: Arc<dyn Source>,
    settings: Settings,
    snapshots: Snapshots,
}

impl Keeper {
    /// Reaches nothing yet.
    pub fn new(source: Arc<dyn Source>, settings: Settings) -> Arc<Self> {
        Arc::new(Self { source, settings, snapshots: Snapshots::default() })
    }

    /// The same settings for another source.
    pub fn with_source(&self, source: Arc<dyn Source>) -> Arc<Self> {
        Self::new(source, self.settings.clone())
    }

    /// The rules that are held here.
    pub fn policy(&self) -> &Policy {
        &self.settings.policy
    }

    /// Whether there are any.
    pub fn has_rules(&self) -> bool {
        !self.policy().tables.is_empty()
    }

    /// Gives one call its access.
    pub fn connect(self: &Arc<Self>, call: &Call, scope: &Scope) -> Result<Held> {
        Ok(self.hold(self.source.connect(call, scope)?, call, scope))
    }

    /// For a connection that came from elsewhere.
    pub fn hold(self: &Arc<Self>, engine: Box<dyn Connection>, call: &Call, scope: &Scope) -> Held {
        let call = call.clone();
        let scope = scope.clone();
        Held { engine, keeper: self.clone(), call, scope, snapshot: None, judged: HashMap::new(), judging: Vec::new() }
    }
}

/// One call's access to a database, under its policy.
pub struct Held {
    /// What is sent straight to it meets no policy.
    pub engine: Box<dyn Connection>,
    keeper: Arc<Keeper>,
    call: Call,
    scope: Scope,
    snapshot: Option<Arc<Snapshot>>,
    /// Verdicts that may hold for this caller alone, such as on a filter that a claim does not fit.
    judged: HashMap<Vec<String>, Arc<Judged>>,
    /// The relations whose verdicts are waiting for another's.
    judging: Vec<Vec<String>>,
}

impl Held {
    /// Everything that goes by these names.
    pub fn look_up(&mut self, question: &Question) -> Result<Catalog> {
        if self.keeper.has_rules() {
            self.confirm_fit(&question.relations)?;
        }
        let relations = self.judge_named(&question.relations)?.iter().map(|judged| judged.relation.clone()).collect();
        Ok(Catalog { relations, functions: self.judge_functions(&question.functions)? })
    }

    /// What the engine's own parser finds in a statement.
    pub fn parse(&mut self, sql: &str) -> Result<Option<Account>> {
        let Parser::Engines { ask, read } = self.dialect()?.reach.parser else { return Ok(None) };
        // The guest chose this text, and it must not end the question that it is put into.
        let tokens = sqlmoat_sql::Tokens::of_any_length(sql, self.dialect()?)?;
        let question = self.whole(ask(tokens.written(tokens.places()))?)?;
        let lines: Vec<_> = self.ask(question)?.rows().map(|row| row.name(0)).collect();
        Ok(read(&lines)?)
    }

    /// Like [`Connection::read`]. `declared` are the stand-ins that the guest has named.
    pub fn read(&mut self, statement: &Statement, limit: Option<u32>, declared: &[StandIn]) -> Result<Box<dyn Rows>> {
        if !self.keeper.has_rules() {
            return self.engine.read(statement, limit);
        }
        let spelling = Spelling::of(declared);
        let dialect = self.dialect()?;
        let sent = self.protect(statement, Intent::Read, declared).map_err(|error| spelling.error(error, dialect))?;
        match self.engine.read(&sent.statement, limit) {
            Ok(rows) => Ok(spelling.rows(sent.watching(rows))),
            Err(error) => Err(spelling.error(sent.explain(error), dialect)),
        }
    }

    /// Like [`Connection::render`].
    pub fn render(
        &mut self,
        statement: &Statement,
        format: &str,
        max_bytes: usize,
        declared: &[StandIn],
    ) -> Result<Rendered> {
        if !self.keeper.has_rules() {
            return self.engine.render(statement, format, max_bytes);
        }
        let spelling = Spelling::of(declared);
        let dialect = self.dialect()?;
        let output = OutputFormat::of(&statement.sql, format)?;
        let sent = self.protect(statement, Intent::Read, declared).map_err(|error| spelling.error(error, dialect))?;
        match self.engine.render(&sent.statement, format, max_bytes + ROOM_FOR_COUNTS) {
            Ok(rendered) => Ok(output.without_counts(rendered, max_bytes)),
            Err(error) => Err(spelling.error(sent.explain(error), dialect)),
        }
    }

    /// Like [`Connection::write`].
    pub fn write(
        &mut self,
        statement: &Statement,
        finish: Finish,
        limit: u32,
        declared: &[StandIn],
    ) -> Result<Written> {
        let written = if self.keeper.has_rules() {
            let spelling = Spelling::of(declared);
            let dialect = self.dialect()?;
            let sent =
                self.protect(statement, Intent::Write, declared).map_err(|error| spelling.error(error, dialect))?;
            let written = self.engine.write(&sent.statement, finish, limit);
            written.map_err(|error| spelling.error(sent.explain(error), dialect))
        } else {
            self.engine.write(statement, finish, limit)
        };
        self.keeper.snapshots.forget();
        written
    }

    /// A read whose outcome the guest fetches by itself, as in SQLPad's batches. Its error will not pass
    /// through here.
    pub fn detached(&mut self, sql: &str, declared: &[StandIn]) -> Result<String> {
        let sent = self.protect(&Statement { sql: sql.into(), params: Vec::new() }, Intent::Read, declared)?;
        if let Some(function) = sent.trusted_function {
            return Err(Error::Refused(format!("{function}() reads protected data, so it cannot run in a batch")));
        }
        Ok(sent.statement.sql)
    }

    fn dialect(&mut self) -> Result<&'static Dialect> {
        Ok(self.engine.traits()?.dialect.facts())
    }

    fn protection(&mut self) -> Result<&'static sqlmoat_sql::dialect::Protection> {
        let unknown = || Error::Refused("a data policy cannot be held on a server whose dialect is not known".into());
        self.dialect()?.policy.as_ref().ok_or_else(unknown)
    }

    /// Runs SQL of our own.
    fn ask(&mut self, sql: String) -> Result<Grid> {
        Grid::collect(self.engine.read(&Statement { sql, params: Vec::new() }, None)?)
    }
}
