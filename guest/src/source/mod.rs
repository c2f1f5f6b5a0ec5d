//! Opens the connection that a call names. Only this module can send SQL, and all of it takes the one path of `prepare`.

mod bind;
mod known;
mod prepare;
mod returned;
mod survey;

use std::rc::Rc;

use sqlmoat_sql::guard::{self, Intent, Parsed};
use sqlmoat_sql::{Tokens, sqlpad as batches};

use self::prepare::Prepared;
pub use self::prepare::{Author, begin_call};
pub use self::returned::{Rows, redacted, redacted_outcome};
pub use self::survey::survey;
use crate::arguments::Arguments;
use crate::catalog::{Catalog, DEFAULT_SCOPE};
use crate::problem::{Problem, ProblemKind, Result, bail};
use crate::redact::Redactor;
use crate::wit::database::Connection;
use crate::wit::settings::{Engine, Grant};
use crate::wit::types::{Error, Scope, Statement, Written};
use crate::wit::{adbc, files, flight_sql, profiles, progress, saved, servers, settings, sqlite, sqlpad};
use crate::{grants, teach};

pub struct Source {
    pub grant: Grant,
    pub catalog: Catalog,
    connection: Rc<Connection>,
    scope: Scope,
}

/// A batch for SQLPad, of which every statement has passed.
pub struct Batch {
    /// Each as it is to be sent, and as it was written.
    pub statements: Vec<(String, String)>,
    /// For each, what to say before its error.
    pub hints: Vec<String>,
    pub notes: Vec<String>,
}

impl Source {
    pub fn from_arguments(arguments: &Arguments) -> Result<Self> {
        Self::open(grants::find(arguments.text("connection")?)?, &scope(arguments)?)
    }

    pub fn open(grant: Grant, scope: &Scope) -> Result<Self> {
        let connection = Rc::new(match grant.engine {
            Engine::FlightSql => flight_sql::open(&grant.name, scope),
            Engine::Sqlpad => sqlpad::open(&grant.name, scope),
            Engine::Servers => servers::open(&grant.name, scope),
            Engine::Adbc => adbc::open(&grant.name, scope),
            Engine::Sqlite | Engine::Files | Engine::Saved if *scope != DEFAULT_SCOPE => {
                bail!("The connection {} has no catalogs or schemas to choose from.", grant.name)
            }
            Engine::Sqlite => sqlite::open(&grant.name),
            Engine::Files => files::open(&grant.name),
            Engine::Saved => saved::open(),
        }?);
        Ok(Self { grant, catalog: Catalog::of(connection.clone()), connection, scope: scope.clone() })
    }

    /// Opens it again, for work that the reply can do without. That gets a small part of the call's time.
    pub fn hurried(&self) -> Result<Self> {
        let timeout = settings::caps().timeout_ms;
        let left = timeout.saturating_sub(progress::elapsed_ms());
        progress::hurry((timeout / 20).min(left / 4));
        Self::open(self.grant.clone(), &self.scope)
    }

    /// A whole result, whose error is of no interest and so gets no advice.
    pub fn read_quietly(&self, statement: Statement) -> Result<Rows> {
        let Prepared { statement, .. } = self.prepare(Author::Agent, statement, Intent::Read)?;
        Rows::new(self.connection.read(&statement, None)?, &self.grant)
    }

    pub fn read(&self, statement: Statement, limit: Option<usize>) -> Result<Rows> {
        self.read_as(Author::Agent, statement, limit)
    }

    pub fn read_as(&self, author: Author, statement: Statement, limit: Option<usize>) -> Result<Rows> {
        let read = |statement: &Statement| self.connection.read(statement, limit.map(|rows| rows as u32));
        let (rows, withheld) = self.send(author, statement, Intent::Read, read)?;
        Ok(Rows::new(rows, &self.grant)?.noting(withheld))
    }

    /// The engine's own text, whether it was cut, and notes on what is withheld.
    pub fn render(&self, statement: Statement, format: &str) -> Result<(String, bool, Vec<String>)> {
        let render = |statement: &Statement| profiles::render(&self.connection, statement, format);
        let (rendered, withheld) = self.send(Author::Agent, statement, Intent::Read, render)?;
        let cut = rendered.cut;
        Ok((Redactor::new(&self.grant.redactions)?.text(&returned::text_of(rendered)?).into(), cut, withheld))
    }

    pub fn write(&self, statement: Statement, dry_run: bool) -> Result<Written> {
        let changes_schema = self.tokens(&statement.sql).is_ok_and(|tokens| guard::changes_schema(&tokens));
        let intent = if dry_run { Intent::DryRun } else { Intent::Write };
        let (written, _) =
            self.send(Author::Agent, statement, intent, |statement| self.connection.write(statement, dry_run))?;
        let mut written = redacted_outcome(&self.grant, Ok(written))?;
        // Engines count no rows for DROP TABLE, which "0 rows" would make look harmless.
        written.affected.take_if(|rows| *rows == 0 && changes_schema);
        Ok(written)
    }

    /// Passes all of a batch for SQLPad or none.
    pub fn admit_batch(&self, sql: &str) -> Result<Batch> {
        let dialect = self.catalog.dialect()?;
        let intent = if self.grant.writable { Intent::Write } else { Intent::Read };
        let statements = batches::split(sql, dialect)?;
        let mut batch = Batch { statements: Vec::new(), hints: Vec::new(), notes: Vec::new() };
        for (index, written) in statements.iter().enumerate() {
            let statement = Statement { sql: (*written).into(), params: Vec::new() };
            let Prepared { statement, notes, hint } = self.prepare(Author::Agent, statement, intent)?;
            let sent = batches::unsplittable(&statement.sql, dialect, batches::Place::of(index, statements.len()))?;
            batch.statements.push((sent, (*written).into()));
            batch.hints.push(hint);
            batch.notes.extend(notes);
        }
        batch.notes.dedup();
        Ok(batch)
    }

    /// For a profile that must know what sort of statement it has.
    pub fn tokens<'s>(&self, sql: &'s str) -> Result<Tokens<'s>> {
        Ok(Tokens::of(sql, self.catalog.dialect()?)?)
    }

    /// Whether this is a statement that only `write` would take.
    pub fn is_write(&self, sql: &str) -> bool {
        self.tokens(sql).is_ok_and(|tokens| !guard::is_read(&Parsed::new(tokens), self))
    }

    /// Prepares the statement, sends it, and explains its error. Also gives notes on what is withheld.
    fn send<T>(
        &self,
        author: Author,
        statement: Statement,
        intent: Intent,
        send: impl Fn(&Statement) -> Result<T, Error>,
    ) -> Result<(T, Vec<String>)> {
        let written = statement.sql.clone();
        let outcome =
            self.prepare(author, statement, intent).and_then(|Prepared { statement, notes, hint }| {
                match send(&statement) {
                    Ok(answer) => Ok((answer, notes)),
                    Err(Error::Invalid(reason)) => Err(redacted(&self.grant, Error::Invalid(hint + &reason))),
                    Err(other) => Err(redacted(&self.grant, other)),
                }
            });
        outcome.map_err(|problem| self.explain(author, &written, problem))
    }

    fn explain(&self, author: Author, sql: &str, problem: Problem) -> Problem {
        match author {
            _ if problem.kind == ProblemKind::NotFound && self.grant.engine == Engine::Saved => problem
                .advised(Some("Use the exact name that save_as returned, or save it again if it has expired.".into())),
            Author::Agent => teach::improve(&self.catalog, &self.grant, sql, problem),
            // The agent cannot mend the operator's SQL, and may not see the catalog behind it.
            Author::Operator => problem,
        }
    }
}

pub fn scope(arguments: &Arguments) -> Result<Scope> {
    Ok(Scope { catalog: arguments.text("catalog")?.map(Into::into), schema: arguments.text("schema")?.map(Into::into) })
}
