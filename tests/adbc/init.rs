use serde_json::{Value, json};

use crate::support::process::wait_until_gone;
use crate::support::{Scratch, assert_contains};

#[test]
fn a_script_can_test_itself() {
    let script = r#"CREATE TABLE t AS SELECT 7 AS a;
        SELECT mcp_publish_tool('seven', 'Gives seven', 'FROM t', '{}', '[]');
        SELECT status, (SELECT value FROM mcp_server_config() WHERE key = 'transport') FROM mcp_tools();
        PRAGMA mcp_config_begin;
        SELECT mcp_server_start('memory');
        PRAGMA mcp_config_end;
        SET VARIABLE reply = mcp_server_send_request(json_object('jsonrpc', '2.0', 'id', 1, 'method', 'tools/call', 'params', {name: 'seven'}));
        SELECT getvariable('reply') ->> '$.result.content[0].text';
        SELECT mcp_publish_table('t', NULL, NULL) LIKE 'SUCCESS:%', mcp_publish_table('missing', NULL, NULL);
        SELECT mcp_server_send_request('{"jsonrpc": "2.0", "id": 2, "method": "resources/list"}') ->> '$.result.resources[0].uri';
        SELECT mcp_server_send_request('{"jsonrpc": "2.0", "id": 3, "method": "ping"}') ->> '$.result';
        SELECT mcp_server_send_request('{"jsonrpc": "2.0", "id": 4, "method": "initialize", "params": {"protocolVersion": "2025-06-18",
            "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}}') ->> '$.result.protocolVersion';
        SELECT mcp_server_send_request('{"jsonrpc": "2.0", "id": 5, "method": "tools/call", "params": {"name": "query",
            "arguments": {"sql": "FROM missing"}}}') ->> '$.result.isError';
        SELECT json_array_length(mcp_server_test('{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'), '$.result.tools');
        SELECT mcp_server_status().requests_received;
        PRAGMA mcp_server_stop;
.print 'all done'"#;
    let run = Scratch::new()
        .write("test.sql", format!("\u{feff}{}", script.replace('\n', "\r\n")))
        .run(&["--init", "test.sql"]);
    let expected = "QUEUED: Published 'seven'\npending\tstdio\n[{\"a\":7}]\ntrue\tERROR: Table 'missing' not found\ndata://tables/t\n{}\n\
        2025-06-18\ntrue\n5\n5\nall done\n";
    assert_eq!((run.stdout.as_str(), run.code), (expected, Some(0)), "{}", run.stderr);
}

#[test]
fn a_script_keeps_its_session_when_files_appear() {
    let script = "SET VARIABLE a = 5; CREATE TEMP TABLE b AS SELECT 2 AS b; COPY b TO 'data/b.csv'; SELECT getvariable('a') + b FROM b";
    let run =
        Scratch::new().write("data/a.csv", "a").write("i.sql", script).run(&["--init", "i.sql", "--allow-dir", "data"]);
    assert_eq!(run.stderr, "7\n");
}

#[test]
fn no_fault_of_a_script_goes_unreported() {
    for (script, fault) in [
        ("SELECT 1;\n\nPRAGMA mcp_publish_table('missing');", "i.sql:3: Table 'missing' not found"),
        (
            "SELECT mcp_publish_query('SELECT 1', 'data://q', 'xml', 0); PRAGMA mcp_server_start('stdio')",
            "the format xml is not one of",
        ),
        ("PRAGMA mcp_publish_tool('t', '', 'SELECT $a', '{}', '[]')", "has $a, which is not among its parameters"),
        ("PRAGMA mcp_publish_tool('t', '', 'SELECT 1', '{', '[]')", "properties is not the JSON"),
        ("PRAGMA mcp_server_start('pigeon')", "the transport pigeon"),
        ("PRAGMA mcp_server_start('stdio', '{\"enable_execute_tool\": \"no\"}')", "takes a value such as false"),
        ("SET mcp_disable_serving = true; PRAGMA mcp_server_start('stdio')", "mcp_disable_serving"),
        ("SELECT 1;\nCREATE TABEL t(a INT);", "i.sql:2: Parser Error"),
        ("CREATE TABEL t(a INT);", "i.sql:1: Parser Error"),
        ("SELECT 'open", "i.sql:1: Unterminated string"),
        (".shell true", "the shell's command .shell is not supported"),
        (".read i.sql", "more than 16 files deep"),
    ] {
        let run = Scratch::new().write("i.sql", script).run(&["--init", "i.sql"]);
        assert_eq!((run.code, run.stdout.as_str()), (Some(2), ""), "{script}");
        assert_contains(&run.stderr, fault);
    }
}

#[tokio::test]
async fn a_script_sees_the_given_file_and_changes_it_only_if_writes_are_granted() {
    let scratch = Scratch::new();
    scratch.duckdb("shop.duckdb", "CREATE TABLE t AS SELECT 1 AS a").write("parts/1.csv", "a\n2").write("i.sql",
        r#"CREATE VIEW v AS FROM t UNION ALL FROM 'parts/*.csv';
        PRAGMA mcp_publish_tool('above', 'Larger ones', 'FROM v WHERE a > $n', '{"n": {"type": "integer", "description": "The bound"}}', '["n"]');
        PRAGMA mcp_server_start('stdio', '{"max_requests": 6, "enable_execute_tool": true}')"#,
    );
    let before = std::fs::read(scratch.path("shop.duckdb")).unwrap();
    let client = scratch.serve(&["shop.duckdb", "--init", "i.sql"]).await;
    let tools = client.list_all_tools().await.unwrap();
    assert_eq!(tools[6].input_schema["properties"], json!({"n": {"type": "integer", "description": "The bound"}}));
    assert_eq!(client.call("above", json!({"n": 0})).await.ok(), r#"[{"a":1},{"a":2}]"#);
    scratch.write("parts/2.csv", "a\n3");
    assert_eq!(client.call("above", json!({"n": 1})).await.ok(), r#"[{"a":2},{"a":3}]"#);
    assert_eq!(client.call("query", json!({"sql": "FROM t"})).await.ok(), r#"[{"a":1}]"#);
    let info: Value = serde_json::from_str(&client.call("database_info", json!({})).await.ok()).unwrap();
    assert_eq!(
        info["tables"],
        json!([{"database": "shop", "schema": "main", "name": "t", "row_count_estimate": 1, "column_count": 1}])
    );
    assert!(info["extensions"].as_array().unwrap().iter().any(|extension| extension["name"] == "json"));
    wait_until_gone(client.pid).await;
    assert_eq!(std::fs::read(scratch.path("shop.duckdb")).unwrap(), before);

    let writing = scratch.run(&["call", "above", r#"{"n": 2}"#, "shop.duckdb", "--init", "i.sql", "--allow-writes"]);
    assert_eq!(writing.stdout, "[{\"a\":3}]\n");
    assert_contains(&scratch.run(&["call", "list_tables", "shop.duckdb"]).stdout, "view v(a ");
}
