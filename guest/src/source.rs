//! Opens the connection that a call names. All SQL goes to an engine through here, and so through the guard,
//! and all rows come back through here, and so through redaction.

use arrow_array::RecordBatch;

use crate::arguments::Arguments;
use crate::guard::{Guard, Intent, changes_schema};
use crate::problem::{Problem, Result, bail};
use crate::redact::Redactor;
use crate::wit::database::{self, Connection};
use crate::wit::settings::{self, Engine, Grant};
use crate::wit::types::{Error, Scope, Statement, Written};
use crate::wit::{files, flight_sql, saved, sqlite};
use crate::{policy, render};

pub const DEFAULT_SCOPE: Scope = Scope { catalog: None, schema: None };

pub struct Source {
    pub grant: Grant,
    pub connection: Connection,
}

pub struct Rows {
    rows: database::Rows,
    redactor: Redactor,
    withheld: Vec<String>,
}

impl Rows {
    pub fn next(&self) -> Result<Option<Vec<u8>>> {
        self.rows
            .next()
            .map_err(|error| self.redactor.problem(error))?
            .map(|batch| self.redactor.batch(batch))
            .transpose()
    }

    pub fn next_batch(&self) -> Result<Option<RecordBatch>> {
        self.next()?.map(render::decode).transpose()
    }

    pub fn notes(&self) -> Vec<String> {
        self.rows.notes().iter().chain(&self.withheld).map(|note| self.redactor.text(note).into()).collect()
    }
}

impl Source {
    pub fn from_arguments(arguments: &Arguments) -> Result<Self> {
        Self::open(find(arguments.text("connection")?)?, &scope(arguments)?)
    }

    pub fn open(grant: Grant, scope: &Scope) -> Result<Self> {
        let connection = match grant.engine {
            _ if *scope != DEFAULT_SCOPE && !grant.rules.is_empty() => {
                bail!("Refused: under a data policy, write the catalog or schema into each table's name.")
            }
            Engine::FlightSql => flight_sql::open(&grant.name, scope),
            _ if *scope != DEFAULT_SCOPE => {
                bail!("The connection {} has no catalogs or schemas to choose from.", grant.name)
            }
            Engine::Sqlite => sqlite::open(&grant.name),
            Engine::Files => files::open(&grant.name),
            Engine::Saved => saved::open(),
        }?;
        Ok(Self { grant, connection })
    }

    pub fn guard(&self) -> Result<Guard> {
        let walled = self.grant.engine != Engine::FlightSql;
        let qualifier = if walled { DEFAULT_SCOPE } else { self.connection.qualifier()? };
        Ok(Guard { traits: self.connection.traits()?, walled, allowed: self.grant.allowed.clone(), qualifier })
    }

    pub fn read(&self, mut statement: Statement, limit: Option<usize>) -> Result<Rows> {
        let (guard, blocked) = (self.guard()?, policy::blocked_hint(self, &statement.sql));
        let withheld = policy::substitute(self, &guard, &mut statement)?;
        let statement = guard.admit(statement, Intent::Read)?;
        let redactor = Redactor::new(&self.grant.redactions)?;
        let rows = self.connection.read(&statement, limit.map(|rows| rows as u32)).map_err(|error| match error {
            Error::NotFound(reason) if self.grant.engine == Engine::Saved => Problem(format!(
                "Not found: {reason}. Use the exact name that save_as returned, or save it again if it has expired."
            )),
            Error::Invalid(reason) => redactor.problem(Error::Invalid(blocked + &reason)),
            other => redactor.problem(other),
        })?;
        Ok(Rows { rows, redactor, withheld })
    }

    pub fn write(&self, statement: Statement, dry_run: bool) -> Result<Written> {
        let guard = self.guard()?;
        let statement = guard.admit(statement, if dry_run { Intent::DryRun } else { Intent::Write })?;
        let redactor = Redactor::new(&self.grant.redactions)?;
        let mut written = self.connection.write(&statement, dry_run).map_err(|error| redactor.problem(error))?;
        written.returned = written.returned.map(|batch| redactor.batch(batch)).transpose()?;
        // Engines count no rows for DROP TABLE, which "0 rows" would make look harmless.
        written.affected.take_if(|rows| *rows == 0 && changes_schema(&statement.sql, &guard));
        Ok(written)
    }
}

pub fn scope(arguments: &Arguments) -> Result<Scope> {
    Ok(Scope { catalog: arguments.text("catalog")?.map(Into::into), schema: arguments.text("schema")?.map(Into::into) })
}

/// The grant of this name, in any letter case, or else the default one.
pub fn find(name: Option<&str>) -> Result<Grant> {
    let mut grants = settings::grants();
    match grants.iter().position(|grant| name.is_none_or(|name| grant.name.eq_ignore_ascii_case(name.trim()))) {
        Some(index) => Ok(grants.swap_remove(index)),
        None => {
            let names: Vec<_> = grants.iter().map(|grant| grant.name.as_str()).collect();
            bail!("There is no connection {}. The connections are: {}.", name.unwrap_or_default(), names.join(", "))
        }
    }
}

/// Names a connection and the SQL that it takes.
pub fn label(grant: &Grant) -> String {
    let engine = match grant.engine {
        Engine::Sqlite => "SQLite",
        Engine::Files | Engine::Saved => "DataFusion",
        Engine::FlightSql => "Flight SQL",
    };
    format!("{} ({engine})", grant.name)
}

/// The connections that have a catalog to look through, which saved results have not.
pub fn browsable(grants: &[Grant]) -> impl Iterator<Item = &Grant> {
    grants.iter().filter(|grant| grant.engine != Engine::Saved)
}
