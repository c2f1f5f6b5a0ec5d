//! The server's errors, and which kind of error each is to the agent.
//!
//! The numbers are in the MySQL Error Message Reference and MariaDB's list of error codes.

use sqlmoat_contract::types::Error;

pub(crate) const ACCESS_DENIED: u16 = 1045;
pub(crate) const UNKNOWN_COLUMN: u16 = 1054;
pub(crate) const UNKNOWN_STATEMENT_ID: u16 = 1243;
pub(crate) const CANNOT_BE_PREPARED: u16 = 1295;
pub(crate) const CANNOT_EXPLAIN_VIEW: u16 = 1345;

/// An error packet. The connection can go on after one.
pub(crate) struct Fault {
    pub(crate) number: u16,
    pub(crate) message: String,
}

/// What the server answered. Around it, the usual `Result` says whether the connection held.
pub(crate) type Answer<T> = Result<T, Fault>;

impl Fault {
    /// None if the packet is no error.
    pub(crate) fn parse(packet: &[u8]) -> Option<Self> {
        let [0xff, low, high, rest @ ..] = packet else { return None };
        let message = match rest {
            [b'#', _, _, _, _, _, after_sql_state @ ..] => after_sql_state,
            _ => rest,
        };
        Some(Self { number: u16::from_le_bytes([*low, *high]), message: String::from_utf8_lossy(message).into() })
    }

    pub(crate) fn words(&self) -> String {
        format!("{} (error {})", self.message, self.number)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault.number {
            // A write in a read-only session.
            1792 => Self::Refused(fault.words()),
            // Out of memory, out of sort memory, a full temporary table, or a packet that is too large.
            1037 | 1038 | 1041 | 1114 | 1153 => Self::TooLarge(fault.words()),
            // Too many connections, a shutdown, a connection that was killed, or one that was idle too long.
            1040 | 1053 | 1203 | 1226 | 1927 | 3169 | 4031 => Self::Unavailable(fault.words()),
            _ => Self::Invalid(fault.words()),
        }
    }
}

/// For bytes that the protocol does not allow.
pub(crate) fn garbled() -> Error {
    Error::Unavailable("the server's reply is not in MySQL's protocol; check the host and the port".into())
}
