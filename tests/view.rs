//! The view of a result, in clients that have MCP Apps.

use serde_json::{Value, json};

use crate::support::http::Http;
use crate::support::{Finished, Scratch, installed};

const SALES: &str = "CREATE TABLE sale(id INTEGER PRIMARY KEY, city TEXT, day TEXT, amount REAL, card TEXT);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 100000)
    INSERT INTO sale SELECT i, '[\"Oslo\", \"Lisbon\", \"Nairobi\", \"Quito\"]' ->> (i % 4),
        date('2024-01-01', (i / 274) || ' days'), (i * 7919 % 5000 + i * (i % 4 + 1) / 40) / 100.0, 'private' FROM n";

/// `VIEW_SCREENSHOTS` names a directory for pictures of it.
#[test]
fn a_person_sorts_filters_pages_and_hovers_in_chromium() {
    let scratch = Scratch::new();
    scratch.database("t.db", SALES);
    let mut command = scratch.node("view.ts");
    command.arg(env!("CARGO_BIN_EXE_sqlmoat")).arg(installed("chromium")).args(std::env::var_os("VIEW_SCREENSHOTS"));
    let run: Finished = command.output().unwrap().into();
    assert_eq!(run.code, Some(0), "{}", run.stderr);
}

#[test]
fn a_view_adds_only_metadata_and_only_for_a_client_that_shows_it() {
    let scratch = Scratch::new();
    let server = Http::start(scratch.command(&["--transport", "http", "--port", "0", "--no-auth"]));
    let run: Finished = scratch.node("view_clients.ts").arg(server.url()).output().unwrap().into();
    for [mut with, without] in serde_json::from_str::<[[Value; 2]; 2]>(&run.stdout).expect(&run.stderr) {
        let mut viewed = Vec::new();
        for tool in with["tools"].as_array_mut().unwrap() {
            viewed.extend(take_meta(tool, "ui").map(|ui| json!([tool["name"], ui["resourceUri"]])));
        }
        assert_eq!(viewed, ["run_query", "plot_query"].map(|tool| json!([tool, "ui://sqlmoat/result"])));
        let [table, chart] = [0, 1].map(|place| take_meta(&mut with["results"][place], "sqlmoat/view").unwrap());
        assert_eq!(table["table"]["rows"], json!([["a", 7]]));
        assert_eq!(chart["chart"]["series"][0]["points"][0]["y_text"], "7");
        assert_eq!(with, without);
    }
}

fn take_meta(item: &mut Value, key: &str) -> Option<Value> {
    let taken = item.get_mut("_meta")?.as_object_mut()?.remove(key);
    item.as_object_mut()?.retain(|key, value| key != "_meta" || *value != json!({}));
    taken
}

#[test]
fn a_long_greeting_is_heard_in_full() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a)");
    let arguments = ["t.db", "--allow-writes=ask", "--transport", "http", "--port", "0", "--no-auth"];
    let server = Http::start(scratch.command(&arguments));
    let views = json!({"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}});
    let params = json!({
        "protocolVersion": "2025-11-25",
        "clientInfo": {"name": "x".repeat(100_000), "version": "1"},
        "capabilities": {"elicitation": {}, "extensions": views},
    });
    let greeting = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    let head = server.request("POST /mcp", &[], &greeting.to_string()).head;
    let id = head.lines().find_map(|line| line.strip_prefix("mcp-session-id: ")).expect(&head);
    assert!(id.starts_with("asks-") && id.ends_with("-views"), "{id}");
}
