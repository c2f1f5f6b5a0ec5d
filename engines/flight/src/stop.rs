//! Stops what a server is running for us.

use std::time::Duration;

use arrow_flight::sql::{ActionCancelQueryRequest, CommandStatementQuery};
use arrow_flight::{CancelFlightInfoRequest, FlightDescriptor, FlightInfo};
use prost::Message;
use tokio::task::AbortHandle;
use tokio::time::{sleep, timeout};

use crate::fault::Outcome;
use crate::link::{Link, packed};

const CANCEL_INTERVAL: Duration = Duration::from_millis(25);

pub(crate) async fn cancel(link: &Link, info: FlightInfo) {
    let older = ActionCancelQueryRequest { info: info.encode_to_vec().into() };
    if link.action("CancelFlightInfo", CancelFlightInfoRequest::new(info).encode_to_vec()).await.is_err() {
        let _ = link.action("CancelQuery", packed(&older)).await;
    }
}

/// Returns once a GizmoSQL session runs nothing, and no cancel is on its way.
///
/// There a cancel stops the session's statement, whichever valid FlightInfo it names. But one that comes just before
/// the statement starts is lost, and one that comes once rows stream is refused, unless another statement is waiting.
pub(crate) async fn halt(link: &Link, write: Option<AbortHandle>) -> Outcome<()> {
    let probe = CommandStatementQuery { query: "SELECT 1".into(), transaction_id: None };
    let any_info = FlightInfo::new().with_descriptor(FlightDescriptor::new_cmd(packed(&probe)));
    let request = CancelFlightInfoRequest::new(any_info).encode_to_vec();
    let interrupt = async || drop(link.action("CancelFlightInfo", request.clone()).await);
    while write.as_ref().is_some_and(|write| !write.is_finished()) {
        interrupt().await;
        sleep(CANCEL_INTERVAL).await;
    }
    // This waits behind whatever the session is running.
    let mut waiting = std::pin::pin!(link.flight_info(&probe));
    loop {
        match timeout(CANCEL_INTERVAL, &mut waiting).await {
            Ok(outcome) => return crate::fault::optional(outcome).map(drop),
            Err(_) => interrupt().await,
        }
    }
}
