//! Messages as lines of standard input and output.
//!
//! rmcp's own transport leaves bad JSON unanswered, and does not say when a message is too long.

use std::io::{self, Read, Write};

use rmcp::ErrorData;
use rmcp::model::{CallToolRequest, ClientJsonRpcMessage, JsonRpcRequest, ServerJsonRpcMessage};
use serde::Serialize;

use crate::message::{self, MAX_BYTES};

/// What one line holds.
pub enum Line {
    /// A message.
    One(Box<ClientJsonRpcMessage>),
    /// An array of them.
    Batch {
        /// Those that are taken.
        messages: Vec<ClientJsonRpcMessage>,
        /// The answers to the others.
        rejections: Vec<ServerJsonRpcMessage>,
    },
}

impl Line {
    /// The messages that are taken.
    pub fn messages(&mut self) -> &mut [ClientJsonRpcMessage] {
        match self {
            Self::One(message) => std::slice::from_mut(message),
            Self::Batch { messages, .. } => messages,
        }
    }
}

/// For a line that was read up to one byte past the limit.
pub fn is_oversized(line: &[u8]) -> bool {
    line.len() > MAX_BYTES && !line.ends_with(b"\n")
}

/// The line's [`message::weight`]. One that is too heavy to parse is answered here.
pub fn weigh(line: &[u8]) -> io::Result<Option<usize>> {
    message::weight(line).map(Some).or_else(|error| reject(line, error))
}

/// A line that is no message is answered here.
pub fn parse(line: &[u8]) -> io::Result<Option<Line>> {
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    let parsed = if message::is_batch(line) {
        parse_batch(line)
    } else {
        parse_one(line).map(|message| Line::One(message.into()))
    };
    parsed.map(Some).or_else(|error| reject(line, error))
}

fn parse_one(text: &[u8]) -> Result<ClientJsonRpcMessage, ErrorData> {
    // rmcp would copy the message for each kind of request that it tries before this one.
    if let Ok(JsonRpcRequest::<CallToolRequest> { id, request, .. }) = serde_json::from_slice(text) {
        return Ok(ClientJsonRpcMessage::request(request.into(), id));
    }
    serde_json::from_slice(text).map_err(|error| {
        if error.is_data() { ErrorData::invalid_request(message::NO_REQUEST, None) } else { message::bad_json(error) }
    })
}

fn parse_batch(text: &[u8]) -> Result<Line, ErrorData> {
    let mut messages = Vec::new();
    let mut rejections = Vec::new();
    for part in message::split_batch(text)? {
        match part.map(|part| (part, parse_one(part.as_bytes()))) {
            Ok((_, Ok(message))) => messages.push(message),
            Ok((part, Err(error))) => rejections.extend(message::rejection(part.as_bytes(), error)),
            Err(rejection) => rejections.push(*rejection),
        }
    }
    Ok(Line::Batch { messages, rejections })
}

/// Some clients put the id last, so the whole line is scanned without being kept.
/// `read_line` gives no more than that many further bytes of it.
pub fn reject_oversized(start: &[u8], read_line: impl FnMut(usize) -> io::Result<Vec<u8>>) -> io::Result<()> {
    let mut rest = RestOfLine { read_line, ended: false };
    let envelope = serde_json::from_reader(io::BufReader::new(Read::chain(start, &mut rest)));
    io::copy(&mut rest, &mut io::sink())?;
    let error = ErrorData::invalid_request(format!("The message is longer than {} MiB", MAX_BYTES >> 20), None);
    message::answer(envelope, error).iter().try_for_each(write)
}

fn reject<T>(line: &[u8], error: ErrorData) -> io::Result<Option<T>> {
    message::rejection(line, error).iter().try_for_each(write).map(|()| None)
}

/// Blocks while the client is not reading, so that unread replies cannot pile up.
pub(crate) fn write(message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    io::stdout().lock().write_all(&line)
}

struct RestOfLine<ReadLine> {
    read_line: ReadLine,
    ended: bool,
}

impl<ReadLine: FnMut(usize) -> io::Result<Vec<u8>>> Read for RestOfLine<ReadLine> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let part = (self.read_line)(buffer.len())?;
        self.ended = part.ends_with(b"\n");
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}
