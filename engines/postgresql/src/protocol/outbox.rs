//! Messages that are gathered, to be sent in one write.
//!
//! Only the unnamed statement and portal are used, so a pooler has nothing to track.

use std::borrow::Cow;

use bytes::BytesMut;
use postgres_protocol::IsNull;
use postgres_protocol::message::frontend;
use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

/// A parameter's value.
pub(crate) enum Bound<'a> {
    Null,
    Text(Cow<'a, str>),
    /// In the binary format of the type that is declared for it.
    Binary(Cow<'a, [u8]>),
}

#[derive(Default)]
pub(crate) struct Outbox {
    pub(crate) bytes: BytesMut,
    /// How many `ReadyForQuery` messages these will bring.
    pub(super) endings: usize,
}

impl Outbox {
    /// The server refuses a text that holds several statements.
    pub(crate) fn parse(&mut self, sql: &str, types: &[u32]) -> Result<()> {
        frontend::parse("", sql, types.iter().copied(), &mut self.bytes).map_err(|_| unsendable())
    }

    pub(crate) fn describe(&mut self) -> Result<()> {
        frontend::describe(b'S', "", &mut self.bytes).map_err(|_| unsendable())
    }

    /// Runs what was parsed last, for at most `limit` rows of text.
    pub(crate) fn execute(&mut self, values: &[Bound<'_>], limit: Option<u32>) -> Result<()> {
        let formats = values.iter().map(|value| i16::from(matches!(value, Bound::Binary(_))));
        let write = |value: &Bound<'_>, out: &mut BytesMut| {
            match value {
                Bound::Null => return Ok(IsNull::Yes),
                Bound::Text(text) => out.extend_from_slice(text.as_bytes()),
                Bound::Binary(bytes) => out.extend_from_slice(bytes),
            }
            Ok(IsNull::No)
        };
        frontend::bind("", "", formats, values, write, None, &mut self.bytes).map_err(|_| unsendable())?;
        // To the server, 0 is no limit.
        let limit = limit.map_or(0, |limit| limit.clamp(1, i32::MAX as u32) as i32);
        frontend::execute("", limit, &mut self.bytes).map_err(|_| unsendable())
    }

    /// Parses and runs a statement of our own.
    pub(crate) fn run(&mut self, sql: &str, texts: &[&str]) -> Result<()> {
        self.parse(sql, &[])?;
        self.execute(&texts.iter().map(|text| Bound::Text((*text).into())).collect::<Vec<_>>(), None)
    }

    /// Has the server answer. After an error it skips all that comes before this.
    pub(crate) fn sync(&mut self) {
        frontend::sync(&mut self.bytes);
        self.endings += 1;
    }

    /// Fixed statements of our own, which run whether or not earlier ones failed.
    pub(crate) fn script(&mut self, sql: &'static str) {
        frontend::query(sql, &mut self.bytes).expect("it is short and holds no NUL");
        self.endings += 1;
    }
}

fn unsendable() -> Error {
    Error::TooLarge("the statement has more parameters than PostgreSQL takes".into())
}
