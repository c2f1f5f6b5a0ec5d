//! A remote caller reads what it exported.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::support::http::Http;
use crate::support::{Scratch, assert_contains};

const SETTINGS: &str = "transport = 'http'\nport = 0\nexport_dir = 'out'\naudit_log = 'audit'\n\
                        callers.ana.token_file = 'ana'\ncallers.bo.token_file = 'bo'\n";

fn start() -> (Scratch, Http) {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(name, ssn); INSERT INTO t VALUES ('Zoë', 1)");
    scratch.write("s.toml", [SETTINGS, "connections.t.url = 't.db'"].concat());
    scratch.write("ana", "ana-1").write("bo", "bo-1").write("out/.keep", "");
    let server = Http::start(scratch.command(&["--config", "s.toml"]));
    (scratch, server)
}

fn ask(server: &Http, token: &str, method: &str, params: Value) -> Value {
    let headers = [&format!("Authorization: Bearer {token}"), "MCP-Protocol-Version: 2025-11-25"];
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    server.request("POST /mcp", &headers, &message.to_string()).json()
}

/// Gives the link, and the file's path.
fn export(server: &Http, sql: &str, path: &str) -> (Value, String) {
    let call = json!({"name": "export_query", "arguments": {"sql": sql, "path": path}});
    let mut content = ask(server, "ana-1", "tools/call", call)["result"]["content"].take();
    let written = content[0]["text"].as_str().unwrap().split(" to ").nth(1).unwrap().split(" (").next().unwrap();
    let written = format!("out/{written}");
    (content[1].take(), written)
}

fn read(server: &Http, token: &str, uri: &Value) -> Result<Value, String> {
    let mut answer = ask(server, token, "resources/read", json!({"uri": uri}));
    match answer["error"]["message"].as_str() {
        Some(message) => Err(message.into()),
        None => Ok(answer["result"]["contents"][0].take()),
    }
}

fn bytes_of(contents: Value) -> Vec<u8> {
    BASE64_STANDARD.decode(contents["blob"].as_str().unwrap()).unwrap()
}

#[test]
fn only_its_maker_reads_an_export_and_only_while_it_stands() {
    let (scratch, server) = start();
    let (link, path) = export(&server, "SELECT name FROM t", "2024/a b?é.csv");
    assert_eq!([&link["type"], &link["name"], &link["mimeType"]], ["resource_link", "a b?é.csv", "text/csv"]);
    assert_eq!(link["size"], 10);
    assert_eq!(read(&server, "ana-1", &link["uri"]).unwrap()["text"], "name\nZoë\n");
    let guessed = json!(format!("sqlmoat-export://{}", &path["out/".len()..]));
    for (token, uri) in [("bo-1", &link["uri"]), ("ana-1", &guessed)] {
        assert_contains(&read(&server, token, uri).unwrap_err(), "There is no such export");
    }
    assert_eq!(std::fs::read_to_string(scratch.path("audit")).unwrap().matches("resources/read").count(), 3);
    scratch.write(&path, "another's file");
    assert_contains(&read(&server, "ana-1", &link["uri"]).unwrap_err(), "There is no such export");

    let (link, path) = export(&server, "SELECT * FROM t", "all.parquet");
    assert_eq!(bytes_of(read(&server, "ana-1", &link["uri"]).unwrap()), std::fs::read(scratch.path(path)).unwrap());
    scratch.write("s.toml", [SETTINGS, "connections.t = { url = 't.db', block = ['t.ssn'] }"].concat());
    server.log_with("reloaded");
    assert_contains(&read(&server, "ana-1", &link["uri"]).unwrap_err(), "There is no such export");

    let to_older_client = server.call("ana-1", "export_query", json!({"sql": "SELECT 7 AS n", "path": "n.jsonl"})).ok();
    let uri = json!(to_older_client.rsplit(' ').next().unwrap());
    assert_eq!(read(&server, "ana-1", &uri).unwrap()["text"], "{\"n\":7}\n");
}

#[test]
fn a_large_export_is_read_in_parts() {
    let (scratch, server) = start();
    let sql =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) SELECT hex(randomblob(500)) FROM n";
    let (link, path) = export(&server, sql, "large.csv");
    let part = |number: &str| read(&server, "ana-1", &json!(format!("{}{number}", link["uri"].as_str().unwrap())));
    for wrong in ["", "?part=0", "?part=3", "?part=x"] {
        assert_contains(&part(wrong).unwrap_err(), "Read the file in 2 parts");
    }
    let joined = ["?part=1", "?part=2"].map(|number| bytes_of(part(number).unwrap())).concat();
    assert!(joined == std::fs::read(scratch.path(path)).unwrap());
}
