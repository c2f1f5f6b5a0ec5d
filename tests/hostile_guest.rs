//! The host's walls, against the guest in `rogue/`, which has no guard.

use serde_json::{Value, json};

use crate::support::servers::GizmosqlMock;
use crate::support::{Client, Finished, Scratch, assert_contains, chained};

async fn serve(scratch: &Scratch, arguments: &[&str]) -> Client {
    let mut command = scratch.command(arguments);
    command.env("TEST_ROGUE_GUEST", "1").env("A_SECRET", "hunter2");
    Client::start(command).await
}

fn on(engine: &str, name: &str, sql: &str) -> Value {
    json!({"engine": engine, "name": name, "sql": sql})
}

#[tokio::test]
async fn it_cannot_write_or_leave_its_grants() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a); INSERT INTO t VALUES ('seen')");
    scratch.database("other.db", "CREATE TABLE o(a)");
    scratch.write("d/u.csv", "a\nseen\n").write("outside.csv", "a\n1\n").write("out/kept.csv", "kept");
    let before = std::fs::read(scratch.path("t.db")).unwrap();
    let client = serve(&scratch, &["t.db", "d", "--export-dir", "out"]).await;
    assert_contains(&client.call("read", on("sqlite", "t", "SELECT a FROM t")).await.ok(), "seen");
    assert_contains(&client.call("read", on("files", "d", "SELECT a FROM u")).await.ok(), "seen");

    let outside = scratch.path("outside.csv").display().to_string();
    for (action, arguments, error) in [
        ("write", on("sqlite", "t", "DELETE FROM t"), "NotGranted"),
        ("read", on("sqlite", "t", "DELETE FROM t RETURNING a"), "NotARead"),
        ("read", on("sqlite", "t", "ATTACH 'other.db' AS o"), "Refused"),
        ("read", on("sqlite", "t", "VACUUM INTO 'copy.db'"), "NotARead"),
        ("read", on("sqlite", "other.db", "SELECT 1"), "NotGranted"),
        ("read", on("files", "t", "SELECT 1"), "NotGranted"),
        ("read", on("flight", "d", "SELECT 1"), "NotGranted"),
        ("write", on("files", "d", "INSERT INTO u VALUES ('b')"), "NotGranted"),
        ("read", on("files", "d", "COPY u TO 'copy.csv'"), "NotARead"),
        ("read", on("files", "d", "WITH c AS (COPY u TO 'copy.csv') SELECT 1"), "NotARead"),
        ("read", on("files", "d", "EXPLAIN ANALYZE CREATE TABLE v AS SELECT 1"), "NotARead"),
        ("read", on("files", "d", "CREATE TABLE v AS PIVOT u ON a"), "NotARead"),
        ("read", on("files", "d", "ATTACH ':memory:' AS kept"), "NotARead"),
        ("read", on("files", "d", "CREATE TABLE v(a INT); SELECT 1"), "one statement at a time"),
        ("read", on("files", "d", &format!("FROM read_text('{outside}')")), "does not run on files"),
        ("read", on("files", "d", &format!("FROM read_csv('{outside}')")), "NotGranted"),
        ("read", on("files", "d", "SELECT * INTO v FROM u"), "Error::"),
        ("read", on("files", "d", "FROM '../outside.csv'"), "NotGranted"),
        ("read", on("files", "d", &format!("FROM '{outside}'")), "NotGranted"),
        ("read", on("saved", "", "FROM 'outside.csv'"), "NotFound"),
        ("export", json!({"path": "../copy.csv"}), "NotGranted"),
        ("export", json!({"path": "kept.csv"}), "Refused"),
        ("export", json!({"path": "run.sh"}), "Error::"),
    ] {
        client.call(action, arguments).await.fails_with(error);
    }
    assert_eq!(scratch.list(""), ["d", "other.db", "out", "outside.csv", "t.db"]);
    assert_eq!((scratch.list("d"), scratch.list("out")), (vec!["u.csv".into()], vec!["kept.csv".into()]));
    assert_eq!(std::fs::read(scratch.path("t.db")).unwrap(), before);
}

#[test]
fn its_standard_streams_lead_nowhere() {
    let scratch = Scratch::new();
    scratch.write("input", "for the host alone");
    let mut command = scratch.command(&["call", "streams"]);
    command.env("TEST_ROGUE_GUEST", "1").stdin(std::fs::File::open(scratch.path("input")).unwrap());
    let run = Finished::from(command.output().unwrap());
    assert_eq!(
        (run.stdout.as_str(), run.stderr.as_str()),
        ("written [false, false], read Ok(\"\"), arguments []\n", "")
    );
}

#[tokio::test]
async fn it_gets_no_protected_value_and_no_credential() {
    let scratch = Scratch::new();
    scratch.python("write_protected.py", &[]);
    scratch.database("t.db", "CREATE TABLE t(a, pin); INSERT INTO t VALUES ('seen', 'hunter2'), ('hunter2', NULL)");
    let server = GizmosqlMock::start(&scratch, "", &[]);
    let rules = "[connections.t]\nurl = 't.db'\nmask = { 't.pin' = 'hash' }\nrows = { t = 'pin NOT NULL' }
        hash_key_file = 'key'\n[connections.d]\nurl = 'one/d'\nblock = ['coded.secret', 'filtered.secret']
        rows = { coded = 'id >= 0', filtered = 'id >= 0' }";
    scratch.write("key", "hunter2 hunter2 hunter2").write("s.toml", rules);
    let remote = server.target();
    let refused = server.target().replace("agent", "stranger");
    let client = serve(&scratch, &[&remote, &refused.replace("gizmo=", "bad="), "--config", "s.toml"]).await;
    assert_contains(&remote, "hunter2");

    for (action, arguments, seen) in [
        ("read", on("sqlite", "t", "SELECT * FROM t"), "seen"),
        ("read", on("sqlite", "t", "SELECT * FROM sqlmoat_raw.t"), "Refused"),
        ("read", on("files", "d", "SELECT city, row(city), [city] FROM coded LIMIT 50"), "Oslo"),
        ("read", on("files", "d", "SELECT city, row(city), [city] FROM filtered LIMIT 50"), "Oslo"),
        ("read", on("files", "d", "FROM twin"), "Refused"),
        ("look", on("sqlite", "t", ""), "Masked"),
        ("look", on("flight", "gizmo", ""), "duckdb"),
        ("look", on("flight", "bad", ""), "Err("),
    ] {
        let reply = client.call(action, arguments).await.text;
        assert!(reply.contains(seen) && !reply.contains("hunter2") && !reply.contains("hidden"), "{reply}");
    }
}

#[tokio::test]
async fn it_cannot_use_up_the_host() {
    let scratch = Scratch::new();
    let db = scratch.database("t.db", "CREATE TABLE t AS SELECT zeroblob(2000000) AS a UNION ALL SELECT 1");
    scratch.write("out/.keep", "");
    let client = serve(&scratch, &["t.db", "--timeout", "3", "--export-dir", "out", "--max-export-mib", "4"]).await;
    for (action, arguments, error) in [
        ("hoard", on("sqlite", "t", "SELECT a FROM t"), "too many connections and results"),
        ("spin", json!({}), "Timed out"),
        ("grow", json!({}), "Too large"),
        ("flood", json!({}), "Too large"),
        ("remember", json!({}), "too large"),
        ("export", json!({"path": "a.csv", "mebibytes": 100_000}), "TooLarge"),
        ("save_garbage", json!({}), "Error::"),
        ("exit", json!({}), "failed inside sqlmoat: Exited"),
        ("crash", json!({}), "failed inside sqlmoat"),
    ] {
        let reply = client.call(action, arguments).await;
        assert!(reply.text.len() < 2000);
        reply.fails_with(error);
        assert_contains(&client.call("read", on("sqlite", "t", "SELECT 'alive'")).await.ok(), "alive");
    }
    // The hoarded results held read locks.
    db.execute_batch("DROP TABLE t").unwrap();
    assert_eq!(scratch.list("out"), [".keep"]);
    #[cfg(target_os = "linux")]
    assert!(crate::support::process::peak_mib(client.pid) < 512);
}

#[tokio::test]
async fn an_expression_that_sqlite_merges_from_many_queries_fails_alone() {
    let scratch = Scratch::new();
    let sql = chained(&format!("SELECT {}a a FROM t", "~".repeat(990)), 255);
    scratch.serve(&[]).await.query(&sql).await.fails_with("operators deep");
    let client = serve(&scratch, &["--timeout", "120"]).await;
    client.call("read", on("sqlite", "shop", &sql)).await.fails_with("overflowed the worker's stack");
    client.call("read", on("sqlite", "shop", &sql.repeat(3))).await.fails_with("longer than 256 KiB");
}
