//! `sqlmoat-http.wasm` on `jco serve`. With `TEST_WASMTIME` set to wasmtime's binary, it runs on `wasmtime serve`.

use std::fs::File;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{component, jco, policy, write_shop};
use crate::support::http::{Answer, send};
use crate::support::servers::free_port;
use crate::support::{ENDLESS, Finished, Scratch, assert_contains};

const TOKEN: &str = "Authorization: Bearer sesame";
const PING: &str = r#"{"jsonrpc": "2.0", "id": 1, "method": "ping"}"#;

const CALLERS: &str = "
callers.ana = { token_env = 'ANA', claims = { tenant = 'acme' } }
callers.bo = { token_env = 'BO', claims = { tenant = 'other' } }
callers.cy = { token_env = 'CY' }";
const CALLERS_VARIABLES: [&str; 4] = ["SQLMOAT_CONFIG=s.toml", "ANA=ana-token", "BO=bo-token", "CY=cy-token"];

/// A runtime that serves the component, with the scratch directory as its only one.
struct Served<'a> {
    scratch: &'a Scratch,
    runtime: Child,
    address: String,
}

impl<'a> Served<'a> {
    /// Each request gets a new instance.
    fn start(scratch: &'a Scratch, variables: &[&str]) -> Self {
        let Some(wasmtime) = std::env::var_os("TEST_WASMTIME") else {
            return Self::on_jco(scratch, variables, &["--isolate-requests", "instance"]);
        };
        let (mut command, address) = (Command::new(wasmtime), format!("127.0.0.1:{}", free_port()));
        command.current_dir(scratch.path("")).args(["serve", "-Scli", "--dir", ".", "--addr", &address]);
        command.args(variables.iter().flat_map(|variable| ["--env", variable])).arg(component("http"));
        Self::spawn(scratch, command, address)
    }

    fn on_jco(scratch: &'a Scratch, variables: &[&str], options: &[&str]) -> Self {
        let (mut command, port) = (jco(scratch), free_port().to_string());
        command.args(["serve", &component("http"), "--host", "127.0.0.1", "--port", &port, "--jco-dir", "jco"]);
        command.args(["--jco-import", "jco_directory.ts"]).args(options);
        command.envs(variables.iter().filter_map(|variable| variable.split_once('=')));
        Self::spawn(scratch, command, format!("127.0.0.1:{port}"))
    }

    fn spawn(scratch: &'a Scratch, mut command: Command, address: String) -> Self {
        // jco serves from a child of its own, which must end with it.
        command.process_group(0).stdin(Stdio::null()).stderr(File::create(scratch.path("stderr")).unwrap());
        let mut served = Self { scratch, runtime: command.spawn().unwrap(), address };
        let deadline = Instant::now() + Duration::from_secs(300);
        while TcpStream::connect(&served.address).is_err() {
            assert!(served.runtime.try_wait().unwrap().is_none() && Instant::now() < deadline, "{}", served.log());
            std::thread::sleep(Duration::from_millis(100));
        }
        served
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.scratch.path("stderr")).unwrap()
    }

    fn request(&self, start: &str, headers: &[&str], body: &str) -> Answer {
        Answer::read(send(&self.address, start, headers, body))
    }

    fn call(&self, token: &str, tool: &str, arguments: Value) -> Answer {
        let params = json!({"name": tool, "arguments": arguments});
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        self.request("POST /mcp", &[&format!("Authorization: Bearer {token}")], &message.to_string())
    }

    fn names_seen_by(&self, token: &str) -> Answer {
        self.call(token, "run_query", json!({"sql": "SELECT name FROM people", "format": "csv"}))
    }

    /// The caller learns only that the settings are wrong, and the operator learns why.
    #[track_caller]
    fn refuses_to_serve(&self, fault: &str) {
        let logged_before = self.log().len();
        let answer = self.request("POST /mcp", &[TOKEN], PING);
        is_refusal(&answer, 503, "settings");
        assert!(!answer.body.contains(fault));
        let deadline = Instant::now() + Duration::from_secs(10);
        while !self.log()[logged_before..].contains("status 503") && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        assert_contains(&self.log()[logged_before..], fault);
        assert!(!self.log().contains("hunter2"));
    }
}

impl Drop for Served<'_> {
    fn drop(&mut self) {
        // SAFETY: the call takes only numbers. The group is the one that `spawn` made.
        unsafe { libc::killpg(self.runtime.id() as i32, libc::SIGKILL) };
        let _ = self.runtime.wait();
    }
}

#[track_caller]
fn is_refusal(answer: &Answer, status: u16, code: &str) {
    assert_eq!((answer.status, answer.json()["error"].as_str()), (status, Some(code)), "{}", answer.body);
}

#[test]
#[ignore = "make test-components"]
fn it_serves_the_official_client_and_refuses_the_rest() {
    let scratch = Scratch::new();
    write_shop(&scratch);
    let variables = [
        "SQLMOAT_SERVER_1=shop.db",
        "SQLMOAT_BEARER_TOKEN=sesame",
        "SQLMOAT_BLOCK=customers.email",
        "SQLMOAT_TIMEOUT=3",
        "SQLMOAT_PUBLIC_URL=https://mcp.example.com/mcp",
        "SQLMOAT_ALLOWED_ORIGINS=https://app.example.com",
    ];
    let server = Served::start(&scratch, &variables);

    let mut client = scratch.node("bearer_client.ts");
    let run = Finished::from(client.args([&format!("http://{}/mcp", server.address), "sesame"]).output().unwrap());
    let seen: Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
    for (era, revision) in ["2025-11-25", "2026-07-28"].into_iter().enumerate() {
        let tools = ["run_query", "list_tables", "describe_table", "explain_query", "plot_query", "server_info"];
        assert_eq!((&seen[era]["revision"], &seen[era]["tools"]), (&json!(revision), &json!(tools)));
        assert_eq!(seen[era]["answer"].as_str().unwrap().trim_end(), "n\n42");
        assert_contains(seen[era]["refusal"].as_str().unwrap(), "customers.email is blocked by policy");
        assert_contains(seen[era]["resource"].as_str().unwrap(), "email TEXT [blocked]");
    }

    for (start, headers, status, code) in [
        ("POST /mcp", &[][..], 401, "unauthorized"),
        ("POST /mcp", &["Authorization: Bearer sesam"], 401, "unauthorized"),
        ("POST /mcp", &["Authorization: Basic sesame"], 401, "unauthorized"),
        ("POST /mcp", &[TOKEN, "Host: elsewhere.example.com"], 403, "host"),
        ("POST /mcp", &[TOKEN, "Host: localhost.example.com"], 403, "host"),
        ("POST /mcp", &[TOKEN, "Origin: https://elsewhere.example.com"], 403, "origin"),
        ("POST /mcp", &[TOKEN, "Origin: http://app.example.com"], 403, "origin"),
        ("POST /mcp", &[TOKEN, "Origin: null"], 403, "origin"),
        ("OPTIONS /mcp", &["Origin: https://elsewhere.example.com"], 403, "origin"),
        ("POST /other", &[TOKEN], 404, "path"),
        ("GET /mcp", &[TOKEN], 405, "method"),
    ] {
        let answer = server.request(start, headers, if start.starts_with("POST") { PING } else { "" });
        is_refusal(&answer, status, code);
        assert_eq!(answer.head.contains("www-authenticate: bearer"), status == 401, "{}", answer.head);
    }
    let from_page =
        server.request("POST /mcp", &[TOKEN, "Host: mcp.example.com", "Origin: https://app.example.com"], PING);
    assert_eq!(from_page.json()["result"], json!({}));
    assert_contains(&from_page.head, "access-control-allow-origin: https://app.example.com");
    assert_contains(&from_page.head, "cache-control: no-store");
    assert_eq!(server.request("OPTIONS /mcp", &["Origin: https://app.example.com"], "").status, 204);
    assert_contains(&server.request("GET /healthz", &["Host: pod.example.com"], "").body, "ok sqlmoat");

    let post = |body: &str| server.request("POST /mcp", &[TOKEN], body);
    assert_eq!(post(r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#).status, 202);
    assert_eq!(post("[{]").json()["error"]["code"], -32700);
    let batch = post(&format!("[{PING}, {}]", PING.replace('1', "2"))).json();
    assert_eq!(json!([batch[0]["id"], batch[1]["id"]]), json!([1, 2]));
    // With one thread, a stream that stayed open would hold the instance for ever.
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}});
    let params = json!({"_meta": meta, "notifications": {"toolsListChanged": true}});
    let listen = json!({"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params});
    let headers = [TOKEN, "MCP-Protocol-Version: 2026-07-28", "Mcp-Method: subscriptions/listen"];
    assert_eq!(server.request("POST /mcp", &headers, &listen.to_string()).json()["error"]["code"], -32601);
    is_refusal(&post(&" ".repeat((4 << 20) + 1)), 413, "size");
    server.call("sesame", "run_query", json!({"sql": ENDLESS})).reply().fails_with("Timed out");
    let large = server.call("sesame", "run_query", json!({"sql": "SELECT * FROM orders", "format": "json"}));
    assert_eq!(large.reply().json()["rows"].as_array().unwrap().len(), 200);
    let log = server.log();
    assert!(!log.contains("sesam") && !log.contains("was not sent"), "{log}");
}

#[tokio::test]
#[ignore = "make test-components"]
async fn it_holds_the_whole_policy_for_each_caller() {
    let scratch = Scratch::new();
    policy::write(&scratch, CALLERS);
    let server = Served::start(&scratch, &CALLERS_VARIABLES);
    policy::holds(&scratch, async |tool, arguments| server.call("ana-token", tool, arguments).reply()).await;
    assert_contains(&server.names_seen_by("bo-token").reply().ok(), "name\nBo");
    server.names_seen_by("cy-token").reply().fails_with("needs the claim tenant");
    is_refusal(&server.names_seen_by("dee-token"), 401, "unauthorized");

    // Each instance reads the file anew.
    let plain = "[connections.crm]\nurl = 'crm.db'";
    let mut cases = policy::unsupported();
    cases.extend([
        policy::keyless_hash(),
        (plain.into(), "needs a sign-in: SQLMOAT_BEARER_TOKEN or [callers.NAME]"),
        (format!("no_auth = true\n{plain}"), "no_auth: a component cannot tell who can reach it"),
        (format!("callers.dee.token_env = 'UNSET'\n{plain}"), "the variable UNSET is not set"),
        (format!("claim = 'tenant=acme'{CALLERS}\n{plain}"), "claim: cannot be used with [callers.NAME]"),
        (
            format!("resources.all = {{ table = 'people', refresh_seconds = 9 }}\n{plain}"),
            "resources.all.refresh_seconds: sqlmoat-http.wasm keeps nothing",
        ),
    ]);
    for (file, fault) in cases {
        scratch.write("s.toml", file);
        server.refuses_to_serve(fault);
    }
}

#[test]
#[ignore = "make test-components"]
fn an_instance_that_is_reused_serves_one_caller_only() {
    let scratch = Scratch::new();
    policy::write(&scratch, CALLERS);
    let server = Served::on_jco(&scratch, &CALLERS_VARIABLES, &[]);
    assert_contains(&server.names_seen_by("ana-token").reply().ok(), "name\nAna");
    is_refusal(&server.names_seen_by("bo-token"), 503, "instance");
    is_refusal(&server.request("POST /mcp", &[], PING), 401, "unauthorized");
    assert_contains(&server.names_seen_by("ana-token").reply().ok(), "name\nAna");
}
