//! The `duckdb` and `chdb` profiles take what the servers that they replace take.

use serde_json::json;

use crate::support::{Client, Finished, Raw, Scratch, assert_contains};

#[tokio::test]
async fn duckdb_exports_to_a_whole_path_only_within_the_directory() {
    let scratch = Scratch::new();
    scratch
        .write("out/.keep", "")
        .write("i.sql", r#"PRAGMA mcp_server_start('stdio', '{"export_allow_file_output": true}')"#);
    let client = scratch.serve(&["--init", "i.sql", "--export-dir", "out"]).await;
    let export = async |path| client.call("export", json!({"query": "SELECT 1", "output": scratch.path(path)})).await;
    export("out/a.csv").await.ok();
    for path in ["b.csv", "out/../b.csv", "outer/b.csv"] {
        export(path).await.fails_with("within the export directory");
    }
    assert_eq!(scratch.list("out"), [".keep", "a.csv"]);
}

#[test]
fn duckdb_takes_one_script_and_ends_on_shutdown() {
    let scratch = Scratch::new();
    scratch.write("i.sql", "CREATE TABLE t(a INT)");
    let twice = scratch.run(&["--init", "i.sql", "--init", "i.sql"]);
    assert_eq!(twice.code, Some(2));
    assert_contains(&twice.stderr, "--init takes one script");

    let mut server = Raw::start(scratch.command(&["--init", "i.sql"]));
    server.send(json!({"jsonrpc": "2.0", "id": 1, "method": "shutdown"}));
    assert_eq!(server.receive()["result"]["status"], "shutting down");
    // `wait` would close its input.
    let _input = server.child.stdin.take();
    assert!(server.child.wait().unwrap().success());
}

#[tokio::test]
async fn chdb_starts_with_a_missing_directory_and_a_tiny_cap() {
    let scratch = Scratch::new();
    scratch.write("data/a.csv", "n\n7\n");
    let command = |arguments: &[&str]| {
        let mut command = scratch.command(arguments);
        command.env("CHDB_MCP_FILE_ALLOWLIST", "missing:data").env("CHDB_MCP_MAX_RESULT_BYTES", "200");
        command
    };
    let started: Finished = command(&[]).output().unwrap().into();
    assert_eq!(started.code, Some(0));
    assert_contains(&started.stderr, "missing is no directory, so it is not granted");
    let client = Client::start(command(&[])).await;
    let query = async |sql: String| client.call("query", json!({"sql": sql, "format": "CSV"})).await;
    assert_eq!(query(format!("SELECT n FROM file('{}')", scratch.path("data/a.csv").display())).await.ok(), "7");
    assert_contains(&query("SELECT number FROM numbers(9999)".into()).await.ok(), "more than fits 500 bytes");
}
