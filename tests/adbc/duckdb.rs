use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

use serde_json::json;

use super::{rogue, unguarded};
use crate::support::process::{children, signal, wait_until_busy, wait_until_gone};
use crate::support::{Client, Scratch, assert_contains, wait};

const ENDLESS: &str = "SELECT sum(i % 7) FROM range(1000000000000000) t(i)";

fn shop() -> Scratch {
    let scratch = Scratch::new();
    scratch.duckdb("db.duckdb", "CREATE TABLE t AS SELECT 1 AS a; CREATE SEQUENCE q");
    scratch
}

/// Whether another process holds a lock on the file, as DuckDB does while it has it open.
fn is_locked(path: &Path) -> bool {
    let file = File::open(path).unwrap();
    // SAFETY: the structure holds only numbers.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = libc::F_WRLCK as _;
    // SAFETY: the file is open, and the call writes only to `lock`.
    assert_eq!(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETLK, &mut lock) }, 0);
    i32::from(lock.l_type) != libc::F_UNLCK
}

#[tokio::test]
async fn the_file_is_let_go_and_read_afresh() {
    let scratch = shop();
    let client = scratch.serve(&["db.duckdb"]).await;
    let twin = scratch.serve(&["db.duckdb"]).await;
    assert_eq!((client.rows("FROM t").await, twin.rows("FROM t").await), (json!([[1]]), json!([[1]])));
    wait::until("both let go of the file", async || !is_locked(&scratch.path("db.duckdb"))).await;
    // The new row is only in the log, which did not exist when the worker was confined.
    scratch.python("run_duckdb.py", &["db.duckdb", "INSERT INTO t VALUES (2)", "crash"]);
    assert_eq!(client.rows("FROM t").await, json!([[1], [2]]));

    scratch.duckdb("new.duckdb", "CREATE TABLE t AS SELECT 3 AS a");
    std::fs::remove_file(scratch.path("db.duckdb.wal")).unwrap();
    std::fs::rename(scratch.path("new.duckdb"), scratch.path("db.duckdb")).unwrap();
    assert_eq!(client.rows("FROM t").await, json!([[3]]));
    let writer = scratch.serve(&["db.duckdb", "--allow-writes"]).await;
    writer.call("execute_statement", json!({"sql": "UPDATE t SET a = 4"})).await.ok();
    assert_eq!(client.rows("FROM t").await, json!([[4]]));
}

#[tokio::test]
async fn with_no_guard_nothing_is_written_or_reached() {
    let scratch = shop();
    scratch.write("data/a.csv", "a\nshown").write("data/.env", "a\nsecret").write("outside.csv", "a\nsecret");
    std::os::unix::fs::symlink("../outside.csv", scratch.path("data/link.csv")).unwrap();
    std::os::unix::fs::symlink("../made.csv", scratch.path("data/dangling.csv")).unwrap();
    scratch.write(
        "s.toml",
        r#"connections.db = { url = "db.duckdb", directories = ["data"] }
        tools.add = { description = "", sql = "INSERT INTO t SELECT 1 WHERE $v = 'a'", params.v = {}, writes = true }"#,
    );
    let log = scratch.path("db.duckdb.wal").display().to_string();
    for arguments in [&["db.duckdb", "--allow-dir", "data"][..], &["--config", "s.toml"]] {
        let client = rogue(&scratch, arguments).await;
        // Where a tool may write, this leaves the file open for writing.
        client.call("published", json!({"id": 0, "value": "b"})).await.ok();
        assert_contains(&unguarded(&client, "read", "FROM 'a.csv'").await.ok(), "shown");
        unguarded(&client, "write", "DELETE FROM t").await.fails_with("NotGranted");
        for sql in [
            "DELETE FROM t",
            "COMMIT; DELETE FROM t; SELECT 1",
            "SELECT 1; COMMIT; DELETE FROM t; SELECT 1",
            "EXPLAIN ANALYZE DELETE FROM t",
            "WITH d AS (SELECT 1) INSERT INTO t FROM d",
            "SELECT nextval('q')",
            "COPY t TO 'new.csv'",
            "WITH c AS (COPY t TO 'dangling.csv') SELECT 1",
            "FROM query('WITH c AS (CO' || 'PY t TO ''new.csv'') SELECT 1')",
            &format!("WITH c AS (COPY t TO '{log}') SELECT 1"),
            "ATTACH 'new.duckdb' (READ_WRITE)",
            "EXPLAIN ANALYZE ATTACH ':memory:' AS shared",
            "FROM '../outside.csv'",
            "FROM 'link.csv'",
            "FROM read_text('.env')",
            "SET enable_external_access = true",
            "PRAGMA threads = 1",
            "INSTALL httpfs",
        ] {
            let reply = unguarded(&client, "read", sql).await;
            assert!(reply.is_error, "{sql}: {}", reply.text);
        }
        assert_eq!(scratch.list("data"), [".env", "a.csv", "dangling.csv", "link.csv"]);
    }
    assert_eq!(scratch.list(""), ["data", "db.duckdb", "outside.csv", "s.toml"]);
    assert_eq!(scratch.serve(&["db.duckdb"]).await.rows("FROM t").await, json!([[1]]));
}

#[tokio::test]
async fn a_query_stops_and_a_dead_worker_is_replaced() {
    let scratch = shop();
    scratch.write("temporary/.keep", "");
    let mut command = scratch.command(&["db.duckdb", "--worker-memory-mib", "512", "--max-spill-mib", "0"]);
    command.env("TMPDIR", scratch.path("temporary"));
    let client = Client::start(command).await;
    assert_contains(&client.call("server_info", json!({})).await.ok(), "DuckDB v2.");
    let worker = children(client.pid)[0];
    let query = client.start_query(ENDLESS).await;
    wait_until_busy(worker, true).await;
    query.cancel(None).await.unwrap();
    wait_until_busy(worker, false).await;
    assert_eq!((client.rows("FROM t").await, children(client.pid)), (json!([[1]]), vec![worker]));
    client.query("SELECT list(i) FROM range(1000000000) t(i)").await.fails_with("Too large");

    for worker in children(client.pid).into_iter() {
        signal(worker, libc::SIGKILL);
    }
    assert_eq!(client.rows("FROM t").await, json!([[1]]));
    assert_eq!(scratch.list("temporary").len(), 3, "the file, the connection's directory and one worker's");
    signal(client.pid, libc::SIGTERM);
    wait_until_gone(client.pid).await;
    assert_eq!(scratch.list("temporary"), [".keep"]);
}
