//! MCP over standard input and output, a message a line.
//!
//! rmcp's own transport leaves bad JSON unanswered, and does not say when a message is too long.

use std::io::{self, BufRead, Read, Write};

use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};

const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// Messages read but not yet taken. Beyond this the client waits.
const BACKLOG: usize = 16;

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
    pub fn start() -> io::Result<(Self, oneshot::Receiver<()>)> {
        let (messages, incoming) = mpsc::channel(BACKLOG);
        let (ended, input_ended) = oneshot::channel();
        // A plain thread serves pipes, sockets, files and terminals alike.
        std::thread::Builder::new().name("stdin".into()).spawn(move || {
            if let Err(error) = read_messages(&mut io::stdin().lock(), &messages) {
                eprintln!("sqlmoat: {error}");
            }
            let _ = ended.send(());
        })?;
        Ok((Self { incoming }, input_ended))
    }
}

fn read_messages(input: &mut impl BufRead, messages: &mpsc::Sender<ClientJsonRpcMessage>) -> io::Result<()> {
    loop {
        let mut line = Vec::new();
        if input.take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        if line.len() > MAX_MESSAGE_BYTES && !line.ends_with(b"\n") {
            // Some clients put the id last, so the whole line is scanned without being kept.
            let mut rest = RestOfLine { input, ended: false };
            let envelope = serde_json::from_reader::<_, Envelope>(io::BufReader::new(line.as_slice().chain(&mut rest)));
            io::copy(&mut rest, &mut io::sink())?;
            let reason = format!("The message is longer than {} MiB", MAX_MESSAGE_BYTES >> 20);
            reject(envelope, ErrorData::invalid_request(reason, None))?;
        } else if !line.trim_ascii().is_empty() {
            match serde_json::from_slice(&line) {
                // Sending fails only when the server is already ending.
                Ok(message) => drop(messages.blocking_send(message)),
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

struct RestOfLine<'a, R> {
    input: &'a mut R,
    ended: bool,
}

impl<R: BufRead> Read for RestOfLine<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        let mut part = Vec::new();
        let length = self.input.take(buffer.len() as u64).read_until(b'\n', &mut part)?;
        self.ended = part.ends_with(b"\n");
        buffer[..length].copy_from_slice(&part);
        Ok(length)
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
