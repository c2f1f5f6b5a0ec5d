//! Opens the connection that a call names. All SQL goes to an engine through here, and so through the policy and the guard.

mod returned;

pub use self::returned::{Rows, redacted, redacted_outcome, text_of};
use crate::arguments::Arguments;
use crate::guard::{self, Guard, Intent, changes_schema};
use crate::problem::{Problem, Result, bail};
use crate::redact::Redactor;
use crate::wit::database::Connection;
use crate::wit::settings::{self, Engine, Grant};
use crate::wit::types::{Dialect, Error, Scope, Statement, Written};
use crate::wit::{adbc, files, flight_sql, saved, servers, sqlite, sqlpad};
use crate::{grants, policy, teach};

pub const DEFAULT_SCOPE: Scope = Scope { catalog: None, schema: None };

pub struct Source {
    pub grant: Grant,
    pub connection: Connection,
}

impl Source {
    pub fn from_arguments(arguments: &Arguments) -> Result<Self> {
        Self::open(grants::find(arguments.text("connection")?)?, &scope(arguments)?)
    }

    pub fn open(grant: Grant, scope: &Scope) -> Result<Self> {
        // On SQLPad the catalog is one of its connections, which the rules must fit like any other.
        let moves_names = scope.schema.is_some() || (scope.catalog.is_some() && grant.engine != Engine::Sqlpad);
        let connection = match grant.engine {
            _ if moves_names && !grant.rules.is_empty() => {
                bail!("Refused: under a data policy, write the catalog or schema into each table's name.")
            }
            Engine::FlightSql => flight_sql::open(&grant.name, scope),
            Engine::Sqlpad => sqlpad::open(&grant.name, scope),
            Engine::Servers => servers::open(&grant.name, scope),
            Engine::Adbc => adbc::open(&grant.name, scope),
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
        let Grant { engine, allowed, directories, hosts, .. } = self.grant.clone();
        let qualifier = if matches!(engine, Engine::FlightSql | Engine::Sqlpad) {
            self.connection.qualifier()?
        } else {
            DEFAULT_SCOPE
        };
        let (walled, through_sqlpad) =
            (matches!(engine, Engine::Sqlite | Engine::Files | Engine::Saved), engine == Engine::Sqlpad);
        let (max_depth, traits) = (settings::caps().max_sql_depth as usize, self.connection.traits()?);
        Ok(Guard {
            walled,
            through_sqlpad,
            own_duckdb: (engine, traits.dialect) == (Engine::Adbc, Dialect::Duckdb),
            max_depth,
            allowed,
            directories,
            hosts,
            qualifier,
            ..Guard::new(traits)
        })
    }

    pub fn read(&self, statement: Statement, limit: Option<usize>) -> Result<Rows> {
        self.read_through(self.guard()?, statement, limit)
    }

    pub fn read_through(&self, guard: Guard, statement: Statement, limit: Option<usize>) -> Result<Rows> {
        let read = |statement: &Statement| self.connection.read(statement, limit.map(|rows| rows as u32));
        let (rows, withheld) = self.send_read(guard, statement, read)?;
        Ok(Rows::new(rows, &self.grant)?.noting(withheld))
    }

    /// The rows of DuckDB's `DESCRIBE`, for the query as it would be sent.
    pub fn describe_query(&self, statement: Statement) -> Result<Rows> {
        let describe = |Statement { sql, params }: &Statement| {
            self.connection.read(&Statement { sql: format!("DESCRIBE {sql}"), params: params.clone() }, None)
        };
        Rows::new(self.send_read(self.guard()?, statement, describe)?.0, &self.grant)
    }

    /// The engine's own text, whether it was cut, and notes on what is withheld.
    pub fn render(&self, statement: Statement, format: &str) -> Result<(String, bool, Vec<String>)> {
        let (rendered, withheld) =
            self.send_read(self.guard()?, statement, |statement| self.connection.render(statement, format))?;
        let cut = rendered.cut;
        Ok((Redactor::new(&self.grant.redactions)?.text(&text_of(rendered)?).into(), cut, withheld))
    }

    fn send_read<T>(
        &self,
        guard: Guard,
        statement: Statement,
        send: impl Fn(&Statement) -> Result<T, Error>,
    ) -> Result<(T, Vec<String>)> {
        // The agent cannot mend the operator's SQL, and may not see the catalog behind it.
        let own_sql = (!guard.trusted).then(|| statement.sql.clone());
        self.guard_and_send(guard, statement, send).map_err(|problem| match own_sql {
            Some(sql) => teach::improve(self, &sql, problem),
            None => problem,
        })
    }

    fn guard_and_send<T>(
        &self,
        guard: Guard,
        mut statement: Statement,
        send: impl Fn(&Statement) -> Result<T, Error>,
    ) -> Result<(T, Vec<String>)> {
        let blocked = policy::blocked_hint(self, &statement.sql);
        let withheld = policy::substitute(self, &guard, &mut statement)?;
        let statement = self.admit(&guard, statement, Intent::Read)?;
        let explain = |error| match if self.grant.rules.is_empty() { error } else { policy::without_echo(error) } {
            Error::NotFound(reason) if self.grant.engine == Engine::Saved => Problem(format!(
                "Not found: {reason}. Use the exact name that save_as returned, or save it again if it has expired."
            )),
            Error::Invalid(reason) => redacted(&self.grant, Error::Invalid(blocked + &reason)),
            other => redacted(&self.grant, other),
        };
        Ok((send(&statement).map_err(explain)?, withheld))
    }

    /// A DuckDB file's own macros may stand as tables, since the host confines whatever they read.
    fn admit(&self, guard: &Guard, statement: Statement, intent: Intent) -> Result<Statement> {
        if !guard.own_duckdb {
            return guard.admit(statement, intent);
        }
        guard.admit(statement.clone(), intent).or_else(|refusal| {
            // Listing the macros is slow, so only a statement that may call one pays for it.
            if !refusal.0.starts_with(guard::UNKNOWN_TABLE_FUNCTION) {
                return Err(refusal);
            }
            let mut guard = self.guard()?;
            guard.allowed.extend(policy::indirect_names(self, Dialect::Duckdb)?.functions);
            guard.admit(statement, intent)
        })
    }

    /// Passes all of a batch for SQLPad or none. Gives each statement as it is to be sent and as it was written, and notes.
    pub fn admit_batch(&self, sql: &str) -> Result<(Vec<[String; 2]>, Vec<String>)> {
        let (guard, mut admitted, mut notes) = (self.guard()?, Vec::new(), Vec::new());
        let statements = guard::split(sql, &guard)?;
        for (index, written) in statements.iter().enumerate() {
            let mut statement = Statement { sql: (*written).into(), params: Vec::new() };
            notes.extend(policy::substitute(self, &guard, &mut statement)?);
            let sent = guard.admit(statement, if self.grant.writable { Intent::Write } else { Intent::Read })?.sql;
            let sent = guard::unsplittable(&sent, &guard, statements.len() == 1, index + 1 < statements.len())?;
            admitted.push([sent, (*written).into()]);
        }
        notes.dedup();
        Ok((admitted, notes))
    }

    pub fn write(&self, statement: Statement, dry_run: bool) -> Result<Written> {
        let guard = self.guard()?;
        let taught = |problem| teach::improve(self, &statement.sql, problem);
        let admitted = self
            .admit(&guard, statement.clone(), if dry_run { Intent::DryRun } else { Intent::Write })
            .map_err(taught)?;
        let mut written = redacted_outcome(&self.grant, self.connection.write(&admitted, dry_run)).map_err(taught)?;
        // Engines count no rows for DROP TABLE, which "0 rows" would make look harmless.
        written.affected.take_if(|rows| *rows == 0 && changes_schema(&statement.sql, &guard));
        Ok(written)
    }
}

pub fn scope(arguments: &Arguments) -> Result<Scope> {
    Ok(Scope { catalog: arguments.text("catalog")?.map(Into::into), schema: arguments.text("schema")?.map(Into::into) })
}
