//! Limits, leftovers, and servers of another make.

use serde_json::json;

use crate::support::servers::GizmosqlMock;
use crate::support::{Client, Scratch, assert_contains};

#[tokio::test]
async fn the_server_is_told_the_limit_and_a_cut_costs_no_sign_in() {
    let scratch = Scratch::new();
    let mut server = GizmosqlMock::start(&scratch, "", &[]);
    let client = scratch.serve(&[&server.target(), "--max-rows", "3"]).await;
    for _ in 0..10 {
        assert_contains(
            &client.query("FROM range(9000) ORDER BY 1 DESC").await.ok(),
            "|8997|\n\n3 rows\nNote: truncated",
        );
    }
    let log = server.log();
    assert_contains(&log, "ORDER BY 1 DESC\nLIMIT 4");
    // A session that is slow to settle is given up.
    assert!(log.matches("handshake").count() < 10, "{log}");
    client.query("FROM range(9) WHERE").await.fails_with(r#"syntax error at or near "WHERE""#);
}

#[tokio::test]
async fn under_a_policy_the_guest_gets_only_what_the_cells_show() {
    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, "CREATE TABLE t(a INT, b INT)", &[]);
    let url = server.target().replace("gizmo=", "");
    for (rule, leftovers) in [("", 6), ("block = ['t.b']", 0)] {
        scratch.write("s.toml", format!("[connections.w]\nurl = '{url}'\n{rule}"));
        let mut command = scratch.command(&["--config", "s.toml"]);
        command.env("TEST_ROGUE_GUEST", "1");
        let arguments = json!({"engine": "flight", "name": "w", "sql": "SELECT 'leftovers'"});
        let seen = Client::start(command).await.call("read", arguments).await.ok();
        assert_eq!((seen.matches("hunter2").count(), seen.matches("seen,and").count()), (leftovers, 2), "{seen}");
    }
}

#[tokio::test]
async fn another_server_s_token_cookies_and_keys_are_understood() {
    let scratch = Scratch::new();
    let tables = "CREATE TABLE p(x INT, y INT, PRIMARY KEY (x, y));
        CREATE TABLE c(a INT, b INT, m INT, n INT, FOREIGN KEY (a, b) REFERENCES p, FOREIGN KEY (m, n) REFERENCES p)";
    let server = GizmosqlMock::start(&scratch, tables, &["--other"]);
    let url = server.target().replace("gizmo=", "");
    scratch.write("s.toml", format!("[connections.w]\nurl = '{url}'\ndialect = 'generic'"));
    let described =
        scratch.serve(&["--config", "s.toml"]).await.call("describe_table", json!({"table": "c"})).await.ok();
    for key in ["a, b -> memory.main.p(x, y)", "m, n -> memory.main.p(x, y)"] {
        assert_contains(&described, key);
    }
}
