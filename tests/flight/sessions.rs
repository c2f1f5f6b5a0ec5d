//! GizmoSQL's sessions: their state, their loss, and cancelling what they run.

use std::time::Duration;

use serde_json::json;

use super::{ENDLESS, THREE_SCHEMAS};
use crate::support::servers::GizmosqlMock;
use crate::support::{Client, Raw, Scratch, assert_contains};

async fn schema_seen(client: &Client, mut scope: serde_json::Value) -> String {
    (scope["sql"], scope["format"]) = ("FROM t".into(), "csv".into());
    client.call("run_query", scope).await.ok().replace("a\n", "")
}

#[tokio::test]
async fn a_lost_session_is_restored_before_the_next_query() {
    let scratch = Scratch::new();
    let mut server = GizmosqlMock::start(&scratch, THREE_SCHEMAS, &[]);
    let port = server.ports["port"].to_string();
    scratch.write("s.toml", format!("[connections.w]\nurl = 'grpc://agent:hunter2@127.0.0.1:{port}'\nschema = 's1'"));
    let client = scratch.serve(&["--config", "s.toml", "--timeout", "25"]).await;
    assert_eq!(server.log(), "", "the connection is lazy");
    for _ in 0..2 {
        assert_eq!(schema_seen(&client, json!({})).await, "s1");
    }
    assert_eq!(server.log().matches("handshake").count(), 1, "and reused");

    for loss in ["restart", "rekey", "kill", "evict", "exit"] {
        if loss == "exit" {
            drop(server);
            server = GizmosqlMock::start(&scratch, THREE_SCHEMAS, &["--port", &port]);
        } else {
            server.tell(loss);
        }
        if loss == "evict" {
            // No server evicts a session that was used a moment ago.
            tokio::time::sleep(Duration::from_millis(600)).await;
        }
        assert_eq!(schema_seen(&client, json!({})).await, "s1", "after {loss}");
        let log = server.log();
        let order = ["SET gizmosql.query_timeout = 25", "USE \"memory\".\"s1\"", "FROM t"]
            .map(|step| log.find(step).expect(step));
        assert!(order.is_sorted(), "after {loss}: {log}");
    }
}

#[tokio::test]
async fn a_write_is_never_sent_twice() {
    let scratch = Scratch::new();
    let mut server = GizmosqlMock::start(&scratch, "CREATE TABLE t(a TEXT)", &[]);
    let client = scratch.serve(&[&server.target(), "--allow-writes"]).await;
    let write = async |sql: &str| client.call("execute_statement", json!({"sql": sql})).await;
    write("INSERT INTO t VALUES ('first')").await.ok();
    server.tell("restart");
    write("INSERT INTO t VALUES ('after a restart')").await.ok();
    write("INSERT INTO t VALUES (error('service unavailable'))").await.fails_with("service unavailable");
    assert_eq!(server.tell("lose-writes").to_string().matches("INSERT").count(), 2);
    write("INSERT INTO t VALUES ('reply lost')").await.fails_with("not sent again; check whether it took effect");
    assert_eq!(client.rows("FROM t").await, json!([["first"], ["after a restart"], ["reply lost"]]));
}

#[tokio::test]
async fn each_call_has_its_own_schema() {
    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, THREE_SCHEMAS, &[]);
    let client = scratch.serve(&[&server.target()]).await;
    for _ in 0..15 {
        let seen = tokio::join!(
            schema_seen(&client, json!({"schema": "s1"})),
            schema_seen(&client, json!({"catalog": "other", "schema": "s2"})),
            schema_seen(&client, json!({})),
        );
        assert_eq!(seen, ("s1".into(), "s2".into(), "main".into()));
    }
    client
        .call("run_query", json!({"sql": "FROM t", "schema": "s1\"; DROP TABLE t; --"}))
        .await
        .fails_with("No catalog + schema");
    assert_eq!(schema_seen(&client, json!({})).await, "main");
}

#[tokio::test]
async fn a_cancel_reaches_the_server_and_stops_no_other_query() {
    let scratch = Scratch::new();
    let mut server = GizmosqlMock::start(&scratch, "", &[]);
    let client = scratch.serve(&[&server.target(), "--timeout", "600"]).await;
    let first = client.start_query(ENDLESS).await;
    let _second = client.start_query(ENDLESS).await;
    server.wait_until_running(2).await;
    first.cancel(None).await.unwrap();
    server.wait_until_running(1).await;
    assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
    // What was running before may have been its look-up in the catalog.
    server.wait_until_running(1).await;
}

#[tokio::test]
async fn a_cancel_stops_a_write_a_pivot_and_rows_that_have_started() {
    let scratch = Scratch::new();
    scratch.write("out/.keep", "");
    let mut server = GizmosqlMock::start(&scratch, "CREATE TABLE t(a HUGEINT)", &[]);
    let mut raw =
        Raw::start(scratch.command(&[&server.target(), "--allow-writes", "--export-dir", "out", "--timeout", "600"]));
    let slow_tail = "FROM range(1000000000000000) WHERE range < 1000000 OR hash(range) = 1";
    for (tool, arguments) in [
        ("execute_statement", json!({"sql": format!("INSERT INTO t {ENDLESS}")})),
        ("execute_statement", json!({"sql": format!("INSERT INTO t {ENDLESS} RETURNING a")})),
        ("execute_statement", json!({"sql": format!("INSERT INTO t {ENDLESS}"), "dry_run": true})),
        ("run_query", json!({"sql": "PIVOT (SELECT max(range % 7) AS a FROM range(1000000000000000)) ON a"})),
        ("export_query", json!({"sql": slow_tail, "path": "a.parquet"})),
    ] {
        raw.send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}));
        server.wait_until_stuck_in("1000000000000000").await;
        raw.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}));
        server.wait_until_running(0).await;
    }
    raw.send_query(2, "SELECT count(*) AS n FROM t");
    assert_contains(&raw.receive().to_string(), "|0|");
}

#[tokio::test]
async fn no_session_outlives_the_process() {
    let scratch = Scratch::new();
    let mut server = GizmosqlMock::start(&scratch, "", &[]);
    let target = server.target();
    for arguments in [r#"{"sql": "SELECT ?", "params": [1]}"#, r#"{"sql": "SELECT 1", "schema": "none"}"#] {
        scratch.run(&["call", "run_query", arguments, &target]);
        assert_contains(&server.log(), "handshake");
        assert_eq!(server.tell("sessions"), 0);
    }
    let mut raw = Raw::start(scratch.command(&[&target, "--timeout", "600"]));
    raw.send_query(1, ENDLESS);
    server.wait_until_stuck_in(ENDLESS).await;
    raw.send_query(2, "SELECT 1");
    assert_eq!((raw.receive()["id"].take(), server.tell("sessions")), (json!(2), json!(2)));
    raw.hang_up();
    assert!(raw.child.wait().unwrap().success());
    assert_eq!([server.tell("sessions"), server.tell("busy")], [0, 0]);
}

#[tokio::test]
async fn the_timeout_holds_whether_or_not_the_server_keeps_it() {
    for options in [&["--enforce-timeout"][..], &[]] {
        let scratch = Scratch::new();
        let mut server = GizmosqlMock::start(&scratch, "CREATE TABLE t(a HUGEINT)", options);
        let client = scratch.serve(&[&server.target(), "--timeout", "2", "--allow-writes"]).await;
        client.query(ENDLESS).await.fails_with("Timed out");
        server.wait_until_running(0).await;
        assert_contains(&server.log(), "SET gizmosql.query_timeout = 2");
        client
            .call("execute_statement", json!({"sql": format!("INSERT INTO t {ENDLESS}")}))
            .await
            .fails_with("whether it took effect");
        server.wait_until_running(0).await;
        assert_eq!(client.rows("SELECT count(*) FROM t").await, json!([[0]]));
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn five_hundred_rows_of_a_billion_keep_memory_flat() {
    use crate::support::process::peak_mib;

    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, "", &[]);
    let client = scratch.serve(&[&server.target()]).await;
    client.query("FROM range(500)").await.ok();
    let before = peak_mib(client.pid);
    for _ in 0..5 {
        assert_contains(&client.query("FROM range(1000000000)").await.ok(), "truncated at 500 rows");
    }
    assert!(peak_mib(client.pid) < before + 20);
}
