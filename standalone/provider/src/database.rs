//! The `sqlite` capability, from the same crate as the native host's.

use std::cell::RefCell;
use std::sync::Arc;

use sqlmoat_config::descriptions::Annotator;
use sqlmoat_contract::types::*;
use sqlmoat_contract::{CappedRows, Connection, Edition, Result, Source};

use crate::config::Granted;
use crate::exports::{database, sqlite};
use crate::ungranted::not_granted;
use crate::{Provider, call, config};

pub struct Open {
    granted: &'static Granted,
    connection: RefCell<Box<dyn Connection>>,
}

pub struct Reading(RefCell<CappedRows>);

impl Open {
    pub fn named(name: &str) -> Result<Self> {
        let Some(granted) = config().connections.iter().find(|granted| granted.name == name) else {
            return not_granted();
        };
        call().claims().all(&granted.claims)?;
        Ok(Self { granted, connection: granted.source.connect(&call(), &Scope::DEFAULT)?.into() })
    }

    /// SQLite marks each protected column itself, so a model's values can be added to the others.
    fn annotator(&self) -> Result<Annotator<'static>> {
        self.granted.descriptions.annotator(&self.granted.source, &call(), true)
    }

    fn edition(&self) -> Result<Arc<Edition>> {
        let claims = call().claims().all(&self.granted.claims)?;
        let annotator = self.annotator()?;
        let mut connection = self.connection.borrow_mut();
        self.granted.lexicon.current(connection.as_mut(), &Scope::DEFAULT, &claims, |table| annotator.annotate(table))
    }
}

/// With the built-in tools hidden, the guest can run only what is published.
fn open_for_guest(name: &str) -> Result<Open> {
    if config().builtin_tools { Open::named(name) } else { not_granted() }
}

impl database::Guest for Provider {
    type Connection = Open;
    type Rows = Reading;

    fn survey() -> Vec<Result<Vec<Fact>>> {
        let about = |granted: &Granted| open_for_guest(&granted.name)?.connection.into_inner().about();
        config().connections.iter().map(about).collect()
    }
}

impl sqlite::Guest for Provider {
    fn open(name: String) -> Result<database::Connection> {
        open_for_guest(&name).map(database::Connection::new)
    }
}

impl database::GuestConnection for Open {
    fn traits(&self) -> Result<Traits> {
        self.connection.borrow_mut().traits()
    }

    fn about(&self) -> Result<Vec<Fact>> {
        self.connection.borrow_mut().about()
    }

    fn read(&self, statement: Statement, limit: Option<u32>) -> Result<database::Rows> {
        let limit = limit.map(|limit| limit.min(config().limits.max_rows + 1));
        let rows = self.connection.borrow_mut().read(&statement, limit)?;
        Ok(database::Rows::new(Reading(CappedRows::new(rows, limit).into())))
    }

    fn write(&self, _: Statement, _: bool) -> Result<Written> {
        not_granted()
    }

    fn qualifier(&self) -> Result<Scope> {
        Ok(Scope::DEFAULT)
    }

    fn tables(&self) -> Result<Vec<TableEntry>> {
        self.connection.borrow_mut().tables()
    }

    fn words(&self) -> Result<Vec<TableWords>> {
        Ok(self.edition()?.words.clone())
    }

    fn words_edition(&self) -> Result<Option<u64>> {
        Ok(Some(self.edition()?.number))
    }

    fn describe(&self, names: Vec<TableName>, depth: Depth) -> Result<Vec<Result<Table>>> {
        let mut tables = self.connection.borrow_mut().describe(&names, depth)?;
        let annotator = self.annotator()?;
        tables.iter_mut().flatten().for_each(|table| annotator.annotate(table));
        Ok(tables)
    }
}

impl database::GuestRows for Reading {
    fn next(&self) -> Result<Option<Vec<u8>>> {
        call().check()?;
        self.0.borrow_mut().next_encoded()
    }

    fn notes(&self) -> Vec<String> {
        self.0.borrow_mut().notes()
    }
}
