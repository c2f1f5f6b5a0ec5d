//! Servers on loopback, which end when they are dropped.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::Value;

use super::{Scratch, wait};

pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A port on which nothing listens.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn listening(mut command: Command, port: u16) -> (Running, String) {
    let mut server = Running(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    wait::blocking_until(&format!("{command:?} listens"), || {
        assert!(server.0.try_wait().unwrap().is_none(), "{command:?} ended");
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    (server, format!("grpc://127.0.0.1:{port}"))
}

/// ROAPI, with `t.csv` as the table `t`.
pub fn roapi(scratch: &Scratch, port: u16) -> (Running, String) {
    let mut command = scratch.tool("roapi");
    command.args([
        "-a",
        "127.0.0.1:0",
        "-p",
        "127.0.0.1:0",
        "-t",
        "t=t.csv",
        "--addr-flight-sql",
        &format!("127.0.0.1:{port}"),
    ]);
    listening(command, port)
}

/// Sail, as a driver and its workers.
pub fn sail(scratch: &Scratch) -> (Running, String) {
    let mut command = scratch.tool("sail");
    let port = free_port();
    command.env("SAIL_MODE", "local-cluster").args([
        "flight",
        "server",
        "--ip",
        "127.0.0.1",
        "--port",
        &port.to_string(),
    ]);
    listening(command, port)
}

/// A script that answers each line of its input with a line of JSON.
pub struct Helper {
    process: Running,
    replies: BufReader<ChildStdout>,
}

impl Helper {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { replies: BufReader::new(child.stdout.take().unwrap()), process: Running(child) }
    }

    pub fn tell(&mut self, command: &str) -> Value {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{command}").unwrap();
        self.reply()
    }

    pub fn reply(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }
}

/// `tests/python/gizmosql_mock.py`.
pub struct GizmosqlMock {
    helper: Helper,
    pub ports: Value,
}

impl GizmosqlMock {
    pub fn start(scratch: &Scratch, init: &str, options: &[&str]) -> Self {
        let mut command = scratch.python_command("gizmosql_mock.py");
        command.args(["--init", init]).args(options).env("GRPC_VERBOSITY", "NONE");
        let mut helper = Helper::start(command);
        Self { ports: helper.reply(), helper }
    }

    /// A target that signs in as `agent`, over plaintext.
    pub fn target(&self) -> String {
        format!("gizmo=grpc://agent:hunter2@127.0.0.1:{}", self.ports["port"])
    }

    pub fn tell(&mut self, command: &str) -> Value {
        self.helper.tell(command)
    }

    /// What has reached it since it was last told anything, a line each.
    pub fn log(&mut self) -> String {
        serde_json::from_value::<Vec<String>>(self.tell("log")).unwrap().join("\n")
    }

    /// Waits until SQL with this in it has arrived, and has been running for a while without a pause.
    pub async fn wait_until_stuck_in(&mut self, part: &str) {
        let mut has_arrived = false;
        let mut busy_looks = 0;
        let is_stuck = async || {
            has_arrived |= self.log().lines().any(|sql| sql.contains(part) && !sql.contains("json_serialize_sql"));
            busy_looks = if has_arrived && self.tell("busy") == 1 { busy_looks + 1 } else { 0 };
            busy_looks == 12
        };
        wait::until(&format!("it runs {part}"), is_stuck).await;
    }

    pub async fn wait_until_running(&mut self, queries: u32) {
        wait::until(&format!("it runs {queries} queries"), async || self.tell("busy") == queries).await;
    }
}
