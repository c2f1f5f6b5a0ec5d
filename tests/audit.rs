//! `--audit-log`.

use serde_json::{Value, json};

use crate::support::{ENDLESS, Scratch, assert_contains, wait};

#[tokio::test]
async fn each_call_is_a_line_with_its_sql_and_no_values() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a); INSERT INTO t VALUES ('in a row'), ('in a row')");
    scratch.write("d/audit.jsonl", "{}\n");
    let client = scratch.serve(&["t.db", "d", "--allow-writes", "--audit-log", "d/audit.jsonl"]).await;
    client.call("run_query", json!({"sql": "SELECT a, ? FROM t", "params": ["a parameter"]})).await.ok();
    client.query("SELECT json_extract('{}', a) FROM t").await.fails_with("in a row");
    client.query("DELETE FROM t").await.fails_with("Refused");
    client.call("execute_statement", json!({"sql": "DELETE FROM t"})).await.ok();
    assert!(client.call("run_query", json!({"sql": "FROM 'audit.jsonl'", "connection": "d"})).await.is_error);
    let slow = client.start_query(ENDLESS).await;
    client.query("SELECT 1").await.ok();
    slow.cancel(None).await.unwrap();

    let read = || std::fs::read_to_string(scratch.path("d/audit.jsonl")).unwrap();
    wait::until("the cancel is logged", async || read().contains("cancelled")).await;
    let log = read();
    assert!(!log.contains("in a row") && !log.contains("a parameter"));
    let lines: Vec<Value> = log.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    let summary = |line: &Value| {
        json!([line["tool"], line["connection"], line["statements"][0]["sql"], line["outcome"], line["rows"]])
    };
    assert_eq!(
        lines[..5].iter().map(summary).collect::<Value>(),
        json!([
            ["run_query", "t", "SELECT a, ? FROM t", "ok", 2],
            ["run_query", "t", "SELECT json_extract('{}', a) FROM t", "error", 0],
            ["run_query", "t", null, "error", 0],
            ["execute_statement", "t", "DELETE FROM t", "ok", 2],
            ["run_query", "d", "FROM 'audit.jsonl'", "error", 0],
        ])
    );
    assert_eq!(lines[6]["outcome"], "cancelled");
    assert!(lines[0]["time"].as_str().unwrap().ends_with('Z') && lines[0]["duration_ms"].is_f64());
}

/// These fields of each line.
pub fn logged(scratch: &Scratch, pointers: &[&str]) -> Value {
    let log = std::fs::read_to_string(scratch.path("log")).unwrap();
    let pick = |line: Value| pointers.iter().map(|at| line.pointer(at).cloned().unwrap_or_default()).collect::<Value>();
    log.lines().map(|line| pick(serde_json::from_str(line).unwrap())).collect()
}

#[tokio::test]
async fn a_line_has_the_agents_sql_and_says_why_it_failed_or_that_it_was_a_dry_run() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", "CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE secret(a INT)");
    scratch.write("s.toml", "tools.find = { description = 'Finds', sql = 'SELECT $sql', params.sql = {} }");
    let flags = ["t.duckdb", "--config", "s.toml", "--block", "secret.*", "--allow-writes", "--audit-log", "log"];
    let client = scratch.serve(&flags).await;
    for sql in ["DELETE FROM t", "FROM secret", "SET threads = 1", "SELECT nope FROM t"] {
        assert!(client.query(sql).await.is_error);
    }
    for dry_run in [true, false] {
        client.call("execute_statement", json!({"sql": "DELETE FROM t", "dry_run": dry_run})).await.ok();
    }
    client.call("find", json!({"sql": "a parameter"})).await.ok();
    assert_eq!(
        logged(&scratch, &["/sql", "/outcome", "/reason", "/dry_run", "/statements/0/sql", "/rows"]),
        json!([
            ["DELETE FROM t", "error", "not_a_read", null, null, 0],
            ["FROM secret", "error", "blocked", null, null, 0],
            ["SET threads = 1", "error", "refused", null, null, 0],
            ["SELECT nope FROM t", "error", "invalid", null, "SELECT nope FROM t", 0],
            ["DELETE FROM t", "ok", null, true, "DELETE FROM t", 1],
            ["DELETE FROM t", "ok", null, null, "DELETE FROM t", 1],
            [null, "ok", null, null, "SELECT $1", 1],
        ])
    );
}

#[tokio::test]
async fn our_own_queries_are_logged_apart() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", "CREATE TABLE t AS SELECT 'Paris' AS city");
    let client = scratch.serve(&["t.duckdb", "--audit-log", "log", "--timeout", "600"]).await;
    assert_contains(&client.query("SELECT city FROM t WHERE city = 'paris'").await.ok(), "Paris");
    client.cancel().await;
    scratch
        .serve(&["t.duckdb", "--profile", "duckdb", "--audit-log", "log"])
        .await
        .call("list_tables", json!({}))
        .await
        .ok();
    assert_eq!(
        logged(&scratch, &["/statements", "/rows", "/own_statements/0/connection", "/own_rows"]),
        json!([[[{"connection": "t", "sql": "SELECT city FROM t WHERE city = 'paris'"}], 0, "t", 1], [[], 0, "t", 1]])
    );
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_answer_that_cannot_be_logged_is_withheld() {
    let scratch = Scratch::new();
    let client = scratch.serve(&["--audit-log", "/dev/full"]).await;
    client.query("SELECT 1").await.fails_with("the audit log cannot be written");
    assert_eq!(scratch.run(&["--audit-log", "missing/log"]).code, Some(2));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_tears_no_line_and_loses_none() {
    use std::os::unix::process::CommandExt;

    let scratch = Scratch::new();
    // An earlier process was cut off in mid-line.
    scratch.write("log", r#"{"time":"20"#);
    let mut command = scratch.command(&["--allow-writes", "--audit-log", "log"]);
    // SAFETY: the hook makes one system call.
    unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGXFSZ, libc::SIG_IGN))) };
    let client = crate::support::Client::start(command).await;
    let read = || std::fs::read_to_string(scratch.path("log")).unwrap();
    let pid = client.pid as i32;
    let limit_files_to = |bytes| {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the pointer is to a live `rlimit`.
        assert_eq!(unsafe { libc::prlimit(pid, libc::RLIMIT_FSIZE, &limit, std::ptr::null_mut()) }, 0);
    };
    client.query("SELECT 1").await.ok();
    let before = read();
    limit_files_to(before.len() as u64 + 50);
    client.query("SELECT 2").await.fails_with("The call ran, but its answer is withheld");
    client.call("execute_statement", json!({"sql": "DELETE FROM orders"})).await.fails_with("was not started");
    assert_eq!(read(), before);

    limit_files_to(libc::RLIM_INFINITY);
    assert_eq!(client.rows("SELECT count(*) FROM orders").await, json!([[200]]));
    let sql = |line| serde_json::from_str::<Value>(line).unwrap()["statements"][0]["sql"].take();
    assert_eq!(
        read().lines().skip(1).map(sql).collect::<Value>(),
        json!(["SELECT 1", "SELECT 2", "SELECT count(*) FROM orders"])
    );
}

#[tokio::test]
async fn a_line_says_where_a_statement_ran_and_where_its_result_went() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", "CREATE SCHEMA other; CREATE TABLE other.t AS FROM range(2)");
    scratch.write("out/.keep", "");
    let sql = "UPDATE other.t SET range = 5; SELECT count(*) FROM other.t";
    scratch.write("s.toml", format!("tools.bump = {{ description = 'Bumps', sql = '{sql}', writes = true }}"));
    let flags = ["t.duckdb", "--config", "s.toml", "--allow-writes", "--export-dir", "out", "--audit-log", "log"];
    let client = scratch.serve(&flags).await;
    client.call("run_query", json!({"sql": "FROM t", "schema": "other", "save_as": "kept"})).await.ok();
    client.call("export_query", json!({"sql": "FROM other.t", "path": "t.csv"})).await.ok();
    client.call("bump", json!({})).await.ok();
    let found = logged(&scratch, &["/statements/0/schema", "/save_as", "/export", "/rows"]);
    assert_eq!(found, json!([["other", "kept", null, 2], [null, null, "t.csv", 2], [null, null, null, 2]]));
}
