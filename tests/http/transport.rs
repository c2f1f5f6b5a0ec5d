use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;
use sqlmoat_web::{Trust, agent};

use super::{TOKEN, with_token};
use crate::protocol::{assert_answers_mixed_batch, mixed_batch};
use crate::support::http::Answer;
use crate::support::process::{signal, wait_until_busy};
use crate::support::{ENDLESS, Scratch, assert_contains};

const PING: &str = r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#;
const BEARER: &str = "Authorization: Bearer correct-horse";

#[test]
fn it_does_not_start_without_a_sign_in() {
    let scratch = Scratch::new();
    scratch
        .write("token", "a\n")
        .write("empty", "\n")
        .write("s.toml", "bearer_token = 'hunter2'")
        .write("data/out/.keep", "");
    let oauth = "--oauth-issuer https://id.example.com --public-url https://sql.example.com/mcp";
    for (arguments, fault) in [
        ("", "needs a sign-in"),
        ("--no-auth --host 0.0.0.0", "for a loopback address alone"),
        ("--no-auth --allowed-origins *", "any web page"),
        ("--no-auth --bearer-token-file token", "only one of"),
        ("--bearer-token-file empty", "printable ASCII"),
        ("--bearer-token hunter2", "not given as a flag"),
        ("--config s.toml", "a secret is not written here"),
        ("--no-auth --oauth-authorized-emails a@example.com", "needs an OAuth issuer"),
        ("--no-auth --tls-cert token", "go together"),
        ("--oauth-issuer https://id.example.com", "--public-url: is needed"),
        (&oauth.replace("https://id", "http://id"), "unless --oauth-allow-insecure"),
        (&format!("{oauth} data --export-dir data/out"), "one another's exports"),
    ] {
        let refused =
            scratch.run(&format!("check --transport http {arguments}").split_whitespace().collect::<Vec<_>>());
        assert_eq!(refused.code, Some(2), "{arguments}");
        assert_contains(&refused.stderr, fault);
        assert!(!refused.stderr.contains("hunter2"));
    }
}

#[test]
fn a_request_needs_the_token_a_listed_host_and_a_listed_origin() {
    let server = with_token(&Scratch::new(), &["--allowed-hosts", "sql.test", "--allowed-origins", "https://app.test"]);
    for (headers, status) in [
        (&[BEARER][..], 200),
        (&["authorization: bearer correct-horse", "Host: SQL.test:443", "Origin: https://app.test"], 200),
        (&[], 401),
        (&["Authorization: Bearer correct-hors"], 401),
        (&["Authorization: correct-horse"], 401),
        (&[BEARER, "Authorization: Bearer other"], 401),
        (&[BEARER, "Host: other.test"], 403),
        (&[BEARER, "Host: other.test", "Origin: http://other.test"], 403),
        (&[BEARER, "Origin: https://app.test.other.test"], 403),
        (&[BEARER, "Origin: http://localhost:1"], 403),
        (&[BEARER, "Origin: null"], 403),
        (&[BEARER, "Content-Type: text/plain"], 415),
    ] {
        assert_eq!(server.request("POST /mcp", headers, PING).status, status, "{headers:?}");
    }
    assert_contains(
        &server.request("OPTIONS /mcp", &["Origin: https://app.test"], "").head,
        "access-control-allow-origin: https://app.test",
    );
    assert_contains(&server.request("GET /healthz", &["Host: 10.0.0.1"], "").body, "ok sqlmoat");
    assert_eq!(
        [server.request("GET /mcp", &[BEARER], "").status, server.request("GET /metrics", &[BEARER], "").status],
        [405, 404]
    );
    let log = server.log_with("the host other.test is not in --allowed-hosts");
    assert!(log.contains("the bearer token is wrong") && !log.contains("correct-hors"));
}

#[test]
fn large_and_slow_requests_are_cut_off() {
    let server = with_token(&Scratch::new(), &["--request-seconds", "0.5"]);
    assert_eq!(server.request("POST /mcp", &[BEARER, "Content-Length: 5000000"], "").status, 413);
    assert_eq!(server.request("POST /mcp", &[BEARER, "Content-Length: 100"], "{").status, 408);
    assert_eq!(server.request("POST /mcp", &[BEARER, &format!("X: {}", "x".repeat(70_000))], "").status, 431);
    assert!((400..500).contains(&server.request("POST /mcp", &[BEARER], "{]").status));

    let mut endless = TcpStream::connect(&server.address).unwrap();
    write!(endless, "POST /mcp HTTP/1.1\r\nHost: localhost\r\n{BEARER}\r\nTransfer-Encoding: chunked\r\n\r\n").unwrap();
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    assert!((0..200).any(|_| endless.write_all(chunk.as_bytes()).is_err()));
    let mut silent = TcpStream::connect(&server.address).unwrap();
    silent.write_all(b"POST /mcp HTTP/1.1\r\n").unwrap();
    silent.set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
    silent.read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(server.request("POST /mcp", &[BEARER], PING).status, 200);
}

#[test]
fn a_stream_of_calls_does_not_pile_up_threads() {
    let server = with_token(&Scratch::new(), &["--max-running-calls", "16", "--requests-per-second", "100000"]);
    let threads = || std::fs::read_dir(format!("/proc/{}/task", server.pid())).unwrap().count();
    let at_rest = threads();
    std::thread::scope(|scope| {
        for _ in 0..64 {
            scope.spawn(|| (0..30).for_each(|_| assert_eq!(server.try_query(TOKEN, "SELECT 1").status, 200)));
        }
    });
    assert!(threads() <= at_rest + 16, "{at_rest} became {}", threads());
}

#[tokio::test]
async fn a_closed_stream_stops_its_query_and_the_metrics_count_it() {
    let server = with_token(&Scratch::new(), &["--metrics-port", "0", "--timeout", "600"]);
    let waiting = server.start_call(TOKEN, "run_query", json!({"sql": ENDLESS}));
    wait_until_busy(server.pid(), true).await;
    assert_contains(&server.read_metrics(), "sqlmoat_calls_running 1\n");
    drop(waiting);
    wait_until_busy(server.pid(), false).await;
    Answer::read(server.start_call(TOKEN, "made_up", json!({})));
    for line in [
        r#"calls_total{tool="run_query",outcome="cancelled"} 1"#,
        r#"{tool="unknown",outcome="error"} 1"#,
        "calls_running 0",
        "sessions 1",
    ] {
        assert_contains(&server.read_metrics(), line);
    }
    server.log_with(r#""caller":"token","tool":"run_query","outcome":"cancelled""#);
}

#[tokio::test]
async fn told_to_stop_it_answers_the_calls_that_it_has() {
    let mut server = with_token(&Scratch::new(), &["--timeout", "2"]);
    let waiting = server.start_call(TOKEN, "run_query", json!({"sql": ENDLESS}));
    wait_until_busy(server.pid(), true).await;
    signal(server.pid(), libc::SIGTERM);
    server.log_with("draining");
    assert!(TcpStream::connect(&server.address).is_err());
    Answer::read(waiting).reply().fails_with("Timed out");
    assert!(server.process.0.wait().unwrap().success());
}

#[test]
fn it_serves_tls() {
    let scratch = Scratch::new();
    scratch.python("write_certificate.py", &[]);
    let server = with_token(&scratch, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let roots = std::fs::read(scratch.path("ca.pem")).unwrap();
    let ask = |trust| {
        agent(trust, std::time::Duration::from_secs(20), false)
            .get(format!("https://{}/healthz", server.address))
            .call()
    };
    assert_eq!(ask(Trust::Roots(&roots)).unwrap().status(), 200);
    assert!(ask(Trust::Nobody).is_err());
}

#[test]
fn a_batch_is_answered_as_one() {
    let server = with_token(&Scratch::new(), &["--requests-per-second", "10000"]);
    let answer = server.request("POST /mcp", &[BEARER], &mixed_batch().to_string());
    assert_answers_mixed_batch(answer.json());
    let notice = json!([{"jsonrpc": "2.0", "method": "notifications/initialized"}]).to_string();
    assert_eq!(server.request("POST /mcp", &[BEARER, "MCP-Protocol-Version: 2025-03-26"], &notice).status, 202);
    assert_eq!(server.request("POST /mcp", &[BEARER, "Content-Type: text/plain"], &notice).status, 415);
    for (revision, body, reason) in [
        ("2025-06-18", notice, "have no batches"),
        ("2025-03-26", "[]".into(), "1 to 64 messages"),
        ("2025-03-26", format!("[{}]", [PING; 65].join(",")), "1 to 64 messages"),
    ] {
        let refused = server.request("POST /mcp", &[BEARER, &format!("MCP-Protocol-Version: {revision}")], &body);
        assert_eq!(refused.status, 400);
        assert_contains(&refused.body, reason);
    }
}

#[test]
fn a_batch_is_no_way_past_the_rate() {
    let server = with_token(&Scratch::new(), &["--requests-per-second", "0.1"]);
    let answer = server.request("POST /mcp", &[BEARER], &format!("[{}]", [PING; 30].join(",")));
    assert!(answer.body.matches("may send 0.1 requests a second").count() >= 20, "{answer:?}");
    assert_eq!(answer.json().as_array().unwrap().len(), 30);
}
