//! `[callers.NAME]`.

use serde_json::{Value, json};

use crate::support::http::Http;
use crate::support::{Finished, Scratch, assert_contains};

const TEAM: &str = r#"
transport = "http"
port = 0
audit_log = "audit.jsonl"
connections.t = { url = "t.db", rows.t = "tenant = $claims.tenant AND level <= $claims.level" }
connections.data = { url = "data" }
callers.ana = { token_env = "ANA_TOKEN", claims = { tenant = "acme", level = 1 } }
callers."bo@example.com" = { token_file = "data/bo.csv", claims = { tenant = "other", level = 9 } }
callers.cy = { token_env = "CY_TOKEN" }
"#;

fn team() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .database("t.db", "CREATE TABLE t(tenant, level); INSERT INTO t VALUES ('acme', 1), ('acme', 2), ('other', 3)");
    scratch.write("s.toml", TEAM).write("data/bo.csv", "bo-secret\n").write("data/open.csv", "a\n1\n");
    scratch
}

#[test]
fn each_caller_has_claims_a_session_and_a_name_in_the_logs() {
    let scratch = team();
    let mut command = scratch.command(&["--config", "s.toml"]);
    command.env("ANA_TOKEN", "ana-secret").env("CY_TOKEN", "cy-secret");
    let server = Http::start(command);
    let all = json!({"sql": "SELECT * FROM t", "format": "json"});
    assert_eq!(server.call("ana-secret", "run_query", all.clone()).json()["rows"], json!([["acme", 1]]));
    assert_eq!(server.call("bo-secret", "run_query", all.clone()).json()["rows"], json!([["other", 3]]));
    server.call("cy-secret", "run_query", all).fails_with("this needs the claim tenant");
    let stranger = server.try_query("ana", "SELECT 1");
    assert_eq!((stranger.status, &stranger.json()["error_description"]), (401, &json!("the bearer token is wrong")));

    let saved = server.call("ana-secret", "run_query", json!({"sql": "SELECT 7 AS n", "save_as": "own"})).ok();
    let name = saved.split_whitespace().find(|word| word.starts_with("own_")).unwrap();
    let read = json!({"sql": format!("SELECT n FROM {name}"), "connection": "saved"});
    assert_contains(&server.call("ana-secret", "run_query", read.clone()).ok(), "7");
    server.call("bo-secret", "run_query", read).fails_with("there is no table or file own_");

    let tables = server.call("cy-secret", "list_tables", json!({"connection": "data"})).ok();
    assert!(tables.contains("open") && !tables.contains("bo"), "{tables}");

    let audit = std::fs::read_to_string(scratch.path("audit.jsonl")).unwrap();
    let callers: Vec<_> =
        audit.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["caller"].take()).collect();
    assert_eq!(callers[..3], ["ana", "bo@example.com", "cy"]);
    assert!(!(server.log_with(r#""caller":"cy""#) + &audit).contains("-secret"));
}

#[test]
fn a_wrong_caller_stops_the_start() {
    let scratch = team();
    for (callers, flag, fault) in [
        ("a = {}", "--port=0", "callers.a.token_env: is missing"),
        ("a.token = 'x'", "--port=0", "callers.a.token: a secret is not written here"),
        ("a.token_env = 'UNSET'", "--port=0", "the variable UNSET is not set"),
        ("a.token_env = 'SPACED'", "--port=0", "must be printable ASCII"),
        ("a.token_env = 'T'\nb.token_env = 'T'", "--port=0", "callers.b.token: is also the token of a"),
        ("'a b'.token_env = 'T'", "--port=0", "a name is 1 to 200 letters"),
        ("a = { token_env = 'T', claim.x = 1 }", "--port=0", "did you mean claims?"),
        ("a = { token_env = 'T', claims.x = '' }", "--port=0", "callers.a.claims.x: is empty"),
        ("a.token_env = 'T'", "--no-auth", "takes only one of"),
        ("a.token_env = 'T'", "--bearer-token-file=data/bo.csv", "takes only one of"),
        ("a.token_env = 'T'", "--claim=tenant=acme", "--claim: cannot be used with OAuth or [callers.NAME]"),
    ] {
        scratch.write("bad.toml", format!("[callers]\n{callers}"));
        let mut command = scratch.command(&["t.db", "--config", "bad.toml", "--transport", "http", flag]);
        let run: Finished = command.env("T", "t-secret").env("SPACED", "a b").output().unwrap().into();
        assert_contains(&run.stderr, fault);
        assert_eq!(run.code, Some(2));
    }
}

#[test]
fn the_tokens_are_not_needed_without_http() {
    let query = r#"{"sql": "SELECT level FROM t", "format": "csv"}"#;
    let flags = ["--config=s.toml", "--transport=stdio", "--claim=tenant=other", "--claim=level=5"];
    let run = team().run(&[&["call", "run_query", query], &flags[..]].concat());
    assert_eq!(run.stdout, "level\n3\n", "{}", run.stderr);
}
