//! The `sqlite` capability, from the same crate as the native host's.

use std::cell::RefCell;
use std::sync::LazyLock;

use sqlmoat_contract::types::*;
use sqlmoat_contract::{CappedRows, Connection, Lexicon, Result, Source};

use crate::exports::{database, sqlite};
use crate::ungranted::not_granted;
use crate::{Provider, call, config};

pub struct Open(RefCell<Box<dyn Connection>>);

pub struct Reading(RefCell<CappedRows>);

impl database::Guest for Provider {
    type Connection = Open;
    type Rows = Reading;

    fn survey() -> Vec<Result<Vec<Fact>>> {
        config().sources.iter().map(|(_, source)| source.connect(&call(), &Scope::DEFAULT)?.about()).collect()
    }
}

impl sqlite::Guest for Provider {
    fn open(name: String) -> Result<database::Connection> {
        let Some((_, source)) = config().sources.iter().find(|(own, _)| *own == name) else { return not_granted() };
        Ok(database::Connection::new(Open(source.connect(&call(), &Scope::DEFAULT)?.into())))
    }
}

impl database::GuestConnection for Open {
    fn traits(&self) -> Result<Traits> {
        self.0.borrow_mut().traits()
    }

    fn about(&self) -> Result<Vec<Fact>> {
        self.0.borrow_mut().about()
    }

    fn read(&self, statement: Statement, limit: Option<u32>) -> Result<database::Rows> {
        let limit = limit.map(|limit| limit.min(config().limits.max_rows + 1));
        Ok(database::Rows::new(Reading(CappedRows::new(self.0.borrow_mut().read(&statement, limit)?, limit).into())))
    }

    fn render(&self, _: Statement, _: String) -> Result<Rendered> {
        not_granted()
    }

    fn write(&self, _: Statement, _: bool) -> Result<Written> {
        not_granted()
    }

    fn current_scope(&self) -> Result<Scope> {
        Ok(Scope::DEFAULT)
    }

    fn qualifier(&self) -> Result<Scope> {
        Ok(Scope::DEFAULT)
    }

    fn schemas(&self) -> Result<Vec<Scope>> {
        Ok(Vec::new())
    }

    fn tables(&self) -> Result<Vec<TableEntry>> {
        self.0.borrow_mut().tables()
    }

    fn words(&self) -> Result<Vec<TableWords>> {
        // It knows a schema by its text, so one serves for every source.
        static LEXICON: LazyLock<Lexicon> = LazyLock::new(Lexicon::default);
        LEXICON.words(self.0.borrow_mut().as_mut(), &Scope::DEFAULT, &[], |_| {})
    }

    fn describe(&self, names: Vec<TableName>, depth: Depth) -> Result<Vec<Result<Table>>> {
        self.0.borrow_mut().describe(&names, depth)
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
