//! Prepares a statement and binds its parameters.

use std::sync::Arc;

use arrow_array::*;
use arrow_flight::IpcMessage;
use arrow_flight::sql::*;
use arrow_schema::Schema;
use prost::Message;
use prost::bytes::Bytes;
use sqlmoat_contract::parse_decimal;
use sqlmoat_contract::types::{Error, Statement, Value};

use crate::fault::{Fault, Outcome};
use crate::link::{Link, packed, unpacked};

/// A statement prepared on the server, which is closed when this is dropped.
pub(crate) struct Prepared {
    link: Link,
    pub(crate) handle: Bytes,
    pub(crate) values: RecordBatch,
    pub(crate) result_schema: Option<Schema>,
    runtime: tokio::runtime::Handle,
}

impl Prepared {
    pub(crate) async fn new(link: &Link, statement: &Statement) -> Outcome<Self> {
        let columns = statement
            .params
            .iter()
            .enumerate()
            .map(|(index, value)| Ok((format!("${}", index + 1), array(value)?, true)));
        let values = match columns.collect::<Outcome<Vec<_>>>()? {
            none if none.is_empty() => RecordBatch::new_empty(Schema::empty().into()),
            columns => RecordBatch::try_from_iter_with_nullable(columns)?,
        };
        let request = ActionCreatePreparedStatementRequest { query: statement.sql.clone(), transaction_id: None };
        let reply = link.action("CreatePreparedStatement", packed(&request)).await.map_err(explain)?;
        let created: ActionCreatePreparedStatementResult = unpacked(reply).map_err(explain)?;
        let (handle, result_schema) =
            (created.prepared_statement_handle, Schema::try_from(IpcMessage(created.dataset_schema)).ok());
        Ok(Self { link: link.clone(), handle, values, result_schema, runtime: tokio::runtime::Handle::current() })
    }

    /// Binds the values, and returns the command that runs the statement as a query.
    pub(crate) async fn bind(&mut self) -> Outcome<CommandPreparedStatementQuery> {
        let command = |handle: &Bytes| CommandPreparedStatementQuery { prepared_statement_handle: handle.clone() };
        let reply = self.link.put(&command(&self.handle), Some(&self.values)).await.map_err(explain)?;
        // A server that keeps no state puts the values in a new handle.
        if let Some(handle) =
            reply.and_then(|reply| DoPutPreparedStatementResult::decode(reply).ok()?.prepared_statement_handle)
        {
            self.handle = handle;
        }
        Ok(command(&self.handle))
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        let (link, request) =
            (self.link.clone(), ActionClosePreparedStatementRequest { prepared_statement_handle: self.handle.clone() });
        let close = async move { drop(link.action("ClosePreparedStatement", packed(&request)).await) };
        self.runtime.spawn(async { tokio::time::timeout(crate::session::FAREWELL, close).await });
    }
}

/// Servers that cannot bind say so in many ways, and some only by finding a placeholder unfilled.
pub(crate) fn explain(fault: Fault) -> Fault {
    let cannot = |reason| {
        Error::Refused(format!("this server cannot bind parameters, so write the values into the SQL ({reason})"))
            .into()
    };
    match fault {
        Fault::Unsupported(reason) => cannot(reason),
        Fault::Final(Error::Invalid(reason))
            if reason.contains("was not provided a value") || reason.contains("No value found for placeholder") =>
        {
            cannot(reason)
        }
        Fault::Final(Error::Invalid(reason)) if reason == "Unexpected error in RPC handling" => {
            Error::Invalid("the server cannot tell a parameter's type; give it a cast, as in CAST(? AS INTEGER)".into())
                .into()
        }
        other => other,
    }
}

fn array(value: &Value) -> Result<ArrayRef, Error> {
    Ok(match value {
        Value::Null => Arc::new(NullArray::new(1)),
        Value::Boolean(truth) => Arc::new(BooleanArray::from(vec![*truth])),
        Value::Integer(number) => Arc::new(Int64Array::from(vec![*number])),
        Value::Real(number) => Arc::new(Float64Array::from(vec![*number])),
        Value::Decimal(digits) => {
            let (units, precision, scale) = parse_decimal(digits)?;
            Arc::new(Decimal128Array::from(vec![units]).with_precision_and_scale(precision, scale)?)
        }
        Value::Text(text) => Arc::new(StringArray::from(vec![text.as_str()])),
        Value::Binary(bytes) => Arc::new(BinaryArray::from_vec(vec![bytes])),
        Value::Date(days) => Arc::new(Date32Array::from(vec![*days])),
        Value::Timestamp(time) => {
            Arc::new(TimestampMicrosecondArray::from(vec![time.micros]).with_timezone_opt(time.utc.then_some("UTC")))
        }
    })
}
