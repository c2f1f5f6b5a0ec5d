//! Each fault gives a clear error, loses nothing and leaves nothing behind, and the next call works.

mod sqlite;
mod workers;

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::servers::GizmosqlMock;
use crate::support::{Client, Postgresql, Raw, Scratch, Sqlpad, assert_contains, process};

const MANY: &str =
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i, hex(randomblob(50)) AS h FROM n";

/// With caps on memory and time, and a temporary directory of its own.
fn capped(scratch: &Scratch, arguments: &[&str]) -> Command {
    std::fs::create_dir_all(scratch.path("tmp")).unwrap();
    let mut command = scratch.command(&[&["--worker-memory-mib", "1536", "--timeout", "60"], arguments].concat());
    command.env("TMPDIR", scratch.path("tmp")).env("SQLPAD_SERVICE_TOKEN", "editor");
    command
}

async fn ends_cleanly(scratch: &Scratch, client: Client) {
    let processes = [process::children(client.pid), vec![client.pid]].concat();
    assert!(process::peak_mib(client.pid) < 400);
    process::signal(client.pid, libc::SIGTERM);
    for pid in processes {
        process::wait_until_gone(pid).await;
    }
    assert_eq!(scratch.list("tmp"), [""; 0]);
}

async fn until(mut holds: impl FnMut() -> bool) {
    crate::support::wait::until("the fault has had its effect", async || holds()).await;
}

#[tokio::test]
async fn each_worker_is_killed_in_mid_query() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", "SELECT 1").write("d/t.csv", "a\n1\n");
    for (target, slow) in [
        ("d", "SELECT count(*) FROM range(1000000000000) WHERE range % 7 = 9"),
        ("t.duckdb", "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 9"),
        ("chdb://", "SELECT count(*) FROM numbers(1000000000000) WHERE sipHash64(number) = 9"),
    ] {
        let client = Client::start(capped(&scratch, &[target])).await;
        client.query("SELECT 1").await.ok();
        let kill = async {
            loop {
                process::busy_child(client.pid).await;
                for worker in process::children(client.pid) {
                    // SAFETY: the call takes only numbers. The worker may have ended already.
                    unsafe { libc::kill(worker as i32, libc::SIGKILL) };
                }
            }
        };
        tokio::select! {
            reply = client.query(slow) => reply.fails_with("the worker stopped"),
            () = kill => {}
        }
        assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
        ends_cleanly(&scratch, client).await;
    }
}

#[tokio::test]
async fn each_server_is_killed_in_mid_query() {
    let scratch = Scratch::new();
    let mut postgresql = Postgresql::start("SELECT 1");
    let mut sqlpad = Sqlpad::start(json!({}));
    let mut flight = GizmosqlMock::start(&scratch, "SELECT 1", &[]);
    let targets =
        [format!("pg={}", postgresql.url("agent")), flight.target(), format!("sqlpad+{}?connection=shop", sqlpad.url)];
    let client = Client::start(capped(&scratch, &targets.each_ref().map(String::as_str))).await;
    let on = |connection, sql| client.call("run_query", json!({"connection": connection, "sql": sql}));

    let halt = async {
        postgresql.wait_until("SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'").await;
        postgresql.halt();
    };
    tokio::join!(on("pg", "SELECT pg_sleep(50)"), halt).0.fails_with("Unavailable");
    let kill = async move { flight.wait_until_running(1).await };
    tokio::join!(on("gizmo", "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 9"), kill)
        .0
        .fails_with("Unavailable");
    let kill = async move { until(|| sqlpad.count("GET /pad/api/batches") > 0).await };
    tokio::join!(on("shop", "SELECT pause(50000)"), kill).0.fails_with("SQLPad cannot be reached");
    postgresql.resume();
    on("pg", "SELECT 1").await.ok();
    ends_cleanly(&scratch, client).await;
}

#[tokio::test]
async fn a_server_accepts_and_goes_silent() {
    let scratch = Scratch::new();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    scratch.database("t.db", "CREATE TABLE t(a)");
    for scheme in ["grpc://", "grpc+tls://", "postgresql://", "sqlpad+http://", "sqlpad+https://"] {
        let client = Client::start(capped(
            &scratch,
            &[&format!("{scheme}{}", silent.local_addr().unwrap()), "t.db", "--timeout", "1"],
        ))
        .await;
        let reply = client.query("SELECT 1").await;
        assert!(reply.is_error && reply.text.to_lowercase().contains("time"), "{scheme}: {}", reply.text);
        client.call("run_query", json!({"connection": "t", "sql": "SELECT 1"})).await.ok();
        ends_cleanly(&scratch, client).await;
    }
}

#[tokio::test]
async fn the_disk_fills_during_an_export_and_a_save() {
    let scratch = Scratch::new();
    let own = capped(scratch.write("out/.keep", ""), &["--export-dir", "out"]);
    let mounts = r#"mount -t tmpfs -o size=2m none out && mount -t tmpfs -o size=2m none tmp && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", mounts, "sh"]).arg(own.get_program()).args(own.get_args());
    command.current_dir(scratch.path("")).env("TMPDIR", scratch.path("tmp"));
    let client = Client::start(command).await;
    let left = |directory| std::fs::read_dir(format!("/proc/{}/cwd/{directory}", client.pid)).unwrap().count();
    for ending in ["csv", "json", "parquet", "xlsx"] {
        let sql = format!("{MANY} LIMIT 60000");
        client
            .call("export_query", json!({"sql": sql, "path": format!("a.{ending}")}))
            .await
            .fails_with("No space left");
        assert_eq!([left("out"), left("tmp")], [0, 0]);
    }
    client.call("run_query", json!({"sql": MANY, "save_as": "a"})).await.fails_with("No space left");
    client.call("run_query", json!({"sql": format!("{MANY} LIMIT 5000"), "save_as": "a"})).await.ok();
    client.call("export_query", json!({"sql": format!("{MANY} LIMIT 5000"), "path": "a.csv"})).await.ok();
}

#[tokio::test]
async fn a_file_is_replaced_while_it_is_read() {
    let scratch = Scratch::new();
    for version in [1, 2] {
        let rows = format!(
            "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300) SELECT {version} AS v FROM n, n m"
        );
        scratch.database(&format!("{version}.db"), &rows);
        scratch.duckdb(
            &format!("{version}.duckdb"),
            &format!("{rows}; COPY t TO '{version}.csv'; COPY t TO '{version}.parquet'"),
        );
    }
    for ending in ["db", "duckdb", "csv", "parquet"] {
        let target = format!("t.{ending}");
        let done = AtomicBool::new(false);
        let replace = |version| {
            std::fs::copy(scratch.path(format!("{version}.{ending}")), scratch.path("new")).unwrap();
            std::fs::rename(scratch.path("new"), scratch.path(&target)).unwrap();
        };
        replace(1);
        let client = Client::start(capped(&scratch, &[&target])).await;
        let read = async {
            for _ in 0..12 {
                let reply = client.query("SELECT count(*), max(v) - min(v) FROM t").await;
                assert!(
                    reply.text.contains(if reply.is_error { "changed" } else { "|90000|0|" }),
                    "{ending}: {}",
                    reply.text
                );
            }
            done.store(true, Ordering::Relaxed);
        };
        let mut versions = [2, 1].into_iter().cycle();
        tokio::join!(read, until(|| versions.next().map(replace).is_some() && done.load(Ordering::Relaxed)));
        replace(2);
        assert_eq!(client.rows("SELECT max(v) FROM t").await, json!([[2]]), "{ending}");
        ends_cleanly(&scratch, client).await;
    }
}

#[tokio::test]
async fn the_server_is_killed_during_a_write_and_an_export() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t AS SELECT 1 AS i, 'kept' AS h");
    scratch.duckdb("t.duckdb", "CREATE TABLE t AS SELECT 1::BIGINT AS i, 'kept' AS h").write("out/.keep", "");
    for (target, tool, arguments) in [
        ("t.db", "execute_statement", json!({"sql": format!("INSERT INTO t {MANY}")})),
        (
            "t.duckdb",
            "execute_statement",
            json!({"sql": "INSERT INTO t SELECT range, md5(range::TEXT) FROM range(1000000000)"}),
        ),
        ("t.db", "export_query", json!({"sql": MANY, "path": "a.csv"})),
    ] {
        let options = [target, "--allow-writes", "--export-dir", "out"];
        let size = || scratch.path(target).metadata().unwrap().len();
        let mut raw = Raw::start(capped(&scratch, &options));
        let before = size();
        raw.send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}));
        match tool {
            "export_query" => process::wait_until_busy(raw.child.id(), true).await,
            _ => until(|| size() > before).await,
        }
        let workers = process::children(raw.child.id());
        drop(raw);
        for worker in workers {
            process::wait_until_gone(worker).await;
        }
        if scratch.path("t.db-journal").exists() {
            assert_contains(&scratch.run(&["call", "list_tables", "t.db"]).stderr, "a writer crashed");
        }
        assert_eq!(Client::start(capped(&scratch, &options)).await.rows("SELECT * FROM t").await, json!([[1, "kept"]]));
    }
    assert!(scratch.list("out") == [".keep"] && !scratch.path("t.db-journal").exists());
}

#[tokio::test]
async fn a_client_stops_reading() {
    const CALLS: u32 = 60;
    let scratch = Scratch::new();
    let mut raw = Raw::start(capped(&scratch, &[]));
    for id in 1..=CALLS {
        raw.send_query(id, &format!("{MANY} LIMIT 400"));
    }
    process::wait_until_busy(raw.child.id(), false).await;
    assert!(process::peak_mib(raw.child.id()) < 400);
    let mut answered: Vec<_> = (0..CALLS)
        .map(|_| raw.receive())
        .filter(|reply| reply["result"]["isError"] == false)
        .map(|reply| reply["id"].as_u64())
        .collect();
    answered.sort();
    assert!(answered.into_iter().eq((1..=CALLS.into()).map(Some)));
}

#[tokio::test]
async fn a_client_stops_reading_and_ends_the_server() {
    let scratch = Scratch::new();
    let mut raw = Raw::start(capped(&scratch, &[]));
    for id in 1..=60 {
        raw.send_query(id, &format!("{MANY} LIMIT 400"));
    }
    process::wait_until_busy(raw.child.id(), false).await;
    process::signal(raw.child.id(), libc::SIGTERM);
    until(|| raw.child.try_wait().unwrap().is_some()).await;
}
