//! MCP over standard input and output, a message a line.

mod input;

use std::io;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use sqlmoat_mcp::lines;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

/// Messages read but not yet taken. Beyond this the client waits.
const BACKLOG: usize = 16;

type Input = BufReader<Box<dyn AsyncRead + Send + Unpin>>;

pub struct Stdio {
    incoming: mpsc::Receiver<ClientJsonRpcMessage>,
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
        let line = read_line(&mut input, lines::MAX_MESSAGE_BYTES + 1).await?;
        if line.is_empty() {
            return Ok(());
        } else if lines::is_oversized(&line) {
            let reject = move || {
                lines::reject_oversized(&line, |most| Handle::current().block_on(read_line(&mut input, most)))
                    .map(|()| input)
            };
            input = tokio::task::spawn_blocking(reject).await??;
        } else if let Some(message) = lines::parse(&line)? {
            // Sending fails only when the server is already ending.
            let _ = messages.send(message).await;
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
        std::future::ready(lines::write(&message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.incoming.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
