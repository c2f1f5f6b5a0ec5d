use serde_json::json;

use super::postgres;
use crate::support::{Postgresql, Sqlpad, assert_contains};

#[tokio::test]
async fn the_ordinary_tools_work_on_each_connection() {
    let server = Sqlpad::start(json!({}));
    let client = server.native("", "", &[]).await;
    client.query("SELECT 1").await.fails_with("as the catalog: shop (The shop, sqlite), other (Other, crate)");
    assert_contains(&client.call("server_info", json!({})).await.ok(), "SQLPad 7.5.6; catalogs: shop");
    for catalog in ["shop", "the shop", "other"] {
        assert_contains(
            &client.call("list_tables", json!({"catalog": catalog})).await.ok(),
            "name TEXT, email TEXT, tenant TEXT)",
        );
        assert_contains(
            &client.call("describe_table", json!({"catalog": catalog, "table": "ORDERS"})).await.ok(),
            "|id|",
        );
        let arguments = json!({"catalog": catalog, "sql": "SELECT name FROM customers WHERE id = ? AND name <> ?;", "params": [1, "x'; --"]});
        assert_eq!(client.call("run_query", arguments).await.ok(), "|name|\n|-|\n|Ada|\n\n1 row");
    }
    let explain = json!({"catalog": "shop", "sql": "SELECT * FROM orders"});
    assert_eq!(client.call("explain_query", explain).await.ok(), "SCAN orders");
    client
        .call("run_query", json!({"catalog": "other", "sql": "SELECT 1 DELETE FROM orders"}))
        .await
        .fails_with("Refused");
}

#[tokio::test]
async fn values_keep_their_kind_and_every_loss_is_told() {
    let server = Sqlpad::start(json!({}));
    server.scratch.write("out/kept", "");
    let client = server.native("?connection=shop", "", &["--export-dir", "out"]).await;
    let odd = "SELECT '12' AS s, x'00ff' AS b, 1.5 AS m, NULL AS n UNION ALL SELECT '', NULL, 'x', NULL";
    assert_eq!(client.rows(odd).await, json!([["12", {"base64": "AP8="}, 1.5, null], ["", null, "x", null]]));
    assert_contains(&client.query("SELECT 9007199254740993 AS big").await.ok(), "SQLPad rounds integers");
    assert_eq!(client.query("SELECT id FROM orders WHERE 0").await.ok().trim(), "0 rows");

    let cut = client.call("run_query", json!({"sql": "SELECT id FROM orders", "format": "json"})).await.json();
    assert_eq!((&cut["row_count"], &cut["truncated"]), (&json!(6), &json!(true)));
    assert_contains(&cut["notes"].to_string(), "truncated at 6 rows by the server");
    client
        .call("export_query", json!({"sql": "SELECT id FROM orders", "path": "a.csv"}))
        .await
        .fails_with("SQLPad cut it at 6 rows");
    client.call("plot_query", json!({"sql": "SELECT id FROM orders"})).await.fails_with("SQLPad cut it at 6 rows");
    assert_contains(
        &client.call("describe_table", json!({"table": "orders", "stats": true})).await.ok(),
        "of the first 6 rows only",
    );
    client.call("export_query", json!({"sql": odd, "path": "a.parquet"})).await.ok();
    assert_eq!(server.scratch.list("out"), ["a.parquet", "kept"]);
    client
        .call("run_query", json!({"catalog": "other", "sql": "SELECT 1"}))
        .await
        .fails_with("no connection other. There are: shop");
}

#[tokio::test]
async fn only_its_own_switch_lets_sql_write() {
    let server = Sqlpad::start(json!({}));
    let client = server.native("?connection=shop", "", &["--allow-writes"]).await;
    assert!(client.list_all_tools().await.unwrap().iter().all(|tool| tool.name != "execute_statement"));
    client.query("DELETE FROM orders").await.fails_with("only reads run here");

    let client = server.native("?connection=shop", "", &["--allow-sql-writes"]).await;
    client.call("list_tables", json!({})).await.ok();
    client
        .call("execute_statement", json!({"sql": "DELETE FROM orders", "dry_run": true}))
        .await
        .fails_with("a dry run is not possible");
    client
        .call("execute_statement", json!({"sql": "CREATE TABLE fresh AS SELECT count(*) AS n FROM orders"}))
        .await
        .ok();
    assert_contains(&client.call("list_tables", json!({})).await.ok(), "fresh(n)");
    assert_eq!(client.rows("SELECT n FROM fresh").await, json!([[8]]));
}

#[tokio::test]
async fn sqlpads_splitter_finds_no_statement_that_the_guard_did_not() {
    let postgresql = Postgresql::start("CREATE TABLE t AS SELECT 1 AS a");
    let server = Sqlpad::start(json!({"connections": [postgres(&postgresql)]}));
    let native = server.native("", "", &[]).await;
    let profile = server.profile("editor", &[]).await;
    for sql in
        ["SELECT E'\\';DELETE FROM t;--'", "SELECT CASE WHEN true THEN 1 END, pg_read_file; (SELECT 'PG_VERSION')"]
    {
        native.query(sql).await.fails_with("Refused");
        profile.call("run_sql", json!({"connectionId": "pg", "sql": sql})).await.fails_with("Refused");
    }
    assert_eq!(native.rows("SELECT 1 AS a /* /* */ ; DELETE FROM t; */, 'x;y' AS b").await, json!([[1, "x;y"]]));
    for text in [";DELETE FROM t;--", "\\gDELETE FROM t\\g--", "a LIMIT 9000000"] {
        assert_eq!(native.rows(&format!("SELECT $${text}$$ AS a")).await, json!([[text]]));
    }
    for text in ["\\'; DELETE FROM t; --", "a\\", "$$\\g", "é\n\"["] {
        let arguments = json!({"sql": "SELECT $1 AS a", "params": [text], "format": "json"});
        assert_eq!(native.call("run_query", arguments).await.json()["rows"], json!([[text]]));
    }
    assert_eq!(postgresql.sql("SELECT count(*) FROM t").trim(), "1");
    let missing = profile.call("run_sql", json!({"connectionId": "pg", "sql": "SELECT * FROM missing"})).await.json();
    assert_contains(&missing["statements"][0]["error"]["hint"].to_string(), "schema.table. There are: public.");
}
