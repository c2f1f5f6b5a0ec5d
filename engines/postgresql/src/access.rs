//! The client behind the contract's traits.

use std::sync::Arc;

use sqlmoat_contract::types::*;
use sqlmoat_contract::{Account, Call, Connection, Finish, Result, Rows, Source};

use crate::catalog::with_reader;
use crate::pool::Pool;
use crate::results::Types;
use crate::transaction::{Mode, Request};
use crate::wall::Wall;
use crate::{Settings, account, read, write};

/// A PostgreSQL database.
pub struct Postgresql(Arc<Shared>);

/// What all calls have in common.
pub(crate) struct Shared {
    pub(crate) settings: Settings,
    pub(crate) pool: Pool,
    pub(crate) types: Types,
}

impl Postgresql {
    /// Reaches nothing yet.
    pub fn new(settings: Settings) -> Self {
        Self(Arc::new(Shared { settings, pool: Pool::default(), types: Types::default() }))
    }
}

impl Source for Postgresql {
    fn connect(&self, call: &Call, scope: &Scope) -> Result<Box<dyn Connection>> {
        let request = |scope| Request { shared: self.0.clone(), call: call.clone(), scope };
        let default = &self.0.settings.default_scope;
        Ok(Box::new(Access {
            request: request(scope.or(default)),
            home: request(default.clone()),
            asked: scope.clone(),
        }))
    }
}

/// One call's access. It holds no connection between requests.
struct Access {
    request: Request,
    /// The catalog is read in the connection's own scope.
    home: Request,
    asked: Scope,
}

impl Connection for Access {
    fn traits(&mut self) -> Result<Traits> {
        Ok(Dialect::Postgresql.into())
    }

    fn about(&mut self) -> Result<Vec<Fact>> {
        let version = self.request.ask("SELECT pg_catalog.current_setting('server_version')", &[])?;
        Ok(vec![Fact::new("engine", format!("PostgreSQL {}", version.concat().concat()))])
    }

    fn read(&mut self, statement: &Statement, limit: Option<u32>) -> Result<Box<dyn Rows>> {
        let wall = Wall::around(&statement.sql, Mode::Read, &self.request.shared.settings)?;
        Ok(Box::new(read::start(&self.request, statement, limit, &wall)?))
    }

    fn write(&mut self, statement: &Statement, finish: Finish, limit: u32) -> Result<Written> {
        write::run(&self.request, statement, finish, limit)
    }

    fn current_scope(&mut self) -> Result<Scope> {
        with_reader(&self.request, |reader| reader.current_scope())
    }

    fn schemas(&mut self) -> Result<Vec<Scope>> {
        with_reader(&self.home, |reader| reader.schemas())
    }

    fn catalog_stamp(&mut self) -> Result<Option<String>> {
        account::stamp(&self.request).map(Some)
    }

    fn account(&mut self, statement: &Statement) -> Result<Option<Account>> {
        account::of(&self.request, statement).map(Some)
    }

    fn tables(&mut self) -> Result<Vec<TableEntry>> {
        with_reader(&self.home, |reader| reader.tables(&self.asked))
    }

    fn describe(&mut self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table>>> {
        with_reader(&self.home, |reader| reader.describe(&self.asked, names, depth))
    }
}
