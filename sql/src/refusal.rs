//! Why a statement is not sent.

/// A reason, and a sentence for the agent with no full stop.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// What sort of refusal this is.
    pub reason: Reason,
    /// The cause and the way forward.
    pub message: String,
}

/// The sorts of refusal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reason {
    /// The SQL or its parameters are wrong.
    Invalid,
    /// It cannot be shown to be safe.
    Unsafe,
    /// It would change something, and came as a read.
    NotARead,
    /// It names what the policy withholds.
    Blocked,
    /// It names a table that is not there.
    NotFound,
}

/// The outcome of a check.
pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Returns a [`Refusal`], as in `refuse!(Unsafe, "{name} may read files")`.
#[macro_export]
macro_rules! refuse {
    ($reason:ident, $($message:tt)*) => {
        return Err(From::from($crate::Refusal { reason: $crate::Reason::$reason, message: format!($($message)*) }))
    };
}
