//! The guest's requests to SQLPad.

use std::sync::Arc;

use sqlmoat_contract::Result;
use sqlmoat_contract::settings::Engine;
use sqlmoat_contract::sqlpad_types::{self, Batch, Request, Rights};
use sqlmoat_contract::types::{Error, Scope};
use sqlmoat_policy::Keeper;
use sqlmoat_sql::sqlpad::{Place, unsplittable};
use wasmtime::component::Resource;

use super::bindings::sqlmoat::core::sqlpad;
use super::imports::OpenConnection;
use super::instance::State;

impl State {
    fn protect(&self, keeper: &Arc<Keeper>, batch: &mut Batch) -> Result<()> {
        let mut held = keeper.connect(&self.call, &Scope { catalog: Some(batch.connection.clone()), schema: None })?;
        let (dialect, count) = (held.engine.traits()?.dialect.facts(), batch.statements.len());
        for (index, (sql, _)) in batch.statements.iter_mut().enumerate() {
            *sql = unsplittable(&held.detached(sql, &self.declared)?, dialect, Place::of(index, count))?;
        }
        Ok(())
    }
}

impl sqlpad::Host for State {
    fn open(&mut self, name: String, scope: Scope) -> Result<Resource<OpenConnection>> {
        self.open(Engine::Sqlpad, &name, &scope)
    }

    fn rights_on(&mut self, name: String) -> Rights {
        let server = self.grants.find(Engine::Sqlpad, &name).ok().and_then(|granted| granted.sqlpad.as_ref());
        server.map_or(Rights { saved_queries: false, admin: false }, |server| server.rights())
    }

    fn ask(&mut self, name: String, mut request: Request) -> Result<String> {
        let granted = self.grants.find(Engine::Sqlpad, &name)?;
        let server =
            granted.sqlpad.as_ref().ok_or_else(|| Error::NotGranted("only its databases are granted".into()))?;
        self.call.claims().all(&granted.claims)?;
        self.trail.iter().for_each(|trail| trail.opened(&name));
        if let Request::Start(batch) = &mut request {
            for (sql, _) in &batch.statements {
                self.log_sending(&name, sql)?;
            }
            if granted.keeper.has_rules() {
                self.protect(&granted.keeper, batch)?;
            }
        }
        let is_private = self.grants.caller.subject.is_some() || granted.keeper.has_rules();
        let ledger = is_private.then_some(&*self.grants.sqlpad_batches);
        let answer = server.ask(&self.call, &request, ledger, self.grants.limits.max_rows)?;
        self.count_rows(answer["rows"].as_array().map_or(0, Vec::len) as u64);
        Ok(answer.to_string())
    }
}

impl sqlpad_types::Host for State {}
