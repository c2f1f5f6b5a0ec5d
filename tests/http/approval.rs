//! An approval is one caller's, in each form of elicitation.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::Provider;
use crate::support::{Scratch, assert_contains};

#[test]
fn another_user_cannot_answer_for_a_caller() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a)");
    let mut provider = Provider::start(&scratch);
    let server = provider.serve(&scratch, &["t.db", "--allow-writes=ask"]);
    let [own, other] =
        ["one", "two"].map(|user| format!("Authorization: Bearer {}", provider.token(json!({"sub": user}))));
    let yes = json!({"action": "accept", "content": {"approve": true}});
    let mut params = json!({"name": "execute_statement", "arguments": {"sql": "INSERT INTO t VALUES (1)"}});
    let call =
        |params: &Value| json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string();

    let stream = server.start_request("POST /mcp", &[&own, "Mcp-Session-Id: asks-1"], &call(&params));
    let mut events =
        BufReader::new(stream).lines().filter_map(|line| line.unwrap().strip_prefix("data: ").map(String::from));
    let question: Value = serde_json::from_str(&events.next().unwrap()).unwrap();
    let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": yes}).to_string();
    assert_eq!([&other, &own, &own].map(|user| server.request("POST /mcp", &[user], &answer).status), [400, 202, 400]);
    assert_contains(&events.next().unwrap(), "1 row affected");

    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    let send = |user: &str, params: &Value| {
        let head = [user, "MCP-Protocol-Version: 2026-07-28", "Mcp-Method: tools/call", "Mcp-Name: execute_statement"];
        server.request("POST /mcp", &head, &call(params))
    };
    params["requestState"] = send(&own, &params).json()["result"]["requestState"].take();
    params["inputResponses"] = json!({"approve": yes});
    send(&other, &params).reply().fails_with("is for another call");
    assert_eq!(send(&own, &params).reply().ok(), "1 row affected.");
}
