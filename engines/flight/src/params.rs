//! Prepares a statement and binds its parameters.

use arrow_array::RecordBatch;
use arrow_flight::IpcMessage;
use arrow_flight::sql::*;
use arrow_schema::Schema;
use prost::Message;
use prost::bytes::Bytes;
use sqlmoat_contract::parameter_batch;
use sqlmoat_contract::types::{Error, Statement};

use crate::casts;
use crate::fault::{Fault, Outcome};
use crate::link::{Link, packed, unpacked};
use crate::pool::say_farewell;
use crate::session::Session;

/// All that GizmoSQL says when it cannot tell a placeholder's type.
const UNTYPED: &str = "Unexpected error in RPC handling";

/// A statement prepared on the server, which is closed when this is dropped.
pub(crate) struct Prepared {
    link: Link,
    pub(crate) handle: Bytes,
    values: RecordBatch,
    pub(crate) result_schema: Option<Schema>,
}

impl Prepared {
    pub(crate) async fn new(session: &Session, statement: &Statement) -> Outcome<Self> {
        if !session.server.has_private_sessions() {
            return Self::as_written(&session.link, statement).await.map_err(explain);
        }
        let mut telling = None;
        for spelling in casts::spellings(statement)? {
            match Self::as_written(&session.link, &spelling).await {
                Err(Fault::Final(Error::Invalid(reason))) => {
                    telling = Some(reason).filter(|reason| reason != UNTYPED).or(telling)
                }
                outcome => return outcome.map_err(explain),
            }
        }
        let untyped = || "the server cannot tell a parameter's type; give it a cast, as in CAST(? AS DATE)".into();
        Err(Error::Invalid(telling.unwrap_or_else(untyped)).into())
    }

    async fn as_written(link: &Link, statement: &Statement) -> Outcome<Self> {
        let values = parameter_batch(&statement.params)?;
        let request = ActionCreatePreparedStatementRequest { query: statement.sql.clone(), transaction_id: None };
        let created: ActionCreatePreparedStatementResult =
            unpacked(link.action("CreatePreparedStatement", packed(&request)).await?)?;
        let handle = created.prepared_statement_handle;
        let result_schema = Schema::try_from(IpcMessage(created.dataset_schema)).ok();
        Ok(Self { link: link.clone(), handle, values, result_schema })
    }

    /// None if every value was written into the SQL.
    pub(crate) fn values(&self) -> Option<&RecordBatch> {
        Some(&self.values).filter(|values| values.num_columns() > 0)
    }

    /// Binds the values, and returns the command that runs the statement as a query.
    pub(crate) async fn bind(&mut self) -> Outcome<CommandPreparedStatementQuery> {
        let command = |handle: &Bytes| CommandPreparedStatementQuery { prepared_statement_handle: handle.clone() };
        let Some(values) = self.values() else { return Ok(command(&self.handle)) };
        let reply = self.link.put(&command(&self.handle), Some(values)).await.map_err(explain)?;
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
        let link = self.link.clone();
        let request = ActionClosePreparedStatementRequest { prepared_statement_handle: self.handle.clone() };
        say_farewell(async move { drop(link.action("ClosePreparedStatement", packed(&request)).await) });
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
        other => other,
    }
}
