//! Writes and dry runs.

use serde_json::json;

use super::{rogue, unguarded};
use crate::support::mysql::{Flavour, Mysql};
use crate::support::{Scratch, assert_contains};

on_both!(a_dry_run_changes_nothing_or_is_refused, a_write_runs_once_and_leaves_nothing);

async fn a_dry_run_changes_nothing_or_is_refused(flavour: Flavour) {
    // This account cannot see the trigger, nor the table that it writes.
    let server = Mysql::start(
        flavour,
        "CREATE DATABASE hidden; CREATE TABLE hidden.log (a INT) ENGINE=MyISAM;
        CREATE USER writer IDENTIFIED BY 'hunter2';
        GRANT SELECT, INSERT, UPDATE, DELETE, DROP, EXECUTE, SHOW VIEW ON app.* TO writer;
        CREATE TABLE t (a INT PRIMARY KEY); INSERT INTO t VALUES (1), (2);
        CREATE TABLE m ENGINE=MyISAM AS SELECT 1 AS a; CREATE TABLE logged AS SELECT 1 AS a;
        CREATE TRIGGER keep AFTER DELETE ON logged FOR EACH ROW INSERT INTO hidden.log VALUES (1);\n\
        DELIMITER //\nCREATE FUNCTION noisy() RETURNS INT DETERMINISTIC BEGIN INSERT INTO hidden.log VALUES (1); RETURN 1; END//
        CREATE VIEW on_t AS SELECT a FROM t; CREATE VIEW on_m AS SELECT a FROM m;
        CREATE VIEW calling AS SELECT a FROM t WHERE a = noisy()//",
    );
    let client = Scratch::new().serve(&[&server.url("writer"), "--allow-writes"]).await;
    let dry = |sql: &str| client.call("execute_statement", json!({"sql": sql, "dry_run": true}));
    for sql in ["UPDATE on_t SET a = 5 WHERE a = 1", "INSERT INTO t SELECT a + 5 FROM m", "DELETE FROM t WHERE a = 2"] {
        assert_contains(&dry(sql).await.ok(), "1 row would be affected");
    }
    for (sql, reason) in [
        ("DROP TABLE t", "can roll back only"),
        ("DELETE FROM m WHERE a = 1", "no transactions"),
        ("UPDATE on_m SET a = 2 WHERE a = 1", "no transactions"),
        ("DELETE FROM logged WHERE a = 1", "no transactions"),
        ("DELETE FROM t WHERE a = noisy()", "stored function noisy"),
        ("DELETE FROM calling WHERE a = 1", "stored function noisy"),
    ] {
        dry(sql).await.fails_with(reason);
    }
    let state = "SELECT SUM(a) FROM t; SELECT a FROM m; SELECT a FROM logged; SELECT COUNT(*) FROM hidden.log";
    assert_eq!(server.sql(state), "3\n1\n1\n0");
    let write = json!({"sql": "DELETE FROM t WHERE a = ?", "params": [2]});
    assert_contains(&client.call("execute_statement", write).await.ok(), "1 row");
    assert_eq!(server.sql("SELECT SUM(a) FROM t"), "1");
}

async fn a_write_runs_once_and_leaves_nothing(flavour: Flavour) {
    let server = Mysql::start(flavour, "CREATE TABLE t (a INT); CREATE TABLE m (a INT) ENGINE=MyISAM");
    let client = rogue(&server.url("root"), &["--allow-writes"]).await;
    for sql in [
        "CREATE TEMPORARY TABLE scrap (a INT)",
        "USE mysql",
        "CREATE TRIGGER note BEFORE INSERT ON t FOR EACH ROW INSERT INTO m VALUES (NEW.a)",
    ] {
        unguarded(&client, "write", sql).await.ok();
    }
    unguarded(&client, "read", "SELECT * FROM scrap").await.fails_with("'app.scrap' doesn't exist");
    unguarded(&client, "write", "DELETE FROM t; DROP TABLE t").await.fails_with("error 1064");
    unguarded(&client, "write", "INSERT INTO t VALUES (1)").await.ok();
    unguarded(&client, "read", "SELECT a FROM t FOR UPDATE").await.fails_with("error 1792");

    // The trigger counts each attempt, in a table that is not rolled back.
    let sleeper = "FROM information_schema.processlist WHERE state = 'User sleep'";
    let cut = async {
        server.wait_until(&format!("SELECT COUNT(*) {sleeper}")).await;
        server.sql(&format!("KILL {}", server.sql(&format!("SELECT id {sleeper}"))));
    };
    let write = unguarded(&client, "write", "INSERT INTO t VALUES (2), (SLEEP(20))");
    tokio::join!(write, cut).0.fails_with("Unavailable");
    assert_eq!(server.sql("SELECT COUNT(*) FROM t; SELECT COUNT(*) FROM m WHERE a = 2"), "1\n1");
}
