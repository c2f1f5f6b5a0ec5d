//! What the host holds when the guest has no guard.

use serde_json::json;

use super::{execute, rogue, servers, unguarded};
use crate::support::{Postgresql, Scratch, assert_contains};

#[tokio::test]
async fn a_read_cannot_write_even_as_the_superuser() {
    for server in servers(
        "CREATE TABLE t AS SELECT 1 AS a; CREATE SEQUENCE q;
        CREATE PROCEDURE escape(INOUT n int) LANGUAGE plpgsql AS 'BEGIN COMMIT; DELETE FROM t; COMMIT; END';
        CREATE FUNCTION wipe() RETURNS int LANGUAGE plpgsql AS 'BEGIN SET TRANSACTION READ WRITE; DELETE FROM t; RETURN 1; END';
        RESET ROLE; CREATE EXTENSION dblink; CREATE EXTENSION tablefunc",
    ) {
        let client = rogue(&Scratch::new(), &[&format!("db={}", server.url("postgres"))]).await;
        unguarded(&client, "write", "DELETE FROM t").await.fails_with("NotGranted");
        let kind = "only one statement that reads";
        let several = "multiple commands";
        let read_only = "read-only transaction";
        let file = server.path("written");
        let itself = server.url("postgres");
        for (sql, refusal) in [
            ("DELETE FROM t RETURNING a", kind),
            ("COMMIT", kind),
            ("SET TRANSACTION READ WRITE", kind),
            ("CALL escape(1)", kind),
            ("DO 'BEGIN NULL; END'", kind),
            ("PREPARE TRANSACTION 'x'", kind),
            ("ANALYZE t", kind),
            (&format!("/* /* */ SELECT */ COPY t TO '{}'", file.display()), kind),
            ("SELECT * INTO u FROM t", kind),
            ("SELECT 1; COMMIT; DELETE FROM t", several),
            ("SHOW DateStyle; COMMIT; DELETE FROM t", several),
            ("SELECT 1) AS q; COMMIT; DELETE FROM t; SELECT * FROM (SELECT 1", "syntax error"),
            ("WITH d AS (DELETE FROM t RETURNING a) TABLE d", read_only),
            ("EXPLAIN ANALYZE DELETE FROM t", read_only),
            ("SELECT nextval('q')", read_only),
            ("SELECT wipe()", "must be set before any query"),
            // Up to version 15 the server lets this one end READ ONLY, and no rollback undoes setval.
            ("SELECT set_config('transaction_read_only', NULL, true), setval('q', 9)", "set_config() can act outside"),
            ("SELECT query_to_xml('SELECT set_' || 'config(''a.b'', '''', true)', true, true, '')", "query_to_xml() can"),
            ("SELECT * FROM crosstab('SELECT 1, 1, 1') AS c(a int, b int)", "crosstab() can act outside"),
            (&format!("SELECT dblink_exec('{itself}', 'DELETE FROM t')"), "dblink_exec() can act outside"),
            (&format!("SELECT \"lo_export\" /**/ (1, '{}')", file.display()), "lo_export() can act outside"),
            ("SELECT ('s'::name).pg_create_physical_replication_slot", "replication_slot() can act outside"),
            (r#"SELECT U&"lo_cr\0065ate"(1)"#, "cannot be written with U&"),
        ] {
            unguarded(&client, "read", sql).await.fails_with(refusal);
        }
        // This may run, and must leave nothing.
        unguarded(&client, "read", "EXPLAIN ANALYZE CREATE TABLE u AS TABLE t").await;
        unguarded(&client, "read", "SELECT count(*), random(), pg_relation_size('t') FROM t").await.ok();
        assert_eq!(server.sql("SELECT count(*), to_regclass('u') IS NULL, nextval('q') FROM t"), "1|t|1");
        assert!(!file.exists());
        server.wait_until("SELECT NOT EXISTS (SELECT FROM pg_stat_activity WHERE state LIKE 'idle in%')").await;
    }
}

#[tokio::test]
async fn the_operator_can_allow_a_function_by_name() {
    let server = Postgresql::start("SELECT");
    let scratch = Scratch::new();
    scratch.write("s.toml", format!("[connections.db]\nurl = '{}'\nallow = ['pg_ls_dir']", server.url("postgres")));
    let client = rogue(&scratch, &["--config", "s.toml"]).await;
    assert_contains(&unguarded(&client, "read", "SELECT pg_ls_dir('.')").await.ok(), "PG_VERSION");
    unguarded(&client, "read", "SELECT pg_read_file('PG_VERSION')").await.fails_with("pg_read_file() can act outside");
}

#[tokio::test]
async fn a_write_cannot_steer_its_transaction() {
    let server = Postgresql::start("CREATE TABLE t AS SELECT 1 AS a");
    let client = rogue(&Scratch::new(), &[&format!("db={}", server.url("agent")), "--allow-writes"]).await;
    for sql in ["COMMIT", "PREPARE TRANSACTION 'x'", "COPY t FROM STDIN", ";", ""] {
        unguarded(&client, "write", sql).await.fails_with("a write is one statement");
    }
    unguarded(&client, "write", "DELETE FROM t; COMMIT").await.fails_with("multiple commands");
    assert_eq!(server.sql("SELECT count(*) FROM t"), "1");
}

#[tokio::test]
async fn a_row_that_is_too_large_is_never_held() {
    let server = Postgresql::start("CREATE TABLE t(a text)");
    let client = Scratch::new().serve(&[&server.url("agent"), "--allow-writes"]).await;
    for sql in ["SELECT repeat('x', 300000000)", "SELECT repeat('x', 40000000)::int"] {
        client.query(sql).await.fails_with("larger than 32 MiB");
    }
    #[cfg(target_os = "linux")]
    assert!(crate::support::process::peak_mib(client.pid) < 200);
    execute(&client, "INSERT INTO t VALUES ('a') RETURNING repeat('x', 40000000)").await.fails_with("32 MiB");
    assert_eq!(client.rows("SELECT count(*) FROM t").await, json!([[0]]));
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

#[tokio::test]
async fn under_a_policy_no_operator_or_sort_calls_what_a_query_could_not() {
    for (objects, sql, function) in [
        (
            "CREATE OPERATOR @@@@ (RIGHTARG = text, FUNCTION = ts_stat)",
            "SELECT @@@@ 'SELECT pin::tsvector FROM t'",
            "pg_catalog.ts_stat",
        ),
        (
            "CREATE TYPE c AS (n int);
            CREATE FUNCTION peeks(c, c) RETURNS int LANGUAGE sql AS 'SELECT length(pin) FROM t';
            CREATE OPERATOR CLASS by_pin DEFAULT FOR TYPE c USING btree AS FUNCTION 1 peeks(c, c)",
            "SELECT n FROM generate_series(1, 2) n ORDER BY ROW(n)::c",
            "peeks",
        ),
    ] {
        let server = Postgresql::start(&format!("CREATE TABLE t AS SELECT 1 AS id, 'x' AS pin; RESET ROLE; {objects}"));
        let client = Scratch::new().serve(&[&server.url("agent"), "--block", "t.pin"]).await;
        client.query(sql).await.fails_with(&format!("may read protected data, by {function}()"));
    }
}
