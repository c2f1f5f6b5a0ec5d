//! Flags, variables and the configuration file, and `call` and `check`.

use serde_json::json;

use crate::support::{Finished, Scratch, assert_contains};

#[test]
fn call_prints_the_answer_and_exits_by_the_outcome() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a); INSERT INTO t VALUES (1), (2)");
    let listed = scratch.run(&["call", "list_tables", "t.db"]);
    assert_eq!((listed.code, listed.stdout.as_str()), (Some(0), "t(a)\n\n1 table\n"));

    let cut =
        scratch.run(&["--max-rows=1", "call", "run_query", r#"{"sql": "SELECT a FROM t", "format": "csv"}"#, "t.db"]);
    assert_eq!((cut.code, cut.stdout.as_str()), (Some(0), "a\n1\n"));
    assert_contains(&cut.stderr, "truncated at 1 row");

    scratch.write("arguments.json", r#"{"sql": "SELECT 5 AS a", "format": "csv"}"#);
    let input = std::fs::File::open(scratch.path("arguments.json")).unwrap();
    assert_eq!(scratch.command(&["call", "run_query", "-"]).stdin(input).output().unwrap().stdout, b"a\n5\n");

    for (arguments, code, reason) in [
        (&["call", "run_query", r#"{"sql": "DELETE FROM t"}"#, "t.db"][..], 1, "Refused"),
        (&["call", "run_query", "{sql: 1}"], 2, "not a JSON object"),
        (&["call", "query"], 2, "The tools are: run_query"),
    ] {
        let failed = scratch.run(arguments);
        assert_eq!((failed.code, failed.stdout.as_str()), (Some(code), ""));
        assert_contains(&failed.stderr, reason);
    }
}

#[test]
fn flags_win_over_variables_and_variables_over_the_file() {
    let scratch = Scratch::new();
    scratch.write("s.toml", "\u{feff}[limits]\r\nmax_rows = 1\r\nmax_cell_chars = 1\r\ntimeout = 1.5\r\n");
    scratch.write("empty.db", "");
    let variables = [("CONFIG", "s.toml"), ("MAX_ROWS", "2"), ("MAX_CELL_CHARS", "2"), ("TIMEOUT", "")];
    let mut command = scratch.command(&["check", "empty.db", "--max-rows", "3"]);
    let checked = Finished::from(
        command.envs(variables.map(|(name, value)| (format!("SQLMOAT_{name}"), value))).output().unwrap(),
    );
    assert_contains(&checked.stdout, "max_rows 3, max_cell_chars 2, max_result_bytes 48000, timeout 1.5 s");
}

#[tokio::test]
async fn the_file_names_connections_relative_to_itself() {
    let scratch = Scratch::new();
    let file = "allow_writes = true\n[connections.z]\nurl = 'z.db'\n[connections.a]\nurl = '../a.db'\nread_only = true";
    scratch.write("etc/s.toml", file).database("etc/z.db", "CREATE TABLE t(a); INSERT INTO t VALUES ('z')");
    scratch.database("a.db", "CREATE TABLE t(a)");
    let client = scratch.serve(&["--config", "etc/s.toml"]).await;
    assert_eq!(client.rows("SELECT a FROM t").await, json!([["z"]]));
    assert_eq!(client.call("execute_statement", json!({"sql": "DELETE FROM t"})).await.ok(), "1 row affected.");
    client.call("execute_statement", json!({"sql": "DELETE FROM t", "connection": "a"})).await.fails_with("read-only");
    assert_contains(
        &scratch.run(&["check", "--config", "etc/s.toml", "--allow-writes=false"]).stdout,
        "z.db, read-only",
    );
}

#[test]
fn every_wrong_setting_is_listed_and_nothing_is_created() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a)");
    scratch.write("notes.db", "not a database").write(
        "s.toml",
        "max_rows = 5\n[limits]\ntimout = 3\nmax_cell_chars = -1\n[connections.T]\nurl = 't.db'\n\
         [connections.b]\nread_only = 'yes'\n[tools.x]\nsql = 'SELECT 1'",
    );
    let mut command = scratch.command(&["t.db", "typo.db", "notes.db", "oracle://u:hunter2@h/d", "--config", "s.toml"]);
    command.args(["--block", "t.a", "--transport", "http", "--timeout", "soon"]);
    let refused =
        Finished::from(command.env("SQLMOAT_MAX_ROW", "1").env("SQLMOAT_BEARER_TOKEN", "hunter2").output().unwrap());
    assert_eq!((refused.code, refused.stdout.as_str()), (Some(2), ""));
    for fault in [
        "SQLMOAT_MAX_ROW: is not a setting; did you mean SQLMOAT_MAX_ROWS?",
        "--block: is for a single connection",
        "--timeout: must be a number from 0.1 to 86400, not \"soon\"",
        "s.toml: max_rows: belongs under [limits]",
        "s.toml: limits.timout: is not a setting; did you mean timeout?",
        "s.toml: limits.max_cell_chars: must be a number",
        "s.toml: connections.b.url: is missing",
        "s.toml: connections.b.read_only: invalid type",
        "s.toml: tools.x.description: is missing",
        "typo.db: No such file",
        "notes.db: is not a SQLite",
        "oracle:// is not known",
        "T: two connections have this name",
    ] {
        assert_contains(&refused.stderr, fault);
    }
    assert!(!refused.stderr.contains("hunter2"));
    assert_eq!(scratch.list(""), ["notes.db", "s.toml", "t.db"]);
}

#[test]
fn a_file_that_is_not_toml_is_named_with_its_line() {
    let refused = Scratch::new().write("s.toml", "[limits]\n\npassword = hunter2").run(&["--config", "s.toml"]);
    assert_eq!(refused.code, Some(2));
    assert_contains(&refused.stderr, "s.toml: line 3 is not TOML");
    assert!(!refused.stderr.contains("hunter2"));
}

#[test]
fn an_empty_file_is_not_taken_for_the_sample() {
    let refused = Scratch::new().write("s.toml", "").run(&["check", "--config", "s.toml"]);
    assert_eq!(refused.code, Some(2));
    assert_contains(&refused.stderr, "s.toml: has no [connections.NAME]");
}

#[test]
fn check_tries_each_connection() {
    let scratch = Scratch::new();
    scratch.database("good.db", "CREATE TABLE t(a)");
    scratch.write("bad.db", [b"SQLite format 3\0".as_slice(), &[7; 4096]].concat());
    assert_eq!(scratch.run(&["check", "good.db"]).code, Some(0));
    let checked = scratch.run(&["check", "bad.db", "good.db"]);
    assert_eq!(checked.code, Some(1));
    assert_contains(&checked.stdout, "bad.db, read-only\n  FAILED: file is not a database\ngood: SQLite file");
    assert_contains(&checked.stdout, "tables: 1\nsaved: ");
}

#[test]
fn help_has_examples_and_no_flag_for_a_secret() {
    let help = Scratch::new().run(&["--help"]).stdout;
    assert_contains(&help, "sqlmoat call run_query '{");
    assert_contains(&help, "sqlmoat scan shop.db");
    assert_contains(&help, "--max-rows <N>");
    assert!(help.contains("--port") && !help.contains("--bearer-token <"));
}

#[test]
fn a_settings_screen_names_servers_in_variables_and_leaves_the_rest_blank() {
    let scratch = Scratch::new();
    let server = crate::support::servers::GizmosqlMock::start(&scratch, "CREATE TABLE t(a INT)", &[]);
    let mut command = scratch.command(&["check", "${user_config.files}"]);
    command.env("SQLMOAT_SERVER_1", "${user_config.server_1}").env("SQLMOAT_SERVER_1_SKIP_VERIFY", "false");
    command.env("SQLMOAT_SERVER_2", format!("far=grpc://127.0.0.1:{}", server.ports["port"]));
    let checked =
        command.env("SQLMOAT_SERVER_2_USERNAME", "agent").env("SQLMOAT_SERVER_2_PASSWORD", "hunter2").output().unwrap();
    assert!(checked.status.success() && checked.stdout.starts_with(b"far: Flight SQL server"), "{checked:?}");
    assert_contains(&scratch.run(&["completions", "zsh"]).stdout, "--max-rows");
}

#[test]
fn a_grant_inside_a_lake_table_stops_the_start() {
    let scratch = Scratch::new();
    scratch.write("lake/_delta_log/0.json", "{}").write("lake/year=2024/part.parquet", "");
    for target in ["lake/year=2024", "lake/year=2024/part.parquet"] {
        let ran = scratch.run(&["call", "list_tables", target]);
        assert_eq!(ran.code, Some(2));
        assert_contains(&ran.stderr, "is part of a Delta table");
    }
}

#[test]
fn wrong_settings_leave_nothing_behind() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(a)");
    // The first fault is found in the text, and the second only by asking the database.
    for (keys, fault) in [("blok = []", "did you mean block?"), ("descriptions.u = 'x'", "no table or column u")] {
        let others = "audit_log = 'audit.jsonl'\nconnections.ch.url = 'chdb://made/by/chdb'";
        scratch.write("s.toml", format!("{others}\n[connections.t]\nurl = 't.db'\n{keys}"));
        assert_contains(&scratch.run(&["call", "list_tables", "--config", "s.toml"]).stderr, fault);
        assert_eq!(scratch.list(""), ["s.toml", "t.db"]);
    }
}
