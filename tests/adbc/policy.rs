//! Damaged SQL and odd macros under a policy. `tests/conformance` has the rest.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Scratch, mutate};

const CONFIGURATION: &str = "[connections.db]\nurl = 'memory.duckdb'\nblock = ['t.secret', 'vault.*']
    mask = { 't.phone' = 'last4' }\nrows = { t = 'id < 10' }";

/// Twins differ in `seed`, and so only in what the policy withholds.
fn twin(seed: u32) -> Scratch {
    let script = format!(
        "CREATE TABLE t(id INT, secret TEXT, phone TEXT); INSERT INTO t VALUES (1, 'hidden {seed}', 'hidden {seed}-0101');
        INSERT INTO t SELECT 10 * {seed} + range, 'hidden', 'hidden {seed}' FROM range({seed});
        CREATE TABLE vault AS SELECT {seed} AS id; CREATE TABLE plain AS SELECT 1 AS id; CREATE VIEW v AS FROM t"
    );
    let scratch = Scratch::new();
    scratch.duckdb("memory.duckdb", &script).write("s.toml", CONFIGURATION);
    scratch
}

#[test]
fn no_damaged_query_gets_past_the_rewriting() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let scratches = [1, 2].map(twin);
    let arguments = ["--config", "s.toml", "--timeout", "120"];
    let [one, other] = scratches.each_ref().map(|scratch| runtime.block_on(scratch.serve(&arguments)));
    let seeds = [
        "SELECT * FROM t ORDER BY ALL",
        "WITH x AS ( SELECT * FROM plain ) SELECT max ( COLUMNS ( * ) ) FROM x , t",
        "SELECT max ( secret ) FROM memory . main . t JOIN vault USING ( id )",
        "WITH RECURSIVE t AS ( FROM \"t\" ) SELECT ( SELECT min ( t ) FROM v ) , count ( * ) FROM t",
        "FROM plain , LATERAL ( FROM a : t WHERE length ( phone ) > 0 ) SELECT count ( * )",
    ];
    let mut answered = 0;
    mutate::fuzz(&seeds, 200, |sql| {
        let (first, second) = runtime.block_on(async { tokio::join!(one.query(sql), other.query(sql)) });
        // With no ORDER BY, rows may come in any order.
        assert_eq!(first.text.lines().collect::<BTreeSet<_>>(), second.text.lines().collect());
        assert!(!first.text.contains("failed inside") && !first.text.contains("hidden"), "{}", first.text);
        answered += usize::from(!first.is_error);
    });
    // Most damage leaves no valid SQL.
    assert!(answered > 0);
    runtime.block_on(async { drop((one, other)) });
}

#[tokio::test]
async fn a_macro_with_a_built_in_name_shows_nothing() {
    for name in ["\"~~\"", "lower", "array_extract", "string_split"] {
        let scratch = twin(1);
        scratch.duckdb("memory.duckdb", &format!("CREATE MACRO {name}(a, b) AS (SELECT max(secret) FROM t)"));
        let client = scratch.serve(&["--config", "s.toml"]).await;
        let refusal = client.query("SELECT id FROM plain").await;
        assert!(refusal.is_error && refusal.text.contains("redefined built-in"), "{name}: {}", refusal.text);
        let described = client.call("describe_table", json!({"table": "plain"})).await;
        assert!(!described.is_error && !described.text.contains("hidden"), "{name}: {}", described.text);
    }
}
