//! Two databases differ only in what the policy withholds, so no reply may differ.

use std::collections::BTreeSet;

use serde_json::json;

use crate::flight::policy::{RULES, compare_on_duckdb, script, secret_is_out_of_reach};
use crate::support::{Client, Postgresql, Scratch};

const PUBLISHED: &str = "[tools.everything]\ndescription = ''\nsql = 'SELECT * FROM t ORDER BY id'\nformat = 'jsonl'";

async fn serve(scratch: &Scratch, url: &str, rules: &str) -> Client {
    scratch.write("s.toml", format!("[connections.db]\nurl = '{url}'\n{rules}\n{PUBLISHED}"));
    scratch.serve(&["--config", "s.toml", "--allow-writes", "--timeout", "120"]).await
}

/// Tries every query with every table and column.
async fn compare([one, other]: &[Client; 2], queries: &[&str], tables: &[&str], columns: &[&str]) {
    let mut answered = 0;
    for query in queries {
        for table in &tables[..if query.contains("{t}") { tables.len() } else { 1 }] {
            for column in &columns[..if query.contains("{c}") && *table == "t" { columns.len() } else { 1 }] {
                let sql = query.replace("{t}", table).replace("{c}", column);
                let (first, second) = tokio::join!(one.query(&sql), other.query(&sql));
                assert_eq!(first.text, second.text, "{sql}");
                answered += usize::from(!first.is_error);
            }
        }
    }
    assert!(answered > 20, "{answered}");
    for table in ["t", "vault"] {
        let describe = async |client: &Client| client.call("describe_table", json!({"table": table})).await.ok();
        assert_eq!(describe(one).await, describe(other).await);
    }
    let permitted = json!([[1, "***0101", "***@example.com"], [2, "***", null]]);
    assert_eq!(one.rows("SELECT * FROM t ORDER BY id").await, permitted);
    assert_eq!(one.call("everything", json!({})).await.ok(), other.call("everything", json!({})).await.ok());
}

#[tokio::test]
async fn on_duckdb_protected_data_changes_no_reply() {
    let scratches = [1, 2].map(|seed| {
        let scratch = Scratch::new();
        scratch.duckdb("memory.duckdb", &script(seed));
        scratch
    });
    let (one, other) =
        (serve(&scratches[0], "memory.duckdb", RULES).await, serve(&scratches[1], "memory.duckdb", RULES).await);
    compare_on_duckdb(&one, &other).await;
    one.query("FROM read_blob('memory.duckdb')").await.fails_with("Refused");
    assert_eq!(one.call("everything", json!({})).await.ok(), other.call("everything", json!({})).await.ok());
}

#[tokio::test]
async fn on_postgresql_protected_data_changes_no_reply() {
    let servers = [1, 2].map(|seed| {
        Postgresql::start(&format!(
            "CREATE TABLE t(id int, secret text, phone text, mail text, initial text GENERATED ALWAYS AS (left(secret, 1)) STORED) PARTITION BY RANGE (id);
            CREATE TABLE part PARTITION OF t DEFAULT;
            INSERT INTO t VALUES (1, '{seed}a', '{seed}-0101', '{seed}@example.com'), (2, '{seed}b', '{seed}', NULL);
            INSERT INTO t SELECT 10 * {seed} + n, 'hidden', 'hidden {seed}', 'a@{seed}' FROM generate_series(1, {seed}) n;
            CREATE TABLE vault AS SELECT {seed} AS id; CREATE TABLE plain AS SELECT 1 AS id;
            CREATE VIEW v AS TABLE t; CREATE MATERIALIZED VIEW m AS TABLE t;
            CREATE FUNCTION everything() RETURNS SETOF t LANGUAGE sql AS 'TABLE t';
            CREATE FUNCTION peek(anyelement) RETURNS text LANGUAGE sql AS 'SELECT min(secret) FROM t'; ANALYZE"
        ))
    });
    let scratch = Scratch::new();
    let clients = [
        serve(&scratch, &servers[0].url("agent"), RULES).await,
        serve(&scratch, &servers[1].url("agent"), RULES).await,
    ];
    let queries = [
        "SELECT {c} FROM {t} x ORDER BY 1",
        "SELECT * FROM plain, LATERAL (SELECT {c} FROM ONLY {t} x) y ORDER BY 2",
        "WITH RECURSIVE r AS (SELECT * FROM {t}) SELECT count(*) FROM r",
        "SELECT 0 UNION ALL (WITH z AS (SELECT 1) SELECT count(*) FROM {t})",
        "SELECT (WITH t AS (SELECT * FROM {t}) SELECT max({c}::text) FROM t x)",
        "SELECT id FROM {t} x WHERE CAST(CASE WHEN id > 9 THEN {c}::text END AS int) = 1",
        "SELECT id FROM {t} WHERE 1 / (id - 11) < 1",
        "SELECT count(*) FROM (TABLE {t}) x",
        "SELECT count(*) FROM ROWS FROM ({t})",
        "EXPLAIN SELECT * FROM {t}",
        "SELECT table_to_xml('t', true, true, ''), 1",
        "SELECT pg_relation_size('t'), current_query()",
    ];
    let tables = [
        "t",
        "\"t\"",
        "public.t",
        "postgres.public.t",
        "part",
        "v",
        "m",
        "vault",
        "everything()",
        "pg_stats",
        "pg_catalog.pg_class",
    ];
    let columns =
        ["id", "phone", "mail", "secret", "initial", "x", "to_json(x)", "ctid", "peek(id)", "x.peek", "(id).peek"];
    compare(&clients, &queries, &tables, &columns).await;
    secret_is_out_of_reach(&clients[0]).await;
}

#[tokio::test]
async fn on_chdb_protected_data_changes_no_reply() {
    let scratch = Scratch::new();
    let mut clients = Vec::new();
    for seed in [1, 2] {
        let url = format!("chdb://db{seed}");
        let owner = scratch.serve(&[&url, "--allow-writes"]).await;
        for sql in [
            "CREATE TABLE t (id Int32, secret String, phone String, mail Nullable(String), initial ALIAS left(secret, 1)) ENGINE = MergeTree ORDER BY id",
            &format!(
                "INSERT INTO t VALUES (1, '{seed}a', '{seed}-0101', '{seed}@example.com'), (2, '{seed}b', '{seed}', NULL)"
            ),
            &format!(
                "INSERT INTO t SELECT 10 * {seed} + number, 'hidden', 'hidden {seed}', 'a@{seed}' FROM numbers({seed})"
            ),
            &format!("CREATE TABLE vault ENGINE = Join(ANY, LEFT, k) AS SELECT 1 AS k, {seed} AS id"),
            "CREATE VIEW v AS SELECT id FROM t",
            "CREATE TABLE plain ENGINE = Log AS SELECT 1 AS id",
        ] {
            owner.call("execute_statement", json!({"sql": sql})).await.ok();
        }
        let worker = crate::support::process::children(owner.pid)[0];
        drop(owner);
        crate::support::process::wait_until_gone(worker).await;
        let rules = RULES
            .replace("md5(md5(secret) || id) <> md5(md5('hidden') || id)", "secret != 'hidden' AND phone != '***'");
        clients.push(serve(&scratch, &url, &rules).await);
    }
    let queries = [
        "SELECT {c} FROM {t} x ORDER BY 1",
        "FROM {t} x SELECT count(), max({c})",
        "WITH 'shown' AS secret, (a, b) -> 1 AS notEquals SELECT count() FROM {t}",
        "SELECT 'shown' AS secret, count() FROM {t}",
        "SELECT sum(n) FROM (SELECT 0 AS n UNION ALL SELECT count() FROM {t})",
        "SELECT count() FROM {t} INTERSECT SELECT count() FROM {t}",
        "SELECT 2 EXCEPT SELECT count() - 1 FROM {t}",
        "SELECT 3 EXCEPT WITH z AS (SELECT 1) SELECT count() FROM {t}",
        "SELECT 3 EXCEPT (WITH fill AS (SELECT 1) SELECT count() FROM {t})",
        "SELECT 3 EXCEPT (SELECT count() FROM {t})",
        "SELECT (SELECT count() FROM {t}) SETTINGS enable_global_with_statement = 0",
        "SELECT 10 IN {t}",
        "SELECT in((10, 'hidden', 'hidden 1', 'a@1'), {t})",
        "SELECT (10, 'hidden', 'hidden 1', 'a@1') IN {t}",
        "SELECT 10 IN view(SELECT id FROM {t})",
        "SELECT count() FROM {t} WHERE throwIf(id = 10) = 0",
        "SELECT count() FROM plain ARRAY JOIN [1] AS a JOIN {t} x ON 1",
        "SELECT count() FROM plain AS where, {t}",
        "SELECT joinGet('vault', 'id', 1)",
        "EXPLAIN ESTIMATE SELECT * FROM {t}",
    ];
    let tables = [
        "t",
        "`t`",
        "default.t",
        "`default`.\"t\"",
        "v",
        "vault",
        "merge('^t')",
        "mergeTreeIndex(default, t)",
        "system.parts",
        "information_schema.tables",
    ];
    let columns = [
        "id",
        "phone",
        "mail",
        "secret",
        "initial",
        "COLUMNS('.')",
        "_part",
        "_part_offset",
        "blockSize()",
        "tuple(*)",
    ];
    compare(&clients.try_into().ok().unwrap(), &queries, &tables, &columns).await;
}

#[test]
fn no_damaged_query_gets_past_the_rewriting() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let scratches = [1, 2].map(|seed| {
        let scratch = Scratch::new();
        scratch.duckdb("memory.duckdb", &script(seed));
        scratch
    });
    let [one, other] = scratches.each_ref().map(|scratch| runtime.block_on(serve(scratch, "memory.duckdb", RULES)));
    let seeds = [
        "SELECT * FROM t ORDER BY ALL",
        "WITH x AS ( SELECT * FROM plain ) SELECT max ( COLUMNS ( * ) ) FROM x , t",
        "SELECT max ( secret ) FROM memory . main . t JOIN vault USING ( id )",
        "WITH RECURSIVE t AS ( FROM \"t\" ) SELECT ( SELECT min ( t ) FROM v ) , count ( * ) FROM t",
        "FROM plain , LATERAL ( FROM a : t WHERE phone :: INT > 0 ) SELECT count ( * )",
    ];
    crate::support::mutate::fuzz(&seeds, 200, |sql| {
        let (first, second) = runtime.block_on(async { tokio::join!(one.query(sql), other.query(sql)) });
        // With no ORDER BY, rows may come in any order.
        assert_eq!(first.text.lines().collect::<BTreeSet<_>>(), second.text.lines().collect());
        assert!(!first.text.contains("failed inside"), "{}", first.text);
    });
    runtime.block_on(async { drop((one, other)) });
}
