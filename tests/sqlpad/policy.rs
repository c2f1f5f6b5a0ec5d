use serde_json::json;

use super::{on_shop, postgres};
use crate::support::{Postgresql, Sqlpad, assert_contains};

#[tokio::test]
async fn a_policy_holds_on_sqlite() {
    let server = Sqlpad::start(json!({"maxRows": 100}));
    let keys = "block = ['customers.name']\nmask = { 'customers.email' = 'email_domain' }\nrows.customers = 'tenant = $claims.tenant'";
    let client = server.native("?connection=shop", keys, &["--claim", "tenant=a"]).await;
    assert_eq!(
        client.rows("SELECT * FROM Customers").await,
        json!([[1, "***@example.com", "a"], [3, "***@example.org", "a"]])
    );
    let on_a_hidden_row = "SELECT count(*) AS n FROM [customers] WHERE CASE WHEN id = 2 THEN json('{') ELSE 1 END";
    assert_eq!(client.rows(on_a_hidden_row).await, json!([[2]]));
    for sql in ["SELECT * FROM main.customers", "SELECT * FROM 'customers'"] {
        assert_eq!(client.rows(sql).await, client.rows("SELECT * FROM customers").await);
    }
    assert_eq!(client.rows("SELECT * FROM mail").await, json!([["***@example.com"], ["***@example.org"]]));
    assert_eq!(client.rows("SELECT 'ada@example.com' IN mail AS found").await, json!([[0]]));
    for (sql, error) in [
        ("SELECT name FROM customers", "customers.name is blocked by policy"),
        ("SELECT (1, 'Ada', 'ada@example.com', 'a') IN customers", "returns 3 columns"),
        ("SELECT (1, 'Ada', 'ada@example.com', 'a') IN main.customers", "returns 3 columns"),
        ("SELECT (1, 'Ada', 'ada@example.com', 'a') IN 'customers'", "returns 3 columns"),
        ("SELECT (WITH dbstat AS (SELECT 1) SELECT 1), * FROM dbstat", "dbstat may read"),
        ("SELECT rootpage FROM sqlite_master", "no such column: rootpage"),
    ] {
        client.query(sql).await.fails_with(error);
    }
    let unpinned = server.native("", "block = ['customers.name']", &[]).await;
    unpinned
        .call("run_query", json!({"catalog": "other", "sql": "SELECT * FROM customers"}))
        .await
        .fails_with("dialect is not known");
}

#[tokio::test]
async fn a_policy_holds_on_postgresql() {
    let postgresql = Postgresql::start(
        "CREATE TABLE people(id INT, pin TEXT, copy TEXT GENERATED ALWAYS AS (upper(pin)) STORED);
        INSERT INTO people VALUES (1, 'x'), (2, 'y'); CREATE VIEW pins AS SELECT pin FROM people",
    );
    let server = Sqlpad::start(json!({"maxRows": 1000, "connections": [postgres(&postgresql)]}));
    let client = server.native("", "block = ['people.pin']\nrows.people = 'id = 1'", &[]).await;
    assert_eq!(client.rows("SELECT * FROM people").await, json!([[1]]));
    client.query("SELECT * FROM pins").await.fails_with("pins is blocked by policy");
    assert_eq!(client.rows("SELECT * FROM public.people").await, json!([[1]]));
}

#[tokio::test]
async fn under_a_policy_only_the_callers_own_batches_exist() {
    let server = Sqlpad::start(json!({"maxRows": 100}));
    let open = server.profile("editor", &[]).await.call("run_sql", on_shop("SELECT * FROM customers")).await.json();
    let client = server
        .native("", "block = ['customers.email']\nrows.customers = 'id <> 77 + 2 - 77'", &["--profile", "sqlpad"])
        .await;
    client.call("get_batch", json!({"batchId": open["batchId"]})).await.fails_with("only batches that you started");
    client
        .call("get_statement_results", json!({"statementId": open["statements"][0]["statementId"]}))
        .await
        .fails_with("only batches");

    let own = client.call("run_sql", on_shop("SELECT * FROM customers; SELECT email FROM customers")).await.json();
    assert_eq!(
        own["statements"][0]["results"]["rows"],
        json!([{"id": 1, "name": "Ada", "tenant": "a"}, {"id": 3, "name": "Cy", "tenant": "a"}])
    );
    assert_contains(&own["statements"][1]["error"].to_string(), "customers.email is blocked by policy");
    let history = client.call("list_query_history", json!({})).await.json();
    assert_eq!(history["totalCount"], 1);
    for shown in [client.call("get_batch", json!({"batchId": own["batchId"]})).await.json(), own, history] {
        assert!(
            shown.to_string().contains("SELECT * FROM customers") && !shown.to_string().contains("77 +"),
            "{shown}"
        );
    }
    let schema = client.call("get_connection_schema", json!({"connectionId": "shop", "mode": "full"})).await.ok();
    assert_contains(&schema, "TEXT [blocked]");
}
