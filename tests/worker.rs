//! A query that harms its worker fails alone, and the next call works.

use serde_json::json;

use crate::support::{Client, Scratch, assert_contains, process};

const ENDLESS: &str = "SELECT sum(range % 7) FROM range(1000000000000000)";

/// Spends minutes in one function, which nothing can interrupt.
const STUCK: &str = "SELECT levenshtein(repeat('a', 900000 + range), repeat('b', 900000)) FROM range(1)";

const GLUTTON: &str = "SELECT length(repeat(repeat('x', 1000000), 1000 + range)) FROM range(2)";

async fn serve(scratch: &Scratch, arguments: &[&str]) -> Client {
    scratch.write("d/t.csv", "a\n1\n").write("tmp/.keep", "");
    let mut command = scratch.command(&[&["d", "--worker-memory-mib", "256"], arguments].concat());
    command.env("TMPDIR", scratch.path("tmp")).env("SECRET", "hunter2");
    Client::start(command).await
}

/// Also shows that the next call works.
async fn worker(client: &Client) -> u32 {
    assert_eq!(client.rows("SELECT a FROM t").await, json!([[1]]));
    *process::children(client.pid).last().unwrap()
}

#[tokio::test]
async fn a_query_that_eats_memory_fails_alone() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &["--timeout", "120"]).await;
    for sql in [
        GLUTTON,
        "SELECT len(range(1, 2000000000))",
        "SELECT len(array_agg(repeat('x', 1000 + range % 2))) FROM range(1000000000)",
    ] {
        client.query(sql).await.fails_with("Too large: the query needs more");
        worker(&client).await;
    }
    client.query("SELECT repeat('x', 40000000)").await.fails_with("Too large");
    assert!(process::peak_mib(client.pid) < 256);
}

#[tokio::test]
async fn a_query_that_overflows_the_stack_fails_alone() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &["--worker-memory-mib", "2048"]).await;
    let deep_type = "repeat('[', 900000) || '\"INT\"' || repeat(']', 900000)";
    client.query(&format!("SELECT from_json('1', {deep_type})")).await.fails_with("overflowed the worker's stack");
    worker(&client).await;
}

#[tokio::test]
async fn a_query_is_stopped_and_one_that_will_not_stop_is_killed() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &["--timeout", "3"]).await;
    let first = worker(&client).await;
    client.query(ENDLESS).await.fails_with("Timed out");
    process::wait_until_busy(first, false).await;
    assert_eq!(worker(&client).await, first, "a worker that stops is kept");

    client.query(STUCK).await.fails_with("Timed out");
    process::wait_until_gone(first).await;
    let second = worker(&client).await;
    let stuck = client.start_query(STUCK).await;
    process::wait_until_busy(second, true).await;
    stuck.cancel(None).await.unwrap();
    process::wait_until_gone(second).await;
    worker(&client).await;
}

#[tokio::test]
async fn a_read_outlives_a_glutton_and_is_retried_if_its_worker_is_killed() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &["--timeout", "120"]).await;
    let slow = "SELECT count(*) FROM range(400000000) WHERE range % 7 = 0";

    let pid = worker(&client).await;
    let glutton = async {
        process::wait_until_busy(pid, true).await;
        client.query(GLUTTON).await.fails_with("Too large");
    };
    assert_eq!(tokio::join!(client.rows(slow), glutton).0, json!([[57_142_858]]));

    let client = serve(&scratch, &["--timeout", "120"]).await;
    let pid = worker(&client).await;
    let kill = async {
        process::wait_until_busy(pid, true).await;
        process::signal(pid, libc::SIGKILL);
    };
    assert_eq!(tokio::join!(client.rows(slow), kill).0, json!([[57_142_858]]));
}

#[tokio::test]
async fn the_worker_is_confined_starts_on_first_use_and_dies_with_its_parent() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &[]).await;
    assert_eq!(process::children(client.pid), [0; 0]);
    let pid = worker(&client).await;
    let about = |file| std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    assert!(!about("environ").contains("hunter2"));
    assert_contains(&about("limits"), &(256 << 20).to_string());

    let _stuck = client.start_query(STUCK).await;
    process::wait_until_busy(pid, true).await;
    process::signal(client.pid, libc::SIGKILL);
    process::wait_until_gone(pid).await;
}

#[tokio::test]
async fn large_sorts_and_joins_spill_under_a_quota() {
    // Each side holds 120 MB, and the worker has 64 MiB for sorts and joins.
    let wide = "(SELECT range * 7919 % 1200000 AS k, repeat('x', 100 + range % 2) AS text FROM range(1200000))";
    let sort = format!("SELECT k, length(text) FROM (FROM {wide} ORDER BY text, k OFFSET 1199999)");
    let join =
        format!("SELECT count(*), sum(length(a.text) + length(b.text))::BIGINT FROM {wide} a JOIN {wide} b USING (k)");
    let scratch = Scratch::new();
    let client = serve(&scratch, &["--timeout", "120"]).await;
    assert_eq!(client.rows(&sort).await, json!([[1_199_999, 101]]));
    assert_eq!(client.rows(&join).await, json!([[1_200_000, 241_200_000]]));

    let client = serve(&scratch, &["--timeout", "120", "--max-spill-mib", "5"]).await;
    for sql in [sort, join] {
        client.query(&sql).await.fails_with("5 MiB of disk");
    }
    worker(&client).await;
}

#[tokio::test]
async fn a_duckdb_file_spills_under_the_quota_too() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", "SELECT 1");
    let client = scratch.serve(&["t.duckdb", "--worker-memory-mib", "512", "--max-spill-mib", "5"]).await;
    let sort = "FROM (SELECT repeat(md5(range::TEXT), 3) FROM range(9000000)) ORDER BY 1 OFFSET 8999999";
    client.query(sort).await.fails_with("max_temp_directory_size");
}
