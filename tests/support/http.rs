//! The server over HTTP, on a port of its own choosing.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::Reply;
use super::servers::Running;

pub struct Http {
    pub process: Running,
    /// Such as `127.0.0.1:4321`.
    pub address: String,
    metrics: Option<String>,
    log: Arc<Mutex<String>>,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Http {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let mut before = String::new();
        let line = lines.by_ref().inspect(|line| before += line).find(|line| line.contains("\"listening\""));
        let listening: Value = serde_json::from_str(&line.expect(&before)).unwrap();
        let log = Arc::new(Mutex::new(String::new()));
        let kept = log.clone();
        std::thread::spawn(move || lines.for_each(|line| *kept.lock().unwrap() += &(line + "\n")));
        let address = listening["url"].as_str().unwrap().split('/').nth(2).unwrap().into();
        Self { process: Running(child), address, metrics: listening["metrics"].as_str().map(Into::into), log }
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    pub fn read_metrics(&self) -> String {
        Answer::read(send(self.metrics.as_ref().unwrap(), "GET /metrics", &[], "")).body
    }

    /// The whole log, once it has `part`.
    pub fn log_with(&self, part: &str) -> String {
        super::wait::blocking_until(&format!("the log has {part}"), || self.log.lock().unwrap().contains(part));
        self.log.lock().unwrap().clone()
    }

    /// `start` is the method and the path.
    pub fn request(&self, start: &str, headers: &[&str], body: &str) -> Answer {
        Answer::read(self.start_request(start, headers, body))
    }

    pub fn start_request(&self, start: &str, headers: &[&str], body: &str) -> TcpStream {
        send(&self.address, start, headers, body)
    }

    /// Sends a call without waiting for it.
    pub fn start_call(&self, token: &str, tool: &str, arguments: Value) -> TcpStream {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        send(&self.address, "POST /mcp", &[&format!("Authorization: Bearer {token}")], &message.to_string())
    }

    pub fn try_query(&self, token: &str, sql: &str) -> Answer {
        Answer::read(self.start_call(token, "run_query", json!({"sql": sql})))
    }

    pub fn call(&self, token: &str, tool: &str, arguments: Value) -> Reply {
        Answer::read(self.start_call(token, tool, arguments)).reply()
    }
}

pub fn send(address: &str, start: &str, headers: &[&str], body: &str) -> TcpStream {
    let defaults = [
        format!("Host: {address}"),
        "Content-Type: application/json".into(),
        format!("Content-Length: {}", body.len()),
    ];
    let is_given =
        |default: &&String| headers.iter().any(|header| header.split(':').next() == default.split(':').next());
    let lines: String = defaults
        .iter()
        .filter(|default| !is_given(default))
        .map(String::as_str)
        .chain(headers.iter().copied())
        .map(|line| format!("{line}\r\n"))
        .collect();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(format!("{start} HTTP/1.1\r\n{lines}Connection: close\r\n\r\n{body}").as_bytes()).unwrap();
    stream
}

impl Answer {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        let _ = stream.read_to_string(&mut text);
        let (head, body) = text.split_once("\r\n\r\n").expect("there is an answer");
        Self { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).expect(&self.body)
    }

    pub fn reply(self) -> Reply {
        let result = self.json()["result"].take();
        let texts = result["content"]
            .as_array()
            .expect(&self.body)
            .iter()
            .map(|block| block["text"].as_str().unwrap().trim_end());
        Reply {
            text: texts.collect::<Vec<_>>().join("\n+\n"),
            structured: result.get("structuredContent").cloned(),
            is_error: result["isError"] == true,
        }
    }
}
