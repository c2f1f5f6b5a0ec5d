use serde_json::json;

use crate::support::{Client, Postgresql, Scratch, assert_contains, installed};

#[test]
fn duckdb_needs_no_install_and_chdb_is_found_after_the_command_that_its_error_gives() {
    let scratch = Scratch::new();
    scratch.duckdb("db.duckdb", "SELECT 1");
    let check = |target: &str, variable: &str, value: &std::path::Path| {
        let output = scratch.command(&["check", target]).env_remove("LD_LIBRARY_PATH").env(variable, value).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    };
    let home = scratch.path("home");
    let broken = scratch.path("db.duckdb");
    assert_contains(&check("db.duckdb", "HOME", &home), "engine: DuckDB");
    assert_contains(
        &check("db.duckdb", "SQLMOAT_DUCKDB_LIBRARY", &installed("drivers/libduckdb.so")),
        "engine: DuckDB",
    );
    assert_contains(&check("db.duckdb", "SQLMOAT_DUCKDB_LIBRARY", &broken), "the one that ships with sqlmoat");

    let error = check("chdb://", "HOME", &home);
    let (prefix, package) = error.split_once("`npm install --prefix '").unwrap().1.split_once("' ").unwrap();
    let folder = std::path::Path::new(prefix).join("node_modules").join(package.split_once("@26").unwrap().0);
    std::fs::create_dir_all(&folder).unwrap();
    std::os::unix::fs::symlink(installed("drivers/libchdb.so"), folder.join("libchdb.so")).unwrap();
    assert_contains(&check("chdb://", "HOME", &home), "engine: ClickHouse");
}

#[tokio::test]
async fn any_other_driver_can_be_named() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a INTEGER); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT a FROM t");
    scratch.write("s.toml", "[connections.other]\ndriver = 'adbc_driver_sqlite'\nurl = 'file:t.db'");
    let client = scratch.serve(&["--config", "s.toml", "--allow-writes"]).await;
    assert_contains(&client.call("server_info", json!({})).await.ok(), "engine: ADBC SQLite 3.");
    assert_contains(&client.call("list_tables", json!({})).await.ok(), "t(a BIGINT)\nview v(a BIGINT)");
    for dry_run in [true, false] {
        client
            .call("execute_statement", json!({"sql": "INSERT INTO t VALUES (?)", "params": [2], "dry_run": dry_run}))
            .await
            .ok();
    }
    assert_eq!(client.rows("SELECT a FROM v").await, json!([[1], [2]]));
    client.query("DELETE FROM t").await.fails_with("Refused");
}

#[tokio::test]
async fn whole_results_are_saved_and_exported() {
    let server = Postgresql::start("SELECT");
    let scratch = Scratch::new();
    scratch.duckdb("duck.duckdb", "SELECT 1").write("out/.keep", "");
    let pg = format!("pg={}", server.url("agent"));
    let client: Client =
        scratch.serve(&["duck.duckdb", &pg, "chdb://", "--export-dir", "out", "--timeout", "120"]).await;
    for (connection, sql) in [
        ("duck", "SELECT i + 1 AS n, 0.5 AS half, uuid() AS id FROM range(100000) t(i)"),
        // The scale differs between batches.
        (
            "pg",
            "SELECT n, CASE WHEN n < 90000 THEN 0.5 ELSE 0.50 END AS half, gen_random_uuid() AS id FROM generate_series(1, 100000) n",
        ),
        ("chdb", "SELECT number + 1 AS n, toDecimal32(0.5, 1) AS half, generateUUIDv4() AS id FROM numbers(100000)"),
    ] {
        let saved = client
            .call("run_query", json!({"connection": connection, "sql": sql, "save_as": "x", "max_rows": 1}))
            .await
            .ok();
        let table = saved.split("as table ").nth(1).unwrap().split(' ').next().unwrap();
        let totals =
            format!("SELECT CAST(sum(n) AS BIGINT), CAST(sum(half) AS BIGINT), count(DISTINCT id) FROM {table}");
        let totals =
            client.call("run_query", json!({"connection": "saved", "sql": totals, "format": "json"})).await.json();
        assert_eq!(totals["rows"], json!([[5_000_050_000_u64, 50_000, 100_000]]), "{connection}");
        let export = json!({"connection": connection, "sql": sql, "path": format!("{connection}.parquet")});
        assert_contains(&client.call("export_query", export).await.ok(), "Wrote 100000 rows");
    }
}
