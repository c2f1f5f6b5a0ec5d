//! The guest's requests to SQLPad.

use std::sync::Arc;

use sqlmoat_contract::Result;
use sqlmoat_contract::settings::Engine;
use sqlmoat_contract::sqlpad_types::{self, Batch, Request, Rights, SavedQuery};
use sqlmoat_contract::types::{Error, Scope, Statement};
use sqlmoat_policy::Keeper;
use sqlmoat_sql::sqlpad::{Place, unsplittable};
use wasmtime::component::Resource;

use super::approval::{Proposal, Rehearsal};
use super::bindings::sqlmoat::core::{sqlpad, sqlpad_requests};
use super::imports::OpenConnection;
use super::instance::State;
use crate::audit::Purpose;
use crate::grants::Granted;

impl State {
    fn protect(&self, keeper: &Arc<Keeper>, batch: &mut Batch) -> Result<()> {
        let mut held = keeper.connect(&self.call, &Scope { catalog: Some(batch.connection.clone()), schema: None })?;
        let dialect = held.engine.traits()?.dialect.facts();
        let count = batch.statements.len();
        for (index, (sql, _)) in batch.statements.iter_mut().enumerate() {
            *sql = unsplittable(&held.detached(sql, &self.declared)?, dialect, Place::of(index, count))?;
        }
        Ok(())
    }

    /// SQLPad has no dry run, so a person is asked with no count.
    fn approve(&mut self, granted: &Arc<Granted>, request: &mut Request) -> Result<()> {
        let (catalog, changes) = match request {
            Request::Start(batch) => (Some(batch.connection.clone()), self.writes_in(granted, batch)?),
            Request::CreateQuery(query) => (None, vec![format!("Create a saved query:\n{}", described(query))]),
            Request::UpdateQuery((id, query)) => {
                (None, vec![format!("Replace the saved query {id:?} with:\n{}", described(query))])
            }
            Request::DeleteQuery(id) => (None, vec![format!("Delete the saved query {id:?}")]),
            _ => return Ok(()),
        };
        if changes.is_empty() {
            return Ok(());
        }
        let statements: Vec<_> = changes.into_iter().map(|sql| Statement { sql, params: Vec::new() }).collect();
        let connection = &granted.grant.name;
        let scope = &Scope { catalog, schema: None };
        let write = Proposal { connection, scope, statements: &statements, stand_ins: &[] };
        self.approval.admit(&write, &self.trail, || Ok(Rehearsal::Impossible)).map(drop)
    }

    /// All of the batch's statements, or none if they only read.
    fn writes_in(&self, granted: &Arc<Granted>, batch: &mut Batch) -> Result<Vec<String>> {
        let scope = Scope { catalog: Some(batch.connection.clone()), schema: None };
        let held = granted.keeper.connect(&self.call, &scope)?;
        let mut connection = OpenConnection { held, granted: granted.clone(), scope };
        let count = batch.statements.len();
        let mut writes = false;
        for (index, (sql, _)) in batch.statements.iter_mut().enumerate() {
            *sql = connection.kept_whole(std::mem::take(sql), Place::of(index, count))?;
            match connection.confirm_read(sql) {
                Err(Error::NotARead(_) | Error::Refused(_)) if granted.grant.writable => writes = true,
                outcome => outcome?,
            }
        }
        Ok(batch.statements.iter().filter(|_| writes).map(|(sql, _)| sql.clone()).collect())
    }
}

fn described(query: &SavedQuery) -> String {
    serde_json::to_string_pretty(query).expect("plain data always serialises")
}

impl sqlpad::Host for State {
    fn open(&mut self, name: String, scope: Scope) -> Result<Resource<OpenConnection>> {
        self.open(Engine::Sqlpad, &name, &scope)
    }
}

impl sqlpad_requests::Host for State {
    fn rights_on(&mut self, name: String) -> Rights {
        let server = self.grants.find(Engine::Sqlpad, &name).ok().and_then(|granted| granted.sqlpad.as_ref());
        server.map_or(Rights { saved_queries: false, admin: false }, |server| server.rights())
    }

    fn ask(&mut self, name: String, mut request: Request) -> Result<String> {
        let granted = self.grants.find(Engine::Sqlpad, &name)?.clone();
        let server =
            granted.sqlpad.as_ref().ok_or_else(|| Error::NotGranted("only its databases are granted".into()))?;
        self.call.claims().all(&granted.claims)?;
        self.trail.opened(&name);
        if self.approval.is_needed() {
            server.confirm_right(&request)?;
            self.approve(&granted, &mut request)?;
        }
        if let Request::Start(batch) = &mut request {
            for (sql, _) in &batch.statements {
                self.trail.sending(&name, &Scope::DEFAULT, sql, Purpose::Asked)?;
            }
            if granted.keeper.has_rules() {
                self.protect(&granted.keeper, batch)?;
            }
        }
        let is_private = self.grants.caller.subject.is_some() || granted.keeper.has_rules();
        let ledger = is_private.then_some(&*self.grants.sqlpad_batches);
        let answer = server.ask(&self.call, &request, ledger, self.grants.limits.max_rows)?;
        self.trail.count_rows(answer["rows"].as_array().map_or(0, Vec::len) as u64, Purpose::Asked);
        Ok(answer.to_string())
    }
}

impl sqlpad_types::Host for State {}
