//! Redaction of free text.

use serde_json::json;

use crate::support::{Scratch, assert_contains};

const RULES: &str = "redact = ['email', 'card', 'access_key']\nredact_patterns = ['EMP-\\d+']";

#[tokio::test]
async fn it_holds_for_rows_errors_writes_exports_and_nested_values() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a); INSERT INTO t VALUES ('to é.b@example.com.'), (7)");
    scratch.write("d/u.json", r#"[{"a": {"b": ["EMP-1", null]}}]"#).write("out/.keep", "");
    scratch.write("s.toml", format!("[connections.t]\nurl = 't.db'\n{RULES}\n[connections.d]\nurl = 'd'\n{RULES}"));
    let client = scratch.serve(&["--config", "s.toml", "--allow-writes", "--export-dir", "out"]).await;
    assert_contains(&scratch.run(&["check", "--config", "s.toml"]).stdout, "  redaction rules: 4\n");

    let key = format!("AKIA{}", "X".repeat(16));
    for (text, shown) in [
        ("paid by 4111 1111 1111 1111, twice", "paid by [redacted], twice"),
        ("order 4111111111111112", "order 4111111111111112"),
        (&format!("key={key}"), "key=[redacted]"),
        ("EMP-12 and EMP-", "[redacted] and EMP-"),
    ] {
        assert_eq!(client.rows(&format!("SELECT '{text}' AS a")).await, json!([[shown]]));
    }
    assert_eq!(client.rows("SELECT a FROM t").await, json!([["to [redacted]."], [7]]));
    client.query("SELECT json_extract('{}', a) FROM t").await.fails_with("to [redacted]");
    let nested = client.call("run_query", json!({"sql": "FROM u", "connection": "d", "format": "json"})).await;
    assert_eq!(nested.json()["rows"], json!([[{"b": ["[redacted]", null]}]]));

    client.call("export_query", json!({"sql": "SELECT a FROM t", "path": "t.parquet"})).await.ok();
    assert_contains(&scratch.run(&["call", "run_query", r#"{"sql": "FROM t"}"#, "out"]).stdout, "to [redacted].");
    let deleted = client.call("execute_statement", json!({"sql": "DELETE FROM t RETURNING a"})).await.ok();
    assert_contains(&deleted, "to [redacted].");
}

#[test]
fn a_wrong_pattern_stops_the_start() {
    let scratch = Scratch::new();
    scratch
        .write("t.db", "")
        .write("s.toml", "[connections.t]\nurl = 't.db'\nredact = ['phone']\nredact_patterns = ['(']");
    let refused = scratch.run(&["--config", "s.toml"]).stderr;
    assert_contains(&refused, "connections.t.redact: phone is not");
    assert_contains(&refused, "connections.t.redact_patterns: (");
}
