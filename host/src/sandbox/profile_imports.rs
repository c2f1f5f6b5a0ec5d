//! The imports that only a profile calls.

use sqlmoat_contract::types::{Fact, Rendered, Scope, Statement};
use wasmtime::component::Resource;

use super::bindings::sqlmoat::core::{caller_state, profiles};
use super::imports::{Answer, OpenConnection};
use super::instance::State;
use crate::audit::Purpose;

const MAX_STATE_BYTES: usize = 64 << 10;

impl profiles::Host for State {
    fn profile_options(&mut self) -> wasmtime::Result<Vec<Fact>> {
        Ok(self.grants.options.clone())
    }

    fn connection_facts(&mut self, name: String) -> wasmtime::Result<Vec<Fact>> {
        let granted = self.grants.sources.iter().find(|granted| granted.grant.name == name);
        Ok(granted.map(|granted| granted.shown.clone()).unwrap_or_default())
    }

    fn self_description(&mut self) -> wasmtime::Result<Option<String>> {
        let Some(script) = &self.grants.introspection else { return Ok(None) };
        Ok(Some(serde_json::to_string(&script.describe(&self.grants.published))?))
    }

    fn reading_catalog(&mut self) -> wasmtime::Result<()> {
        self.reads_catalog = true;
        Ok(())
    }

    fn render(&mut self, handle: Resource<OpenConnection>, statement: Statement, format: String) -> Answer<Rendered> {
        let max_bytes = self.grants.limits.max_result_bytes as usize;
        self.sending(&handle, statement, Purpose::Asked, |connection, statement, declared| {
            connection.held.render(statement, &format, max_bytes, declared)
        })
    }

    fn current_scope(&mut self, handle: Resource<OpenConnection>) -> Answer<Scope> {
        self.with_connection(&handle, |connection| connection.held.engine.current_scope())
    }

    fn schemas(&mut self, handle: Resource<OpenConnection>) -> Answer<Vec<Scope>> {
        self.with_connection(&handle, |connection| connection.held.engine.schemas())
    }
}

impl caller_state::Host for State {
    fn about(&mut self) -> wasmtime::Result<Vec<Fact>> {
        Ok(self.grants.about())
    }

    fn take_reset(&mut self) -> wasmtime::Result<Option<String>> {
        Ok(self.grants.kept().last_ended.take().map(crate::audit::timestamp))
    }

    fn load(&mut self) -> wasmtime::Result<String> {
        Ok(self.grants.kept().state.clone())
    }

    fn store(&mut self, state: String) -> wasmtime::Result<()> {
        wasmtime::ensure!(state.len() <= MAX_STATE_BYTES, "the caller's state is too large");
        self.grants.kept().state = state;
        Ok(())
    }
}
