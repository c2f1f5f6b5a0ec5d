//! The `sql-explorer` profile.

use rmcp::model::GetPromptRequestParams;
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

#[tokio::test]
async fn only_rows_are_capped_and_its_words_are_its_own() {
    let scratch = Scratch::new();
    let client = serve(&scratch, &[]).await;
    let wide =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT printf('%.*c', 9000, 'x') AS a FROM n";
    let result = client.query(wide).await.structured.unwrap();
    assert_eq!((&result["row_count"], result["rows"][499]["a"].as_str().unwrap().len()), (&json!(500), 9000));
    let refused = client.query("DELETE FROM customers").await.text;
    assert!(
        refused.starts_with("Query refused: ") && refused.to_lowercase().matches("refused").count() == 1,
        "{refused}"
    );

    for (name, arguments, resource) in [
        ("analyze_table", json!({"table": "a b"}), "schema://a%20b"),
        ("data_quality_report", json!({}), "schema://tables"),
    ] {
        let request = GetPromptRequestParams::new(name).with_arguments(serde_json::from_value(arguments).unwrap());
        let prompt = json!(client.get_prompt(request).await.unwrap()).to_string();
        assert!(prompt.contains(resource) && prompt.contains("[blocked]"), "{prompt}");
        assert!(client.resource(resource).await.is_ok());
    }
}
