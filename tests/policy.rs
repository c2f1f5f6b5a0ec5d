//! Policy as the operator sets it. `cases/sqlite/policy.cases` has what the agent sees.

use serde_json::json;

use crate::support::{Scratch, assert_contains};

const SCRIPT: &str = "CREATE TABLE t(id INTEGER PRIMARY KEY, pin, code); INSERT INTO t VALUES (1, 'secret', 'c');
    CREATE VIEW v AS SELECT * FROM t";

#[test]
fn a_rule_that_cannot_hold_stops_the_start() {
    let scratch = Scratch::new();
    scratch.database("t.db", SCRIPT);
    scratch.write(
        "s.toml",
        "[connections.a]\nurl = 't.db'\nblock = ['t.pim', 'u.*', 'v.pin', 'pin', 'main.t.cod', 'temp.t.pin']\n\
         [connections.b]\nurl = 't.db'\nrows = { t = 'nothing = 1' }\n\
         [connections.e]\nurl = 't.db'\nrows = { '*' = '1' }\n\
         [connections.c]\nurl = 't.db'\nmask = { 't.pin' = 'last5' }\n\
         [connections.d]\nurl = 'grpc://127.0.0.1:1'\nmask = { 'a.a' = 'hash' }\n",
    );
    let refused = scratch.run(&["--config", "s.toml"]);
    assert_eq!(refused.code, Some(2));
    for fault in [
        "a: there is no column t.pim",
        "a: there is no table u",
        "a: there is no column t.cod",
        "a: there is no table temp.t",
        "a: v is a view",
        "\"pin\" is not TABLE.COLUMN",
        "b: the row filter of t is not a condition",
        "e: a row filter cannot be named *",
        "unknown variant `last5`",
        "d: on this engine a cannot have a hash",
    ] {
        assert_contains(&refused.stderr, fault);
    }
}

#[tokio::test]
async fn blocks_from_every_source_add_up_and_hold_for_exports_and_saves() {
    let scratch = Scratch::new();
    scratch.database("t.db", &format!("{SCRIPT}; ALTER TABLE t ADD a; ALTER TABLE t ADD b"));
    scratch.write("s.toml", "block = ['t.a']\n[connections.t]\nurl = 't.db'\nblock = ['t.b']").write("out/.keep", "");
    let client =
        scratch.serve(&["--config", "s.toml", "--block", "t.pin", "--block", "t.code", "--export-dir", "out"]).await;
    assert_contains(&scratch.run(&["check", "--config", "s.toml"]).stdout, "  policy on: t\n");
    let exported = client.call("export_query", json!({"sql": "SELECT * FROM v", "path": "t.csv"})).await.ok();
    assert_contains(&exported, "withholds pin, code, a, b");
    assert_eq!(std::fs::read_to_string(scratch.path("out/t.csv")).unwrap(), "id\n1\n");

    let reply = client.call("run_query", json!({"sql": "SELECT * FROM t", "save_as": "kept"})).await.ok();
    let name = reply.split_whitespace().find(|word| word.starts_with("kept_")).unwrap();
    let kept = json!({"sql": format!("FROM {name}"), "connection": "saved", "format": "json"});
    assert_eq!(client.call("run_query", kept).await.json()["rows"], json!([[1]]));
}

#[tokio::test]
async fn a_schema_that_changes_under_the_policy_never_opens_it() {
    for journal in ["DELETE", "WAL"] {
        let scratch = Scratch::new();
        let db = scratch.database("t.db", &format!("PRAGMA journal_mode = {journal}; {SCRIPT}"));
        let client = scratch.serve(&["t.db", "--block", "t.pin"]).await;
        assert_eq!(client.rows("SELECT * FROM t").await, json!([[1, "c"]]));
        db.execute_batch("CREATE VIEW later AS SELECT pin FROM t").unwrap();
        client.query("SELECT * FROM later").await.fails_with("t.pin is blocked");
        db.execute_batch("ALTER TABLE t RENAME pin TO other").unwrap();
        client.query("SELECT * FROM t").await.fails_with("there is no column t.pin");
    }
}

#[tokio::test]
async fn the_content_of_an_index_that_a_filter_reads_cannot_be_changed() {
    let scratch = Scratch::new();
    scratch.database(
        "t.db",
        "CREATE TABLE t(g); CREATE TABLE kept(g); CREATE VIRTUAL TABLE acl USING fts5(g, content=kept)",
    );
    scratch.write("s.toml", "[connections.t]\nurl = 't.db'\nrows.t = 'g IN (SELECT g FROM acl)'");
    let client = scratch.serve(&["--config", "s.toml", "--allow-writes"]).await;
    let write = client.call("execute_statement", json!({"sql": "INSERT INTO kept VALUES ('x')"})).await;
    write.fails_with("kept cannot be changed");
}

#[tokio::test]
async fn a_failing_subquery_does_not_pass_for_an_empty_table() {
    let scratch = Scratch::new();
    scratch.database(
        "t.db",
        "CREATE TABLE t(id INTEGER PRIMARY KEY, x); INSERT INTO t VALUES (1, '1'), (2, 'n/a'), (3, '1');
         CREATE TABLE own AS SELECT * FROM t; CREATE TABLE acl AS SELECT * FROM t",
    );
    let rules = "rows.t = \"x = '1' AND id IN (SELECT id FROM acl WHERE json(x) = '1')\"
        rows.own = \"json(x) = '1' AND id IN (SELECT id FROM acl)\"";
    let client =
        scratch.write("s.toml", format!("[connections.t]\nurl = 't.db'\n{rules}")).serve(&["--config", "s.toml"]).await;
    for sql in ["SELECT id FROM t", "SELECT id FROM t WHERE id = 2", "SELECT id FROM t WHERE id = 9"] {
        assert_eq!(client.query(sql).await.text, "SQL error: the row filter of t failed");
    }
    assert_eq!(client.rows("SELECT id FROM own").await, json!([[1], [3]]));
}

#[tokio::test]
async fn a_failing_filter_shows_no_row_and_a_slow_one_is_stopped() {
    let scratch = Scratch::new();
    scratch.database("t.db", &format!("{SCRIPT}; CREATE TABLE u AS SELECT 1 AS a; CREATE TABLE w AS SELECT 1 AS a"));
    let endless = crate::support::ENDLESS;
    let rows = format!("{{ t = \"json_extract('{{}}', pin)\", u = 'a IN (SELECT a FROM u)', w = '({endless})' }}");
    scratch.write("s.toml", format!("[connections.t]\nurl = 't.db'\nrows = {rows}"));
    let client = scratch.serve(&["--config", "s.toml", "--timeout", "2"]).await;
    assert_eq!(client.rows("SELECT id FROM t").await, json!([]));
    client.query("SELECT * FROM u").await.fails_with("the row filter of u failed");
    client.query("SELECT * FROM w").await.fails_with("Timed out");
    assert_eq!(client.rows("SELECT 1").await, json!([[1]]));
}

#[tokio::test]
async fn only_a_table_that_a_filter_names_is_kept_from_writes() {
    let scratch = Scratch::new();
    scratch.database("t.db", r#"CREATE TABLE t(region); CREATE TABLE o(a); CREATE TABLE "Open List"(a)"#);
    scratch.write("s.toml", "[connections.t]\nurl = 't.db'\nrows = { t = 'region IN [open list]' }");
    let client = scratch.serve(&["--config", "s.toml", "--allow-writes"]).await;
    let insert = async |table: &str| {
        client.call("execute_statement", json!({"sql": format!("INSERT INTO {table} VALUES (1)")})).await
    };
    assert_contains(&insert("o").await.ok(), "1 row affected");
    insert("[Open List]").await.fails_with("feeds a row filter");
}

#[tokio::test]
async fn an_in_compares_as_it_does_with_no_policy() {
    let scratch = Scratch::new();
    scratch.database(
        "t.db",
        "CREATE TABLE t(id INTEGER PRIMARY KEY, code TEXT, loose); CREATE INDEX by_code ON t(code);
        CREATE INDEX by_loose ON t(loose); CREATE INDEX by_both ON t(id, code);
        INSERT INTO t VALUES (1, '01', '1'), (2, 'Ab', 2), (3, '3', 'Ab');
        CREATE TABLE wanted(n INTEGER, word TEXT COLLATE NOCASE); INSERT INTO wanted VALUES (1, 'ab'), (3, '2');
        CREATE VIEW pairs AS SELECT n, n AS m FROM wanted",
    );
    scratch.write("s.toml", "[connections.t]\nurl = 't.db'\nrows = { t = 'id > 0' }");
    let open = scratch.serve(&["t.db"]).await;
    let filtered = scratch.serve(&["--config", "s.toml"]).await;
    for condition in [
        "code IN (SELECT n FROM wanted)",
        "loose IN (SELECT n FROM wanted)",
        "code IN (SELECT word COLLATE NOCASE FROM wanted)",
        "id IN (SELECT word FROM wanted)",
        "code IN ('Ab', 3)",
        "(id, code) IN (SELECT n, n FROM wanted)",
        "(code, id) IN (SELECT n, n FROM wanted)AND id > 0",
        "(code, id) IN pairs",
        "(code, id) IN (SELECT n, n FROM wanted) + 1 = 2",
    ] {
        let sql = format!("SELECT id FROM t WHERE {condition} ORDER BY id");
        let expected = open.rows(&sql).await;
        assert_ne!(expected, json!([]), "{sql}");
        assert_eq!(filtered.rows(&sql).await, expected, "{sql}");
    }
}
