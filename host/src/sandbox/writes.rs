//! The one way of every write to an engine: past the approval, into the log, and then run.

use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::types::{Statement, Written};
use sqlmoat_contract::{Finish, Result};
use sqlmoat_sql::Tokens;
use sqlmoat_sql::guard::has_nested_write;

use super::approval::{Approval, Proposal};
use super::imports::OpenConnection;
use crate::audit::{Purpose, Trail};

pub struct Write<'a> {
    pub approval: &'a mut Approval,
    pub trail: &'a Trail,
    pub statements: &'a [Statement],
    pub stand_ins: &'a [StandIn],
    pub is_dry_run: bool,
}

impl Write<'_> {
    /// `run` may be called for a dry run instead.
    pub fn on(
        self,
        connection: &mut OpenConnection,
        run: impl Fn(&mut OpenConnection, Finish) -> Result<Written>,
    ) -> Result<Written> {
        let Self { approval, trail, statements, stand_ins, is_dry_run } = self;
        let granted = connection.granted.clone();
        let scope = connection.scope.clone();
        let name = granted.grant.name.as_str();
        let send = |connection: &mut OpenConnection, finish| {
            let purpose = if finish == Finish::RollBack { Purpose::DryRun } else { Purpose::Asked };
            statements.iter().try_for_each(|statement| trail.sending(name, &scope, &statement.sql, purpose))?;
            run(connection, finish)
        };
        let finish = if is_dry_run {
            if approval.is_needed() {
                statements.iter().try_for_each(|statement| connection.confirm_undoable(&statement.sql))?;
            }
            Finish::RollBack
        } else {
            let rehearse = || connection.rehearse(statements, |connection| send(connection, Finish::RollBack));
            approval.admit(&Proposal { connection: name, scope: &scope, statements, stand_ins }, trail, rehearse)?
        };
        let dialect = connection.held.engine.traits()?.dialect.facts();
        let mut written = send(connection, finish).inspect_err(|error| trail.failed(error))?;
        let is_miscounted = |sql| Tokens::of_any_length(sql, dialect).is_ok_and(|tokens| has_nested_write(&tokens));
        written.affected.take_if(|_| statements.iter().any(|statement| is_miscounted(&statement.sql)));
        trail.count_rows(written.affected.unwrap_or(0), Purpose::Asked);
        Ok(written)
    }
}
