//! The guest in other hosts. `make test-components` builds the components and runs these.

use std::process::Command;

use serde_json::json;

use crate::cases;
use crate::support::{Client, ENDLESS, Finished, Raw, Scratch, assert_contains, chained, installed};

fn component(name: &str) -> String {
    installed(&format!("components/sqlmoat-{name}.wasm")).display().to_string()
}

/// Neither host has a sample of its own.
fn with_target(scratch: &Scratch, mut command: Command, arguments: &[&str]) -> Command {
    if arguments.first().is_none_or(|first| first.starts_with("--")) {
        let _ = std::fs::remove_file(scratch.path("shop.db"));
        scratch.database("shop.db", include_str!("../host/src/workers/sample_shop.sql"));
        command.arg("shop.db");
    }
    command.args(arguments);
    command
}

fn standalone(scratch: &Scratch, arguments: &[&str]) -> Command {
    let mut command = scratch.python_command("run_component.py");
    command.arg(component("standalone"));
    with_target(scratch, command, arguments)
}

fn example(scratch: &Scratch, arguments: &[&str]) -> Command {
    let mut command = scratch.python_command("../../examples/python_host.py");
    command.arg(component("guest"));
    with_target(scratch, command, arguments)
}

#[tokio::test]
#[ignore = "make test-components"]
async fn the_example_host_passes_the_native_cases() {
    for name in ["sqlite/values", "sqlite/portable"] {
        cases::run(name, example, false).await;
    }
}

#[tokio::test]
#[ignore = "make test-components"]
async fn the_standalone_component_passes_the_native_cases() {
    for name in ["values", "portable", "guard", "parameters"] {
        cases::run(&format!("sqlite/{name}"), standalone, false).await;
    }
}

#[test]
#[ignore = "make test-components"]
fn each_component_imports_only_this() {
    let imports = |name| {
        let names: Vec<String> =
            serde_json::from_value(Scratch::new().python("run_component.py", &[&component(name), "--imports"]))
                .unwrap();
        names.join(" ")
    };
    let streams = "wasi:cli/environment wasi:cli/exit wasi:cli/stderr wasi:cli/stdin wasi:cli/stdout wasi:cli/terminal-input \
        wasi:cli/terminal-output wasi:cli/terminal-stderr wasi:cli/terminal-stdin wasi:cli/terminal-stdout";
    let io = "wasi:io/error wasi:io/poll wasi:io/streams wasi:random/insecure-seed";
    let own = "adbc caller-state database diagnostics export-directory files flight-sql mcp name-types names progress published published-types \
        saved servers settings sink-types sinks sqlite sqlpad sqlpad-types types";
    let own: String = own.split(' ').map(|name| format!("sqlmoat:core/{name} ")).collect();
    assert_eq!(imports("guest"), format!("{own}{streams} {io}"));
    let files = "wasi:clocks/monotonic-clock wasi:clocks/wall-clock wasi:filesystem/preopens wasi:filesystem/types";
    assert_eq!(imports("standalone"), format!("{streams} {files} {io}"));
}

#[tokio::test]
#[ignore = "make test-components"]
async fn it_blocks_times_out_and_outlives_the_deepest_sql() {
    let scratch = Scratch::new();
    let client = Client::start(standalone(&scratch, &["--block", "customers.email", "--timeout", "2"])).await;
    let tools: Vec<_> = client.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name).collect();
    assert!(!tools.iter().any(|name| name == "execute_statement" || name == "export_query"), "{tools:?}");
    client.query("SELECT email FROM customers").await.fails_with("blocked by policy");
    client.call("run_query", json!({"sql": "SELECT 1", "save_as": "x"})).await.fails_with("not granted");
    client.query(ENDLESS).await.fails_with("Timed out");
    let nested =
        |open: &str, close: &str, depth: usize| format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth));
    for depth in [20, 45, 99, 195, 395, 990, 1990, 20_000] {
        for (open, close) in [
            ("(", ")"),
            ("abs(", ")"),
            ("(SELECT ", ")"),
            ("* FROM (SELECT ", ")"),
            ("CASE WHEN 1 THEN ", " END"),
            ("- ", ""),
            ("NOT ", ""),
            ("1+", ""),
            ("1 OR ", ""),
            ("1 UNION SELECT ", ""),
            ("", "+1 #"),
            ("", " COLLATE nocase"),
            ("", " ISNULL"),
        ] {
            let reply = client.query(&nested(open, close, depth)).await;
            assert!(depth > 20 || close.contains('#') || !reply.is_error, "{open}: {}", reply.text);
        }
    }
    for links in [3, 30, 60, 130, 300, 5000] {
        for link in [
            "SELECT * FROM t",
            "SELECT max(a) a FROM t",
            "SELECT (SELECT a FROM t) a",
            &format!("SELECT {}a a FROM t", "~".repeat(90)),
        ] {
            client.query(&chained(link, links)).await;
            client.query(&(chained(link, links) + " /*")).await;
        }
    }
    client.query("SELECT json(printf('%.5000c', '[')), 'a' LIKE replace(printf('%.499c', 'x'), 'x', '%a')").await;
    client.query("SELECT json(printf('%.999c1%.999c', '[', ']'))").await.ok();
    let sorted = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000) SELECT hex(zeroblob(100)) || i FROM n ORDER BY 1";
    client.query(sorted).await.ok();
}

#[tokio::test]
#[ignore = "make test-components"]
async fn it_never_answers_from_a_file_that_a_writer_has_open() {
    let scratch = Scratch::new();
    let writer = scratch.database("t.db", "CREATE TABLE t AS SELECT 1 AS a");
    let client = Client::start(standalone(&scratch, &["t.db"])).await;
    for value in 2..20 {
        writer.execute("UPDATE t SET a = ?", [value]).unwrap();
        assert_eq!(client.rows("SELECT a FROM t").await, json!([[value]]));
    }
    let spill = "PRAGMA cache_size = 1; BEGIN; UPDATE t SET a = 0; INSERT INTO t VALUES (zeroblob(9000000))";
    writer.execute_batch(spill).unwrap();
    client.query("SELECT a FROM t").await.fails_with("live -journal file");
    writer.execute_batch("ROLLBACK; PRAGMA journal_mode = WAL; UPDATE t SET a = 99").unwrap();
    client.query("SELECT a FROM t").await.fails_with("live -wal file");
    client.call("list_tables", json!({})).await.fails_with("live -wal file");
    drop(writer);
    assert_eq!(client.rows("SELECT a FROM t").await, json!([[99]]));

    let slow =
        "WITH RECURSIVE n(i) AS (SELECT a FROM t UNION ALL SELECT i + 1 FROM n LIMIT 9000000) SELECT max(i) FROM n";
    let change = async {
        crate::support::process::wait_until_busy(client.pid, true).await;
        scratch.database("t.db", "UPDATE t SET a = 5");
    };
    tokio::join!(client.query(slow), change).0.fails_with("changed during the query");
    assert_eq!(scratch.list("."), ["t.db"]);
}

#[test]
#[ignore = "make test-components"]
fn it_names_bad_settings_and_answers_bad_messages() {
    let scratch = Scratch::new();
    scratch.write("text.db", "this is no database, but it is long enough to have a header");
    for (arguments, fault) in [
        (&["none.db"][..], "opened its directory?"),
        (&["text.db"], "not a database"),
        (&["--block", "a.b"], "no table a"),
    ] {
        let run: Finished = standalone(&scratch, arguments).output().unwrap().into();
        assert_contains(&run.stderr, fault);
        assert_ne!(run.code, Some(0));
    }
    let mut raw = Raw::start(standalone(&scratch, &[]));
    raw.send("{]");
    raw.send_query(1, &" ".repeat(5 << 20));
    raw.send_query(2, "SELECT 1");
    assert_eq!([(); 3].map(|()| raw.receive()["error"]["code"].as_i64()), [Some(-32700), Some(-32600), None]);
    drop(raw.child.stdin.take());
    assert!(raw.child.wait().unwrap().success());
}
