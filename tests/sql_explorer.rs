//! The `sql-explorer` profile.

use serde_json::json;

use crate::support::{Client, Scratch};

async fn serve(scratch: &Scratch, variables: &[(&str, &str)]) -> Client {
    let script = "CREATE TABLE customers(id INTEGER NOT NULL, email TEXT, city TEXT); CREATE VIEW v AS SELECT 1;
        INSERT INTO customers VALUES (1, 'a@example.com', 'Oslo'); CREATE TABLE \"a b\"(c)";
    scratch.database("t.db", script);
    let mut command = scratch.command(&[]);
    command.env("SQL_EXPLORER_DB", "t.db").envs(variables.iter().copied());
    Client::start(command).await
}

#[tokio::test]
async fn its_tools_and_resources_keep_their_shapes() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &[]).await;
    let structured = async |tool, arguments| client.call(tool, arguments).await.structured.unwrap();
    assert_eq!(structured("ping", json!({})).await, json!({"result": "pong"}));
    assert_eq!(structured("list_tables", json!({})).await, json!({"result": ["a b", "customers"]}));
    assert_eq!(
        structured("describe_table", json!({"table": "customers"})).await["result"][0],
        json!({"name": "id", "type": "INTEGER", "required": true})
    );
    // Of the two columns that it blocks by default, only one exists here.
    assert_eq!(
        structured("run_query", json!({"sql": "SELECT *, id FROM customers"})).await["rows"],
        json!([{"id": 1, "city": "Oslo", "id_2": 1}])
    );
    client.query("SELECT email FROM customers").await.fails_with("Query refused: ");
    let many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n";
    for (limit, count, truncated) in [(0, 0, false), (500, 500, false), (501, 500, true)] {
        let result = structured("run_query", json!({"sql": format!("{many} LIMIT {limit}")})).await;
        assert_eq!((&result["row_count"], &result["truncated"]), (&json!(count), &json!(truncated)));
    }

    assert_eq!(client.resource("schema://tables").await.unwrap(), "a b(c)\ncustomers(id, email [blocked], city)");
    let details = client.resource("schema://customers").await.unwrap();
    assert!(details.starts_with(&format!("Table: customers\n\n  {:24} INTEGER  required\n  email [blocked] ", "id")));
    assert!(client.resource("schema://missing").await.is_err());
}

#[tokio::test]
async fn its_variable_replaces_the_default_blocks() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &[("SQL_EXPLORER_BLOCKED_COLUMNS", " Customers.City, ,")]).await;
    assert_eq!(
        client.query("SELECT * FROM customers").await.structured.unwrap()["rows"],
        json!([{"id": 1, "email": "a@example.com"}])
    );
}
