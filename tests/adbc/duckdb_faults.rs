//! A DuckDB file that several callers and other programs use at once.

use std::time::Duration;

use serde_json::json;

use crate::support::process::{children, wait_until_busy};
use crate::support::{Scratch, assert_contains};

const ENDLESS: &str = "SELECT sum(i % 7) FROM range(1000000000000000) t(i)";

/// Each way in which the file is opened.
const GRANTS: [&[&str]; 2] = [&[], &["--allow-dir", "data"]];

fn shop() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("data/.keep", "").duckdb("db.duckdb", "CREATE TABLE t AS SELECT 1 AS a");
    scratch
}

#[tokio::test]
async fn a_long_read_keeps_no_write_waiting() {
    for grant in GRANTS {
        let scratch = shop();
        let client = scratch.serve(&[&["db.duckdb", "--allow-writes", "--timeout", "120"], grant].concat()).await;
        assert_eq!(client.rows("FROM t").await, json!([[1]]));
        let endless = client.start_query(ENDLESS).await;
        wait_until_busy(children(client.pid)[0], true).await;
        let write = client.call("execute_statement", json!({"sql": "UPDATE t SET a = 2"})).await;
        assert_contains(&write.ok(), "1 row affected");
        assert_eq!(client.rows("FROM t").await, json!([[2]]));
        wait_until_busy(children(client.pid)[0], true).await;
        endless.cancel(None).await.unwrap();
    }
}

#[tokio::test]
async fn where_writes_are_granted_a_read_changes_nothing_and_shares_the_file_with_another_reader() {
    let scratch = shop();
    let stamp = || scratch.path("db.duckdb").metadata().unwrap().modified().unwrap();
    let before = stamp();
    let writer = scratch.serve(&["db.duckdb", "--allow-writes"]).await;
    assert_eq!(writer.rows("FROM t").await, json!([[1]]));
    let reader = scratch.serve(&["db.duckdb", "--timeout", "120"]).await;
    assert_eq!(reader.rows("FROM t").await, json!([[1]]));
    let endless = reader.start_query(ENDLESS).await;
    wait_until_busy(children(reader.pid)[0], true).await;
    assert_eq!(writer.rows("FROM t").await, json!([[1]]));
    endless.cancel(None).await.unwrap();
    assert_eq!(stamp(), before);
}

#[tokio::test]
async fn a_file_that_is_copied_over_is_read_afresh() {
    for grant in GRANTS {
        let scratch = shop();
        scratch
            .duckdb("one.duckdb", "CREATE TABLE t AS SELECT 7 AS a")
            .duckdb("other.duckdb", "CREATE TABLE t AS FROM range(500000) t(a)");
        let client = scratch.serve(&[&["db.duckdb", "--allow-writes"], grant].concat()).await;
        for (source, greatest) in [("one", 7), ("other", 499_999), ("one", 7)] {
            client.rows("SELECT max(a) FROM t").await;
            std::fs::copy(scratch.path(format!("{source}.duckdb")), scratch.path("db.duckdb")).unwrap();
            assert_eq!(client.rows("SELECT max(a) FROM t").await, json!([[greatest]]));
        }
        // No log of this write is left to be folded into the next file.
        client.call("execute_statement", json!({"sql": "UPDATE t SET a = 1000000"})).await.ok();
        std::fs::copy(scratch.path("other.duckdb"), scratch.path("db.duckdb")).unwrap();
        assert_eq!(client.rows("SELECT max(a) FROM t").await, json!([[499_999]]));
    }
}

#[tokio::test]
async fn steady_reads_leave_room_for_another_process_to_write() {
    let scratch = shop();
    let reader = scratch.serve(&["db.duckdb"]).await;
    let writer = scratch.serve(&["db.duckdb", "--allow-writes"]).await;
    assert_eq!(reader.rows("FROM t").await, json!([[1]]));
    // Each takes long enough for the others to get workers of their own.
    let sql = "SELECT max(a) AS a FROM t, range(3000000) r(n) WHERE hash(n) > 0";
    let read = async || while reader.query(sql).await.text != "|a|\n|-|\n|2|\n\n1 row" {};
    let reads = async { tokio::join!(read(), read(), read()) };
    let write =
        async { while writer.call("execute_statement", json!({"sql": "UPDATE t SET a = 2"})).await.is_error {} };
    tokio::time::timeout(Duration::from_secs(120), async { tokio::join!(reads, write) }).await.unwrap();
}

#[tokio::test]
async fn a_long_interval_keeps_its_value() {
    let scratch = shop();
    let sql = "SELECT to_seconds(1e10), [to_seconds(-1e11)], to_hours(25)";
    let same =
        "SELECT to_days(115740) + to_seconds(64000), [to_days(-1157407) + to_seconds(-35200)], INTERVAL '25 hours'";
    for target in ["db.duckdb", "data"] {
        let client = scratch.serve(&[target]).await;
        assert_eq!(client.rows(sql).await, client.rows(same).await);
    }
}

#[tokio::test]
async fn a_view_over_a_file_outside_the_grant_says_how_to_grant_it() {
    let scratch = shop();
    let path = scratch.write("outside.csv", "a\n1\n").path("outside.csv").display().to_string();
    scratch.duckdb(
        "db.duckdb",
        &format!("CREATE VIEW named AS FROM '{path}'; CREATE VIEW called AS FROM read_csv('{path}')"),
    );
    for grant in GRANTS {
        let client = scratch.serve(&[&["db.duckdb"], grant].concat()).await;
        for view in ["named", "called"] {
            client
                .query(&format!("FROM {view}"))
                .await
                .fails_with("The operator can grant its directory with --allow-dir");
        }
    }
}

#[tokio::test]
async fn a_search_of_many_tables_follows_the_file() {
    let scratch = shop();
    let tables: String = (0..1600).map(|number| format!("CREATE TABLE t{number}(a INT);")).collect();
    scratch.duckdb("db.duckdb", &format!("BEGIN; {tables} ALTER TABLE t999 ADD zebra INT; COMMIT"));
    let client = scratch.serve(&["db.duckdb", "--allow-writes", "--timeout", "120"]).await;
    assert_contains(
        &client.call("list_tables", json!({"search": "zebra"})).await.ok(),
        "t999(a INTEGER, zebra INTEGER)",
    );
    client.call("execute_statement", json!({"sql": "ALTER TABLE t7 ADD yak INT"})).await.ok();
    assert_contains(&client.call("list_tables", json!({"search": "yak"})).await.ok(), "t7(a INTEGER, yak INTEGER)");
}

#[tokio::test]
async fn an_enum_within_a_union_is_shown() {
    let scratch = shop();
    let sql = "SELECT union_value(e := 'a'::ENUM('a', 'b'))";
    assert_eq!(scratch.serve(&["db.duckdb"]).await.rows(sql).await, json!([["a"]]));
}
