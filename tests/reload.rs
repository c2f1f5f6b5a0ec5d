//! The settings change while the server runs.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use sqlmoat_web::{Trust, agent};

use crate::support::http::{Answer, Http};
use crate::support::wait::blocking_until;
use crate::support::{Client, ENDLESS, Finished, Postgresql, Raw, Scratch, assert_contains, process};

const SHOP: &str = "connections.t = { url = 't.db', mask.'t.name' = 'hash' }\n";
const BLOCKED: &str = "connections.t = { url = 't.db', mask.'t.name' = 'hash', block = ['t.ssn'] }\n";
const CALLERS: &str = "callers.ana.token_file = 'ana'\ncallers.bo.token_file = 'bo'\n";

fn shop(settings: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(name, ssn); INSERT INTO t VALUES ('Ann', 'very-private')");
    scratch.write("s.toml", settings).write("ana", "ana-1").write("bo", "bo-1");
    scratch
}

/// A server on stdio, whose standard error goes to the file `log`.
async fn serve(scratch: &Scratch, arguments: &[&str]) -> Client {
    let mut command = std::process::Command::new("/bin/sh");
    command.args(["-c", r#"exec "$0" "$@" 2>log"#, env!("CARGO_BIN_EXE_sqlmoat")]).args(arguments);
    command.current_dir(scratch.path("")).env_clear();
    Client::start(command).await
}

fn serve_http(scratch: &Scratch, arguments: &[&str]) -> Http {
    Http::start(scratch.command(&[&["--config", "s.toml", "--transport", "http", "--port", "0"], arguments].concat()))
}

fn wait_for_log(scratch: &Scratch, part: &str, times: usize) {
    blocking_until(part, || std::fs::read_to_string(scratch.path("log")).unwrap().matches(part).count() >= times);
}

fn saved_query(reply: &str) -> Value {
    let name = reply.split_whitespace().find(|word| word.starts_with("own_")).unwrap();
    json!({"sql": format!("SELECT * FROM {name}"), "connection": "saved"})
}

#[tokio::test]
async fn a_new_rule_holds_and_drops_what_was_read_without_it() {
    let resource = "resources.all = { sql = 'SELECT * FROM t', refresh_seconds = 3600 }\n";
    let scratch = shop(&[SHOP, resource].concat());
    let server = serve(&scratch, &["--config", "s.toml"]).await;
    let hashed = server.rows("SELECT name FROM t").await;
    let saved = saved_query(&server.call("run_query", json!({"sql": "SELECT * FROM t", "save_as": "own"})).await.ok());
    let uri = server.list_all_resources().await.unwrap().pop().unwrap().uri;

    scratch.write("s.toml", [SHOP, resource, "limits.max_rows = 9\nconnections.more.url = 't.db'"].concat());
    wait_for_log(&scratch, "reloaded", 1);
    assert_contains(&server.call("run_query", saved.clone()).await.ok(), "very-private");
    server.call("list_tables", json!({"connection": "more"})).await.ok();
    assert_contains(&server.resource(&uri).await.unwrap(), "very-private");

    scratch.write("s.toml", [BLOCKED, resource, "connections.more.url = 't.db'"].concat());
    wait_for_log(&scratch, "reloaded", 2);
    server.query("SELECT ssn FROM t").await.fails_with("ssn");
    server.call("run_query", saved).await.fails_with("there is no table or file own_");
    assert!(!server.resource(&uri).await.unwrap().contains("very-private"));
    assert_eq!(server.rows("SELECT * FROM t").await, hashed);
}

#[tokio::test]
async fn wrong_settings_leave_the_old_ones_in_force() {
    let scratch = shop(BLOCKED);
    let server = serve(&scratch, &["--config", "s.toml"]).await;
    for (settings, fault) in [
        ("connections.t = { url = ", "line 1 is not TOML"),
        ("connections.t = { url = 't.db', blok = [] }", "did you mean block?"),
        ("connections.t = { url = 't.db', block = ['t.snn'] }", "snn"),
        ("", "has no [connections.NAME]"),
        ("connections.t.url = 't.db'\nlimits.max_running_calls = 2", "max_running_calls: changes only with a restart"),
        ("connections.t.url = 'later.db'", "later.db"),
    ] {
        scratch.write("s.toml", settings);
        wait_for_log(&scratch, fault, 1);
        assert!(!server.query("SELECT * FROM t").await.ok().contains("very-private"));
    }
    scratch.database("later.db", "CREATE TABLE later(a)");
    wait_for_log(&scratch, "reloaded", 1);
    server.query("SELECT * FROM later").await.ok();
}

#[tokio::test]
async fn sighup_reloads_and_starts_a_rotated_audit_log() {
    let scratch = shop(SHOP);
    let server = serve(&scratch, &["t.db", "--audit-log", "audit"]).await;
    server.query("SELECT 1").await.ok();
    std::fs::rename(scratch.path("audit"), scratch.path("audit.1")).unwrap();
    process::signal(server.pid, libc::SIGHUP);
    wait_for_log(&scratch, "reloaded", 1);
    server.query("SELECT 2").await.ok();
    let [old, new] = ["audit.1", "audit"].map(|name| std::fs::read_to_string(scratch.path(name)).unwrap());
    assert!(!old.contains("SELECT 2") && new.contains("SELECT 2"), "{old}{new}");
}

#[tokio::test]
async fn a_new_rule_on_duckdb_holds_while_it_may_be_written() {
    let scratch = Scratch::new();
    scratch.duckdb("d.duckdb", "CREATE TABLE t AS SELECT 1 AS id, 'very-private' AS ssn");
    scratch.write("s.toml", "allow_writes = true\nconnections.d.url = 'd.duckdb'\n");
    let server = serve(&scratch, &["--config", "s.toml"]).await;
    assert_contains(&server.query("SELECT * FROM t").await.ok(), "very-private");
    scratch.write("s.toml", "allow_writes = true\nconnections.d = { url = 'd.duckdb', block = ['t.ssn'] }\n");
    wait_for_log(&scratch, "reloaded", 1);
    assert_eq!(server.rows("SELECT * FROM t").await, json!([[1]]));
}

#[tokio::test]
async fn a_rotated_password_is_used_and_the_old_sessions_end() {
    let scratch = Scratch::new();
    let database = Postgresql::start("CREATE TABLE t AS SELECT 7 AS n");
    let url = database.url("agent").replace(":hunter2", "");
    scratch
        .write("password", "hunter2")
        .write("s.toml", format!("connections.db = {{ url = '{url}', password_file = 'password' }}"));
    let server = serve(&scratch, &["--config", "s.toml"]).await;
    assert_eq!(server.rows("SELECT n FROM t").await, json!([[7]]));
    database.sql("ALTER USER agent PASSWORD 'rotated'");
    scratch.write("password", "rotated");
    wait_for_log(&scratch, "reloaded", 1);
    let sessions = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'agent'";
    blocking_until("the old sessions end", || database.sql(sessions).trim() == "0");
    assert_eq!(server.rows("SELECT n FROM t").await, json!([[7]]));
}

#[test]
fn a_running_call_ends_under_the_settings_that_it_began_with() {
    let scratch = shop(&[SHOP, CALLERS, "limits.timeout = 3"].concat());
    let server = serve_http(&scratch, &["--metrics-port", "0"]);
    let running = server.start_call("ana-1", "run_query", json!({"sql": ENDLESS}));
    blocking_until("it runs", || server.read_metrics().contains("calls_running 1"));
    scratch.write("s.toml", [BLOCKED, CALLERS].concat());
    server.log_with("reloaded");
    Answer::read(running).reply().fails_with("3 s");
}

#[test]
fn a_token_that_is_replaced_or_removed_stops_working() {
    let scratch = shop(&[SHOP, CALLERS].concat());
    let server = serve_http(&scratch, &[]);
    let saved = saved_query(&server.call("ana-1", "run_query", json!({"sql": "SELECT 7", "save_as": "own"})).ok());
    scratch.write("ana", "ana-2");
    server.log_with("reloaded");
    assert_eq!(server.try_query("ana-1", "SELECT 1").status, 401);
    assert_contains(&server.call("ana-2", "run_query", saved).ok(), "7");

    // Bo has a stream open, and a request whose body is held back.
    let open = |start: &str, header: &str| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        let common =
            "Host: localhost\r\nAuthorization: Bearer bo-1\r\nConnection: close\r\nContent-Type: application/json";
        write!(stream, "{start} /mcp HTTP/1.1\r\n{common}\r\n{header}\r\n\r\n").unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
        stream
    };
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}).to_string();
    let mut held = open("POST", &format!("Content-Length: {}", ping.len()));
    let mut stream = BufReader::new(open("GET", "Accept: text/event-stream"));
    let mut heard = String::new();
    stream.read_line(&mut heard).unwrap();
    assert_contains(&heard, "200");
    scratch.write("s.toml", [SHOP, "callers.ana.token_file = 'ana'\nallow_writes = true"].concat());
    stream.read_to_string(&mut heard).unwrap();
    assert!(!heard.contains("list_changed"), "{heard}");
    held.write_all(ping.as_bytes()).unwrap();
    assert_eq!(Answer::read(held).status, 401);
}

#[test]
fn a_new_certificate_is_served() {
    let scratch = shop(&[SHOP, CALLERS].concat());
    scratch.python("write_certificate.py", &[]);
    let server = serve_http(&scratch, &["--tls-cert", "cert.pem", "--tls-key", "key.pem"]);
    let is_trusted = |roots: &[u8]| {
        let url = format!("https://{}/healthz", server.address);
        agent(Trust::Roots(roots), Duration::from_secs(20), false).get(url).call().is_ok()
    };
    let old = std::fs::read(scratch.path("ca.pem")).unwrap();
    scratch.write("key.pem", "no key");
    server.log_with("the TLS certificate or key");
    assert!(is_trusted(&old));
    scratch.python("write_certificate.py", &[]);
    let new = std::fs::read(scratch.path("ca.pem")).unwrap();
    blocking_until("the new certificate", || is_trusted(&new));
    assert!(!is_trusted(&old));
}

#[test]
fn the_typescript_client_is_told_of_a_new_tool() {
    let scratch = shop(&[SHOP, CALLERS].concat());
    let server = serve_http(&scratch, &[]);
    let arguments = [env!("CARGO_BIN_EXE_sqlmoat"), &server.url(), "ana-1"];
    let run: Finished = scratch.node("listen.ts").args(arguments).output().unwrap().into();
    let old = json!(["2025-11-25", true]);
    let new = json!(["2026-07-28", true]);
    assert_eq!(serde_json::from_str::<Value>(&run.stdout).expect(&run.stderr), json!([old, new, old, new]));
}

#[test]
fn a_subscription_does_not_hold_up_the_exit() {
    let scratch = shop(SHOP);
    let mut server = Raw::start(scratch.command(&["--config", "s.toml"]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"_meta": meta, "notifications": {"toolsListChanged": true}});
    server.send(json!({"jsonrpc": "2.0", "id": 1, "method": "subscriptions/listen", "params": params}));
    assert_eq!(server.receive()["method"], "notifications/subscriptions/acknowledged");
    server.child.stdin = None;
    assert_eq!(server.receive()["id"], 1);
    assert!(server.child.wait().unwrap().success());
}
