//! The guest's requests to SQLPad.

use sqlmoat_contract::Result;
use sqlmoat_contract::settings::Engine;
use sqlmoat_contract::sqlpad_types::{self, Request, Rights};
use sqlmoat_contract::types::{Error, Scope, Statement};
use wasmtime::component::Resource;

use super::bindings::sqlmoat::core::sqlpad;
use super::imports::OpenConnection;
use super::instance::State;

impl sqlpad::Host for State {
    fn open(&mut self, name: String, scope: Scope) -> Result<Resource<OpenConnection>> {
        self.open(Engine::Sqlpad, &name, &scope)
    }

    fn rights_on(&mut self, name: String) -> Rights {
        let server = self.grants.find(Engine::Sqlpad, &name).ok().and_then(|granted| granted.sqlpad.as_ref());
        server.map_or(Rights { saved_queries: false, admin: false }, |server| server.rights())
    }

    fn ask(&mut self, name: String, request: Request) -> Result<String> {
        let granted = self.grants.find(Engine::Sqlpad, &name)?;
        let server =
            granted.sqlpad.as_ref().ok_or_else(|| Error::NotGranted("only its databases are granted".into()))?;
        self.call.claims().all(&granted.claims)?;
        self.trail.iter().for_each(|trail| trail.opened(&name));
        if let Request::Start(batch) = &request {
            for (sql, _) in &batch.statements {
                self.prepare_to_send(&name, &mut Statement { sql: sql.clone(), params: Vec::new() })?;
            }
        }
        let is_private = self.grants.caller.subject.is_some() || !granted.remote_policy.tables.is_empty();
        let ledger = is_private.then_some(&self.grants.sqlpad_batches);
        let answer = server.ask(&self.call, &request, ledger, self.grants.limits.max_rows)?;
        self.count_rows(answer["rows"].as_array().map_or(0, Vec::len) as u64);
        Ok(answer.to_string())
    }
}

impl sqlpad_types::Host for State {}
