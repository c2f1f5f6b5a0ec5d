use serde_json::json;

use super::{rogue, unguarded};
use crate::support::{Client, Postgresql, Scratch, assert_contains};

const SLEEPING: &str = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";

#[tokio::test]
async fn with_no_guard_a_read_cannot_leave_its_transaction() {
    let server = Postgresql::start(
        "CREATE TABLE t AS SELECT 1 AS a; CREATE SEQUENCE q;
        CREATE PROCEDURE escape(INOUT n int) LANGUAGE plpgsql AS 'BEGIN COMMIT; DELETE FROM t; COMMIT; END';
        CREATE FUNCTION wipe() RETURNS int LANGUAGE plpgsql AS 'BEGIN SET TRANSACTION READ WRITE; DELETE FROM t; RETURN 1; END'",
    );
    let client = rogue(&Scratch::new(), &[&format!("db={}", server.url("agent"))]).await;
    unguarded(&client, "write", "DELETE FROM t").await.fails_with("NotGranted");
    for sql in [
        "DELETE FROM t RETURNING a",
        "COMMIT",
        "SELECT 1; COMMIT; DELETE FROM t",
        "SHOW DateStyle; COMMIT; DELETE FROM t",
        "SELECT 1) AS q(c0); COMMIT; DELETE FROM t; SELECT * FROM (SELECT 1",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('transaction_read_only', 'off', true)",
        "WITH d AS (DELETE FROM t RETURNING a) TABLE d",
        "EXPLAIN ANALYZE DELETE FROM t",
        "SELECT wipe()",
        "CALL escape(1)",
        "SELECT nextval('q')",
    ] {
        assert!(unguarded(&client, "read", sql).await.is_error, "{sql}");
    }
    // These may run, and must leave nothing.
    for sql in [
        "EXPLAIN ANALYZE CREATE TABLE u AS TABLE t",
        "SELECT set_config('search_path', 'nowhere', false), pg_advisory_lock(1)",
    ] {
        unguarded(&client, "read", sql).await;
    }
    unguarded(&client, "read", "TABLE t").await.ok();
    assert_eq!(server.sql("SELECT count(*), to_regclass('u') IS NULL FROM t"), "1|t");
    server
        .wait_until(
            "SELECT pg_try_advisory_lock(1) AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE state LIKE 'idle in%')",
        )
        .await;
}

#[tokio::test]
async fn a_query_stops_and_a_lost_server_is_reached_again() {
    let mut server = Postgresql::start("CREATE TABLE t AS SELECT 1 AS a");
    let client = Scratch::new().serve(&[&server.url("agent")]).await;
    let query = client.start_query("SELECT pg_sleep(600)").await;
    server.wait_until(&format!("SELECT ({SLEEPING}) = 1")).await;
    assert_eq!(client.rows("TABLE t").await, json!([[1]]));
    query.cancel(None).await.unwrap();
    server.wait_until(&format!("SELECT ({SLEEPING}) = 0")).await;

    let crash = async {
        server.wait_until(&format!("SELECT ({SLEEPING}) = 1")).await;
        server.halt();
    };
    tokio::join!(client.query("SELECT pg_sleep(600)"), crash).0.fails_with("Unavailable");
    client.query("TABLE t").await.fails_with("Connection refused");
    server.resume();
    assert_eq!(client.rows("TABLE t").await, json!([[1]]));
}

#[tokio::test]
async fn it_signs_in_each_way_and_shows_no_password() {
    let (server, scratch) = (Postgresql::start("SELECT"), Scratch::new());
    scratch.write(
        "s.toml",
        format!(
            "[connections.pg]\nurl = 'postgres://localhost:{}/postgres'\nusername = 'agent'\npassword_env = 'SECRET'",
            server.port
        ),
    );
    for password in ["hunter2", "wr&ng pass"] {
        let mut command = scratch.command(&["--config", "s.toml"]);
        command.env("SECRET", password);
        let info = Client::start(command).await.call("server_info", json!({})).await.ok();
        assert_contains(
            &info,
            if password == "hunter2" { "engine: PostgreSQL 1" } else { "password authentication failed" },
        );
        assert!(!info.contains(password));
    }
    assert_eq!(scratch.serve(&[&server.socket_url()]).await.rows("SELECT current_user").await, json!([["postgres"]]));
    for url in [
        "postgresql://agent:hunter2%zz@127.0.0.1:1/db",
        "postgresql://agent:hunter2@x@127.0.0.1:1/db",
        "postgresql://agent:hunter2/x@127.0.0.1:1/db",
    ] {
        let checked = scratch.run(&["check", url]);
        assert!(checked.code != Some(0) && !format!("{checked:?}").contains("hunter2"), "{checked:?}");
    }
}

#[tokio::test]
async fn a_dry_run_changes_nothing_whatever_its_parameters() {
    let server = Postgresql::start(
        "CREATE TABLE ev AS SELECT timestamptz '2024-01-01 00:00Z' AS at; ALTER ROLE agent SET TimeZone = 'Asia/Tokyo'",
    );
    let client = Scratch::new().serve(&[&server.url("agent"), "--allow-writes"]).await;
    let zoned = json!({"type": "timestamp", "value": "2024-01-01T09:00:01+09:00"});
    let unzoned = json!({"type": "timestamp", "value": "2024-01-01 09:00:01"});
    for value in [&zoned, &unzoned, &json!({"type": "date", "value": "2024-01-02"}), &json!("2024-01-02")] {
        let arguments = json!({"sql": "DELETE FROM ev WHERE at < ?", "params": [value], "dry_run": true});
        assert_contains(&client.call("execute_statement", arguments).await.ok(), "1 row would be affected");
        assert_eq!(server.sql("SELECT count(*) FROM ev"), "1", "{value}");
    }
    let hour =
        json!({"sql": "SELECT extract(hour FROM at)::int FROM ev WHERE at < ?", "params": [zoned], "format": "json"});
    assert_eq!(client.call("run_query", hour).await.json()["rows"], json!([[9]]));
}
