//! Resources, and schemas too large for a case file.

use serde_json::json;

use crate::support::{Scratch, assert_contains};

#[tokio::test]
async fn resources_give_the_schema_and_a_tables_ddl() {
    let scratch = Scratch::new();
    scratch.database("été 1.db", r#"CREATE TABLE "a/b c"(x INT PRIMARY KEY); CREATE INDEX i ON "a/b c"(x)"#);
    let client = scratch.serve(&["été 1.db"]).await;
    let uri = client.list_all_resources().await.unwrap().remove(0).uri;
    assert_eq!(uri, "sqlmoat://%C3%A9t%C3%A9_1/schema");
    assert_eq!(client.resource(&uri).await.unwrap(), r#""a/b c"(x INT PK)"#);

    let template = client.list_all_resource_templates().await.unwrap().remove(0).uri_template;
    let uri = template.replace("{connection}", "%C3%A9t%C3%A9_1").replace("{table}", "a%2Fb%20c");
    assert_eq!(
        client.resource(&uri).await.unwrap(),
        "CREATE TABLE \"a/b c\"(x INT PRIMARY KEY);\nCREATE INDEX i ON \"a/b c\"(x);"
    );
}

#[tokio::test]
async fn five_thousand_tables_come_as_names_with_paging_and_search() {
    let scratch = Scratch::new();
    // Writing the schema directly takes a moment, where 5,000 CREATE statements take many seconds.
    scratch.database(
        "big.db",
        "CREATE TABLE seed(id); PRAGMA writable_schema = ON;
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4999)
         INSERT INTO sqlite_schema SELECT 'view', name, name, 0, format('CREATE VIEW %s AS SELECT id AS c%04d FROM seed', name, i)
         FROM (SELECT i, format('t%04d', i) AS name FROM n)",
    );
    let client = scratch.serve(&["big.db"]).await;
    let first = client.call("list_tables", json!({})).await.ok();
    assert!(first.starts_with("seed\nview t0001\n"));
    assert_contains(&first, "1 to 500 of 5000 tables");
    assert_contains(&first, "offset=500");
    let last = client.call("list_tables", json!({"offset": 4999})).await.ok();
    assert!(last.starts_with("view t4999\n\n5000 to 5000 of 5000 tables") && !last.contains("offset="));
    assert_eq!(
        client.call("list_tables", json!({"search": "c4321"})).await.ok(),
        "view t4321(c4321 BLOB)\n\n1 of 5000 tables matched"
    );
    assert_contains(&client.resource("sqlmoat://big/schema").await.unwrap(), "of 5000 tables. list_tables pages");
}

#[tokio::test]
async fn a_large_table_is_estimated_and_sparse_ids_do_not_mislead() {
    let scratch = Scratch::new();
    scratch.database(
        "t.db",
        "CREATE TABLE dense AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600000) SELECT i FROM n;
         CREATE TABLE sparse(id INTEGER PRIMARY KEY); INSERT INTO sparse SELECT i * 4 FROM dense;
         CREATE TABLE gapped AS SELECT * FROM dense; INSERT INTO gapped(rowid) VALUES (1000000000000)",
    );
    let client = scratch.serve(&["t.db"]).await;
    assert!(
        client.call("describe_table", json!({"table": "dense"})).await.ok().starts_with("dense, about 600000 rows\n")
    );
    assert_contains(
        &client.call("describe_table", json!({"table": "sparse"})).await.ok(),
        "sparse, about 600000 rows\n",
    );
    assert!(client.call("describe_table", json!({"table": "gapped"})).await.ok().starts_with("gapped\n"));
}
