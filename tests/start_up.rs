//! What the start says when it cannot check a connection's rules or descriptions.

use crate::support::{Finished, Scratch, assert_contains};

/// Starts on stdio with an input that has already ended.
fn start(scratch: &Scratch, settings: &str, arguments: &[&str]) -> Finished {
    scratch.write("s.toml", settings).run(&[&["--config", "s.toml"], arguments].concat())
}

#[test]
fn rules_that_were_checked_bring_no_warning() {
    let scratch = Scratch::new();
    scratch.write("d/t.csv", "a,b\n1,2\n").write("d/secret.csv", "a\n1\n");
    let run = start(&scratch, "connections.d = { url = 'd', block = ['t.a', 'secret.*'] }", &[]);
    assert_eq!((run.code, run.stderr.as_str()), (Some(0), ""));
}

#[test]
fn a_rule_on_a_sheet_is_checked() {
    let scratch = Scratch::new();
    scratch.python("write_messy.py", &[]);
    let right = start(&scratch, "connections.d = { url = 'data', block = ['tables.sheet.item'] }", &[]);
    assert_eq!((right.code, right.stderr.as_str()), (Some(0), ""));
    let wrong = start(&scratch, "connections.d = { url = 'data', block = ['tables.sheet.missing'] }", &[]);
    assert_eq!(wrong.code, Some(2), "{wrong:?}");
    assert_contains(&wrong.stderr, "missing");
}

#[test]
fn a_broken_file_under_a_rule_is_named() {
    let scratch = Scratch::new();
    scratch.write("d/t.parquet", "PAR1 and no more");
    let run = start(&scratch, "connections.d = { url = 'd', block = ['t.a'] }", &[]);
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_contains(&run.stderr, "sqlmoat: d: the rules on t could not be checked: t.parquet");
}

#[test]
fn a_database_that_cannot_be_read_is_named() {
    let scratch = Scratch::new();
    let _holder = scratch.database("t.db", "CREATE TABLE t(a); BEGIN EXCLUSIVE");
    let run = start(&scratch, "connections.db = { url = 't.db', descriptions.t = 'Things' }", &["--timeout", "0.5"]);
    assert_eq!(run.code, Some(0), "{run:?}");
    assert_contains(&run.stderr, "sqlmoat: db: its rules and descriptions could not be checked: ");
}
