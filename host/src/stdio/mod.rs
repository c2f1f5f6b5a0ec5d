//! MCP over standard input and output, a message a line.
//!
//! rmcp's own transport leaves bad JSON unanswered, and does not say when a message is too long.

mod input;

use std::io::{self, Read, Write};

use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// Messages read but not yet taken. Beyond this the client waits.
const BACKLOG: usize = 16;

type Input = BufReader<Box<dyn AsyncRead + Send + Unpin>>;

pub struct Stdio {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
}

/// As much of a bad message as an answer needs.
#[derive(Deserialize)]
struct Envelope {
    id: Option<RequestId>,
}

impl Stdio {
    /// Also returns a future that is ready when the input has ended.
    pub fn start() -> (Self, oneshot::Receiver<()>) {
        let (messages, incoming) = mpsc::channel(BACKLOG);
        let (ended, input_ended) = oneshot::channel();
        tokio::spawn(async move {
            if let Err(error) = read_messages(BufReader::new(input::open()), messages).await {
                eprintln!("sqlmoat: {error}");
            }
            let _ = ended.send(());
        });
        (Self { incoming }, input_ended)
    }
}

async fn read_messages(mut input: Input, messages: mpsc::Sender<ClientJsonRpcMessage>) -> io::Result<()> {
    loop {
        let line = read_line(&mut input, MAX_MESSAGE_BYTES + 1).await?;
        if line.is_empty() {
            return Ok(());
        } else if line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            input = tokio::task::spawn_blocking(move || reject_oversized(&line, input)).await??;
        } else if !line.trim_ascii().is_empty() {
            match serde_json::from_slice(&line) {
                // Sending fails only when the server is already ending.
                Ok(message) => drop(messages.send(message).await),
                Err(error) if error.is_data() => {
                    reject(
                        serde_json::from_slice(&line),
                        ErrorData::invalid_request("This is not an MCP request", None),
                    )?;
                }
                Err(error) => {
                    reject(serde_json::from_slice(&line), ErrorData::parse_error(format!("Bad JSON: {error}"), None))?
                }
            }
        }
    }
}

async fn read_line(input: &mut Input, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take(max_bytes as u64).read_until(b'\n', &mut line).await?;
    Ok(line)
}

/// Some clients put the id last, so the whole line is scanned without being kept.
fn reject_oversized(start: &[u8], input: Input) -> io::Result<Input> {
    let mut rest = RestOfLine { input, ended: false };
    let envelope = serde_json::from_reader(io::BufReader::new(Read::chain(start, &mut rest)));
    io::copy(&mut rest, &mut io::sink())?;
    let reason = format!("The message is longer than {} MiB", MAX_MESSAGE_BYTES >> 20);
    reject(envelope, ErrorData::invalid_request(reason, None))?;
    Ok(rest.input)
}

fn reject(envelope: serde_json::Result<Envelope>, error: ErrorData) -> io::Result<()> {
    match envelope {
        // A notification is never answered.
        Ok(Envelope { id: None }) => Ok(()),
        envelope => write_message(&ServerJsonRpcMessage::error(error, envelope.ok().and_then(|envelope| envelope.id))),
    }
}

/// Blocks while the client is not reading, so that unread replies cannot pile up.
fn write_message(message: &ServerJsonRpcMessage) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    io::stdout().lock().write_all(&line)
}

struct RestOfLine {
    input: Input,
    ended: bool,
}

impl Read for RestOfLine {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let part = Handle::current().block_on(read_line(&mut self.input, buffer.len()))?;
        self.ended = part.ends_with(b"\n");
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(write_message(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
