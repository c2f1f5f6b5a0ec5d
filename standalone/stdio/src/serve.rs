//! Serves the guest over standard input and output. With one thread, it answers each request before it reads the next.

use std::io::{self, BufRead, Read};
use std::process::ExitCode;

use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use sqlmoat_front::Composed;
use sqlmoat_front::control::{self, Form};
use sqlmoat_mcp::{Exchange, Server, lines, message};

pub fn run() -> ExitCode {
    if let Err(code) = control::configure(Form::Stdio) {
        return code.into();
    }
    serve().map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("sqlmoat: {error}");
        ExitCode::FAILURE
    })
}

fn serve() -> Result<(), Box<dyn std::error::Error>> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        match Server::new(Composed, sqlmoat_front::offer())?.serve(Stdio(Exchange::default())).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            service => Ok(service?.waiting().await.map(drop)?),
        }
    })
}

struct Stdio(Exchange);

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        std::future::ready(self.0.send(message))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if self.0.owes_answer() {
            return std::future::pending().await;
        }
        loop {
            if let Some(message) = self.0.next_message().ok()? {
                return Some(message);
            }
            self.0.accept(read_messages().ok()??).ok()?;
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read_messages() -> io::Result<Option<lines::Line>> {
    let read_line = |max_bytes: usize| {
        let mut line = Vec::new();
        io::stdin().lock().take(max_bytes as u64).read_until(b'\n', &mut line).map(|_| line)
    };
    loop {
        let line = read_line(message::MAX_BYTES + 1)?;
        if line.is_empty() {
            return Ok(None);
        } else if lines::is_oversized(&line) {
            lines::reject_oversized(&line, read_line)?;
        } else if lines::weigh(&line)?.is_some()
            && let Some(messages) = lines::parse(&line)?
        {
            return Ok(Some(messages));
        }
    }
}
