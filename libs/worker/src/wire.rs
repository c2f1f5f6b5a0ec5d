//! What passes between the host and a worker.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sqlmoat_contract::Claims;
use sqlmoat_contract::Finish;
use sqlmoat_contract::types::{Depth, Error, Scope, Statement, TableName};

/// The most that either side will hold for one part of a frame.
const MAX_PART_BYTES: usize = 64 << 20;

/// The first frame, whose payload is the engine's own settings.
#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) memory_bytes: u64,
    pub(crate) scratch: Option<PathBuf>,
}

/// A request, with all that it is made for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Envelope<'a> {
    pub(crate) request: Cow<'a, Request>,
    pub(crate) scope: Cow<'a, Scope>,
    pub(crate) claims: Cow<'a, Claims>,
    /// The names of the attachments.
    pub(crate) names: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Shows that the worker is alive and not stale, before what cannot be sent twice.
    Ready,
    About,
    CurrentScope,
    CatalogStamp,
    Schemas,
    Tables,
    Describe(Vec<TableName>, Depth),
    Read(Statement, Option<u32>),
    Render(Statement, String, usize),
    Write {
        statement: Statement,
        finish: Finish,
        limit: u32,
    },
    Script {
        statements: Vec<Statement>,
        writes: Option<Finish>,
        limit: u32,
    },
    Operate(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// The payload is a batch, and more replies follow.
    Batch {
        notes: Vec<String>,
    },
    End,
    /// The payload is what the request asked for.
    Answer,
    Failed(Error),
    /// The engine did not start, and a new worker may do better.
    Broken(Error),
    /// The request had no effect, and needs a new worker.
    Stale,
}

/// Writes two lengths, a message, and a payload that is not copied.
pub(crate) fn write_frame(mut socket: impl Write, message: &impl Serialize, payload: &[u8]) -> io::Result<()> {
    let message = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let lengths = [message.len(), payload.len()].map(|length| (length as u64).to_le_bytes());
    socket.write_all(&[lengths.as_flattened(), &message].concat())?;
    socket.write_all(payload)
}

pub(crate) fn read_frame<T: DeserializeOwned>(mut socket: impl Read) -> io::Result<(T, Vec<u8>)> {
    let mut lengths = [[0; 8]; 2];
    socket.read_exact(lengths.as_flattened_mut())?;
    let [message, payload] = lengths.map(|length| {
        let length = usize::try_from(u64::from_le_bytes(length)).ok().filter(|length| *length <= MAX_PART_BYTES);
        let mut part = vec![0; length.ok_or(io::ErrorKind::FileTooLarge)?];
        socket.read_exact(&mut part).map(|()| part)
    });
    Ok((postcard::from_bytes(&message?).map_err(io::Error::other)?, payload?))
}
