use serde_json::{Value, json};

use super::{on_shop, postgres};
use crate::support::{Postgresql, Sqlpad, assert_contains, wait};

#[tokio::test]
async fn its_switches_choose_the_tools() {
    let server = Sqlpad::start(json!({}));
    for (arguments, count) in
        [(&[][..], 12), (&["--allow-writes", "TRUE"], 15), (&["--allow-writes", "--allow-admin=true"], 18)]
    {
        let client = server.profile("editor", arguments).await;
        assert_eq!(client.list_all_tools().await.unwrap().len(), count);
        client.call("run_sql", on_shop("DELETE FROM orders")).await.fails_with("only reads run here");
    }
    let flags =
        ["call", "list_tags", "--base-url", &server.url, "--token=editor", "--max-rows", "5", "--timeout-ms", "9"];
    assert_contains(&server.scratch.run(&flags).stdout, r#""tags":[]"#);
    let faults = server.scratch.run(&["--base-url", &server.url, "--timeout-ms", "0"]).stderr;
    assert!(faults.contains("needs a service token") && faults.contains("--timeout-ms: must be a number"), "{faults}");
}

#[tokio::test]
async fn a_batch_is_checked_whole_then_run_and_paged() {
    let mut server = Sqlpad::start(json!({}));
    let client = server.profile("editor", &[]).await;
    client.call("run_sql", on_shop("SELECT 1; DELETE FROM orders")).await.fails_with("DELETE is not a read");
    client.call("run_sql", json!({"connectionId": "nope", "sql": "SELECT 1"})).await.fails_with("no connection nope");
    assert_eq!(server.count("POST"), 0);

    let batch = client.call("run_sql", on_shop("SELECT id FROM orders; SELECT * FROM missing; SELECT 3;")).await.json();
    let [first, second, third] = [0, 1, 2].map(|index| &batch["statements"][index]);
    assert_eq!(
        [&batch["status"], &batch["timedOut"], &third["status"]],
        [&json!("error"), &json!(false), &json!("cancelled")]
    );
    assert_eq!(second["error"], json!({"title": "SQLITE_ERROR: no such table: missing"}));
    assert_eq!([&first["results"]["returnedRowCount"], &first["results"]["truncated"]], [&json!(6), &json!(true)]);
    assert_eq!(first["results"]["notes"], json!(["SQLPad cut this result at 6 rows."]));
    let page = client
        .call("get_statement_results", json!({"statementId": first["statementId"], "offset": 4, "limit": 1}))
        .await
        .json();
    assert_eq!(
        [&page["rows"], &page["columns"]],
        [&json!([{"id": 5}]), &json!([{"name": "id", "datatype": "number"}])]
    );
    client
        .call("get_statement_results", json!({"statementId": second["statementId"]}))
        .await
        .fails_with("status is \"error\"");

    let writer = server
        .profile("editor", &["--allow-sql-writes", "--max-result-bytes", "2000", "--max-cell-chars", "300"])
        .await;
    let written = writer
        .call("run_sql", on_shop("UPDATE orders SET id = hex(zeroblob(200)) || 'x'; SELECT id FROM orders LIMIT 6"))
        .await
        .json();
    let notes = written["statements"][1]["results"]["notes"].to_string();
    assert!(
        notes.contains("Go on with get_statement_results at offset 3") && notes.contains("cut at 300 characters"),
        "{written}"
    );
}

#[tokio::test]
async fn a_slow_batch_is_resumed_or_cancelled() {
    let server = Sqlpad::start(json!({}));
    let hasty = server.profile("editor", &["--timeout-ms", "20"]).await;
    let batch = hasty.call("run_sql", on_shop("SELECT pause(1500) AS p")).await.json();
    assert_eq!(batch["timedOut"], true);
    hasty
        .call("cancel_batch", json!({"batchId": batch["batchId"], "connectionId": "shop"}))
        .await
        .fails_with("drivers that support cancellation");
    let is_finished = async || {
        let reply = hasty.call("get_batch", json!({"batchId": batch["batchId"]})).await;
        reply.json()["batch"]["status"] == "finished"
    };
    wait::until("the batch finishes", is_finished).await;
    let statement = json!({"statementId": batch["statements"][0]["statementId"]});
    assert_eq!(hasty.call("get_statement_results", statement).await.json()["rows"], json!([{"p": "timed-out"}]));

    let patient = server.profile("editor", &[]).await;
    let cancel = async {
        loop {
            let newest = hasty.call("list_query_history", json!({})).await.json()["history"][0].take();
            if newest["connectionId"] == "other" {
                return hasty
                    .call("cancel_batch", json!({"batchId": newest["id"], "connectionId": "other"}))
                    .await
                    .json();
            }
        }
    };
    let (ended, _) =
        tokio::join!(patient.call("run_sql", json!({"connectionId": "other", "sql": "SELECT pause(90000)"})), cancel);
    let ended = ended.json();
    assert_eq!([&ended["status"], &ended["timedOut"]], [&json!("cancelled"), &json!(false)]);
}

#[tokio::test]
async fn lists_are_bounded_and_hold_no_secret_and_no_one_elses_history() {
    let server = Sqlpad::start(json!({}));
    let editor = server.profile("editor", &["--allow-admin"]).await;
    let admin = server.profile("admin", &["--allow-admin"]).await;
    let connections = editor.call("list_connections", json!({})).await.ok();
    let connection = admin.call("get_connection", json!({"connectionId": "other"})).await.ok();
    assert!([connections, connection].iter().all(|text| text.contains("crate") && !text.contains("hunter2")));
    let drivers = editor.call("list_drivers", json!({"limit": 1})).await.json();
    assert_eq!(
        [&drivers["totalCount"], &drivers["returnedCount"], &drivers["truncated"]],
        [&json!(2), &json!(1), &json!(true)]
    );
    assert_eq!(admin.call("list_users", json!({})).await.json()["users"][0]["email"], "admin@example.test");
    editor.call("list_tags", json!({"limit": 101})).await.fails_with("100 or less");
    assert_eq!(editor.call("format_sql", json!({"query": "select 1"})).await.json(), json!({"query": "select\n  1"}));
    assert_eq!(
        editor.call("get_connection_schema", json!({"connectionId": "shop", "maxTables": 1})).await.json(),
        json!({"schemas": [{"name": "main", "tables": [{"name": "customers", "columnCount": 4}]}], "tableCount": 3, "truncated": true})
    );
    assert_eq!(
        editor
            .call("get_connection_schema", json!({"connectionId": "other", "tableFilter": "ORD", "mode": "full"}))
            .await
            .json()["schemas"],
        json!([{"name": null, "tables": [{"name": "orders", "columns": [{"name": "id", "dataType": ""}]}]}])
    );

    let batch = editor.call("run_sql", on_shop("SELECT 1")).await.json();
    for (client, runs) in [(&editor, 1), (&admin, 0)] {
        assert_eq!(client.call("list_query_history", json!({})).await.json()["totalCount"], runs);
    }
    admin
        .call("get_batch", json!({"batchId": batch["batchId"]}))
        .await
        .fails_with("another SQLPad user ran this batch");
    editor.call("get_connection", json!({"connectionId": "shop"})).await.fails_with("only to an admin's token");
}

#[tokio::test]
async fn saved_queries_are_kept_and_the_false_500_is_told_as_it_is() {
    let mut server = Sqlpad::start(json!({}));
    let saved = |name: &str, acl: Value| json!({"save": {"name": name, "connectionId": "shop", "queryText": "SELECT 1", "tags": ["a b", "c&d"], "chart": {}, "acl": acl}});
    server.tell(saved("Shared", json!([{"groupId": "__EVERYONE__", "write": true}])));
    server.tell(saved("Private", json!([])));
    let editor = server.profile("editor", &["--allow-writes"]).await;
    let admin = server.profile("admin", &["--allow-writes"]).await;
    let listed =
        admin.call("list_queries", json!({"sortBy": "+name", "tags": ["a b", "c&d"], "limit": 2})).await.json();
    assert_eq!([&listed["queries"][0]["name"], &listed["truncated"]], [&json!("Private"), &json!(false)]);
    let [private, shared] = [0, 1].map(|index| json!({"id": listed["queries"][index]["id"]}));
    editor.call("get_query", private).await.fails_with("not shared with the token");

    let change =
        json!({"id": shared["id"], "name": "New", "connectionId": "shop", "queryText": "SELECT 2", "chart": null});
    let changed = editor.call("update_query", change).await.json()["query"].take();
    assert_eq!(
        [&changed["tags"], &changed["chart"], &changed["acl"][0]["write"]],
        [&json!(["a b", "c&d"]), &Value::Null, &json!(true)]
    );
    assert_eq!(admin.call("delete_query", shared.clone()).await.json()["deleted"], true);
    editor.call("get_query", shared).await.fails_with("no such saved query");

    let new = json!({"name": "Mine", "connectionId": "shop", "queryText": "SELECT 3"});
    let stored = editor.call("create_query", new.clone()).await.json()["query"].take();
    assert_contains(&stored["warning"].to_string(), "Stored, so do not repeat this");
    assert_eq!(server.count("POST"), 1);
    editor.call("get_query", json!({"id": stored["id"]})).await.fails_with("a query that a service token created");
    server.tell(json!({"fail": "POST", "with": 500}));
    editor.call("create_query", new).await.fails_with("internal error (500)");
}

#[tokio::test]
async fn only_a_listed_server_can_be_tested() {
    let mut server = Sqlpad::start(json!({}));
    let postgresql = Postgresql::start("SELECT 1");
    let client =
        server.profile("admin", &["--allow-admin", "--allow-host", &format!("127.0.0.1:{}", postgresql.port)]).await;
    let with = |name: &str, value: Value| {
        let mut connection = postgres(&postgresql);
        connection.as_object_mut().unwrap().remove("id");
        connection[name] = value;
        json!({"connection": connection})
    };
    for (name, value) in [
        ("port", json!(crate::support::servers::free_port())),
        ("data", json!({"host": "localhost"})),
        ("driver", json!("sqlite")),
        ("useSocks", json!(true)),
        ("preQueryStatements", json!("DROP TABLE t")),
        ("username", json!("{{user.id}}")),
    ] {
        client.call("test_connection", with(name, value)).await.fails_with("Refused");
    }
    assert_eq!(server.count("POST"), 0);
    assert_eq!(client.call("test_connection", with("name", json!("t"))).await.json(), json!({"result": {}}));
    client.call("test_connection", with("database", json!("none"))).await.fails_with("does not exist");
}
