//! Messages as lines of standard input and output.
//!
//! rmcp's own transport leaves bad JSON unanswered, and does not say when a message is too long.

use std::io::{self, Read, Write};

use rmcp::ErrorData;
use rmcp::model::{CallToolRequest, ClientJsonRpcMessage, JsonRpcRequest, RequestId, ServerJsonRpcMessage};
use serde::Deserialize;

/// The longest message that is taken.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// As much of a bad message as an answer needs.
#[derive(Deserialize)]
struct Envelope {
    id: Option<RequestId>,
}

/// For a line that was read up to one byte past the limit.
pub fn is_oversized(line: &[u8]) -> bool {
    line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n")
}

/// A line that is no message is answered here.
pub fn parse(line: &[u8]) -> io::Result<Option<ClientJsonRpcMessage>> {
    // rmcp would copy the message for each kind of request that it tries before this one.
    if let Ok(JsonRpcRequest::<CallToolRequest> { id, request, .. }) = serde_json::from_slice(line) {
        return Ok(Some(ClientJsonRpcMessage::request(request.into(), id)));
    }
    let error = match serde_json::from_slice(line) {
        Ok(message) => return Ok(Some(message)),
        Err(_) if line.trim_ascii().is_empty() => return Ok(None),
        Err(error) if error.is_data() => ErrorData::invalid_request("This is not an MCP request", None),
        Err(error) => ErrorData::parse_error(format!("Bad JSON: {error}"), None),
    };
    reject(serde_json::from_slice(line), error).map(|()| None)
}

/// Some clients put the id last, so the whole line is scanned without being kept.
/// `read_line` gives no more than that many further bytes of it.
pub fn reject_oversized(start: &[u8], read_line: impl FnMut(usize) -> io::Result<Vec<u8>>) -> io::Result<()> {
    let mut rest = RestOfLine { read_line, ended: false };
    let envelope = serde_json::from_reader(io::BufReader::new(Read::chain(start, &mut rest)));
    io::copy(&mut rest, &mut io::sink())?;
    reject(
        envelope,
        ErrorData::invalid_request(format!("The message is longer than {} MiB", MAX_MESSAGE_BYTES >> 20), None),
    )
}

fn reject(envelope: serde_json::Result<Envelope>, error: ErrorData) -> io::Result<()> {
    match envelope {
        // A notification is never answered.
        Ok(Envelope { id: None }) => Ok(()),
        envelope => write(&ServerJsonRpcMessage::error(error, envelope.ok().and_then(|envelope| envelope.id))),
    }
}

/// Blocks while the client is not reading, so that unread replies cannot pile up.
pub fn write(message: &ServerJsonRpcMessage) -> io::Result<()> {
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
