//! The server's errors. They keep its words, and get their kind from the SQLSTATE, which no locale changes.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use super::Body;

/// How much of a line is echoed on each side of an error's place.
const ECHOED_CHARS: usize = 60;

/// An `ErrorResponse`.
#[derive(Debug, Default)]
pub(crate) struct Failure {
    /// The SQLSTATE.
    pub(crate) code: String,
    pub(crate) message: String,
    /// Whether the server closes the connection after it.
    pub(crate) is_fatal: bool,
    /// In characters of the statement, from 1.
    position: Option<usize>,
    echo: String,
    /// The lines that follow the echo, as libpq writes them.
    details: String,
}

/// Why an exchange with the server ended early.
#[derive(Debug)]
pub(crate) enum Fault {
    Server(Box<Failure>),
    Other(Error),
}

/// The outcome of a part of an exchange.
pub(crate) type Step<T> = Result<T, Fault>;

impl Failure {
    pub(crate) fn read(mut body: Body<'_>) -> Result<Self> {
        let mut failure = Self::default();
        while let [field @ 1..=u8::MAX] = body.array()? {
            let text = body.text()?;
            match field {
                // `S` may be translated. `V` never is, but a pooler leaves it out.
                b'S' | b'V' => failure.is_fatal |= text == "FATAL" || text == "PANIC",
                b'C' => failure.code = text,
                b'M' => failure.message = text,
                b'P' => failure.position = text.parse().ok(),
                b'D' => failure.details += &format!("\nDETAIL:  {text}"),
                b'H' => failure.details += &format!("\nHINT:  {text}"),
                b'W' => failure.details += &format!("\nCONTEXT:  {text}"),
                _ => {}
            }
        }
        Ok(failure)
    }

    /// Echoes the error's line with a caret, as libpq does. The server was sent `skipped` characters before `sql`.
    pub(crate) fn locate(&mut self, sql: &str, skipped: usize) {
        let Some(place) = self.position.and_then(|position| position.checked_sub(skipped + 1)) else { return };
        let (before, after) = sql.split_at(sql.char_indices().nth(place).map_or(sql.len(), |(offset, _)| offset));
        let left = before.rsplit('\n').next().unwrap_or_default();
        let right = after.lines().next().unwrap_or_default();
        let left = match left.char_indices().nth_back(ECHOED_CHARS) {
            Some((offset, _)) => format!("...{}", &left[offset..]),
            None => left.to_owned(),
        };
        let right = match right.char_indices().nth(ECHOED_CHARS) {
            Some((offset, _)) => format!("{}...", &right[..offset]),
            None => right.to_owned(),
        };
        let lead = format!("LINE {}: {left}", before.matches('\n').count() + 1);
        self.echo = format!("\n{lead}{right}\n{}^", " ".repeat(lead.chars().count()));
    }
}

/// The codes are those of <https://www.postgresql.org/docs/current/errcodes-appendix.html>.
impl From<Failure> for Error {
    fn from(Failure { code, message, is_fatal, echo, details, .. }: Failure) -> Self {
        let kind = match (code.get(..2).unwrap_or_default(), code.as_str()) {
            _ if is_fatal => Error::Unavailable,
            // A write in a read-only transaction, or a missing privilege.
            (_, "25006" | "42501") => Error::Refused,
            // The server's resources, or one of its fixed limits.
            ("53" | "54", _) => Error::TooLarge,
            // A conflict with another transaction, an administrator's act, or the server's own trouble.
            ("40" | "57" | "58", _) | (_, "55P03") => Error::Unavailable,
            _ => Error::Invalid,
        };
        kind(format!("{message}{echo}{details}").trim_end_matches('.').into())
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Server(failure) => (*failure).into(),
            Fault::Other(error) => error,
        }
    }
}

pub(crate) fn unexpected() -> Error {
    Error::Unavailable("the server's answer does not follow PostgreSQL's protocol".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_stands_under_the_place() {
        let echo = |sql: &str, position, skipped| {
            let mut failure = Failure { position: Some(position), ..Failure::default() };
            failure.locate(sql, skipped);
            failure.echo
        };
        assert_eq!(echo("SELECT 'é'\r\nFORM é t\r\nx", 20, 0), "\nLINE 2: FORM é t\n               ^");
        assert_eq!(echo("SELECT (", 12, 3), "\nLINE 1: SELECT (\n                ^");
        assert_eq!(echo("SELECT", 2, 3), "");
        assert!(echo(&"é".repeat(9000), 4000, 0).len() < 400);
    }

    #[test]
    fn a_message_that_is_cut_short_is_an_error() {
        for bytes in [&b""[..], b"M", b"Mwords", b"Mwords\0"] {
            assert_eq!(Failure::read(Body(bytes)).unwrap_err(), unexpected());
        }
    }
}
