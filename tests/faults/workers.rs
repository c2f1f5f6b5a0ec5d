//! What one call does to a worker costs no other call.

use std::time::Duration;

use serde_json::json;

use super::{capped, ends_cleanly, until};
use crate::support::{Client, Scratch, process};

/// Spends minutes in one function, which nothing can interrupt.
const STUCK: &str = "SELECT levenshtein(repeat('a', 900000 + range), repeat('b', 900000)) FROM range(1)";
const ENDLESS: &str = "SELECT sum(range % 7) FROM range(1000000000000000)";
const OVERFLOWS: &str = "SELECT from_json('1', repeat('[', 900000) || '\"INT\"' || repeat(']', 900000))";

async fn first_worker(client: &Client) -> u32 {
    client.query("SELECT 1").await.ok();
    process::children(client.pid)[0]
}

#[tokio::test]
async fn a_cancel_or_a_crash_ends_only_its_own_worker() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", "SELECT 1").write("d/t.csv", "a\n1\n");
    for (target, connection) in [("d", "d"), ("t.duckdb", "t"), ("d", "saved")] {
        let client = Client::start(capped(&scratch, &[target])).await;
        let on = |sql| json!({"connection": connection, "sql": sql});
        client.call("run_query", on("SELECT 1")).await.ok();
        let own = process::children(client.pid)[0];
        let innocent = client.start_call("run_query", on(ENDLESS)).await;
        process::wait_until_busy(own, true).await;

        let stuck = client.start_call("run_query", on(STUCK)).await;
        until(|| process::children(client.pid).len() == 2).await;
        let other = process::children(client.pid).into_iter().find(|pid| *pid != own).unwrap();
        for _ in 0..3 {
            process::wait_until_busy(other, true).await;
        }
        stuck.cancel(None).await.unwrap();
        process::wait_until_gone(other).await;
        client.call("run_query", on(OVERFLOWS)).await.fails_with("worker");

        assert_eq!(process::children(client.pid), [own], "{connection}");
        process::wait_until_busy(own, true).await;
        innocent.cancel(None).await.unwrap();
        ends_cleanly(&scratch, client).await;
    }
}

#[tokio::test]
async fn a_shared_worker_is_killed_only_when_the_others_have_left_it() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", "CREATE TABLE t(a INT)");
    let client = Client::start(capped(&scratch, &["t.duckdb", "--allow-writes", "--max-running-calls", "2"])).await;
    let insert = || client.call("execute_statement", json!({"sql": "INSERT INTO t VALUES (1)"}));
    insert().await.ok();
    let shared = first_worker(&client).await;
    // Looking up these functions keeps the worker busy too, and a cancel during that would leave nothing stuck.
    client.query("SELECT levenshtein(repeat('a', 1), 'b'), sum(range % 7) FROM range(1)").await.ok();
    let stuck = client.start_query(STUCK).await;
    process::wait_until_worked(shared, Duration::from_secs(1)).await;
    let innocent = client.start_query(ENDLESS).await;
    process::wait_until_worked(shared, Duration::from_secs(2)).await;
    stuck.cancel(None).await.unwrap();

    // It gets its turn only once the server has given up on the one that is stuck.
    insert().await.ok();
    for _ in 0..5 {
        process::wait_until_busy(shared, true).await;
    }
    assert_eq!(process::children(client.pid), [shared]);
    innocent.cancel(None).await.unwrap();
    process::wait_until_gone(shared).await;
    assert_eq!(client.rows("SELECT count(*) FROM t").await, json!([[2]]));
    ends_cleanly(&scratch, client).await;
}

#[tokio::test]
async fn a_crash_in_a_shared_worker_fails_only_the_read_that_caused_it() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", "SELECT 1");
    let client = Client::start(capped(&scratch, &["t.duckdb", "--allow-writes"])).await;
    let shared = first_worker(&client).await;
    let crash = async {
        process::wait_until_busy(shared, true).await;
        client.query(OVERFLOWS).await.fails_with("worker");
    };
    let slow = client.rows("SELECT count(*) FROM range(400000000) WHERE range % 7 = 0");
    assert_eq!(tokio::join!(slow, crash).0, json!([[57_142_858]]));
    ends_cleanly(&scratch, client).await;
}

#[tokio::test]
async fn a_frozen_worker_is_killed_however_much_it_was_sent() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", "SELECT 1").write("d/t.csv", "a\n1\n");
    for target in [["d"].as_slice(), &["t.duckdb", "--allow-writes"]] {
        let client = Client::start(capped(&scratch, &[target, &["--timeout", "4"]].concat())).await;
        let frozen = first_worker(&client).await;
        process::signal(frozen, libc::SIGSTOP);
        let large = json!({"sql": "SELECT length(?)", "params": ["x".repeat(1 << 20)]});
        client.call("run_query", large).await.fails_with("Timed out");
        process::wait_until_gone(frozen).await;
        assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
        ends_cleanly(&scratch, client).await;
    }
}

#[tokio::test]
async fn workers_that_are_no_longer_needed_end() {
    let scratch = Scratch::new();
    let client = Client::start(capped(&scratch, &[])).await;
    let sql = format!("SELECT trim(({}))", crate::support::ENDLESS);
    let calls = [client.start_query(&sql).await, client.start_query(&sql).await, client.start_query(&sql).await];
    until(|| process::children(client.pid).len() == 3).await;
    for call in calls {
        call.cancel(None).await.unwrap();
    }
    until(|| process::children(client.pid).len() <= 1).await;
    ends_cleanly(&scratch, client).await;
}
