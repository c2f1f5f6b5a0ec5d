//! Prepares a statement and binds its parameters.

use arrow_array::RecordBatch;
use arrow_flight::IpcMessage;
use arrow_flight::sql::*;
use arrow_schema::Schema;
use prost::Message;
use prost::bytes::Bytes;
use sqlmoat_contract::parameter_batch;
use sqlmoat_contract::types::{Error, Statement};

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
        let values = parameter_batch(&statement.params)?;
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
