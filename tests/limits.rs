//! Time, size and memory: past each limit a clear error, and then the next call works.

use serde_json::json;

#[cfg(target_os = "linux")]
use crate::support::process;
use crate::support::{ENDLESS, Scratch, assert_contains};

#[tokio::test]
async fn the_timeout_stops_the_engine() {
    let client = Scratch::new().serve(&["--timeout", "1"]).await;
    // The second spends its time in few instructions.
    for sql in [ENDLESS, "SELECT sum(length(hex(randomblob(8000000 + a.id)))) FROM orders a, orders b"] {
        client.query(sql).await.fails_with("Timed out");
        #[cfg(target_os = "linux")]
        process::wait_until_busy(client.pid, false).await;
        assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
    }
}

#[tokio::test]
async fn a_write_that_times_out_is_rolled_back() {
    let client = Scratch::new().serve(&["--timeout", "1", "--allow-writes"]).await;
    let sql = format!("UPDATE products SET price = iif(id < 5, 0, ({ENDLESS}))");
    client.call("execute_statement", json!({"sql": sql})).await.fails_with("Timed out");
    assert_eq!(client.rows("SELECT count(*) FROM products WHERE price = 0").await, json!([[0]]));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_slow_query_holds_up_no_other_and_stops_when_cancelled() {
    let client = Scratch::new().serve(&["--timeout", "86400"]).await;
    let first = client.start_query(ENDLESS).await;
    let second = client.start_query(ENDLESS).await;
    process::wait_until_busy(client.pid, true).await;
    assert_eq!(client.rows("SELECT count(*) FROM products").await, json!([[8]]));
    first.cancel(None).await.unwrap();
    assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
    process::wait_until_busy(client.pid, true).await;
    second.cancel(None).await.unwrap();
    process::wait_until_busy(client.pid, false).await;
    assert_eq!(client.rows("SELECT 2").await, json!([[2]]));
}

#[tokio::test]
async fn no_one_query_takes_the_process_past_512_mib() {
    let client = Scratch::new().serve(&[]).await;
    let blobs = |count| vec!["zeroblob(30000000 + id) || ''"; count].join(", ");
    for (sql, reason) in [
        (format!("SELECT 1 -- {}", "x".repeat(300_000)), "longer than 256 KiB"),
        (format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)), "deeper than 100 levels"),
        (format!("SELECT 1{}", "+1".repeat(100_000)), "more than 2000 operators"),
        (format!("SELECT 1{}", "+1".repeat(1990)), "too large"),
        (format!("SELECT {}1", "1,".repeat(130_000)), "Too large"),
        ("SELECT zeroblob(1000000000)".into(), "larger than 32 MiB"),
        (format!("SELECT {} FROM products", blobs(2)), "larger than 32 MiB"),
        (format!("SELECT {} FROM products", blobs(40)), "SQLite's 192 MiB"),
        (
            "WITH RECURSIVE s(x) AS (SELECT 'x' UNION ALL SELECT x || x FROM s) SELECT max(length(x)) FROM s".into(),
            "32 MiB",
        ),
        (format!("SELECT 'a' LIKE '{}'", "%a".repeat(600)), "pattern too complex"),
    ] {
        client.query(&sql).await.fails_with(reason);
        assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
    }
    assert_contains(
        &client.query(&format!("SELECT {} AS big FROM products LIMIT 3", blobs(1))).await.ok(),
        "3 cells cut",
    );
    let nested = format!("SELECT {}1{} AS n", "(SELECT ".repeat(30), ")".repeat(30));
    assert_eq!(client.rows(&nested).await, json!([[1]]));
    assert_eq!(client.rows(&format!("SELECT {}1{} AS n", "abs(".repeat(100), ")".repeat(100))).await, json!([[1]]));
    #[cfg(target_os = "linux")]
    assert!(process::peak_mib(client.pid) < 512, "{} MiB", process::peak_mib(client.pid));
}

#[tokio::test]
async fn two_thousand_columns_keep_to_the_byte_budget() {
    let client = Scratch::new().serve(&[]).await;
    let columns: Vec<_> = (0..2000).map(|index| format!("id AS c{index}")).collect();
    let text = client.query(&format!("SELECT {} FROM orders", columns.join(", "))).await.ok();
    assert!(text.len() <= 48_000);
    assert_contains(&text, "truncated at 48000 bytes");
    assert!(text.lines().filter(|line| line.starts_with('|')).all(|line| line.matches('|').count() == 2001));
    client.query(&format!("SELECT 1 AS {}", "n".repeat(50_000))).await.fails_with("column names alone");
}

#[tokio::test]
async fn a_type_that_changes_between_batches_is_kept() {
    let client = Scratch::new().serve(&[]).await;
    // The long cell ends a batch after each row.
    let sql = "SELECT column1 AS v, printf('%.*c', 2000000, 'x') AS pad FROM (VALUES (NULL), (1), ('1'), (2.5))";
    let reply = client.call("run_query", json!({"sql": sql, "format": "json"})).await.json();
    let cells: Vec<_> = reply["rows"].as_array().unwrap().iter().map(|row| row[0].clone()).collect();
    assert_eq!((json!(cells), &reply["columns"][0]["type"]), (json!([null, 1, "1", 2.5]), &json!("ANY")));
    assert_contains(&client.query(sql).await.ok(), "\n|\"1\"|");
}

/// Short in a message, and large once parsed.
pub fn padding(items: usize) -> serde_json::Value {
    json!(vec![[0]; items])
}

#[cfg(target_os = "linux")]
#[test]
fn padded_requests_keep_the_process_under_512_mib() {
    let mut server = crate::support::Raw::start(Scratch::new().command(&["--timeout", "0.5"]));
    let call = |id: usize, arguments, meta| {
        let params = json!({"name": "run_query", "arguments": arguments, "_meta": meta});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    server.send(call(1, json!({"sql": "SELECT 1", "params": padding(1_000_000)}), json!({})));
    assert_eq!(server.receive()["error"]["message"], "The message holds more than 200000 JSON values");
    server.send(call(2, json!({"sql": "SELECT 1", "params": padding(99_000)}), json!({})));
    assert_contains(&server.receive().to_string(), "Parameter 1 is an array");
    // Brackets and commas in a string are no values.
    server.send(call(3, json!({"sql": "SELECT length(?)", "params": [r#"\",["#.repeat(300_000)]}), json!({})));
    assert_contains(&server.receive().to_string(), "|1200000|");

    let pad = json!({"pad": vec![json!({"a": 0}); 99_000]});
    for id in 4..20 {
        server.send(call(id, json!({"sql": ENDLESS}), pad.clone()));
    }
    for _ in 4..20 {
        assert_contains(&server.receive().to_string(), "Timed out");
    }
    assert!(process::peak_mib(server.child.id()) < 512, "{} MiB", process::peak_mib(server.child.id()));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_wide_parquet_export_takes_little_memory() {
    let scratch = Scratch::new();
    let line = |cell: fn(usize) -> String| (0..6000).map(cell).collect::<Vec<_>>().join(",") + "\n";
    scratch
        .write("wide.csv", line(|at| format!("c{at}")) + &line(|at| at.to_string()).repeat(3))
        .write("out/.keep", "");
    let client = scratch.serve(&["wide.csv", "--export-dir", "out", "--timeout", "300"]).await;
    let export = async |sql: &str, path: &str| client.call("export_query", json!({"sql": sql, "path": path})).await;
    assert_contains(&export("FROM wide", "w.parquet").await.ok(), "Wrote 3 rows");
    export("FROM wide a, wide b, wide c", "x.parquet").await.fails_with("16384 columns at most");
    assert!(process::peak_mib(client.pid) < 300, "{} MiB", process::peak_mib(client.pid));
    assert_eq!(scratch.serve(&["out"]).await.rows("SELECT sum(c5999) = 17997 FROM 'w.parquet'").await, json!([[true]]));
}

#[tokio::test]
async fn silent_servers_do_not_make_a_healthy_connection_look_late() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a)");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let targets =
        ["a=grpc", "b=postgresql", "c=mysql"].map(|start| format!("{start}://{}", silent.local_addr().unwrap()));
    let [a, b, c] =
        targets.map(|target| if target.contains("grpc") { target } else { target.replace("://", "://u@") + "/db" });
    let info = scratch.serve(&[&a, &b, &c, "t.db", "--timeout", "4"]).await.call("server_info", json!({})).await.ok();
    assert_eq!(info.matches("Unavailable: it did not answer within").count(), 3, "{info}");
    assert_contains(&info, "- t (SQLite): read-only; ready");
}
