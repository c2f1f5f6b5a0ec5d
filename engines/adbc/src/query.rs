//! One statement through ADBC, which stops when its call does.

use adbc_core::{Connection as _, Statement as _};
use adbc_driver_manager::{ManagedConnection, ManagedStatement};
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Schema};
use arrow_select::concat::concat_batches;
use sqlmoat_contract::types::{Error, Value};
use sqlmoat_contract::{Call, Result, Rows, StopHook, ipc, parameter_batch};

use crate::Settings;

pub(crate) struct Query {
    /// Dropped first, as a driver wants its result closed before its statement.
    reader: Option<Box<dyn RecordBatchReader + Send>>,
    started: bool,
    _stop: StopHook,
    statement: ManagedStatement,
    call: Call,
}

impl Query {
    pub(crate) fn new(connection: &mut ManagedConnection, call: &Call, sql: &str, params: &[Value]) -> Result<Self> {
        if sql.contains('\0') {
            return Err(Error::Invalid("the SQL holds a NUL character; pass such text as a parameter".into()));
        }
        let statement = connection.new_statement().map_err(|error| explain(call, &error.message))?;
        let handles = [statement.get_cancel_handle(), connection.get_cancel_handle()];
        let stop = call.on_stop(move || _ = handles.iter().any(|handle| handle.try_cancel().is_ok()));
        call.check()?;
        let mut query = Self { reader: None, started: false, _stop: stop, statement, call: call.clone() };
        query.with(|statement| statement.set_sql_query(sql))?;
        if !params.is_empty() {
            let values = parameter_batch(params)?;
            query.with(|statement| statement.bind(values))?;
        }
        Ok(query)
    }

    fn with<T>(&mut self, work: impl FnOnce(&mut ManagedStatement) -> adbc_core::error::Result<T>) -> Result<T> {
        work(&mut self.statement).map_err(|error| explain(&self.call, &error.message))
    }

    pub(crate) fn update(mut self) -> Result<Option<u64>> {
        Ok(self.with(ManagedStatement::execute_update)?.and_then(|count| count.try_into().ok()))
    }

    pub(crate) fn start(mut self) -> Result<Self> {
        self.reader = Some(self.with(ManagedStatement::execute)?);
        Ok(self)
    }
}

impl Rows for Query {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(reader) = &mut self.reader else { return Ok(None) };
        let batch = reader.next().transpose().map_err(|error| match error {
            ArrowError::CDataInterface(message) => explain(&self.call, &message),
            other => other.into(),
        })?;
        // A driver may end a cancelled result as if it were whole.
        self.call.check()?;
        let is_first = !std::mem::replace(&mut self.started, true);
        let batch = batch.as_ref().map(sqlmoat_typed::scrubbed).transpose()?;
        Ok(batch.or_else(|| is_first.then(|| RecordBatch::new_empty(reader.schema()))))
    }
}

/// Runs SQL of our own that gives no rows.
pub(crate) fn execute(connection: &mut ManagedConnection, call: &Call, sql: &str) -> Result<()> {
    Query::new(connection, call, sql, &[])?.update().map(drop)
}

/// Reads to the end. Gives the number of rows, and the first `limit` as one batch.
pub(crate) fn drain(rows: &mut dyn Rows, limit: u32) -> Result<(u64, RecordBatch)> {
    let mut count = 0;
    let mut kept = Vec::<RecordBatch>::new();
    while let Some(batch) = rows.next_batch()? {
        let room = (limit as usize).saturating_sub(count);
        count += batch.num_rows();
        if kept.first().is_none_or(|first| room > 0 && first.schema() == batch.schema()) {
            kept.push(batch.slice(0, room.min(batch.num_rows())));
        }
    }
    let schema = kept.first().map_or_else(|| Schema::empty().into(), RecordBatch::schema);
    Ok((count as u64, concat_batches(&schema, &kept)?))
}

/// None if it has no columns.
pub(crate) fn returned(batch: &RecordBatch) -> Result<Option<Vec<u8>>> {
    if batch.num_columns() == 0 {
        return Ok(None);
    }
    let bytes = ipc::encode(batch)?;
    if bytes.len() > ipc::MAX_ROW_BYTES {
        return Err(ipc::row_too_large());
    }
    Ok(Some(bytes))
}

/// The engine's own words, without what the driver puts around them.
pub(crate) fn explain(call: &Call, message: &str) -> Error {
    if let Err(stopped) = call.check() {
        return stopped;
    }
    let reason = message.split_once("Producer error: ").map_or(message, |(_, rest)| rest);
    let case = if reason.starts_with("Out of Memory Error") {
        Error::TooLarge
    } else if reason.starts_with("Permission Error") {
        Error::Refused
    } else if reason.contains("read-only mode") {
        Error::NotARead
    } else {
        Error::Invalid
    };
    case(reason.trim().trim_end_matches('.').into())
}

/// A driver may quote what it was given to connect with.
pub(crate) fn unreachable(settings: &Settings, message: &str) -> Error {
    let secrets = settings.secrets.iter().filter(|secret| !secret.is_empty());
    let reason = secrets.fold(message.trim().to_owned(), |message, secret| message.replace(secret, "***"));
    Error::Unavailable(format!("the database cannot be opened ({reason})"))
}

/// Rows that keep what they are read through.
pub(crate) struct Converted<Held, Convert> {
    pub(crate) query: Query,
    pub(crate) convert: Convert,
    pub(crate) held: Held,
}

impl<Held: Send, Convert: FnMut(&mut Held, Option<RecordBatch>) -> Result<Option<RecordBatch>> + Send> Rows
    for Converted<Held, Convert>
{
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        (self.convert)(&mut self.held, self.query.next_batch()?)
    }
}
