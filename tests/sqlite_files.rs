//! SQLite files that other programs use too.

use std::time::Duration;

use serde_json::json;

use crate::support::{Client, Scratch, assert_contains};

const TABLE: &str = "CREATE TABLE t(a); INSERT INTO t VALUES (1), (2), (3);";

#[tokio::test]
async fn changes_made_elsewhere_show_on_the_next_call() {
    for mode in ["delete", "wal"] {
        let scratch = Scratch::new();
        let other = scratch.database("t.db", &format!("PRAGMA journal_mode = {mode}; {TABLE}"));
        let client = scratch.serve(&["t.db"]).await;
        assert_eq!(client.rows("SELECT * FROM t LIMIT 1").await, json!([[1]]));
        other.execute_batch("UPDATE t SET a = 9; ALTER TABLE t ADD b DEFAULT 'new'; CREATE TABLE u(c)").unwrap();
        assert_eq!(client.rows("SELECT * FROM t LIMIT 1").await, json!([[9, "new"]]));
        assert_eq!(client.call("list_tables", json!({})).await.ok(), "t(a, b)\nu(c)\n\n2 tables");
    }
}

#[tokio::test]
async fn no_lock_outlives_a_call_even_one_that_was_cut_or_failed() {
    for mode in ["delete", "wal"] {
        let scratch = Scratch::new();
        scratch.database("t.db", &format!("PRAGMA journal_mode = {mode}; {TABLE}"));
        let client = scratch.serve(&["t.db", "--max-rows", "1", "--allow-writes"]).await;
        assert_contains(&client.query("SELECT * FROM t").await.ok(), "truncated");
        client.query("SELECT json(iif(a = 2, '{', 1)) FROM t").await.fails_with("malformed JSON");
        client.call("execute_statement", json!({"sql": "DELETE FROM t", "dry_run": true})).await.ok();
        client.call("describe_table", json!({"table": "t"})).await.ok();
        // This needs the file to itself, in either mode.
        let other =
            scratch.database("t.db", "PRAGMA busy_timeout = 0; PRAGMA locking_mode = exclusive; BEGIN EXCLUSIVE");
        assert_eq!(other.execute("DELETE FROM t", []), Ok(3));
    }
}

#[tokio::test]
async fn a_wal_database_is_read_while_another_process_writes() {
    let scratch = Scratch::new();
    let writer = scratch.database("t.db", &format!("PRAGMA journal_mode = wal; {TABLE} BEGIN; DELETE FROM t"));
    let first = scratch.serve(&["t.db"]).await;
    let second = scratch.serve(&["t.db"]).await;
    assert_eq!(first.rows("SELECT count(*) FROM t").await, json!([[3]]));
    writer.execute_batch("COMMIT").unwrap();
    assert_eq!(second.rows("SELECT count(*) FROM t").await, json!([[0]]));
    assert_eq!(first.rows("SELECT count(*) FROM t").await, json!([[0]]));
}

#[tokio::test]
async fn a_lock_is_waited_for_until_the_timeout() {
    let scratch = Scratch::new();
    let writer = scratch.database("t.db", &format!("{TABLE} BEGIN EXCLUSIVE; DELETE FROM t WHERE a = 1"));
    let hasty = scratch.serve(&["t.db", "--timeout", "0.5"]).await;
    hasty.query("SELECT * FROM t").await.fails_with("another process holds a lock");

    let patient = scratch.serve(&["t.db", "--allow-writes"]).await;
    let release = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        writer.execute_batch("COMMIT").unwrap();
    };
    let write = patient.call("execute_statement", json!({"sql": "UPDATE t SET a = a"}));
    let (rows, written, ()) = tokio::join!(patient.rows("SELECT count(*) FROM t"), write, release);
    assert_eq!((rows, written.ok()), (json!([[2]]), "2 rows affected.".into()));
}

#[tokio::test]
async fn a_file_that_is_replaced_or_removed_is_noticed() {
    let scratch = Scratch::new();
    scratch.database("t.db", TABLE);
    scratch.database("next.db", &TABLE.replace('3', "4"));
    scratch.database("other.db", TABLE);
    let client = scratch.serve(&["t.db", "other.db", "--allow-writes"]).await;
    assert_eq!(client.rows("SELECT max(a) FROM t").await, json!([[3]]));
    std::fs::rename(scratch.path("next.db"), scratch.path("t.db")).unwrap();
    assert_eq!(client.rows("SELECT max(a) FROM t").await, json!([[4]]));

    std::fs::remove_file(scratch.path("t.db")).unwrap();
    client.query("SELECT 1").await.fails_with("Unavailable");
    client.call("execute_statement", json!({"sql": "CREATE TABLE u(a)"})).await.fails_with("Unavailable");
    assert_eq!(scratch.list(""), ["other.db"]);
    let info = client.call("server_info", json!({})).await.ok();
    assert_contains(&info, "- t (SQLite): read-write; Unavailable: the database file cannot be read");
    assert_contains(&info, "- other (SQLite): read-write; ready; engine: SQLite 3.");

    scratch.database("t.db", TABLE);
    assert_eq!(client.rows("SELECT max(a) FROM t").await, json!([[3]]));
}

#[tokio::test]
async fn a_path_is_never_read_as_a_uri() {
    let scratch = Scratch::new();
    scratch.database("a=%41 #?mode=memory.db", TABLE);
    assert_eq!(scratch.serve(&["a=%41 #?mode=memory.db"]).await.rows("SELECT count(*) FROM t").await, json!([[3]]));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_wal_database_is_served_with_no_writable_directory() {
    use std::os::unix::fs::PermissionsExt;
    use std::os::unix::process::CommandExt;

    let scratch = Scratch::new();
    scratch.database("t.db", &format!("PRAGMA journal_mode = wal; {TABLE}"));
    let set_mode = |mode| std::fs::set_permissions(scratch.path(""), std::fs::Permissions::from_mode(mode)).unwrap();
    set_mode(0o555);
    let mut command = scratch.command(&["t.db"]);
    command.env("TMPDIR", scratch.path("")).env("HOME", scratch.path(""));
    // Root ignores modes unless it loses this capability. For other users the call fails, harmlessly.
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    // SAFETY: the closure makes one system call and allocates nothing.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
            Ok(())
        })
    };
    let client = Client::start(command).await;
    assert_eq!(client.rows("SELECT count(*) FROM t").await, json!([[3]]));
    assert_eq!(client.call("list_tables", json!({})).await.ok(), "t(a)\n\n1 table");
    assert_eq!(scratch.list(""), ["t.db"]);
    set_mode(0o755);
}

#[tokio::test]
async fn views_can_use_full_text_search() {
    let scratch = Scratch::new();
    let script = "CREATE VIRTUAL TABLE new USING fts5(body); INSERT INTO new VALUES ('red fox'), ('dog');
        CREATE VIRTUAL TABLE old USING fts4(body); INSERT INTO old VALUES ('red fox'), ('dog');
        CREATE VIRTUAL TABLE terms USING fts4aux(old);
        CREATE VIEW found AS SELECT highlight(new, 0, '[', ']'), bm25(new) < 1 FROM new WHERE new MATCH 'fox';
        CREATE VIEW found_before AS SELECT snippet(old) FROM old WHERE body MATCH 'dog';
        CREATE VIEW words AS SELECT count(DISTINCT term) FROM terms;
        CREATE VIEW settings AS SELECT file FROM pragma_database_list;
        CREATE TABLE people(name, pin)";
    scratch.database("t.db", script);
    scratch.write("s.toml", "[connections.t]\nurl = 't.db'\nblock = ['people.pin']\nsafe = ['new', 'old', 'terms']");
    for arguments in [["t.db"].as_slice(), &["--config", "s.toml"]] {
        let client = scratch.serve(arguments).await;
        assert_eq!(client.rows("SELECT * FROM found").await, json!([["red [fox]", 1]]));
        assert_eq!(client.rows("SELECT * FROM found_before").await, json!([["<b>dog</b>"]]));
        assert_eq!(client.rows("SELECT * FROM words").await, json!([[3]]));
        client.query("SELECT * FROM settings").await.fails_with("Refused");
    }
}

#[tokio::test]
async fn an_applications_own_collation_is_needed_only_to_compare() {
    let scratch = Scratch::new();
    // As if the application had a collation `app` that sorts as NOCASE does.
    let script = "CREATE TABLE t(name TEXT COLLATE NOCASE PRIMARY KEY, n) WITHOUT ROWID; INSERT INTO t VALUES ('B', 1), ('a', 2);
        CREATE TABLE u(name TEXT COLLATE NOCASE UNIQUE, n); INSERT INTO u SELECT * FROM t;
        PRAGMA writable_schema = 1; UPDATE sqlite_schema SET sql = replace(sql, 'NOCASE', 'app')";
    scratch.database("t.db", script);
    let client = scratch.serve(&["t.db", "--allow-writes"]).await;
    for table in ["t", "u"] {
        assert_eq!(client.rows(&format!("SELECT * FROM {table} ORDER BY name")).await, json!([["a", 2], ["B", 1]]));
        for needs_it in ["WHERE name = 'b'", "WHERE +name = 'b'", "ORDER BY trim(name) COLLATE app"] {
            let reply = client.query(&format!("SELECT n FROM {table} {needs_it}")).await;
            reply.fails_with(
                "no such collation sequence: app. If only the database's own application has it, add COLLATE",
            );
        }
        assert_eq!(client.rows(&format!("SELECT n FROM {table} WHERE name = 'b' COLLATE NOCASE")).await, json!([[1]]));
        let sql = format!("INSERT INTO {table} VALUES ('c', 3)");
        client.call("execute_statement", json!({"sql": sql})).await.fails_with("collation");
    }
}

#[tokio::test]
async fn text_of_several_words_in_double_quotes_gets_the_hint() {
    let client = Scratch::new().serve(&[]).await;
    for text in ["New York", "it's", "St. Louis (MO)", "x@y.org"] {
        let reply = client.query(&format!("SELECT * FROM customers WHERE city = \"{text}\"")).await;
        reply.fails_with("Double quotes are for names; text takes single quotes");
    }
}

/// The stand-ins outlive the connection to the file, and must not outlive its schema.
#[tokio::test]
async fn a_policy_follows_a_database_that_changes_or_is_replaced() {
    for mode in ["delete", "wal"] {
        let scratch = Scratch::new();
        let make = |name, columns| {
            let table =
                format!("CREATE TABLE t(a, {columns}); INSERT INTO t(a, pin) VALUES (1, 'hunter2'), (-1, 'hunter2')");
            scratch.database(name, &format!("PRAGMA journal_mode = {mode}; {table}"));
        };
        make("t.db", "pin, b");
        // Its schema has the same version, and a column that gives the pin away.
        make("next.db", "pin, b AS (pin)");
        scratch.write("s.toml", "[connections.t]\nurl = 't.db'\nblock = ['t.pin']\nrows = { t = 'a > 0' }");
        let client = scratch.serve(&["--config", "s.toml"]).await;
        for round in 1..4 {
            assert_eq!(client.rows("SELECT * FROM t").await, json!([[round, null]]));
            let alone = "PRAGMA busy_timeout = 0; PRAGMA locking_mode = exclusive; UPDATE t SET a = a + 1 WHERE a > 0";
            scratch.database("t.db", alone);
        }
        std::fs::rename(scratch.path("next.db"), scratch.path("t.db")).unwrap();
        assert_eq!(client.rows("SELECT * FROM t").await, json!([[1]]));
        scratch.database("t.db", "ALTER TABLE t ADD c DEFAULT 7");
        assert_eq!(client.rows("SELECT * FROM t").await, json!([[1, 7]]));
    }
}
