//! What went wrong, in words that tell the agent what to do next.

use arrow_schema::ArrowError;
use sqlmoat_sql::{Reason, Refusal};

use crate::render::{clip, one_line};
use crate::wit::diagnostics::{self, FailureKind};
use crate::wit::settings;
use crate::wit::types::Error;

/// Engines echo SQL and data in their messages, at any length.
const MAX_MESSAGE_BYTES: usize = 2000;

#[derive(Debug, PartialEq)]
pub struct Problem {
    pub kind: ProblemKind,
    pub message: String,
    /// The way forward, unless a better one is found.
    pub advice: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProblemKind {
    /// The SQL or its parameters are wrong.
    Invalid,
    Refused,
    Blocked,
    NotARead,
    NotFound,
    Unavailable,
    Other,
}

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Returns a [`Problem`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::problem::Problem::new(format!($($message)*)))
    };
}
pub(crate) use bail;

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { kind: ProblemKind::Other, message: message.into(), advice: None }
    }

    /// The same problem, with other words.
    pub fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        Self { message: reword(self.message), ..self }
    }

    pub fn advised(self, advice: Option<String>) -> Self {
        Self { advice: advice.or(self.advice), ..self }
    }

    /// Tells the host's audit log what kind of failure this is.
    pub fn report(&self) {
        diagnostics::failed(match self.kind {
            ProblemKind::Invalid => FailureKind::Invalid,
            ProblemKind::Refused => FailureKind::Refused,
            ProblemKind::Blocked => FailureKind::Blocked,
            ProblemKind::NotARead => FailureKind::NotARead,
            ProblemKind::NotFound => FailureKind::NotFound,
            ProblemKind::Unavailable => FailureKind::Unavailable,
            ProblemKind::Other => return,
        });
    }

    /// The message as the agent gets it: one line of bounded length.
    pub fn into_text(self) -> String {
        let most = MAX_MESSAGE_BYTES.min(settings::caps().max_result_bytes as usize);
        let text = match self.advice {
            Some(advice) => format!("{}. {advice}", self.message.trim_end().trim_end_matches(['.', '!'])),
            None => self.message,
        };
        clip(one_line(&text), most)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let advice = matches!(error, Error::NotFound(_)).then(|| "list_tables shows what there is.".into());
        let (kind, message) = match error {
            Error::NotGranted(reason) | Error::Refused(reason) => (ProblemKind::Refused, format!("Refused: {reason}.")),
            Error::Blocked(reason) => (ProblemKind::Blocked, format!("Refused: {reason}.")),
            Error::NotARead(reason) => (ProblemKind::NotARead, format!("Refused: {reason}.")),
            Error::Invalid(reason) => (ProblemKind::Invalid, format!("SQL error: {reason}")),
            Error::NotFound(reason) => (ProblemKind::NotFound, format!("Not found: {reason}.")),
            Error::TooLarge(reason) => {
                (ProblemKind::Other, format!("Too large: {reason}. Filter, or select fewer or shorter values."))
            }
            Error::Unavailable(reason) => (ProblemKind::Unavailable, format!("Unavailable: {reason}.")),
            Error::Timeout => {
                let seconds = f64::from(settings::caps().timeout_ms) / 1000.0;
                (
                    ProblemKind::Other,
                    format!("Timed out: the statement was stopped after {seconds} s. Filter it or simplify it."),
                )
            }
            Error::Cancelled => (ProblemKind::Other, "Cancelled.".into()),
        };
        Self { kind, message, advice }
    }
}

impl From<Refusal> for Problem {
    fn from(Refusal { reason, message }: Refusal) -> Self {
        Self::from(match reason {
            Reason::Invalid => Error::Invalid(message),
            Reason::Unsafe => Error::Refused(message),
            Reason::NotARead => Error::NotARead(message),
            Reason::Blocked => Error::Blocked(message),
            Reason::NotFound => Error::NotFound(message),
        })
    }
}

impl From<ArrowError> for Problem {
    fn from(error: ArrowError) -> Self {
        Self::new(format!("The result cannot be read: {error}"))
    }
}
