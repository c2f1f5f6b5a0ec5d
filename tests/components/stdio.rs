//! `sqlmoat-standalone.wasm`, on wasmtime's Python package.

use std::process::Command;

use serde_json::json;

use super::{component, policy, with_target};
use crate::cases;
use crate::support::{Client, ENDLESS, Finished, Raw, Scratch, assert_contains, chained};

fn standalone(scratch: &Scratch, arguments: &[&str]) -> Command {
    let mut command = scratch.python_command("run_component.py");
    command.arg(component("standalone"));
    with_target(scratch, command, arguments)
}

#[tokio::test]
#[ignore = "make test-components"]
async fn it_passes_the_native_cases() {
    for name in ["values", "portable", "guard", "parameters"] {
        cases::run(&format!("sqlite/{name}"), standalone, false).await;
    }
}

#[tokio::test]
#[ignore = "make test-components"]
async fn it_holds_the_whole_policy() {
    let scratch = Scratch::new();
    let published = "allow_writes = false
        resources.count = { sql = 'SELECT count(*) AS n FROM people', format = 'csv', refresh_seconds = 3600 }";
    policy::write(&scratch, published);
    let client = Client::start(standalone(&scratch, &["--config", "s.toml", "--claim", "tenant=acme"])).await;
    policy::holds(&scratch, async |tool, arguments| client.call(tool, arguments).await).await;

    assert_contains(&client.resource("data://count").await.unwrap(), "n\n1");
    scratch.database("crm.db", "UPDATE people SET tenant = 'acme'");
    assert_eq!(client.rows("SELECT count(*) FROM people").await, json!([[2]]));
    assert_contains(&client.resource("data://count").await.unwrap(), "n\n1");

    let without_claim = Client::start(standalone(&scratch, &["--config", "s.toml"])).await;
    without_claim.query("SELECT name FROM people").await.fails_with("needs the claim tenant");
}

#[test]
#[ignore = "make test-components"]
fn it_refuses_by_name_what_it_cannot_honour() {
    let scratch = Scratch::new();
    policy::write(&scratch, "");
    let refuses = |command: &mut Command, fault: &str| {
        let run = Finished::from(command.output().unwrap());
        assert_contains(&run.stderr, fault);
        assert_ne!(run.code, Some(0));
    };
    for (file, fault) in policy::unsupported() {
        scratch.write("s.toml", file);
        refuses(&mut standalone(&scratch, &["--config", "s.toml"]), fault);
    }
    refuses(&mut standalone(&scratch, &["--allow-writes"]), "--allow-writes: a component never writes");
    for (variable, fault) in [
        ("SQLMOAT_BEARER_TOKEN", "SQLMOAT_BEARER_TOKEN: is for sqlmoat-http.wasm"),
        ("SQLMOAT_SERVER_1_PASSWORD", "SQLMOAT_SERVER_1_PASSWORD: is for a server"),
        ("SQLMOAT_BLOK", "did you mean SQLMOAT_BLOCK?"),
    ] {
        refuses(standalone(&scratch, &[]).env(variable, "x"), fault);
    }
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
