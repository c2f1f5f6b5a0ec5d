//! MCP as clients speak it.

use rmcp::ServiceError;
use rmcp::model::*;
use serde_json::{Value, json};

use crate::support::{Client, ENDLESS, Raw, Scratch, assert_contains};

fn error_code<T: std::fmt::Debug>(outcome: Result<T, ServiceError>) -> i32 {
    match outcome {
        Err(ServiceError::McpError(error)) => error.code.0,
        other => panic!("expected a protocol error, got {other:?}"),
    }
}

#[tokio::test]
async fn every_revision_is_served() {
    let scratch = Scratch::new();
    assert!(ProtocolVersion::KNOWN_VERSIONS.len() >= 5);
    for version in ProtocolVersion::KNOWN_VERSIONS {
        let client = Client::start_at(scratch.command(&[]), version.clone()).await;
        let server = client.peer_info().unwrap();
        assert_eq!(&server.protocol_version, version);
        assert_contains(server.instructions.as_ref().unwrap(), "shop (SQLite)");
        assert_eq!(client.rows("SELECT count(*) FROM orders").await, json!([[200]]));

        let stateless = version.as_str() >= "2026-07-28";
        let tools = client.list_tools(None).await.unwrap();
        assert_eq!((tools.ttl_ms.is_some(), tools.cache_scope.is_some()), (stateless, stateless));
        assert_eq!(error_code(client.call_tool(Client::request("no_such_tool", json!({}))).await), -32602);
        let unknown = client.read_resource(ReadResourceRequestParams::new("sqlmoat://shop/tables/none")).await;
        assert_eq!(error_code(unknown), if stateless { -32602 } else { -32002 });
    }
}

#[tokio::test]
async fn a_tool_or_argument_is_listed_only_where_it_can_be_used() {
    let scratch = Scratch::new();
    scratch.database("a.db", "CREATE TABLE t(a)");
    let client = scratch.serve(&["a.db"]).await;
    let tools = client.list_all_tools().await.unwrap();
    let names: Vec<_> = tools.iter().map(|tool| &tool.name).collect();
    assert_eq!(names, ["run_query", "list_tables", "describe_table", "explain_query", "plot_query", "server_info"]);
    assert!(tools.iter().all(|tool| tool.annotations.as_ref().unwrap().read_only_hint == Some(true)));
    assert!(tools.iter().all(|tool| tool.input_schema["properties"].get("schema").is_none()));
    assert_eq!(
        error_code(client.call_tool(Client::request("execute_statement", json!({"sql": "DELETE FROM t"}))).await),
        -32602
    );

    let tools = scratch.serve(&["a.db", "b=a.db", "--allow-writes"]).await.list_all_tools().await.unwrap();
    let write = tools.iter().find(|tool| tool.name == "execute_statement").unwrap();
    assert_eq!(write.annotations.as_ref().unwrap().destructive_hint, Some(true));
    assert_eq!(write.input_schema["properties"]["connection"]["default"], "a");
}

#[tokio::test]
async fn schemas_are_flat_enough_for_every_client() {
    for tool in Scratch::new().serve(&["--allow-writes"]).await.list_all_tools().await.unwrap() {
        assert!(tool.input_schema.keys().all(|key| ["type", "properties", "required"].contains(&key.as_str())));
        for property in tool.input_schema["properties"].as_object().unwrap().values() {
            let allowed = ["type", "items", "enum", "default", "description"];
            assert!(property.as_object().unwrap().keys().all(|key| allowed.contains(&key.as_str())), "{property}");
            assert_eq!(property["type"].as_str().unwrap() == "array", property["items"].is_object(), "{property}");
        }
    }
}

#[tokio::test]
async fn markdown_comes_without_a_structured_form() {
    let reply = Scratch::new().serve(&[]).await.query("SELECT 1 AS a").await;
    assert_eq!((reply.text.as_str(), reply.structured), ("|a|\n|-|\n|1|\n\n1 row", None));
}

#[tokio::test]
async fn prompts_name_the_table_and_the_cap() {
    let client = Scratch::new().serve(&["--max-rows", "77"]).await;
    let names: Vec<_> = client.list_all_prompts().await.unwrap().into_iter().map(|prompt| prompt.name).collect();
    assert_eq!(names, ["analyze_table", "data_quality_report"]);
    let get = async |name: &str, arguments: Value| {
        let request = GetPromptRequestParams::new(name).with_arguments(serde_json::from_value(arguments).unwrap());
        client.get_prompt(request).await.map(|prompt| prompt.messages[0].content.as_text().unwrap().text.clone())
    };
    assert_contains(
        &get("analyze_table", json!({"table": "a\"\nb"})).await.unwrap(),
        r#"the table "a\"\nb" on the connection shop"#,
    );
    assert_contains(&get("data_quality_report", json!({})).await.unwrap(), "stops at 77 rows");
    assert_eq!(error_code(get("analyze_table", json!({})).await), -32602);
    assert_eq!(error_code(get("other", json!({})).await), -32602);
}

#[test]
fn a_bad_message_is_answered_and_the_next_one_works() {
    let mut server = Raw::start(Scratch::new().command(&[]));
    server.send("{not json");
    assert_eq!(server.receive()["error"]["code"], -32700);
    server.send(r#"{"id": 5, "jsonrpc": "1.0"}"#);
    let reply = server.receive();
    assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(5), &json!(-32600)));

    server.send_query(6, &"x".repeat(9 << 20));
    let reply = server.receive();
    assert_eq!((&reply["id"], &reply["error"]["message"]), (&json!(6), &json!("The message is longer than 4 MiB")));

    server.send("\r");
    server.send_query(7, "SELECT 1");
    assert_eq!(server.receive()["id"], 7);
}

fn query(id: u32, sql: &str) -> Value {
    let params =
        json!({"name": "run_query", "arguments": {"sql": sql, "format": "csv"}, "_meta": {"progressToken": id}});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

pub fn mixed_batch() -> Value {
    json!([
        query(1, "SELECT 1 AS a"),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": 2, "method": "ping"},
        {"jsonrpc": "1.0", "id": 3},
        {"jsonrpc": "2.0", "id": 4, "method": "initialize"},
        [5],
    ])
}

pub fn assert_answers_mixed_batch(answer: Value) {
    let mut answers = answer.as_array().unwrap().clone();
    answers.sort_by_key(|answer| answer["id"].as_u64());
    let gist = |answer: &Value| json!([answer["id"], answer["result"]["content"][0]["text"], answer["error"]["code"]]);
    assert_eq!(
        answers.iter().map(gist).collect::<Value>(),
        json!([[null, null, -32600], [1, "a\n1\n", null], [2, null, null], [3, null, -32600], [4, null, -32600]])
    );
}

#[test]
fn a_batch_is_answered_as_one_without_what_was_withdrawn() {
    let mut server = Raw::start(Scratch::new().command(&["--timeout", "86400"]));
    server.send(mixed_batch());
    assert_answers_mixed_batch(server.receive());
    server.send(json!([{"jsonrpc": "2.0", "method": "notifications/initialized"}]));
    server.send("[]");
    assert_contains(&server.receive().to_string(), "1 to 64 messages");

    server.send(json!([query(6, ENDLESS), query(7, "SELECT 1"), query(7, "SELECT 2")]));
    server.send(query(8, "SELECT 1"));
    assert_eq!(server.receive()["id"], 8);
    server.send(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 6}}));
    let answers = server.receive();
    assert_eq!(answers[0]["error"]["message"], "Another request has this id");
    assert_eq!((&answers[1]["result"]["content"][0]["text"], &answers[2]), (&json!("1\n1\n"), &Value::Null));
}

#[test]
fn after_the_end_of_input_each_call_still_has_its_whole_time() {
    // rmcp by itself would wait five seconds.
    let mut server = Raw::start(Scratch::new().command(&["--timeout", "6"]));
    server.send_query(1, ENDLESS);
    server.send_query(2, "SELECT 1");
    drop(server.child.stdin.take());
    assert_eq!(server.receive()["id"], 2);
    assert_contains(&server.receive().to_string(), "stopped after 6 s");
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn a_client_that_is_gone_stops_a_long_query_and_the_process() {
    let mut server = Raw::start(Scratch::new().command(&["--timeout", "86400"]));
    server.send_query(1, ENDLESS);
    server.send_query(2, "SELECT 1");
    assert_eq!(server.receive()["id"], 2);
    server.hang_up();
    assert!(server.child.wait().unwrap().success());
}

#[test]
fn input_that_ends_before_any_message_is_no_error() {
    let finished = Scratch::new().run(&[]);
    assert_eq!((finished.code, finished.stdout.as_str(), finished.stderr.as_str()), (Some(0), "", ""));
}
