//! Serves the guest over standard input and output. With one thread, it answers each request before it reads the next.

use std::io::{self, BufRead, Read};
use std::process::ExitCode;

use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use sqlmoat_contract::mcp::{Failure, ResourceEntry, ResourceText};
use sqlmoat_mcp::asking::{Called, Person};
use sqlmoat_mcp::{Exchange, Progress, Server, lines, message};

use self::sqlmoat::core::server;
use self::sqlmoat::standalone::control;

wit_bindgen::generate!({
    path: ["../../wit", "../wit"],
    world: "sqlmoat:standalone/stdio",
    generate_all,
    with: { "sqlmoat:core/mcp@0.1.0": sqlmoat_contract::mcp },
});

pub fn run() -> ExitCode {
    if let Err(code) = control::configure() {
        return code.into();
    }
    serve().map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        eprintln!("sqlmoat: {error}");
        ExitCode::FAILURE
    })
}

fn serve() -> Result<(), Box<dyn std::error::Error>> {
    tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
        match Server::new(Composed, server::get_offer())?.serve(Stdio(Exchange::default())).await {
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            service => Ok(service?.waiting().await.map(drop)?),
        }
    })
}

struct Composed;

impl sqlmoat_mcp::Guest for Composed {
    async fn call_tool(
        &self,
        name: String,
        arguments: String,
        _: Option<Progress>,
        _: Person,
    ) -> Result<Called, Failure> {
        control::begin_call();
        server::call_tool(&name, &arguments).map(Called::Done)
    }

    async fn list_resources(&self) -> Result<Vec<ResourceEntry>, Failure> {
        Ok(server::list_resources())
    }

    async fn read_resource(&self, uri: String) -> Result<ResourceText, Failure> {
        control::begin_call();
        server::read_resource(&uri)
    }

    async fn get_prompt(&self, name: String, arguments: String) -> Result<String, Failure> {
        server::get_prompt(&name, &arguments)
    }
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
