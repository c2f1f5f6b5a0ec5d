use serde_json::json;

use super::Provider;
use crate::support::http::Http;
use crate::support::servers::GizmosqlMock;
use crate::support::{Scratch, assert_contains};

#[test]
fn gizmosql_keeps_a_schema_for_each_user_and_says_when_it_is_gone() {
    let scratch = Scratch::new();
    let mut database = GizmosqlMock::start(
        &scratch,
        "CREATE TABLE t AS SELECT 'main' AS a; CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 's' AS a",
        &[],
    );
    let mut provider = Provider::start(&scratch);
    let mut command = scratch.command(&["--transport", "http", "--port", &provider.port]);
    let port = database.ports["port"].to_string();
    for (name, value) in [
        ("HOST", "127.0.0.1"),
        ("PORT", &port),
        ("USERNAME", "agent"),
        ("PASSWORD", "hunter2"),
        ("PLAINTEXT", "1"),
        ("MCP_OAUTH_ISSUER", &provider.issuer),
        ("MCP_PUBLIC_URL", &provider.audience),
        ("MCP_OAUTH_ALLOW_INSECURE", "yes"),
        ("MCP_OAUTH_USER_CLAIM", "login"),
        ("MCP_SESSION_IDLE_SECONDS", "4"),
    ] {
        command.env(format!("GIZMOSQL_{name}"), value);
    }
    let server = Http::start(command);
    let [one, two] = ["one", "two"].map(|sub| provider.token(json!({"sub": sub, "login": sub.to_uppercase()})));
    let health = json!({"ok": true, "server": "sqlmoat", "version": env!("CARGO_PKG_VERSION")});
    assert_eq!(server.request("GET /healthz", &[], "").json(), health);
    let read = |token| server.call(token, "run_query", json!({"sql": "FROM t"})).structured.unwrap();
    server.call(&one, "use_schema", json!({"schema": "s"})).ok();
    assert_eq!([&read(&one)["rows"], &read(&two)["rows"]], [&json!([["s"]]), &json!([["main"]])]);
    let info = server.call(&one, "server_info", json!({})).structured.unwrap();
    assert_eq!([&info["transport"], &info["authenticated_user"], &info["session_scope"]], ["http", "ONE", "per-user"]);
    assert!(!database.log().contains(&one));

    std::thread::sleep(std::time::Duration::from_secs(4));
    let after = read(&one);
    assert_eq!((&after["rows"], after["session_reset"]["expired_at"].is_string()), (&json!([["main"]]), true));
    assert!(read(&one).get("session_reset").is_none());
}

#[test]
fn sql_explorer_takes_its_token_and_port() {
    let mut command = Scratch::new().command(&[]);
    command.current_dir("/").envs([("SQL_EXPLORER_TRANSPORT", "streamable-http"), ("SQL_EXPLORER_PORT", "0")]);
    assert_eq!(command.output().unwrap().status.code(), Some(2));
    command.env("SQL_EXPLORER_TOKEN", "hunter2");
    let server = Http::start(command);
    assert_eq!(server.call("hunter2", "ping", json!({})).ok(), "pong");
    assert_eq!(server.try_query("hunter", "SELECT 1").json()["error"], "unauthorized");
}

#[test]
fn a_duckdb_script_chooses_http() {
    let scratch = Scratch::new();
    let script = |keys: &str| format!("PRAGMA mcp_server_start('http', 'localhost', 0, '{{{keys}}}')");
    assert_contains(&scratch.write("i.sql", script("")).run(&["--init", "i.sql"]).stderr, "needs a sign-in");

    let keys = r#""auth_token": "' || getenv('SECRET') || '", "cors_origins": "https://app.test", "origin_policy": "loopback", "max_requests": 2"#;
    let mut command = scratch.write("i.sql", script(keys)).command(&["--init", "i.sql"]);
    command.env("SECRET", "hunter2");
    let mut server = Http::start(command);
    assert_eq!(server.request("GET /health", &[], "").json(), json!({"status": "ok"}));
    let query = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "query", "arguments": {"sql": "SELECT 1 AS a"}}}).to_string();
    assert_eq!(
        [&[][..], &["Authorization: Bearer x"]].map(|headers| server.request("POST /", headers, &query).status),
        [401, 403]
    );
    for origin in ["Origin: https://app.test", "Origin: http://localhost:5173"] {
        assert_eq!(
            server.request("POST /", &["Authorization: Bearer hunter2", origin], &query).reply().ok(),
            r#"[{"a":1}]"#
        );
    }
    assert!(server.process.0.wait().unwrap().success());
}
