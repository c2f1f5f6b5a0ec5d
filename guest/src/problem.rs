//! What went wrong, in words that tell the agent what to do next.

use arrow_schema::ArrowError;

use crate::render::{clip, one_line};
use crate::wit::settings;
use crate::wit::types::Error;

/// Engines echo SQL and data in their messages, at any length.
const MAX_MESSAGE_BYTES: usize = 2000;

#[derive(Debug, PartialEq)]
pub struct Problem(pub String);

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Returns a [`Problem`] with a formatted message.
macro_rules! bail {
    ($($message:tt)*) => {
        return Err($crate::problem::Problem(format!($($message)*)))
    };
}
pub(crate) use bail;

impl Problem {
    /// The message as the agent gets it: one line of bounded length.
    pub fn into_text(self) -> String {
        let most = MAX_MESSAGE_BYTES.min(settings::caps().max_result_bytes as usize);
        clip(one_line(&self.0), most)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::NotGranted(reason) | Error::Refused(reason) => format!("Refused: {reason}."),
            Error::Invalid(reason) => format!("SQL error: {reason}"),
            Error::NotFound(reason) => format!("Not found: {reason}. list_tables shows what there is."),
            Error::TooLarge(reason) => format!("Too large: {reason}. Filter, or select fewer or shorter values."),
            Error::Unavailable(reason) => format!("Unavailable: {reason}."),
            Error::Timeout => format!(
                "Timed out: the statement was stopped after {} s. Filter it or simplify it.",
                f64::from(settings::caps().timeout_ms) / 1000.0
            ),
            Error::Cancelled => "Cancelled.".into(),
        })
    }
}

impl From<ArrowError> for Problem {
    fn from(error: ArrowError) -> Self {
        Self(format!("The result cannot be read: {error}"))
    }
}
