//! What each database behind SQLPad needs of its own.

use serde_json::json;

use super::postgres;
use crate::support::mysql::{Flavour, Mysql};
use crate::support::servers::free_port;
use crate::support::{Postgresql, Sqlpad, assert_contains};

#[tokio::test]
async fn postgresql_s_values_and_catalog_come_whole() {
    let postgresql = Postgresql::start(
        "CREATE TABLE t(id int PRIMARY KEY, tags text[], secret text, a int, b int, c int, d int);
        INSERT INTO t VALUES (1, '{x,y}', 'hidden'); CREATE TABLE parted(day date) PARTITION BY RANGE (day);
        CREATE SCHEMA z; DO $$ BEGIN FOR i IN 1..40 LOOP EXECUTE format('CREATE TABLE z.t%s()', i); END LOOP; END $$",
    );
    let server = Sqlpad::start(json!({"connections": [postgres(&postgresql)]}));
    server.scratch.write("out/kept", "");
    let client = server.native("", "", &["--export-dir", "out"]).await;
    let tables = client.call("list_tables", json!({})).await.ok();
    assert_contains(&tables, "public.parted(day date)\npublic.t(id integer PK, tags text[], secret text, a integer,");
    assert_contains(&tables, "d integer)\n");
    assert!(
        (1..=40).all(|number| tables.contains(&format!("z.t{number}("))) && tables.ends_with("42 tables"),
        "{tables}"
    );

    let odd = r"SELECT 'NaN'::float8 AS a, 2 AS a, '-Infinity'::float8 AS i, timestamp '2024-01-02 03:04:05.000006' AS t,
        date '2024-01-02' AS d, 9007199254740993 AS big, 1.50 AS n, '\x00ff'::bytea AS b, ARRAY[1.10] AS l";
    assert_eq!(
        client.rows(odd).await,
        json!([["NaN", 2, "-Infinity", "2024-01-02T03:04:05.000006", "2024-01-02", "9007199254740993", "1.50", {"base64": "AP8="}, "[1.10]"]])
    );
    client.query("SELECT 1 +").await.fails_with("syntax error at");
    let export = async |rows| {
        let arguments = json!({"sql": "SELECT 1 AS a FROM (VALUES (1), (2), (3)) a, (VALUES (1), (2), (3)) b LIMIT ?", "params": [rows], "path": format!("{rows}.csv")});
        client.call("export_query", arguments).await
    };
    assert_contains(&export(6).await.ok(), "Wrote 6 rows");
    export(7).await.fails_with("SQLPad cut it at 6 rows");

    let server = Sqlpad::start(json!({"maxRows": 10_000, "connections": [postgres(&postgresql)]}));
    let protected = server.native("", "block = ['t.secret']", &[]).await;
    assert_eq!(protected.rows("SELECT * FROM t").await, json!([[1, r#"["x","y"]"#, null, null, null, null]]));
}

#[tokio::test]
async fn mysql_is_spoken_to_in_its_own_dialect() {
    let mysql = Mysql::start(
        Flavour::Mariadb,
        "CREATE TABLE t(id int PRIMARY KEY, `the name` text, KEY by_id (id)); INSERT INTO t VALUES (1, 'a;b'), (2, 'c')",
    );
    let connection = json!({"id": "my", "name": "My", "driver": "mysql2", "host": "127.0.0.1", "port": mysql.port,
        "database": "app", "username": "agent", "password": "hunter2"});
    let server = Sqlpad::start(json!({"maxRows": 100, "connections": [connection]}));
    let client = server.native("", "", &[]).await;
    assert_contains(&client.call("list_tables", json!({})).await.ok(), "t(id int(11) PK, `the name` text)");
    assert_contains(&client.call("describe_table", json!({"table": "t", "stats": true})).await.ok(), "|'a;b'|'c'|");
    assert_contains(&client.query("SHOW CREATE TABLE t").await.ok(), "CREATE TABLE `t`");
    let sql = "SELECT CAST(id AS CHAR CHARACTER SET utf8mb4) FROM t USE INDEX (by_id) WHERE ?=`the name` LIMIT ?";
    let arguments = json!({"sql": sql, "params": ["a;b", 1], "format": "json"});
    assert_eq!(client.call("run_query", arguments).await.json()["rows"], json!([["1"]]));
    let in_schema = json!({"sql": "SELECT max(id) AS last FROM t", "schema": "app"});
    assert_contains(&client.call("run_query", in_schema).await.ok(), "|2|");
    // The server's mode decides where this string ends.
    client.query(r"SELECT 'a\', 1 INTO OUTFILE 0 -- '").await.fails_with("elsewhere than the database does");
    client.query("SELECT 1 INTO @a").await.fails_with("Refused");

    let protected = server.native("", "block = ['t.id']", &[]).await;
    protected.query("SELECT * FROM t").await.fails_with("cannot be held on MySQL behind SQLPad");
}

#[tokio::test]
async fn on_sqlite_an_odd_name_or_a_broken_view_spoils_no_other_table() {
    let server = Sqlpad::start(json!({}));
    let more = "CREATE TABLE \"two; words\"(a REFERENCES customers(id)); CREATE VIEW broken AS SELECT * FROM gone";
    server.scratch.database("shop.db", more);
    let tables = server.native("?connection=shop", "", &[]).await.call("list_tables", json!({})).await.ok();
    for line in ["\"two; words\"(a -> customers(id))", "view mail(email TEXT)", "no such table: main.gone", "5 tables"]
    {
        assert_contains(&tables, line);
    }
}

#[tokio::test]
async fn a_database_that_sqlpad_cannot_reach_is_named_as_the_cause() {
    let down = json!({"id": "pg", "name": "PG", "driver": "postgres", "host": "127.0.0.1", "port": free_port()});
    let server = Sqlpad::start(json!({"connections": [down]}));
    let cause = "SQLPad has not started the statement";
    server.native("", "", &["--timeout", "3"]).await.query("SELECT 1").await.fails_with(cause);
    let profile = server.profile("editor", &["--timeout-ms", "100"]).await;
    assert_contains(&profile.call("run_sql", json!({"connectionId": "pg", "sql": "SELECT 1"})).await.ok(), cause);
}
