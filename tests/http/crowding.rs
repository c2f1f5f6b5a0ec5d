//! Nobody takes the connections or the memory that others need.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::{Provider, TOKEN, with_token};
use crate::limits::padding;
use crate::support::http::{Answer, Http};
use crate::support::process::{peak_mib, wait_until_busy};
use crate::support::{ENDLESS, Scratch, assert_contains};

/// With this many files it has 32 places for strangers, and 96 for callers.
fn cramped(scratch: &Scratch) -> Http {
    let mut command = scratch.command(&["--transport", "http", "--port", "0", "--request-seconds", "600"]);
    command.args(["--timeout", "600", "--requests-per-second", "10000"]).env("SQLMOAT_BEARER_TOKEN", TOKEN);
    let limit = libc::rlimit { rlim_cur: 256, rlim_max: 256 };
    // SAFETY: the hook makes one system call.
    unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_NOFILE, &limit))) };
    Http::start(command)
}

/// Pings on a connection that stays open.
fn ping(mut stream: &TcpStream) -> String {
    let body = r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#;
    let head = format!("Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\nContent-Type: application/json");
    let request = format!("POST /mcp HTTP/1.1\r\n{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    let mut byte = [0];
    while !answer.ends_with("}}") && stream.read(&mut byte).unwrap_or(0) == 1 {
        answer.push(byte[0].into());
    }
    answer
}

#[test]
fn connections_with_no_token_push_out_only_each_other() {
    let server = cramped(&Scratch::new());
    let connect = || TcpStream::connect(&server.address).unwrap();
    let signed_in = connect();
    assert_contains(&ping(&signed_in), "200 OK");
    let starts = ["", "POST /mcp HTTP/1.1\r\nHost: loc", "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"];
    let mut crowd = Vec::new();
    for start in starts.iter().cycle().take(600) {
        crowd.push(connect());
        let _ = crowd.last().unwrap().write_all(start.as_bytes());
    }
    assert_eq!(server.request("GET /healthz", &[], "").status, 200);
    server.try_query(TOKEN, "SELECT 1").reply().ok();
    assert_contains(&ping(&signed_in), "200 OK");
    assert_eq!(crowd[0].read(&mut [0]).unwrap(), 0, "the oldest was closed");
}

#[tokio::test]
async fn idle_connections_make_way_and_one_at_work_does_not() {
    let server = cramped(&Scratch::new());
    let mut at_work = server.start_call(TOKEN, "run_query", json!({"sql": ENDLESS}));
    wait_until_busy(server.pid(), true).await;
    let mut idle = Vec::new();
    for _ in 0..300 {
        idle.push(TcpStream::connect(&server.address).unwrap());
        assert_contains(&ping(idle.last().unwrap()), "200 OK");
    }
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0, "the one that was idle longest was closed");
    at_work.set_nonblocking(true).unwrap();
    assert_eq!(at_work.read(&mut [0]).unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn a_message_of_too_many_values_is_refused_unparsed() {
    let server = with_token(&Scratch::new(), &[]);
    Answer::read(server.start_call(TOKEN, "run_query", json!({"sql": "SELECT 1"})));
    let before = peak_mib(server.pid());
    let refused = Answer::read(server.start_call(TOKEN, "run_query", json!({"params": padding(1_000_000)})));
    assert_eq!((refused.status, &refused.json()["id"]), (400, &json!(1)));
    assert_contains(&refused.body, "more than 200000 JSON values");
    assert!(peak_mib(server.pid()) < before + 50, "{before} MiB, then {}", peak_mib(server.pid()));
}

#[tokio::test]
async fn one_user_s_large_requests_leave_room_for_another_s() {
    let scratch = Scratch::new();
    let mut provider = Provider::start(&scratch);
    let server = provider.serve(&scratch, &["--timeout", "600", "--request-seconds", "600"]);
    let [greedy, other] =
        ["one", "two"].map(|sub| format!("Authorization: Bearer {}", provider.token(json!({"sub": sub}))));
    let padded = |sql: &str| {
        let params = json!({"name": "run_query", "arguments": {"sql": sql}, "_meta": {"pad": padding(99_000)}});
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string()
    };
    let request = padded(ENDLESS);
    let request = format!(
        "POST /mcp HTTP/1.1\r\nHost: localhost\r\n{greedy}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{request}",
        request.len()
    );
    let mut held = Vec::new();
    for _ in 0..40 {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        held.push(stream.try_clone().unwrap());
        // The server does not read a body for which it has no room.
        let request = request.clone();
        std::thread::spawn(move || stream.write_all(request.as_bytes()));
    }
    wait_until_busy(server.pid(), true).await;
    for _ in 0..3 {
        server.request("POST /mcp", &[&other], &padded("SELECT 1")).reply().ok();
    }
    assert!(peak_mib(server.pid()) < 512, "{} MiB", peak_mib(server.pid()));
}
