//! The guest's imports. Each checks the grant itself, and trusts nothing that the guest says.

use std::sync::Arc;
use std::time::Duration;

use sqlmoat_contract::name_types::StandIn;
use sqlmoat_contract::settings::{self, Engine, Grant, Limits, Profile};
use sqlmoat_contract::types::{
    Depth, Error, Fact, Scope, SignIn, Statement, Table, TableEntry, TableName, TableWords, Traits, Written,
};
use sqlmoat_contract::{Call, CappedRows, Edition, Result, Source, mcp, types};
use sqlmoat_policy::Held;
use sqlmoat_sql::sqlpad::Place;
use wasmtime::component::Resource;

use super::bindings::sqlmoat::core::{adbc, database, diagnostics, files, flight_sql, servers, sqlite};
use super::instance::State;
use super::writes::Write;
use crate::audit::{Purpose, Reason};
use crate::grants::Granted;

const MAX_SQL_DEPTH: u32 = 10_000;

/// The outer error is a trap, for a handle that the guest does not hold.
pub type Answer<T> = wasmtime::Result<Result<T>>;

pub struct OpenConnection {
    pub held: Held,
    pub granted: Arc<Granted>,
    pub scope: Scope,
}

pub struct OpenRows {
    pub rows: CappedRows,
    pub purpose: Purpose,
}

impl OpenConnection {
    fn words(&mut self, call: &Call) -> Result<Arc<Edition>> {
        let Self { held, granted, scope } = self;
        let claims = call.claims().all(&granted.claims)?;
        // These words are read past the policy, so it is not known which columns it protects.
        let shows_values = !granted.keeper.has_rules();
        let annotator = granted.descriptions.annotator(granted.source.as_ref(), call, shows_values)?;
        granted.lexicon.current(held.engine.as_mut(), scope, &claims, |table| annotator.annotate(table))
    }
}

impl State {
    pub fn open(&mut self, engine: Engine, name: &str, scope: &Scope) -> Result<Resource<OpenConnection>> {
        self.call.check()?;
        let granted = self.grants.find(engine, name)?;
        self.trail.opened(name);
        let with_saved = granted.files.as_ref().map(|files| self.grants.saved.lend_to(files));
        let source: &dyn Source = match &with_saved {
            Some(files) => files,
            None if engine == Engine::Saved => &self.grants.saved_source,
            None => granted.source.as_ref(),
        };
        self.call.claims().all(&granted.claims)?;
        let call = self.hurried.as_ref().map_or(&self.call, |(shorter, _)| shorter);
        let held = granted.keeper.hold(source.connect(call, scope)?, call, scope);
        self.hand_over(OpenConnection { held, granted: granted.clone(), scope: scope.clone() })
    }

    /// Like [`Self::with_connection`], for work that sends this read with the stand-ins that are declared.
    pub fn sending<T>(
        &mut self,
        handle: &Resource<OpenConnection>,
        mut statement: Statement,
        purpose: Purpose,
        work: impl FnOnce(&mut OpenConnection, &Statement, &[StandIn]) -> Result<T>,
    ) -> Answer<T> {
        let OpenConnection { granted, scope, .. } = self.handles.get(handle)?;
        let logged = self.trail.sending(&granted.grant.name, scope, &statement.sql, purpose);
        let declared = self.declared.clone();
        let asks = self.approval.is_needed();
        let answer = self.with_connection(handle, |connection| {
            logged?;
            if asks {
                statement.sql = connection.kept_whole(statement.sql, Place::Alone)?;
                connection.confirm_read(&statement.sql)?;
            }
            work(connection, &statement, &declared)
        })?;
        Ok(self.noted(answer, purpose))
    }

    /// Tells the log why what the call asked for has failed.
    pub fn noted<T>(&self, outcome: Result<T>, purpose: Purpose) -> Result<T> {
        outcome.inspect_err(|error| _ = (purpose != Purpose::Own).then(|| self.trail.failed(error)))
    }

    /// Why the guest makes the read that it now starts.
    fn purpose(&mut self) -> Purpose {
        if std::mem::take(&mut self.reads_catalog) || self.hurried.is_some() { Purpose::Own } else { Purpose::Asked }
    }

    pub fn hand_over<T: Send>(&mut self, resource: T) -> Result<Resource<T>> {
        self.handles
            .push(resource)
            .map_err(|_| Error::TooLarge("the call holds too many connections and results".into()))
    }

    pub fn with_connection<T>(
        &mut self,
        handle: &Resource<OpenConnection>,
        work: impl FnOnce(&mut OpenConnection) -> Result<T>,
    ) -> Answer<T> {
        let connection = self.handles.get_mut(handle)?;
        Ok(self.call.check().and_then(|()| work(connection)))
    }

    /// One more than the cap, which shows whether the result goes on.
    pub fn row_limit(&self) -> u32 {
        self.grants.limits.max_rows + 1
    }
}

impl sqlite::Host for State {
    fn open(&mut self, name: String) -> Result<Resource<OpenConnection>> {
        self.open(Engine::Sqlite, &name, &Scope::DEFAULT)
    }
}

impl files::Host for State {
    fn open(&mut self, name: String) -> Result<Resource<OpenConnection>> {
        self.open(Engine::Files, &name, &Scope::DEFAULT)
    }
}

impl flight_sql::Host for State {
    fn open(&mut self, name: String, scope: Scope) -> Result<Resource<OpenConnection>> {
        self.open(Engine::FlightSql, &name, &scope)
    }

    fn single_sign_on(&mut self, name: String, wait_seconds: u32) -> Result<SignIn> {
        self.call.check()?;
        self.grants.find(Engine::FlightSql, &name)?.source.sign_in(&self.call, Duration::from_secs(wait_seconds.into()))
    }
}

impl adbc::Host for State {
    fn open(&mut self, name: String, scope: Scope) -> Result<Resource<OpenConnection>> {
        self.open(Engine::Adbc, &name, &scope)
    }
}

impl servers::Host for State {
    fn open(&mut self, name: String, scope: Scope) -> Result<Resource<OpenConnection>> {
        self.open(Engine::Servers, &name, &scope)
    }
}

impl database::HostConnection for State {
    fn traits(&mut self, handle: Resource<OpenConnection>) -> Answer<Traits> {
        self.with_connection(&handle, |connection| connection.held.engine.traits())
    }

    fn about(&mut self, handle: Resource<OpenConnection>) -> Answer<Vec<Fact>> {
        self.with_connection(&handle, |connection| connection.held.engine.about())
    }

    fn read(
        &mut self,
        handle: Resource<OpenConnection>,
        statement: Statement,
        limit: Option<u32>,
    ) -> Answer<Resource<OpenRows>> {
        let limit = limit.map(|limit| limit.min(self.row_limit()));
        let purpose = self.purpose();
        let rows = self.sending(&handle, statement, purpose, |connection, statement, declared| {
            connection.read(statement, limit, declared)
        })?;
        Ok(rows.and_then(|rows| self.hand_over(OpenRows { rows: CappedRows::new(rows, limit), purpose })))
    }

    fn write(
        &mut self,
        handle: Resource<OpenConnection>,
        mut statement: Statement,
        is_dry_run: bool,
    ) -> Answer<Written> {
        let limit = self.row_limit();
        let connection = self.handles.get_mut(&handle)?;
        let approval = &mut self.approval;
        let trail = &self.trail;
        let stand_ins = self.declared.as_slice();
        let written = self.call.check().and_then(|()| {
            if !connection.granted.grant.writable {
                trail.sending(&connection.granted.grant.name, &connection.scope, &statement.sql, Purpose::Asked)?;
                return Err(Error::NotGranted("this connection is read-only".into()));
            } else if approval.is_needed() {
                statement.sql = connection.kept_whole(statement.sql, Place::Alone)?;
            }
            let write = Write { approval, trail, statements: std::slice::from_ref(&statement), stand_ins, is_dry_run };
            write.on(connection, |connection, finish| connection.write(&statement, finish, limit, stand_ins))
        });
        Ok(self.noted(written, Purpose::Asked))
    }

    fn qualifier(&mut self, handle: Resource<OpenConnection>) -> Answer<Scope> {
        self.with_connection(&handle, |connection| connection.held.engine.qualifier())
    }

    fn tables(&mut self, handle: Resource<OpenConnection>) -> Answer<Vec<TableEntry>> {
        self.with_connection(&handle, |connection| connection.held.engine.tables())
    }

    fn words(&mut self, handle: Resource<OpenConnection>) -> Answer<Vec<TableWords>> {
        let call = self.call.clone();
        self.with_connection(&handle, |connection| Ok(connection.words(&call)?.words.clone()))
    }

    fn words_edition(&mut self, handle: Resource<OpenConnection>) -> Answer<Option<u64>> {
        let call = self.call.clone();
        self.with_connection(&handle, |connection| Ok(Some(connection.words(&call)?.number)))
    }

    fn describe(
        &mut self,
        handle: Resource<OpenConnection>,
        names: Vec<TableName>,
        depth: Depth,
    ) -> Answer<Vec<Result<Table>>> {
        let call = self.call.clone();
        self.with_connection(&handle, |OpenConnection { held, granted, .. }| {
            let mut tables = held.describe(&names, depth)?;
            let annotator = granted.descriptions.annotator(granted.source.as_ref(), &call, true)?;
            tables.iter_mut().flatten().for_each(|table| annotator.annotate(table));
            Ok(tables)
        })
    }

    fn drop(&mut self, handle: Resource<OpenConnection>) -> wasmtime::Result<()> {
        Ok(self.handles.delete(handle).map(drop)?)
    }
}

impl database::HostRows for State {
    fn next(&mut self, handle: Resource<OpenRows>) -> Answer<Option<Vec<u8>>> {
        let OpenRows { rows, purpose } = self.handles.get_mut(&handle)?;
        let before = rows.crossed();
        let purpose = *purpose;
        let batch = self.call.check().and_then(|()| rows.next_encoded());
        self.trail.count_rows(rows.crossed() - before, purpose);
        Ok(self.noted(batch, purpose))
    }

    fn notes(&mut self, handle: Resource<OpenRows>) -> wasmtime::Result<Vec<String>> {
        Ok(self.handles.get_mut(&handle)?.rows.notes())
    }

    fn drop(&mut self, handle: Resource<OpenRows>) -> wasmtime::Result<()> {
        Ok(self.handles.delete(handle).map(drop)?)
    }
}

impl settings::Host for State {
    fn grants(&mut self) -> Vec<Grant> {
        self.grants.sources.iter().map(|granted| granted.grant.clone()).collect()
    }

    fn presented(&mut self) -> Profile {
        self.grants.profile
    }

    fn builtin_tools(&mut self) -> bool {
        self.grants.builtin_tools
    }

    fn caps(&mut self) -> Limits {
        self.grants.limits.for_guest(MAX_SQL_DEPTH)
    }
}

impl diagnostics::Host for State {
    fn panicked(&mut self, message: String) {
        self.panic = Some(message.chars().take(1000).collect());
    }

    fn failed(&mut self, kind: diagnostics::FailureKind) {
        use diagnostics::FailureKind::*;
        self.trail.failed(match kind {
            Refused => Reason::Refused,
            NotARead => Reason::NotARead,
            Blocked => Reason::Blocked,
            Invalid => Reason::Invalid,
            NotFound => Reason::NotFound,
            Unavailable => Reason::Unavailable,
        });
    }
}

impl database::Host for State {
    fn survey(&mut self) -> wasmtime::Result<Vec<Result<Vec<Fact>>>> {
        Ok(self.ask_every_connection())
    }
}

impl mcp::Host for State {}
impl types::Host for State {}
