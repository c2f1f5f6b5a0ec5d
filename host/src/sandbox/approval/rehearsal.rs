//! What may run with no approval: reads and dry runs. The guest's word is not taken for either.

use std::cell::RefCell;

use sqlmoat_contract::Result;
use sqlmoat_contract::settings::Engine;
use sqlmoat_contract::types::{Dialect, Error, Statement, Written};
use sqlmoat_policy::Held;
use sqlmoat_sql::catalog::Account;
use sqlmoat_sql::guard::{self, Guard, Intent, Parsed, Question, ROW_CHANGES};
use sqlmoat_sql::sqlpad::{Place, unsplittable};
use sqlmoat_sql::{Tokens, is_in};

use crate::sandbox::imports::OpenConnection;

/// What a dry run showed.
pub enum Rehearsal {
    Counted(u64),
    Uncounted,
    Impossible,
}

impl Rehearsal {
    pub(super) fn rows(&self) -> Option<u64> {
        if let Self::Counted(rows) = self { Some(*rows) } else { None }
    }
}

struct Parser<'a>(RefCell<&'a mut Held>);

impl guard::Engine for Parser<'_> {
    type Error = Error;

    fn parse(&self, sql: &str) -> Result<Option<Account>> {
        self.0.borrow_mut().parse(sql)
    }
}

impl OpenConnection {
    /// A write that would fail is an error here, and so nobody is asked about it.
    pub(in crate::sandbox) fn rehearse(
        &mut self,
        statements: &[Statement],
        dry_run: impl FnOnce(&mut Self) -> Result<Written>,
    ) -> Result<Rehearsal> {
        let checked = statements.iter().try_for_each(|statement| self.confirm_undoable(&statement.sql));
        match checked.and_then(|()| dry_run(self)) {
            Ok(Written { affected: Some(rows), .. }) if self.counts_every_row(statements)? => {
                Ok(Rehearsal::Counted(rows))
            }
            Ok(_) => Ok(Rehearsal::Uncounted),
            Err(error) if error.is_no_dry_run() => Ok(Rehearsal::Impossible),
            Err(error) => Err(error),
        }
    }

    /// Fails for SQL that could end the transaction, or do what a rollback does not undo. What the operator allows by
    /// name is of that sort, and so is not allowed here.
    pub(in crate::sandbox) fn confirm_undoable(&mut self, sql: &str) -> Result<()> {
        // Its own wall holds that.
        if self.granted.grant.engine == Engine::Sqlite {
            return Ok(());
        }
        let grant = &self.granted.grant;
        let dialect = self.held.engine.traits()?.dialect;
        let guard = Guard {
            is_confined: (grant.engine, dialect) == (Engine::Adbc, Dialect::Duckdb),
            directories: grant.directories.clone(),
            scope: [self.scope.catalog.clone(), self.scope.schema.clone()],
            ..Guard::new(dialect.facts())
        };
        let mut admit = || {
            let parsed = Parsed::new(Tokens::of(sql, guard.dialect)?);
            let question = Question::of(&parsed.tokens, &guard);
            if self.held.may_outlast_rollback(&question.functions)? {
                return Err(Error::Refused("a function that it calls may have a lasting effect".into()));
            }
            let catalog = self.held.look_up(&question)?;
            guard.admit(&parsed, Intent::DryRun, &catalog, &Parser(RefCell::new(&mut self.held)))
        };
        admit().map_err(|error| match error {
            Error::Timeout | Error::Cancelled | Error::Unavailable(_) => error,
            _ => Error::no_dry_run(&format!("it might not be undone ({})", error.reason())),
        })
    }

    /// Fails for all but a read, on the engines that have no wall of their own against writes.
    pub(in crate::sandbox) fn confirm_read(&mut self, sql: &str) -> Result<()> {
        let engine = self.granted.grant.engine;
        if !matches!(engine, Engine::FlightSql | Engine::Sqlpad | Engine::Adbc) {
            return Ok(());
        }
        let dialect = self.held.engine.traits()?.dialect;
        if engine == Engine::Adbc && matches!(dialect, Dialect::Duckdb | Dialect::Clickhouse) {
            return Ok(());
        }
        let parsed = Parsed::new(Tokens::of_any_length(sql, dialect.facts())?);
        Guard::new(dialect.facts()).check_kind(&parsed, Intent::Read, &Parser(RefCell::new(&mut self.held)))
    }

    /// The statement in a form that cannot become two on its way.
    pub(in crate::sandbox) fn kept_whole(&mut self, sql: String, place: Place) -> Result<String> {
        match self.granted.grant.engine {
            Engine::Sqlpad => Ok(unsplittable(&sql, self.held.engine.traits()?.dialect.facts(), place)?),
            _ => Ok(sql),
        }
    }

    /// An engine's count says nothing of a `DROP`, or of a `DELETE` within a `WITH`.
    fn counts_every_row(&mut self, statements: &[Statement]) -> Result<bool> {
        let dialect = self.held.engine.traits()?.dialect.facts();
        let mut changes_rows = false;
        for statement in statements {
            // Else an odd spelling would lift the limit.
            let tokens = Tokens::of_any_length(&statement.sql, dialect)?;
            let verb = guard::main_word(&tokens);
            if !(verb == "select" || is_in(ROW_CHANGES, verb)) || guard::has_nested_write(&tokens) {
                return Ok(false);
            }
            changes_rows |= verb != "select";
        }
        Ok(changes_rows)
    }
}
