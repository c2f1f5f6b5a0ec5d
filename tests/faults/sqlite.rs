//! No statement on SQLite outlives its call, or takes from other calls the memory or disk that they need.

use std::time::Duration;

use serde_json::json;

use super::{MANY, capped, ends_cleanly, until};
use crate::support::{Client, Scratch, assert_contains, chained, process};

const LONG: &str = "printf('%.*c', 8000000, 'a')";
const SLOW_TRIM: &str = "ltrim(printf('%.*c', 900000, 'a'), printf('%.*c', 900000, 'b') || 'a')";

const SLOW_DATA: &str = "
    CREATE TABLE t(a); INSERT INTO t VALUES (1);
    CREATE TABLE orders AS SELECT 1 AS id;
    CREATE TABLE big AS SELECT printf('%.*c', 30000000, 'a') AS a, printf('%.*c', 60000, 'b') || 'a' AS b;
    CREATE TABLE keys AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
        SELECT json_group_object('k' || i, i) AS a FROM n;
    CREATE TABLE medium AS SELECT printf('%.*c', 60000, 'a') AS a, printf('%.*c', 60000, 'b') || 'a' AS b;
    ALTER TABLE medium ADD hidden AS (ltrim(a, b) || ltrim(a, b || 'c') || ltrim(a, b || 'd'));
    CREATE VIRTUAL TABLE words USING fts5(body); INSERT INTO words VALUES (replace(printf('%.*c', 400000, 'a'), 'a', 'a '));";

/// The planner works out a constant that `a` is compared with, to look for it among the index's samples.
const SAMPLED: &str = "CREATE TABLE sampled(a); CREATE INDEX by_a ON sampled(a); INSERT INTO sampled VALUES ('a'), ('b'); ANALYZE sampled;";

/// Waits until the server holds no lock on the file, and neither it nor a worker is at work.
async fn until_at_rest(scratch: &Scratch, client: &Client) {
    let other = scratch.database("t.db", "PRAGMA busy_timeout = 0");
    until(|| other.execute_batch("BEGIN EXCLUSIVE; COMMIT").is_ok()).await;
    for pid in [process::children(client.pid), vec![client.pid]].concat() {
        process::wait_until_busy(pid, false).await;
    }
}

/// Each would run for minutes, in a place where SQLite does not look for an interrupt.
#[tokio::test]
async fn no_statement_keeps_its_lock_or_its_turn() {
    let scratch = Scratch::new();
    scratch.database("t.db", &format!("{SLOW_DATA} {SAMPLED}"));
    let client = Client::start(capped(&scratch, &["t.db", "--timeout", "0.5", "--max-running-calls", "1"])).await;
    for sql in [
        format!("SELECT {SLOW_TRIM} FROM t"),
        format!("SELECT instr({LONG}, substr({LONG}, 4000000) || 'b') FROM t"),
        format!("SELECT replace({LONG}, substr({LONG}, 4000000) || 'b', '') FROM t"),
        "SELECT unhex(printf('%.*c', 900000, 'z'), printf('%.*c', 900000, 'y') || 'z') FROM t".into(),
        "SELECT json_patch(a, a) FROM keys".into(),
        format!("SELECT a LIKE '%{}b' FROM big", "a".repeat(990)),
        format!("SELECT {} FROM big", vec!["length(upper(a))"; 300].join(" + ")),
        "SELECT snippet(words, 0, '[', ']', '', 64) FROM words('a')".into(),
        "SELECT hidden FROM medium".into(),
        format!("SELECT * FROM sampled WHERE a = {SLOW_TRIM}"),
    ] {
        let reply = client.query(&sql).await;
        assert!(reply.is_error && reply.text.contains("Timed out"), "{sql:.80}: {}", reply.text);
        until_at_rest(&scratch, &client).await;
        // Only one call may run, so this needs the turn.
        let answered = async { while client.query("SELECT a FROM t").await.is_error {} };
        tokio::time::timeout(Duration::from_secs(20), answered).await.unwrap();
    }
    assert!(process::peak_mib(client.pid) < 200);
    ends_cleanly(&scratch, client).await;
}

#[tokio::test]
async fn nor_does_one_that_is_slow_to_compile() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE orders AS SELECT 1 AS id");
    let mut command = capped(&scratch, &["t.db", "--timeout", "1", "--allow-writes"]);
    command.env("TEST_ROGUE_GUEST", "1");
    let client = Client::start(command).await;
    let on = |sql: &str| json!({"engine": "sqlite", "name": "t", "sql": sql});
    let doubling = chained("SELECT a + a AS a FROM t", 60);
    scratch.database("t.db", &format!("{SAMPLED} CREATE VIEW planned AS SELECT * FROM sampled WHERE a = {SLOW_TRIM}"));
    assert_contains(&client.call("look", on("")).await.ok(), "planned");
    scratch.database("t.db", &format!("CREATE VIEW doubling AS {doubling}"));
    for (action, sql) in [
        ("read", chained(&format!("SELECT {}a a FROM t", "~".repeat(200)), 250)),
        ("read", doubling),
        ("read", "SELECT * FROM doubling".into()),
        ("look", String::new()),
    ] {
        client.call(action, on(&sql)).await;
        until_at_rest(&scratch, &client).await;
    }
    assert!(process::peak_mib(client.pid) < 150, "{} MiB", process::peak_mib(client.pid));
    ends_cleanly(&scratch, client).await;
}

#[tokio::test]
async fn a_write_that_must_be_killed_is_rolled_back() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t AS SELECT 1 AS i, 'kept' AS h");
    let client = Client::start(capped(&scratch, &["t.db", "--allow-writes", "--timeout", "2"])).await;
    let slow = "ltrim(printf('%.*c', 900000 + i, 'a'), printf('%.*c', 900000, 'b') || 'a')";
    let sql = format!("INSERT INTO t SELECT i, iif(i < 50000, h, {slow}) FROM ({MANY})");
    let reply = client.call("execute_statement", json!({"sql": sql})).await;
    assert_contains(&reply.text.to_lowercase(), "timed out");
    until(|| !scratch.path("t.db-journal").exists()).await;
    until_at_rest(&scratch, &client).await;
    assert_eq!(client.rows("SELECT * FROM t").await, json!([[1, "kept"]]));
    ends_cleanly(&scratch, client).await;
}

#[tokio::test]
async fn only_what_might_not_stop_starts_a_worker() {
    let scratch = Scratch::new();
    let client = Client::start(capped(&scratch, &["--allow-writes"])).await;
    let grouped = "SELECT city, count(*), max(length(name)) FROM customers WHERE email LIKE '%@%' GROUP BY 1";
    client.query(grouped).await.ok();
    client.call("describe_table", json!({"table": "orders"})).await.ok();
    client
        .call("execute_statement", json!({"sql": "UPDATE products SET name = 'a' WHERE id = ?", "params": [1]}))
        .await
        .ok();
    assert_eq!(process::children(client.pid), [0; 0]);

    // The worker sees what the server wrote and the other way round, and has the same local time.
    client
        .call("execute_statement", json!({"sql": "UPDATE products SET name = replace(name, 'a', 'b') WHERE id = 1"}))
        .await
        .ok();
    assert_eq!(process::children(client.pid).len(), 1);
    for name in ["name", "trim(name)"] {
        let sql = format!("SELECT {name}, time(0, 'unixepoch', 'localtime') FROM products WHERE id = 1");
        assert_eq!(client.rows(&sql).await, json!([["b", "09:00:00"]]));
    }
    ends_cleanly(&scratch, client).await;
}

#[tokio::test]
async fn a_value_that_is_too_large_for_the_server_changes_no_answer() {
    let scratch = Scratch::new();
    let rows = "CREATE TABLE t(id INTEGER PRIMARY KEY, a, pin);
        INSERT INTO t VALUES (1, 'x', 'p'), (2, printf('%.*c', 100000, 'y'), 'q'), (3, 'z', 'r'); CREATE TABLE log(n)";
    scratch.database("t.db", rows);
    let filter = format!("a NOT LIKE \"%\" || \"{}\" AND id < 3", "n".repeat(100)).replace('"', "'");
    scratch.write(
        "s.toml",
        format!("[connections.t]\nurl = 't.db'\nmask = {{ 't.pin' = 'hash' }}\nrows = {{ t = \"{filter}\" }}"),
    );
    for (arguments, total) in
        [(["t.db", "--allow-writes"].as_slice(), 100_002), (&["--config", "s.toml", "--allow-writes"], 100_001)]
    {
        let client = Client::start(capped(&scratch, arguments)).await;
        assert_eq!(client.rows("SELECT length(group_concat(a, '')) FROM t").await, json!([[total]]));
        let pins = client.rows("SELECT pin FROM t WHERE id = 1").await;
        assert_eq!(client.rows("SELECT trim(pin) FROM t WHERE id = 1").await, pins);
        // Its first row is written before the second turns out too large.
        let sql = "INSERT INTO log SELECT length(upper(a)) FROM t WHERE id < 3";
        assert_eq!(client.call("execute_statement", json!({"sql": sql})).await.ok(), "2 rows affected.");
        assert_eq!(client.rows("SELECT n FROM log").await, json!([[1], [100_000]]));
        scratch.database("t.db", "DELETE FROM log");
    }
}

#[tokio::test]
async fn temporary_files_have_a_quota() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a)");
    let client = Client::start(capped(&scratch, &["t.db", "--max-spill-mib", "20"])).await;
    let rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT ?) ";
    for query in [
        "SELECT count(*) FROM (SELECT 1 FROM n GROUP BY hex(i) || hex(hex(i)))",
        "SELECT count(DISTINCT hex(hex(i))) FROM n",
    ] {
        let run = |count: i64| client.call("run_query", json!({"sql": format!("{rows}{query}"), "params": [count]}));
        run(-1).await.fails_with("more than 20 MiB of disk");
        assert_contains(&run(150_000).await.ok(), "|150000|");
    }
    ends_cleanly(&scratch, client).await;
}

#[tokio::test]
async fn idle_connections_leave_room_for_the_next() {
    let scratch = Scratch::new();
    scratch.database("0.db", &format!("CREATE TABLE t AS {MANY} LIMIT 22000"));
    let names: Vec<_> = (0..110).map(|number| format!("d{number}")).collect();
    let targets: Vec<_> = names.iter().map(|name| format!("{name}=0.db")).collect();
    let client = Client::start(capped(&scratch, &targets.iter().map(String::as_str).collect::<Vec<_>>())).await;
    for name in &names {
        let reply = client.call("run_query", json!({"connection": name, "sql": "SELECT max(i) FROM t"})).await;
        assert_contains(&reply.ok(), "|22000|");
    }
    assert_eq!(process::children(client.pid), [0; 0], "none had to go to a worker for memory");
    ends_cleanly(&scratch, client).await;
}
