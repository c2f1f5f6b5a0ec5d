use serde_json::json;

use super::Provider;
use crate::support::{ENDLESS, Postgresql, Scratch, Sqlpad, assert_contains, wait};

const ORDERS: &str = "CREATE TABLE orders(id INT, tenant TEXT); INSERT INTO orders VALUES (1, 'a'), (2, 'b'), (3, 'a')";

#[test]
fn claims_give_each_tenant_its_own_rows_on_every_engine() {
    let scratch = Scratch::new();
    let postgresql = Postgresql::start(ORDERS);
    scratch.database("t.db", ORDERS);
    scratch.duckdb("t.duckdb", ORDERS).write("data/orders.csv", "id,tenant\n1,a\n2,b\n3,a");
    let create = json!({"sql": "CREATE TABLE orders ENGINE = Log AS FROM values('id Int8, tenant String', (1, 'a'), (2, 'b'), (3, 'a')) SELECT *"});
    assert_eq!(
        scratch.run(&["call", "execute_statement", &create.to_string(), "chdb://kept", "--allow-writes"]).code,
        Some(0)
    );
    let urls = ["t.db", "data", "t.duckdb", &postgresql.url("agent"), "chdb://kept"];
    let connection =
        |(index, url)| format!("connections.c{index} = {{ url = '{url}', rows.orders = 'tenant = $claims.tenant' }}\n");
    let published = r#"connections.open.url = "t.db"
        tools.mine = { description = "", connection = "open", sql = "SELECT id FROM orders WHERE tenant = $claims.tenant", format = "csv" }
        resources.count = { sql = "SELECT count(*) AS n FROM orders", refresh_seconds = 600, format = "csv" }"#;
    scratch.write("s.toml", urls.iter().enumerate().map(connection).collect::<String>() + published);
    let mut provider = Provider::start(&scratch);
    let server = provider.serve(&scratch, &["--config", "s.toml"]);

    let tenants = [("a", "\n1\n3"), ("b", "\n2"), ("a' OR 'a' = 'a", "\n+\n0 rows"), ("a", "\n1\n3")];
    for (tenant, ids) in tenants {
        let token = provider.token(json!({"tenant": tenant}));
        for index in 0..urls.len() {
            let sql = "SELECT id FROM orders WHERE tenant <> ? ORDER BY id";
            let reply = server
                .call(
                    &token,
                    "run_query",
                    json!({"connection": format!("c{index}"), "sql": sql, "params": ["x"], "format": "jsonl"}),
                )
                .ok();
            let found: String = reply
                .lines()
                .take_while(|line| line.starts_with('{'))
                .map(|line| format!("\n{}", line.trim_matches(|letter: char| !letter.is_numeric())))
                .collect();
            assert_eq!(found, ids.split("\n+").next().unwrap(), "{tenant} on c{index}: {reply}");
        }
        assert_eq!(server.call(&token, "mine", json!({})).ok(), format!("id{ids}"));
        let read = json!({"jsonrpc": "2.0", "id": 1, "method": "resources/read", "params": {"uri": "data://count"}});
        let count = server.request("POST /mcp", &[&format!("Authorization: Bearer {token}")], &read.to_string());
        assert_contains(&count.body, &format!("n\\n{}\\n", ids.matches(['1', '2', '3']).count()));
    }
    for claims in [json!({}), json!({"tenant": ""})] {
        let token = provider.token(claims);
        for index in 0..urls.len() {
            server
                .call(&token, "run_query", json!({"connection": format!("c{index}"), "sql": "SELECT * FROM orders"}))
                .fails_with("the claim tenant");
        }
        server.call(&token, "mine", json!({})).fails_with("the claim tenant");
    }
    assert_eq!(scratch.run(&["call", "mine", "--config", "s.toml", "--claim", "tenant=b"]).stdout, "id\n2\n");
}

#[test]
fn saved_results_and_exports_are_their_owner_s_until_the_session_ends() {
    let scratch = Scratch::new();
    scratch.database("t.db", ORDERS);
    scratch
        .write("out/.keep", "")
        .write("s.toml", "connections.t = { url = 't.db', rows.orders = 'tenant = $claims.tenant' }");
    let mut provider = Provider::start(&scratch);
    let server = provider.serve(&scratch, &["--config", "s.toml", "--export-dir", "out", "--max-sessions", "3"]);
    let [owner, colleague, moved, fourth] = [("one", "a"), ("two", "a"), ("one", "b"), ("four", "a")]
        .map(|(sub, tenant)| provider.token(json!({"sub": sub, "tenant": tenant})));
    let saved = server.call(&owner, "run_query", json!({"sql": "SELECT * FROM orders", "save_as": "x"})).ok();
    let page = json!({"connection": "saved", "sql": format!("SELECT * FROM {}", saved.split("as table ").nth(1).unwrap().split(' ').next().unwrap())});
    assert_contains(&server.call(&owner, "run_query", page.clone()).ok(), "2 rows");
    for token in [&owner, &colleague] {
        server.call(token, "export_query", json!({"sql": "SELECT 1", "path": "same.csv"})).ok();
    }
    assert_eq!(scratch.list("out").len(), 3);
    // The fourth session takes the place of the owner's, which was used least lately.
    for token in [&colleague, &moved, &fourth, &owner] {
        server.call(token, "run_query", page.clone()).fails_with("Not found");
    }
}

#[test]
fn one_caller_s_flood_holds_up_no_other() {
    let scratch = Scratch::new();
    let mut provider = Provider::start(&scratch);
    let limits = "--max-running-calls 2 --max-calls-per-caller 1 --max-waiting-calls 2 --max-sessions 2 --metrics-port 0 --timeout 600 --requests-per-second 0.01";
    let server = provider.serve(&scratch, &limits.split(' ').collect::<Vec<_>>());
    let [flooder, other, third] = ["one", "two", "three"].map(|sub| provider.token(json!({"sub": sub})));
    let wait_for = |lines: &str| {
        wait::blocking_until(lines, || {
            let metrics = server.read_metrics();
            lines.split(',').all(|line| metrics.contains(line))
        });
    };
    let flood: Vec<_> = (0..3).map(|_| server.start_call(&flooder, "run_query", json!({"sql": ENDLESS}))).collect();
    wait_for("running 1,waiting 2");
    server.try_query(&flooder, "SELECT 1").reply().fails_with("Busy: 3 of your calls");
    server.try_query(&other, "SELECT 1").reply().ok();

    // A session that is at work is never ended for another, and its calls are not another's to cancel.
    let own = server.start_call(&other, "run_query", json!({"sql": ENDLESS}));
    wait_for("running 2,waiting 2");
    assert_eq!(server.try_query(&third, "SELECT 1").status, 503);
    let cancel = r#"{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}"#;
    server.request("POST /mcp", &[&format!("Authorization: Bearer {other}")], cancel);
    drop(own);
    wait_for("running 1,waiting 2");
    drop(flood);
    wait_for("running 0,waiting 0");

    let answers: Vec<_> = (0..7).map(|_| server.try_query(&flooder, "SELECT 1")).collect();
    assert_eq!(answers.iter().map(|answer| answer.status).collect::<Vec<_>>(), [200, 200, 200, 200, 200, 200, 429]);
    assert_contains(&answers[6].head, "retry-after: ");
    server.try_query(&other, "SELECT 1").reply().ok();
}

#[test]
fn users_who_share_a_sqlpad_token_do_not_share_batches() {
    let sqlpad = Sqlpad::start(json!({}));
    let mut provider = Provider::start(&sqlpad.scratch);
    let server = provider.serve(&sqlpad.scratch, &["--base-url", &sqlpad.url, "--token", "editor"]);
    let [one, two] = ["one", "two"].map(|user| provider.token(json!({"sub": user})));
    let batch = server.call(&one, "run_sql", json!({"connectionId": "shop", "sql": "SELECT 1"})).json();
    server.call(&two, "get_batch", json!({"batchId": batch["batchId"]})).fails_with("only batches that you started");
    for (token, runs) in [(one, 1), (two, 0)] {
        assert_eq!(server.call(&token, "list_query_history", json!({})).json()["totalCount"], runs);
    }
}
