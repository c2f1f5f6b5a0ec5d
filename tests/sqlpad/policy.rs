//! What a policy means on SQLPad alone. `tests/conformance` has the rest.

use serde_json::json;

use super::on_shop;
use crate::support::{Sqlpad, assert_contains};

#[tokio::test]
async fn under_a_policy_nothing_runs_on_a_server_whose_dialect_is_not_known() {
    let server = Sqlpad::start(json!({"maxRows": 100}));
    let unpinned = server.native("", "block = ['customers.name']", &[]).await;
    unpinned
        .call("run_query", json!({"catalog": "other", "sql": "SELECT * FROM customers"}))
        .await
        .fails_with("dialect is not known");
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
