//! MCP over standard input and output, a message a line.

mod input;
mod renew;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use sqlmoat_mcp::{Exchange, lines, message};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::runtime::Handle;
use tokio::sync::{Notify, mpsc};

pub use self::renew::{StdioRenewer, tell_older_client};
use crate::front::Announcer;
use crate::init::Ending;
use crate::room::Room;

/// Lines read but not yet taken. Beyond this the client waits.
const BACKLOG: usize = 16;

/// After the end of input, how often to look whether anything still reads the output.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);

type Input = BufReader<Box<dyn AsyncRead + Send + Unpin>>;

pub struct Stdio {
    incoming: mpsc::Receiver<lines::Line>,
    exchange: Exchange,
    client_gone: Arc<Notify>,
    announcer: Announcer,
}

impl Stdio {
    /// Also returns what is notified when no answer can reach the client any more.
    pub fn start(announcer: Announcer) -> (Self, Arc<Notify>) {
        let (lines, incoming) = mpsc::channel(BACKLOG);
        let client_gone = Arc::new(Notify::new());
        let gone = client_gone.clone();
        tokio::spawn(async move {
            if let Err(error) = read_lines(BufReader::new(input::open()), lines).await {
                eprintln!("sqlmoat: {error}");
            }
            while has_reader() {
                tokio::time::sleep(LOOK_INTERVAL).await;
            }
            gone.notify_one();
        });
        (Self { incoming, exchange: Exchange::default(), client_gone: client_gone.clone(), announcer }, client_gone)
    }

    fn note_failure<T>(&self, written: io::Result<T>) -> io::Result<T> {
        written.inspect_err(|_| self.client_gone.notify_one())
    }
}

impl Ending for Stdio {
    /// rmcp would give running calls only a few seconds. It asks again after each message that it sends.
    async fn end(&mut self) {
        self.announcer.close();
        if self.exchange.owes_answer() {
            std::future::pending().await
        }
    }
}

/// A pipe or a socket says when its other end is closed.
#[cfg(unix)]
fn has_reader() -> bool {
    let mut output = libc::pollfd { fd: libc::STDOUT_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one live `pollfd`.
    unsafe { libc::poll(&mut output, 1, 0) };
    output.revents & (libc::POLLERR | libc::POLLHUP) == 0
}

/// Here only a write that fails tells.
#[cfg(not(unix))]
fn has_reader() -> bool {
    true
}

async fn read_lines(mut input: Input, taken: mpsc::Sender<lines::Line>) -> io::Result<()> {
    let room = Room::of_server();
    loop {
        let text = read_line(&mut input, message::MAX_BYTES + 1).await?;
        if text.is_empty() {
            return Ok(());
        } else if lines::is_oversized(&text) {
            let reject = move || {
                lines::reject_oversized(&text, |most| Handle::current().block_on(read_line(&mut input, most)))
                    .map(|()| input)
            };
            input = tokio::task::spawn_blocking(reject).await??;
        } else if let Some(weight) = lines::weigh(&text)? {
            let reserved = Arc::new(room.reserve(weight).await);
            let Some(mut line) = lines::parse(&text)? else { continue };
            for message in line.messages() {
                if let JsonRpcMessage::Request(request) = message {
                    request.request.extensions_mut().insert(reserved.clone());
                }
            }
            // Sending fails only when the server is already ending.
            let _ = taken.send(line).await;
        }
    }
}

async fn read_line(input: &mut Input, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    input.take(max_bytes as u64).read_until(b'\n', &mut line).await?;
    Ok(line)
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let written = self.exchange.send(message);
        std::future::ready(self.note_failure(written))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let next = self.exchange.next_message();
            if let Some(message) = self.note_failure(next).ok()? {
                return Some(message);
            }
            let Some(line) = self.incoming.recv().await else {
                let unanswered = self.exchange.give_up_one();
                if unanswered.is_none() {
                    self.end().await;
                }
                return unanswered;
            };
            let accepted = self.exchange.accept(line);
            self.note_failure(accepted).ok()?;
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
