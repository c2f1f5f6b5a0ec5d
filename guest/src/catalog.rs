//! What a connection says about itself and its tables. No SQL can be sent through this.

use std::rc::Rc;

use sqlmoat_sql::Dialect;

use crate::wit::database::Connection;
use crate::wit::profiles;
use crate::wit::types::{self, Depth, Error, Fact, Scope, Table, TableEntry, TableName, TableWords};

pub const DEFAULT_SCOPE: Scope = Scope { catalog: None, schema: None };

sqlmoat_sql::dialect_facts!(types::Dialect);

/// Each method is that of `connection` in `wit/capabilities.wit`, or a function of `wit/profiles.wit`.
pub struct Catalog(Rc<Connection>);

impl Catalog {
    pub fn of(connection: Rc<Connection>) -> Self {
        Self(connection)
    }

    pub fn dialect(&self) -> Result<&'static Dialect, Error> {
        Ok(self.0.traits()?.dialect.facts())
    }

    pub fn about(&self) -> Result<Vec<Fact>, Error> {
        self.0.about()
    }

    pub fn current_scope(&self) -> Result<Scope, Error> {
        profiles::current_scope(&self.0)
    }

    pub fn schemas(&self) -> Result<Vec<Scope>, Error> {
        profiles::schemas(&self.0)
    }

    pub fn tables(&self) -> Result<Vec<TableEntry>, Error> {
        self.0.tables()
    }

    pub fn words(&self) -> Result<Vec<TableWords>, Error> {
        self.0.words()
    }

    pub fn words_edition(&self) -> Result<Option<u64>, Error> {
        self.0.words_edition()
    }

    pub fn describe(&self, names: &[TableName], depth: Depth) -> Result<Vec<Result<Table, Error>>, Error> {
        self.0.describe(names, depth)
    }
}
