//! The HTTP transport, with a real OpenID provider and the official clients.

mod approval;
mod callers;
mod clients;
mod crowding;
mod exports;
mod isolation;
mod oauth;
mod profiles;
mod transport;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::http::Http;
use crate::support::servers::{Helper, free_port};

const TOKEN: &str = "correct-horse";

fn with_token(scratch: &Scratch, arguments: &[&str]) -> Http {
    let mut command = scratch.command(&["--transport", "http", "--port", "0"]);
    command.args(arguments).env("SQLMOAT_BEARER_TOKEN", TOKEN);
    Http::start(command)
}

/// `tests/node/provider.ts`, and the address of the one server that its tokens are for.
struct Provider {
    helper: Helper,
    issuer: String,
    port: String,
    audience: String,
}

impl Provider {
    fn start(scratch: &Scratch) -> Self {
        Self::start_as(scratch.node("provider.ts"))
    }

    /// As Entra ID does, it sends the browser back without its own name.
    fn nameless(scratch: &Scratch) -> Self {
        let mut command = scratch.node("provider.ts");
        command.arg("--no-iss");
        Self::start_as(command)
    }

    fn start_as(command: Command) -> Self {
        let mut helper = Helper::start(command);
        let port = free_port().to_string();
        Self {
            issuer: helper.reply().as_str().unwrap().into(),
            helper,
            audience: format!("http://127.0.0.1:{port}/mcp"),
            port,
        }
    }

    fn command(&self, scratch: &Scratch, arguments: &[&str]) -> Command {
        let mut command =
            scratch.command(&["--transport", "http", "--port", &self.port, "--public-url", &self.audience]);
        command.args(["--oauth-issuer", &self.issuer, "--oauth-allow-insecure"]).args(arguments);
        command
    }

    fn serve(&self, scratch: &Scratch, arguments: &[&str]) -> Http {
        Http::start(self.command(scratch, arguments))
    }

    /// A null takes a claim out.
    fn token(&mut self, claims: Value) -> String {
        self.signed(claims, json!({}))
    }

    fn signed(&mut self, claims: Value, mut how: Value) -> String {
        how["mint"] = json!({"aud": self.audience, "sub": "one"});
        for (name, value) in claims.as_object().unwrap().iter() {
            how["mint"][name] = value.clone();
        }
        self.helper.tell(&how.to_string()).as_str().unwrap().into()
    }
}
