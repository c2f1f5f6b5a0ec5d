//! The server behind bare pipes, for what a well-behaved client would never send.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Raw {
    pub child: Child,
    output: Option<BufReader<ChildStdout>>,
}

impl Raw {
    pub fn start(command: Command) -> Self {
        Self::start_with(command, json!({}))
    }

    pub fn start_with(mut command: Command, capabilities: Value) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut raw = Self { output: child.stdout.take().map(BufReader::new), child };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": {"name": "test", "version": "1"}});
        raw.send(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}));
        assert_eq!(raw.receive()["result"]["serverInfo"]["name"], "sqlmoat");
        raw
    }

    pub fn send(&mut self, line: impl std::fmt::Display) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Sends a query with the id last, as the TypeScript SDK does.
    pub fn send_query(&mut self, id: u32, sql: &str) {
        let params = json!({"name": "run_query", "arguments": {"sql": sql}});
        self.send(json!({"method": "tools/call", "params": params, "jsonrpc": "2.0", "id": id}));
    }

    /// Closes both pipes, as the end of the client's process does.
    pub fn hang_up(&mut self) {
        (self.child.stdin, self.output) = (None, None);
    }

    /// Fails on any output that is not a protocol message.
    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.as_mut().unwrap().read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
