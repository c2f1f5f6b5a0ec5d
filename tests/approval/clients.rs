//! The official clients in each era, on stdio and HTTP, and the terminal.

use serde_json::{Value, json};

use super::{ASK, NOTES, count, sql};
use crate::support::http::Http;
use crate::support::{Finished, Raw, Scratch, assert_contains};

/// In each era a client declines an `INSERT`, and then approves it.
fn both_eras() -> Value {
    let declined =
        "Refused: the person did not approve the write, so it was not run. Do not send it again unless they ask.";
    json!([["2025-11-25", declined, "1 row affected."], ["2026-07-28", declined, "1 row affected."]])
}

#[test]
fn the_typescript_and_python_clients_ask_their_person() {
    let scratch = Scratch::new();
    let db = scratch.database("t.db", NOTES);
    let server = Http::start(scratch.command(&["t.db", ASK, "--transport", "http", "--port", "0", "--no-auth"]));
    let url = server.url();
    for target in [&[url.as_str()][..], &[env!("CARGO_BIN_EXE_sqlmoat"), "t.db", ASK]] {
        let run: Finished = scratch.node("approve.ts").args(target).output().unwrap().into();
        assert_eq!(serde_json::from_str::<Value>(&run.stdout).expect(&run.stderr), both_eras());
        assert_eq!(scratch.python("approve.py", target), both_eras());
    }
    server.call("", "execute_statement", sql("DELETE FROM note")).fails_with("nobody can be asked");
    assert_eq!(count(&db), 3 + 8);
}

#[test]
fn the_end_of_input_is_no_answer() {
    let scratch = Scratch::new();
    let db = scratch.database("t.db", NOTES);
    let mut raw = Raw::start_with(scratch.command(&["t.db", ASK]), json!({"elicitation": {}}));
    let params = json!({"name": "execute_statement", "arguments": sql("DELETE FROM note")});
    raw.send(json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
    assert_eq!(raw.receive()["method"], "elicitation/create");
    raw.child.stdin = None;
    assert_contains(&raw.receive().to_string(), "got no answer");
    assert_eq!((raw.child.wait().unwrap().code(), count(&db)), (Some(0), 3));
}

#[test]
fn the_command_line_asks_on_the_terminal() {
    let scratch = Scratch::new();
    let db = scratch.database("t.db", NOTES);
    for (typed, reply, left) in [("", "did not approve", 3), ("no", "did not approve", 3), ("y", "3 rows affected", 0)]
    {
        let call = [
            typed,
            env!("CARGO_BIN_EXE_sqlmoat"),
            "call",
            "execute_statement",
            r#"{"sql": "DELETE FROM note"}"#,
            "t.db",
            ASK,
        ];
        let screen = scratch.python("on_terminal.py", &call).to_string();
        for part in ["it changed 3 rows", "    DELETE FROM note", reply].iter() {
            assert_contains(&screen, part);
        }
        assert_eq!(count(&db), left);
    }
}
