//! A message's text, before rmcp has it: the limits on it, and JSON-RPC's batches.
//!
//! Parsed, a short value takes a hundred times the memory of its text. So values are counted before any is built.

use rmcp::ErrorData;
use rmcp::model::{RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde_json::value::RawValue;

/// The longest message that is taken.
pub const MAX_BYTES: usize = 4 << 20;

/// Room for as many parameters as an engine takes, each with its type.
const MAX_VALUES: usize = 200_000;

/// No more than a caller may have running and waiting.
const MAX_BATCH: usize = 64;

/// While its call lasts, a message is held as it came, as a tree, and as the guest's arguments.
const COPIES: usize = 3;
const BYTES_OF_VALUE: usize = 256;

/// As much of a bad message as an answer needs.
#[derive(Deserialize)]
pub(crate) struct Envelope {
    id: Option<RequestId>,
}

/// About how much memory this text takes while it is being answered.
pub fn weight(text: &[u8]) -> Result<usize, ErrorData> {
    match count_values(text) {
        values if values > MAX_VALUES => {
            Err(ErrorData::invalid_request(format!("The message holds more than {MAX_VALUES} JSON values"), None))
        }
        values => Ok(COPIES * text.len() + BYTES_OF_VALUE * values),
    }
}

/// The most that [`weight`] can be for a text of this length.
pub fn greatest_weight(bytes: usize) -> usize {
    COPIES * bytes + BYTES_OF_VALUE * bytes.min(MAX_VALUES)
}

/// Each value in an array or an object follows a bracket or a comma.
fn count_values(text: &[u8]) -> usize {
    let mut values = 0;
    let mut in_string = false;
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b'[' | b'{' | b',' if !in_string => values += 1,
            _ => {}
        }
    }
    values
}

/// Whether the text is an array of messages, which revision 2025-03-26 has.
pub fn is_batch(text: &[u8]) -> bool {
    text.trim_ascii_start().starts_with(b"[")
}

/// Each message of a batch, or else the answer to one that cannot be in a batch.
pub fn split_batch(text: &[u8]) -> Result<Vec<Result<&str, Box<ServerJsonRpcMessage>>>, ErrorData> {
    let parts: Vec<&RawValue> = serde_json::from_slice(text).map_err(bad_json)?;
    if !(1..=MAX_BATCH).contains(&parts.len()) {
        return Err(ErrorData::invalid_request(format!("A batch holds 1 to {MAX_BATCH} messages"), None));
    }
    Ok(parts.into_iter().map(|part| member(part.get())).collect())
}

fn member(text: &str) -> Result<&str, Box<ServerJsonRpcMessage>> {
    #[derive(Deserialize)]
    struct Head {
        id: Option<RequestId>,
        method: Option<String>,
    }
    let refuse = |id, reason: &'static str| {
        Err(ServerJsonRpcMessage::error(ErrorData::invalid_request(reason, None), id).into())
    };
    match serde_json::from_str(text).ok().filter(|_| text.starts_with('{')) {
        Some(Head { id, method: Some(method) }) if method == "initialize" => {
            refuse(id, "initialize cannot be part of a batch")
        }
        Some(_) => Ok(text),
        None => refuse(None, NO_REQUEST),
    }
}

pub(crate) const NO_REQUEST: &str = "This is not an MCP request";

pub(crate) fn bad_json(error: serde_json::Error) -> ErrorData {
    ErrorData::parse_error(format!("Bad JSON: {error}"), None)
}

/// The answer to a message that is not taken. None for a notification, which is never answered.
pub fn rejection(text: &[u8], error: ErrorData) -> Option<ServerJsonRpcMessage> {
    if is_batch(text) {
        Some(ServerJsonRpcMessage::error(error, None))
    } else {
        answer(serde_json::from_slice(text), error)
    }
}

pub(crate) fn answer(envelope: serde_json::Result<Envelope>, error: ErrorData) -> Option<ServerJsonRpcMessage> {
    match envelope {
        Ok(Envelope { id: None }) => None,
        envelope => Some(ServerJsonRpcMessage::error(error, envelope.ok().and_then(|envelope| envelope.id))),
    }
}
