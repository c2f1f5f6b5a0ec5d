//! Each engine's dry run, and its rollback of a write that has grown.

use serde_json::json;

use super::{ASK, NOTES, Person, sql, yes};
use crate::support::mysql::{Flavour, Mysql};
use crate::support::servers::GizmosqlMock;
use crate::support::{Postgresql, Scratch, Sqlpad, assert_contains};

/// While the person thinks about a `DELETE`, another row is added.
async fn a_grown_write_is_rolled_back(target: &str, scratch: &Scratch) -> Person {
    let person = Person::new(scratch.command(&[target, ASK])).await;
    let delete = json!({"sql": "DELETE FROM note WHERE a > ?", "params": [1]});
    let grow = async {
        person.approves("execute_statement", sql("INSERT INTO note VALUES (4)")).await.1.ok();
        yes()
    };
    let (question, reply) = person.asked("execute_statement", delete.clone(), grow).await;
    assert_contains(&question, "it changed 2 rows");
    reply.fails_with("change 3 rows, more than the 2 approved, so it was rolled back");
    assert_contains(&person.unasked("run_query", sql("SELECT count(*) AS n FROM note")).await.ok(), "|4|");
    assert_eq!(person.approves("execute_statement", delete).await.1.ok(), "3 rows affected.");
    assert_contains(&person.unasked("run_query", sql("SELECT count(*) AS n FROM note")).await.ok(), "|1|");
    person
}

#[tokio::test]
async fn sqlite_and_duckdb() {
    let scratch = Scratch::new();
    scratch.duckdb("d.duckdb", NOTES).database("s.db", NOTES);
    let person = a_grown_write_is_rolled_back("s.db", &scratch).await;
    let oddly_spelt = json!({"sql": "DELETE FROM note WHERE a >= ?1", "params": [0]});
    person.unasked("execute_statement", oddly_spelt).await.fails_with("neither ? nor $n");
    let blank = json!({"sql": "INSERT INTO note VALUES (?)", "params": ["a\u{3164}\\u{3164}"]});
    assert_contains(&person.approves("execute_statement", blank).await.0, r"'a\u{3164}\u{5c}u{3164}'");
    a_grown_write_is_rolled_back("d.duckdb", &scratch).await;
}

#[tokio::test]
async fn postgresql() {
    let server = Postgresql::start(&format!("{NOTES}; GRANT ALL ON note TO agent"));
    let scratch = Scratch::new();
    let person = a_grown_write_is_rolled_back(&server.url("agent"), &scratch).await;
    // The server would count the one row of the outer statement.
    let nested = sql("WITH gone AS (DELETE FROM note RETURNING a) INSERT INTO note VALUES (9)");
    let (question, reply) = person.approves("execute_statement", nested).await;
    assert_contains(&question, "gave no count");
    assert_eq!(reply.ok(), "Done.");
}

#[tokio::test]
async fn a_function_with_a_lasting_effect_gets_no_dry_run() {
    let schema = format!(
        "{NOTES}; CREATE SEQUENCE s; GRANT ALL ON note, s TO agent;
         CREATE FUNCTION moves(x int) RETURNS int LANGUAGE sql AS 'SELECT setval(''s'', x)::int';
         CREATE FUNCTION wraps(x int) RETURNS int LANGUAGE sql AS 'SELECT moves(x)';
         CREATE FUNCTION doubles(x int) RETURNS int LANGUAGE sql AS 'SELECT abs(x) * 2'"
    );
    let server = Postgresql::start(&schema);
    let scratch = Scratch::new();
    let person = Person::new(scratch.command(&[&server.url("agent"), ASK])).await;
    let no = async { json!({"action": "decline"}) };
    let (question, _) = person.asked("execute_statement", sql("UPDATE note SET a = wraps(900)"), no).await;
    assert_contains(&question, "No dry run was possible");
    assert_contains(&person.unasked("run_query", sql("SELECT last_value FROM s")).await.ok(), "|1|");
    let (question, _) = person.approves("execute_statement", sql("UPDATE note SET a = doubles(a)")).await;
    assert_contains(&question, "it changed 3 rows");
}

#[tokio::test]
async fn mariadb() {
    let server = Mysql::start(Flavour::Mariadb, NOTES);
    let scratch = Scratch::new();
    let person = a_grown_write_is_rolled_back(&server.url("root"), &scratch).await;
    let think = async {
        assert_eq!(server.sql("SELECT count(*) FROM note"), "1");
        yes()
    };
    let (question, reply) = person.asked("execute_statement", sql("DROP TABLE note"), think).await;
    assert_contains(&question, "No dry run was possible");
    assert_eq!((reply.ok().as_str(), server.sql("SHOW TABLES").as_str()), ("Done.", ""));
}

#[tokio::test]
async fn flight_sql_and_the_gizmosql_profile() {
    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, NOTES, &[]);
    a_grown_write_is_rolled_back(&server.target(), &scratch).await;
    let person = Person::new(scratch.command(&[&server.target(), "--profile", "gizmosql", ASK])).await;
    let (question, reply) = person.approves("execute_statement", sql("DELETE FROM note")).await;
    assert_contains(&question, "it changed 1 row,");
    reply.ok();
}

#[tokio::test]
async fn the_chdb_profile() {
    let scratch = Scratch::new();
    let person = Person::new(scratch.command(&["--profile", "chdb", ASK])).await;
    let create = sql("CREATE TABLE t ENGINE = MergeTree ORDER BY a AS SELECT 7 AS a");
    let no = async { json!({"action": "decline"}) };
    person.asked("query", create.clone(), no).await.1.fails_with("did not approve");
    let (question, reply) = person.approves("query", create).await;
    assert_contains(&question, "No dry run was possible");
    reply.ok();
    assert_contains(&person.unasked("query", sql("SELECT a FROM t")).await.ok(), "7");
}

#[tokio::test]
async fn the_sqlpad_profile() {
    let mut server = Sqlpad::start(json!({}));
    let person = Person::new(server.command("editor", &[ASK, "--allow-sql-writes"])).await;
    let batch = |sql: &str| json!({"connectionId": "shop", "sql": sql});
    person.unasked("run_sql", batch("SELECT 1; SELECT ';'")).await.ok();
    server.count("POST");
    let saved = json!({"name": "n", "connectionId": "shop", "queryText": "SELECT 1"});
    for (tool, arguments, shown) in [
        ("run_sql", batch("SELECT 1; DELETE FROM orders"), "DELETE FROM orders"),
        ("create_query", saved, "Create a saved query"),
    ] {
        let (question, reply) = person.asked(tool, arguments.clone(), async { json!({"action": "decline"}) }).await;
        assert_contains(&question, shown);
        reply.fails_with("did not approve");
        assert_eq!(server.count("POST"), 0);
        person.approves(tool, arguments).await.1.ok();
        assert_eq!(server.count("POST"), 1);
    }
}

#[tokio::test]
async fn under_a_policy_the_question_names_the_protected_table() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", &format!("{NOTES}; CREATE TABLE person AS SELECT 7 AS id, 'x' AS secret"));
    let person = Person::new(scratch.command(&["t.duckdb", ASK, "--block", "person.secret"])).await;
    person.unasked("execute_statement", sql("DELETE FROM person")).await.fails_with("Refused");
    let (question, reply) = person.approves("execute_statement", sql("INSERT INTO note SELECT id FROM person")).await;
    for part in ["it changed 1 row,", "through the policy", "main.person"].iter() {
        assert_contains(&question, part);
    }
    assert_eq!(reply.ok(), "1 row affected.");
}
