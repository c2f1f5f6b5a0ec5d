//! What a server's errors mean.

use arrow_flight::error::FlightError;
use arrow_schema::ArrowError;
use sqlmoat_contract::types::Error;
use sqlmoat_sql::Refusal;
use tonic::{Code, Status};

pub(crate) enum Fault {
    /// The session or the connection is gone. A read can be tried on a new one.
    Lost(String, By),
    /// The server does not have this call.
    Unsupported(String),
    Final(Error),
}

/// Who reports a loss.
#[derive(PartialEq)]
pub(crate) enum By {
    Server,
    Transport,
}

pub(crate) type Outcome<T> = Result<T, Fault>;

/// GizmoSQL starts its messages with these. They can go on to echo the SQL, so only the start counts.
const LOST_SESSION: [&str; 4] = [
    "Invalid Authorization Header",
    "Token verification failed with error",
    "Your session has been killed",
    "Prepared statement not found",
];

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        let message = status.message();
        let is_transport = std::error::Error::source(&status).is_some();
        match status.code() {
            Code::OutOfRange if message.contains("message length too large") => {
                Error::TooLarge("the server sent a batch of more than 128 MiB".into()).into()
            }
            _ if is_transport => Self::Lost(with_causes(&status), By::Transport),
            Code::Unauthenticated | Code::Unavailable => Self::Lost(message.into(), By::Server),
            _ if LOST_SESSION.iter().any(|start| message.starts_with(start)) => Self::Lost(message.into(), By::Server),
            Code::Unimplemented => Self::Unsupported(message.into()),
            Code::PermissionDenied => Error::Refused(format!("the server says: {message}")).into(),
            Code::DeadlineExceeded => Error::Timeout.into(),
            _ if message.starts_with("Query execution timed out after") => Error::Timeout.into(),
            code if message.is_empty() => {
                Error::Invalid(format!("the server failed, and gave no reason ({code:?})")).into()
            }
            _ => Error::Invalid(without_echo(message).into()).into(),
        }
    }
}

/// The agent knows its own SQL, and a long echo would push the reason out of the reply.
fn without_echo(message: &str) -> &str {
    let reason = message.strip_prefix("Can't prepare statement: '").and_then(|rest| rest.split_once("' - Error: "));
    reason.map_or(message, |(_, reason)| reason)
}

/// The innermost cause is the one that says "connection refused" or "unknown issuer".
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().map(ToString::to_string).unwrap_or_default()
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::Final(refusal.into())
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Self {
        Self::Final(error.into())
    }
}

impl From<FlightError> for Fault {
    fn from(error: FlightError) -> Self {
        match error {
            FlightError::Tonic(status) => (*status).into(),
            other => Error::Invalid(format!("the server's answer cannot be read: {other}")).into(),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Lost(reason, _) => Self::Unavailable(format!("the connection to the server was lost ({reason})")),
            Fault::Unsupported(reason) => Self::Invalid(format!("the server does not support this: {reason}")),
            Fault::Final(error) => error,
        }
    }
}

/// Makes a call that a server need not have optional. A lost session or a stop is still an error.
pub(crate) fn optional<T>(outcome: Outcome<T>) -> Outcome<Option<T>> {
    match outcome {
        Err(Fault::Unsupported(_) | Fault::Final(Error::Invalid(_) | Error::Refused(_))) => Ok(None),
        outcome => outcome.map(Some),
    }
}
