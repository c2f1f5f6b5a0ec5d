//! ROAPI (DataFusion) and Sail (Spark SQL, distributed).

use serde_json::json;

use crate::support::servers::{free_port, roapi, sail};
use crate::support::{Scratch, assert_contains};

#[tokio::test]
async fn roapi_is_read_through_its_metadata_calls_and_cannot_be_written() {
    let scratch = Scratch::new();
    let port = free_port();
    let (server, url) = roapi(scratch.write("t.csv", "id,city\n1,Oslo\n2,Bonn\n3,Riga\n").write("out/.keep", ""), port);
    let client = scratch.serve(&[&url, "--max-rows", "2", "--export-dir", "out"]).await;
    assert_contains(&client.call("server_info", json!({})).await.ok(), "dialect: datafusion; engine: RoAPI");
    assert_eq!(client.call("list_tables", json!({})).await.ok(), "roapi.public.t(id BIGINT, city TEXT)\n\n1 table");
    assert_contains(&client.call("describe_table", json!({"table": "T"})).await.ok(), "|city|TEXT|yes|");
    assert_contains(&client.call("explain_query", json!({"sql": "SELECT id FROM t"})).await.ok(), "physical_plan:\n");
    assert_eq!(client.rows("SELECT id FROM t ORDER BY id DESC -- cut at two").await, json!([[3], [2]]));
    assert_eq!(client.query("SELECT city FROM t WHERE id < 0").await.ok(), "|city|\n|-|\n\n0 rows");
    assert_contains(
        &client.call("export_query", json!({"sql": "SELECT * FROM t", "path": "t.parquet"})).await.ok(),
        "3 rows",
    );

    client
        .call("run_query", json!({"sql": "SELECT * FROM t WHERE id = $1", "params": [1]}))
        .await
        .fails_with("cannot bind parameters");
    client.call("run_query", json!({"sql": "SELECT * FROM t", "schema": "other"})).await.fails_with("roapi.other.t");
    // The server itself would run these, whatever its read-only mode says.
    for sql in [
        "INSERT INTO t VALUES (4, 'x')",
        "DROP TABLE t",
        "CREATE EXTERNAL TABLE e STORED AS CSV LOCATION 't.csv'",
        "COPY t TO 'o.csv'",
    ] {
        client.query(sql).await.fails_with("Refused");
    }

    drop(server);
    client.query("SELECT 1").await.fails_with("Unavailable");
    let _server = roapi(&scratch, port);
    assert_eq!(client.rows("SELECT count(*) FROM t").await, json!([[3]]));
}

#[tokio::test]
async fn sail_is_read_and_written_through_sql_alone() {
    let scratch = Scratch::new();
    let (_server, url) = sail(&scratch);
    scratch.write("s.toml", format!("[connections.sail]\nurl = '{url}'\nallow = ['database', 'location']"));
    let client = scratch.serve(&["--config", "s.toml", "--allow-writes", "--timeout", "120"]).await;
    assert_contains(&client.call("server_info", json!({})).await.ok(), "dialect: spark");
    let write = async |sql: String| client.call("execute_statement", json!({"sql": sql})).await.ok();
    write("CREATE DATABASE s1".into()).await;
    for schema in ["default", "s1"] {
        let place = scratch.path(schema).display().to_string();
        write(format!("CREATE TABLE {schema}.t (a STRING, n DECIMAL(20,2)) USING parquet LOCATION '{place}/'")).await;
        assert_eq!(
            write(format!("INSERT INTO {schema}.t VALUES ('{schema}', 12345678901234567.80)")).await,
            "1 row affected."
        );
    }
    assert_eq!(
        client.call("list_tables", json!({})).await.ok(),
        "t(a TEXT, n DECIMAL(20,2))\ns1.t(a TEXT, n DECIMAL(20,2))\n\n2 tables"
    );
    assert_contains(&client.call("describe_table", json!({"table": "t", "schema": "s1"})).await.ok(), "s1.t\n");

    // All of Sail's clients share one session, which a call's schema must leave alone.
    let in_s1 = json!({"sql": "WITH c AS (SELECT a FROM t) SELECT * FROM c", "schema": "s1", "format": "csv"});
    assert_eq!(client.call("run_query", in_s1).await.ok(), "a\ns1");
    assert_eq!(
        client.rows("SELECT a, n, \"it\\\"s; \" FROM `t`").await,
        json!([["default", "12345678901234567.80", "it\"s; "]])
    );
    assert_contains(&client.query("SELECT * FROM range(1000000000)").await.ok(), "truncated at 500 rows");
    assert_contains(&client.call("explain_query", json!({"sql": "SELECT 1"})).await.ok(), "Physical Plan");

    client.call("run_query", json!({"sql": "SELECT ?", "params": [1]})).await.fails_with("cannot bind parameters");
    client
        .call("execute_statement", json!({"sql": "DELETE FROM t", "dry_run": true}))
        .await
        .fails_with("a dry run is not possible");
    client
        .query(&format!("SELECT * FROM parquet.`{}`", scratch.path("s1").display()))
        .await
        .fails_with("could be a file");

    let profiled = scratch.serve(&[&url, "--profile", "gizmosql"]).await;
    let fields = async |tool, arguments| profiled.call(tool, arguments).await.structured.expect(tool);
    assert_eq!(fields("list_catalogs", json!({})).await["catalogs"], json!(["sail", "system"]));
    assert_eq!(fields("use_schema", json!({"schema": "s1"})).await["catalog"], "sail");
    assert_eq!(fields("run_query", json!({"sql": "SELECT a FROM t"})).await["rows"], json!([["s1"]]));
    profiled.call("use_schema", json!({"schema": "none"})).await.fails_with("no such catalog or schema");
}
