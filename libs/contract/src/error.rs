use arrow_schema::ArrowError;
use sqlmoat_sql::{Reason, Refusal};

use crate::types::Error;

/// The outcome of anything that an engine does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// The cause in words, for a person at the command line.
    pub fn reason(&self) -> &str {
        match self {
            Self::NotGranted(reason)
            | Self::Refused(reason)
            | Self::NotARead(reason)
            | Self::Blocked(reason)
            | Self::Invalid(reason)
            | Self::NotFound(reason)
            | Self::TooLarge(reason)
            | Self::Unavailable(reason) => reason,
            Self::Timeout => "the time limit passed",
            Self::Cancelled => "the call was cancelled",
        }
    }
}

// wit-bindgen writes these two itself.
#[cfg(feature = "wasmtime")]
impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.reason())
    }
}

#[cfg(feature = "wasmtime")]
impl std::error::Error for Error {}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { reason, message }: Refusal) -> Self {
        match reason {
            Reason::Invalid => Self::Invalid(message),
            Reason::Unsafe => Self::Refused(message),
            Reason::NotARead => Self::NotARead(message),
            Reason::Blocked => Self::Blocked(message),
            Reason::NotFound => Self::NotFound(message),
        }
    }
}
