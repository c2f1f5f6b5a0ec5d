//! The guest's questions about the names in a statement.

use std::sync::Arc;

use sqlmoat_contract::name_types::{self as wit, StandIn};
use sqlmoat_contract::types::{Error, Value};
use sqlmoat_sql::catalog::{Access, Account, Function, Relation};
use sqlmoat_sql::guard::{self, Question};
use sqlmoat_sql::policy::RESERVED;
use wasmtime::component::Resource;

use super::bindings::sqlmoat::core::names;
use super::imports::{Answer, OpenConnection};
use super::instance::State;

const MAX_STAND_INS: usize = 2000;
/// Of the constants in one call's comparisons.
const MAX_DECLARED_BYTES: usize = 4 << 20;

impl names::Host for State {
    fn look_up(
        &mut self,
        on: Resource<OpenConnection>,
        relations: Vec<String>,
        functions: Vec<String>,
    ) -> Answer<wit::Known> {
        self.with_connection(&on, |connection| {
            let catalog = connection.held.look_up(&Question { relations, functions })?;
            Ok(wit::Known {
                relations: catalog.relations.into_iter().map(relation).collect(),
                functions: catalog.functions.into_iter().map(function).collect(),
            })
        })
    }

    fn parse(&mut self, on: Resource<OpenConnection>, sql: String) -> Answer<Option<wit::Account>> {
        self.with_connection(&on, |connection| {
            guard::check_length(&sql)?;
            let found = connection.held.parse(&sql)?;
            Ok(found.map(|Account { tables, table_functions, functions, writes }| wit::Account {
                tables,
                table_functions,
                functions,
                writes,
            }))
        })
    }

    fn declare(&mut self, stand_in: StandIn) -> Answer<()> {
        let label = stand_in.name.strip_prefix(RESERVED).unwrap_or_default();
        let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
        if !label.starts_with(|first: char| first.is_ascii_digit()) || !label.chars().all(is_plain) || label.len() > 50
        {
            return Ok(Err(Error::Invalid("that is no name for a stand-in".into())));
        }
        let declared = Arc::make_mut(&mut self.declared);
        if declared.len() >= MAX_STAND_INS
            || declared.iter().chain([&stand_in]).map(size).sum::<usize>() > MAX_DECLARED_BYTES
        {
            return Ok(Err(Error::TooLarge("the call reads protected tables in too many places".into())));
        }
        declared.push(stand_in);
        Ok(Ok(()))
    }
}

impl wit::Host for State {}

fn size(stand_in: &StandIn) -> usize {
    let of_value = |value: &Value| match value {
        Value::Text(text) | Value::Decimal(text) => size_of::<Value>() + text.len(),
        Value::Binary(bytes) => size_of::<Value>() + bytes.len(),
        _ => size_of::<Value>(),
    };
    let of_comparison = |asked: &wit::Comparison| {
        size_of::<wit::Comparison>()
            + asked.column.len()
            + asked.operator.len()
            + asked.values.iter().map(of_value).sum::<usize>()
    };
    stand_in
        .path
        .iter()
        .map(|part| size_of::<String>() + part.len())
        .chain(stand_in.comparisons.iter().map(of_comparison))
        .sum()
}

fn relation(Relation { path, rank, access, shown, blocked, key, has_children, note }: Relation) -> wit::Relation {
    let access = match access {
        Access::Open => wit::Access::Open,
        Access::Replaced => wit::Access::Replaced,
        Access::Gated => wit::Access::Gated,
        Access::Blocked => wit::Access::Blocked,
        Access::Closed => wit::Access::Closed,
    };
    wit::Relation { path, rank, access, shown, blocked, key, has_children, note }
}

fn function(Function { name, gives_value, gives_table, written, harmful, telling }: Function) -> wit::Function {
    wit::Function { name, gives_value, gives_table, written, harmful, telling }
}
