//! The imports through which the guest runs the operator's SQL, which it cannot change.

use std::sync::Arc;
use std::time::Instant;

use sqlmoat_contract::published_types::{self, Content, Publication, Route};
use sqlmoat_contract::types::{Error, Scope, Statement, Value, Written};
use sqlmoat_contract::{CappedRows, Connection, Result};
use sqlmoat_sql::introspection;
use wasmtime::component::Resource;

use super::bindings::sqlmoat::core::published;
use super::imports::{OpenConnection, OpenRows};
use super::instance::State;
use super::writes::Write;
use crate::audit::Purpose;
use crate::grants::Granted;

struct Bound {
    granted: Arc<Granted>,
    statements: Vec<Statement>,
    writes: bool,
}

impl State {
    fn bind(&self, id: u32, values: &[Value], route: Route) -> Result<Bound> {
        self.call.check()?;
        let missing = || Error::NotGranted("no such statement is published".into());
        let item = self.grants.published.get(id as usize).ok_or_else(missing)?;
        let query = item.query().filter(|query| query.route == route).ok_or_else(missing)?;
        let granted =
            self.grants.sources.iter().find(|granted| granted.grant.name == query.connection).ok_or_else(missing)?;
        self.call.claims().all(&granted.claims)?;
        Ok(Bound { granted: granted.clone(), statements: item.bind(values, self.call.claims())?, writes: query.writes })
    }

    fn connect(&self, bound: &mut Bound) -> Result<Box<dyn Connection>> {
        let name = &bound.granted.grant.name;
        self.trail.opened(name);
        for statement in &mut bound.statements {
            // The operator's SQL does not pass through the guest, which does this for the agent's.
            if let Some(script) = self.grants.introspection.as_ref().filter(|_| introspection::may_ask(&statement.sql))
            {
                statement.sql = script.describe(&self.grants.published).expand(&statement.sql);
            }
            if !bound.writes {
                self.trail.sending(name, &Scope::DEFAULT, &statement.sql, Purpose::Asked)?;
            }
        }
        bound.granted.source.connect(&self.call, &Scope::DEFAULT)
    }
}

impl published::Host for State {
    fn publications(&mut self) -> Vec<Publication> {
        self.grants.published.iter().map(|item| item.publication.clone()).collect()
    }

    fn find_tool(&mut self, name: String) -> Option<u32> {
        let mut publications = self.grants.published.iter().map(|item| &item.publication);
        publications.position(|item| item.name == name && matches!(item.content, Content::Tool(_))).map(|id| id as u32)
    }

    fn read(&mut self, id: u32, values: Vec<Value>) -> Result<Resource<OpenRows>> {
        let mut bound = self.bind(id, &values, Route::Read)?;
        let limit = Some(self.row_limit());
        let rows = self.connect(&mut bound)?.read(&bound.statements[0], limit)?;
        self.hand_over(OpenRows { rows: CappedRows::new(rows, limit), purpose: Purpose::Asked })
    }

    fn run(&mut self, id: u32, values: Vec<Value>) -> Result<Written> {
        let mut bound = self.bind(id, &values, Route::Run)?;
        let mut connection = self.connect(&mut bound)?;
        if connection.qualifier()? != Scope::DEFAULT {
            return Err(Error::Refused(
                "this server cannot apply the connection's catalog or schema to a published write".into(),
            ));
        }
        let limit = self.row_limit();
        let statements = &bound.statements;
        let granted = bound.granted.clone();
        let mut written = if bound.writes {
            let held = granted.keeper.hold(connection, &self.call, &Scope::DEFAULT);
            let approval = &mut self.approval;
            let trail = &self.trail;
            Write { approval, trail, statements, stand_ins: &[], is_dry_run: false }
                .on(&mut OpenConnection { held, granted, scope: Scope::DEFAULT }, |connection, finish| {
                    connection.held.engine.run_script(statements, Some(finish), limit)
                })?
        } else {
            connection
                .run_script(statements, None, limit)
                .inspect(|read| self.trail.count_rows(read.affected.unwrap_or(0), Purpose::Asked))?
        };
        // No policy was applied to these.
        written.returned.take_if(|_| bound.granted.keeper.has_rules());
        Ok(written)
    }

    fn statement_of(&mut self, id: u32, values: Vec<Value>) -> Result<Statement> {
        Ok(self.bind(id, &values, Route::Guarded)?.statements.swap_remove(0))
    }

    fn recall(&mut self, id: u32) -> Option<String> {
        let refresh = self.grants.published.get(id as usize)?.refresh?;
        self.grants.kept().resources.get(&id).filter(|(made, _)| made.elapsed() < refresh).map(|(_, text)| text.clone())
    }

    fn remember(&mut self, id: u32, text: String) {
        let is_kept = self.grants.published.get(id as usize).is_some_and(|item| item.refresh.is_some());
        if is_kept && text.len() <= self.grants.limits.max_result_bytes as usize {
            self.grants.kept().resources.insert(id, (Instant::now(), text));
        }
    }
}

impl published_types::Host for State {}
