use rmcp::model::GetPromptRequestParams;
use serde_json::json;

use super::rogue;
use crate::support::servers::GizmosqlMock;
use crate::support::{Scratch, assert_contains};

const ONLY_PUBLISHED: &str = r#"builtin_tools = false
    connections.db.url = "t.db"
    tools.find = { description = "Finds", sql = "SELECT a FROM t WHERE a = $a", params.a = { required = true, description = "What" } }
    tools.add = { description = "Adds", sql = "INSERT INTO t VALUES ($a) RETURNING a", params.a = {}, writes = true }
    resources.all.table = "t"
    prompts.ask = { description = "Asks", text = "Is {a} in {table}? {}", params.a.required = true }"#;

#[tokio::test]
async fn only_what_is_published_is_offered() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a)");
    let client = scratch.write("s.toml", ONLY_PUBLISHED).serve(&["--config", "s.toml"]).await;
    let tools = serde_json::to_value(client.list_all_tools().await.unwrap()).unwrap();
    let schema =
        json!({"type": "object", "properties": {"a": {"type": "string", "description": "What"}}, "required": ["a"]});
    assert_eq!(
        tools[0],
        json!({"name": "find", "description": "Finds", "inputSchema": schema, "annotations": {"readOnlyHint": true}})
    );
    assert_eq!((&tools[1]["annotations"]["destructiveHint"], &tools[2]), (&json!(true), &json!(null)));
    assert_eq!(client.call("add", json!({"a": 5})).await.ok(), "|a|\n|-|\n|5|\n\n1 row");
    assert!(client.call_tool(crate::support::Client::request("run_query", json!({"sql": "SELECT 1"}))).await.is_err());
    assert_eq!(
        client.list_all_resources().await.unwrap().iter().map(|resource| &resource.uri).collect::<Vec<_>>(),
        ["data://all"]
    );

    assert_eq!(client.list_all_prompts().await.unwrap().len(), 1);
    let ask = |arguments| {
        client.get_prompt(GetPromptRequestParams::new("ask").with_arguments(serde_json::from_value(arguments).unwrap()))
    };
    let filled = serde_json::to_value(ask(json!({"a": "{table}"})).await.unwrap()).unwrap();
    assert_eq!(filled["messages"][0]["content"]["text"], "Is {table} in ? {}");
    assert!(ask(json!({})).await.is_err());
}

#[tokio::test]
async fn a_hostile_guest_can_run_nothing_else() {
    let scratch = Scratch::new();
    let database = scratch.database("t.db", "CREATE TABLE t(a)");
    let client = rogue(scratch.write("s.toml", ONLY_PUBLISHED), &["--config", "s.toml", "--allow-writes"]).await;
    for action in ["read", "write"] {
        client
            .call(action, json!({"engine": "sqlite", "name": "db", "sql": "SELECT 1"}))
            .await
            .fails_with("NotGranted");
    }
    // Each id runs by its own route alone, and only with values that fit.
    for (id, runs) in [(0, 1), (1, 1), (2, 0), (3, 0), (4, 0)] {
        let outcomes = client.call("published", json!({"id": id, "value": "x'); DROP TABLE t; --"})).await.ok();
        assert_eq!(outcomes.matches("Ok(").count(), runs, "{id}: {outcomes}");
    }
    assert_eq!(
        database.query_one("SELECT a FROM t", [], |row| row.get::<_, String>(0)).unwrap(),
        "x'); DROP TABLE t; --"
    );
}

#[tokio::test]
async fn on_flight_sql_the_guard_keeps_a_tool_from_writing() {
    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, "CREATE TABLE t AS SELECT 1 AS a", &[]);
    let tools = r#"builtin_tools = false
        tools.find = { description = "", sql = "FROM t WHERE a >= $a", params.a.type = "integer", format = "csv" }
        tools.add = { description = "", sql = "INSERT INTO t VALUES ($a)", params.a.type = "integer", writes = true }
        tools.unmarked = { description = "", sql = "DELETE FROM t" }"#;
    let client = scratch.write("s.toml", tools).serve(&[&server.target(), "--config", "s.toml"]).await;
    client.call("add", json!({"a": 2})).await.ok();
    client.call("unmarked", json!({})).await.fails_with("DELETE is not a read");
    assert_eq!(client.call("find", json!({"a": 1})).await.ok(), "a\n1\n2");
}

#[test]
fn every_fault_is_found_at_the_start() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a)");
    let faults = [
        (
            "tools.a = { description = '', sql = 'SELECT $b' }",
            "tools.a: its SQL has $b, which is not among its parameters",
        ),
        ("tools.b = { description = '', sql = 'SELECT ?' }", "a parameter is written as $name"),
        ("tools.c = { description = '', sql = 'SELECT 1; SELECT 2' }", "several statements run only on a DuckDB file"),
        ("tools.d = { description = '', sql = 'SELECT 1', connection = 'x' }", "there is no connection x"),
        ("tools.e = { description = '', sql = 'SELECT 1', format = 'xml' }", "the format xml is not one of"),
        ("tools.f = { description = '', sql = 'SELECT 1', params.a.type = 'date' }", "params.a.type: must be string"),
        ("tools.g = { description = '', sql = 'DELETE FROM t', writes = true }", "the connection db is read-only"),
        ("tools.'h i' = { description = '', sql = 'SELECT 1' }", "a tool's name is"),
        ("tools.j = { description = '', sql = 'SELECT 1', write = true }", "did you mean writes?"),
        ("resources.a = { table = 't', text = '' }", "needs one of table, sql and text"),
        ("resources.b = { text = '' }\nresources.'data://b' = { text = '' }", "data://b is published twice"),
        ("prompts.a = { text = '{b}', params.c = {} }", "stand in the text as {c}"),
    ];
    let file = faults
        .iter()
        .fold("connections.db = { url = 't.db', read_only = true }".to_owned(), |file, (line, _)| file + "\n" + line);
    let refused = scratch.write("s.toml", file).run(&["--config", "s.toml"]);
    assert_eq!(refused.code, Some(2));
    for (_, fault) in faults.iter() {
        assert_contains(&refused.stderr, fault);
    }
}
