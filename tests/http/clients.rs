use serde_json::{Value, json};

use super::{Provider, TOKEN, with_token};
use crate::support::http::Http;
use crate::support::{Finished, Scratch, installed};

/// The other scenarios call tools that only the suite's own server has. So do these checks.
const NEED_FIXTURES: [&str; 4] = [
    "server-rejects-undeclared-capability",
    "missing-capability-http-400",
    "http-server-no-independent-requests-on-stream",
    "server-no-log-without-loglevel",
];

#[test]
fn the_conformance_suite_passes() {
    let scratch = Scratch::new();
    let server = Http::start(scratch.command(&["--transport", "http", "--port", "0", "--no-auth"]));
    scratch.write(
        "expected.yml",
        NEED_FIXTURES
            .iter()
            .fold("server:".to_owned(), |list, check| list + "\n  - server-stateless:sep-2575-" + check),
    );
    let both = "tools-list resources-list prompts-list dns-rebinding-protection";
    for (revision, own) in [
        ("2025-11-25", "server-initialize ping"),
        (
            "2026-07-28",
            "caching sep-2164-resource-not-found http-header-validation server-sse-multiple-streams server-stateless",
        ),
    ] {
        for scenario in both.split(' ').chain(own.split(' ')) {
            let mut command = scratch.tool("node");
            command.arg(installed("node_modules/.bin/conformance")).args([
                "server",
                "--url",
                &server.url(),
                "--scenario",
                scenario,
            ]);
            let run: Finished = command
                .args(["--spec-version", revision, "--expected-failures", "expected.yml"])
                .output()
                .unwrap()
                .into();
            assert_eq!(run.code, Some(0), "{scenario} at {revision}: {}{}", run.stdout, run.stderr);
        }
    }
}

#[test]
fn the_typescript_client_signs_in_by_itself() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(tenant); INSERT INTO t VALUES ('acme'), ('other')");
    scratch.write("s.toml", "connections.t = { url = 't.db', rows.t = 'tenant = $claims.tenant' }");
    let provider = Provider::nameless(&scratch);
    for proxy in ["--oauth-token-proxy=false", "--oauth-token-proxy"] {
        let server = provider.serve(&scratch, &["--config", "s.toml", "--oauth-scopes", "sql", proxy]);
        let run: Finished = scratch.node("client.ts").args([&server.url(), "SELECT * FROM t"]).output().unwrap().into();
        let rows = json!({"type": "text", "text": "tenant\nacme\n"});
        assert_eq!(
            serde_json::from_str::<Value>(&run.stdout).expect(&run.stderr),
            json!([["2025-11-25", rows], ["2026-07-28", rows]])
        );
    }
}

#[test]
fn a_person_signs_in_through_the_typescript_client_and_stays_signed_in() {
    let scratch = Scratch::new();
    for (provider, proxy, is_stood_in_for) in [
        (Provider::start(&scratch), "--oauth-token-proxy=false", false),
        (Provider::start(&scratch), "--oauth-token-proxy", false),
        (Provider::nameless(&scratch), "--oauth-token-proxy", true),
    ] {
        let server = provider.serve(&scratch, &["--oauth-scopes", "sql offline_access", proxy]);
        let run: Finished = scratch.node("code_flow.ts").arg(server.url()).output().unwrap().into();
        let issuer = if is_stood_in_for { format!("http://{}/oauth", server.address) } else { provider.issuer };
        assert_eq!(
            serde_json::from_str::<Value>(&run.stdout).expect(&run.stderr),
            json!({"asked": "sql offline_access", "issuer": issuer, "signedIn": "a\n7\n", "refreshed": "a\n7\n"})
        );
    }
}

#[test]
fn the_python_client_works() {
    let scratch = Scratch::new();
    let server = with_token(&scratch, &[]);
    assert_eq!(
        scratch.python("http_client.py", &[&server.url(), TOKEN]),
        json!([["2025-11-25", [[7]]], ["2026-07-28", [[7]]]])
    );
}
