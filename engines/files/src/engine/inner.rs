//! Queries of our own, on an instance that the agent's SQL never reaches.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use sqlmoat_contract::types::{Error, Value};
use sqlmoat_contract::{Result, locked};
use sqlmoat_duckdb::{
    Arguments, Batches, Comparison, Connection, FUNCTION, Instance, Replacement, Table, Tables, exact, quoted,
};

use super::{Engine, MAX_IDLE, is_fatal, options};
use crate::Context;
use crate::tables::Parquet;

/// Where a table's rows come from.
#[derive(Clone)]
pub(crate) enum TableSource {
    /// Our own readers.
    Arrow(Table),
    /// DuckDB's reader.
    Parquet(Arc<Parquet>),
}

/// One query's use of an inner instance. It has one thread, so rows keep their order.
pub(crate) struct Inner {
    connection: Option<Connection>,
    engine: Arc<Engine>,
}

impl Inner {
    pub(crate) fn open(context: &Context, tables: Option<Arc<dyn Tables>>) -> Result<Self> {
        let engine = context.shared.engine.clone();
        let idle = locked(&engine.inner).pop();
        let instance = match idle {
            Some(instance) => instance,
            None => Instance::new(&options(1, engine.working_bytes, ""))?,
        };
        Ok(Self { connection: Some(instance.connect(tables, &context.call)?), engine })
    }

    pub(crate) fn with<T>(&mut self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let outcome = work(self.connection.as_mut().ok_or(Error::Cancelled)?);
        if outcome.as_ref().is_err_and(is_fatal) {
            self.connection = None;
        }
        outcome
    }

    /// Starts a query, and gives its first batch.
    pub(crate) fn run(&mut self, sql: &str, values: &[Value]) -> Result<RecordBatch> {
        self.with(|connection| {
            let Ok([statement]) = <[_; 1]>::try_from(connection.parse(sql)?) else {
                return Err(Error::Invalid("this is not one statement".into()));
            };
            connection.start(&statement, values)?;
            connection.next_batch()?.ok_or(Error::Cancelled)
        })
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        let instance = self.connection.take().map(Connection::close);
        let mut idle = locked(&self.engine.inner);
        if idle.len() < MAX_IDLE {
            idle.extend(instance);
        }
    }
}

/// A source, and any other tables that a row filter reads beside it.
#[derive(Clone)]
pub(crate) struct Selection {
    pub(crate) source: TableSource,
    pub(crate) others: Option<Arc<dyn Tables>>,
}

impl Tables for Selection {
    fn replace(&self, name: &[String]) -> Result<Option<Replacement>> {
        self.others()?.replace(name)
    }

    /// With no argument it is the source.
    fn open(&self, arguments: Arguments) -> Result<Table> {
        match &self.source {
            TableSource::Arrow(table) if arguments.positional.is_empty() => Ok(table.clone()),
            _ => self.others()?.open(arguments),
        }
    }
}

impl Selection {
    fn others(&self) -> Result<&dyn Tables> {
        self.others.as_deref().ok_or_else(|| Error::NotFound("there is no other table here".into()))
    }

    pub(crate) fn connect(&self, context: &Context) -> Result<Inner> {
        Inner::open(context, Some(Arc::new(self.clone())))
    }

    /// The query for the source's rows that pass the comparisons.
    pub(crate) fn rows(&self, schema: &Schema, comparisons: &[Comparison]) -> String {
        let whole = match &self.source {
            TableSource::Arrow(_) => format!("FROM {FUNCTION}()"),
            TableSource::Parquet(parquet) => parquet.sql.clone(),
        };
        let condition = |Comparison { column, test }: &Comparison| {
            Some(format!(" AND {} {test}", shown(schema.fields().find(column)?.1)))
        };
        format!("FROM ({whole}) WHERE true{}", comparisons.iter().filter_map(condition).collect::<String>())
    }

    /// The `wanted` columns of what follows `SELECT` and its list in `from`, copied into batches of one size.
    pub(crate) fn select(&self, context: &Context, wanted: SchemaRef, from: &str, values: &[Value]) -> Batches {
        let started = self.connect(context).and_then(|mut inner| {
            let first = inner.run(&format!("SELECT {} {from}", select_list(&wanted)), values)?;
            Ok((inner, first))
        });
        let (mut inner, first) = match started {
            Ok(started) => started,
            Err(error) => return Box::new(std::iter::once(Err(self.blame(error)))),
        };
        let source = self.clone();
        let rest = std::iter::from_fn(move || inner.with(Connection::next_batch).transpose());
        let batches = std::iter::once(Ok(first)).chain(rest);
        Box::new(batches.map(move |batch| conform(batch.map_err(|error| source.blame(error))?, &wanted)))
    }

    fn blame(&self, error: Error) -> Error {
        match &self.source {
            TableSource::Arrow(_) => error,
            TableSource::Parquet(parquet) => parquet.blame(error),
        }
    }
}

pub(crate) fn select_list(columns: &Schema) -> String {
    let column = |field: &FieldRef| format!("{} AS {}", shown(field), quoted(field.name()));
    columns.fields().iter().map(column).collect::<Vec<_>>().join(", ")
}

/// What Arrow has no type for, such as a UUID or a geometry, is known as text.
fn shown(field: &FieldRef) -> String {
    match (quoted(field.name()), field.data_type()) {
        (name, DataType::Utf8) => format!("CAST({name} AS VARCHAR)"),
        (name, _) => name,
    }
}

fn conform(batch: RecordBatch, wanted: &SchemaRef) -> Result<RecordBatch> {
    let batch = exact(batch)?;
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let columns = batch.columns().iter().zip(wanted.fields());
    let columns = columns.map(|(column, field)| cast_with_options(column, field.data_type(), &strictly));
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(wanted.clone(), columns.collect::<Result<_, _>>()?, &options)?)
}
