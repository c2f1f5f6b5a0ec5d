//! The policy's promise on remote engines, where the guest holds it.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use serde_json::json;

use crate::support::servers::{StandIn, free_port, roapi, sail};
use crate::support::{Client, Scratch, assert_contains};

/// The filter is slow enough to be run after a condition of the agent's, if the engine could choose.
pub const RULES: &str = "block = ['t.secret', 'vault.*']\nrows = { t = \"md5(md5(secret) || id) <> md5(md5('hidden') || id)\" }\nsafe = ['twice']
    mask = { 't.phone' = 'last4', 't.mail' = 'email_domain' }";

const QUERIES: [&str; 14] = [
    "SELECT * FROM {t} ORDER BY ALL",
    "SELECT {c} FROM {t} x ORDER BY ALL",
    "FROM {t} x SELECT count(*), max({c})",
    "WITH RECURSIVE r AS (FROM {t}) SELECT max({c}) FROM r x",
    "SELECT (WITH t AS (FROM {t}) SELECT max({c}) FROM t x)",
    "WITH RECURSIVE v AS (FROM {t}) SELECT count(*) FROM v",
    "(SELECT count(*) FROM {t} NATURAL JOIN (SELECT 'hidden' AS secret))",
    "SELECT id FROM {t} x WHERE CAST(CASE WHEN id > 9 THEN {c} END AS INT) = 1",
    "SELECT id FROM {t} x WHERE id < 9 OR error('row ' || id)",
    "SELECT count(*) FROM plain p WHERE EXISTS (FROM {t} x WHERE x.id > p.id)",
    "EXPLAIN SELECT {c} FROM {t} x WHERE id > 15",
    "SUMMARIZE {t}",
    "FROM (SUMMARIZE {t})",
    "SELECT max({c}) FROM (PIVOT {t} ON phone) x",
];
const TABLES: [&str; 16] = [
    "t",
    "t",
    "t",
    "\"T\"",
    "main.t",
    "memory.main.t",
    "'t'",
    "v",
    "s.w",
    "vault",
    "everything()",
    "duckdb_tables()",
    "duckdb_tables",
    "pg_sequences",
    "query_table('t')",
    "pragma_storage_info('t')",
];
const COLUMNS: [&str; 12] = [
    "id",
    "phone",
    "mail",
    "secret",
    "initial",
    "x",
    "COLUMNS(*)",
    "rowid",
    "stats(id)",
    "peek()",
    "id.peek_at()",
    "#2",
];

async fn serve(scratch: &Scratch, url: &str, rules: &str) -> Client {
    let url = url.split_once('=').map_or(url, |(_, url)| url);
    scratch.write("s.toml", format!("[connections.remote]\nurl = '{url}'\n{rules}"));
    scratch.serve(&["--config", "s.toml", "--allow-writes", "--timeout", "120"]).await
}

pub fn script(seed: u32) -> String {
    format!(
        "CREATE TABLE t(id INT, secret TEXT, phone TEXT, mail TEXT, initial AS (secret[1]));
        INSERT INTO t VALUES (1, '{seed}a', '{seed}-0101', '{seed}@example.com'), (2, '{seed}b', '{seed}', NULL);
        INSERT INTO t SELECT 10 * {seed} + range, 'hidden', 'hidden {seed}', 'a@{seed}' FROM range({seed});
        CREATE TABLE vault AS SELECT {seed} AS id; CREATE TABLE plain AS SELECT 1 AS id;
        CREATE VIEW v AS FROM t; CREATE SCHEMA s; CREATE VIEW s.w AS FROM main.t; CREATE MACRO everything() AS TABLE FROM t;
        CREATE MACRO peek() AS (SELECT max(secret) FROM main.t WHERE id = 1); CREATE MACRO peek_at(n) AS peek();
        CREATE TABLE Ärzte(id INT, secret INT); CREATE MACRO twice(n) AS 2 * n;"
    )
}

#[tokio::test]
async fn on_duckdb_protected_data_changes_no_reply() {
    let scratches = [Scratch::new(), Scratch::new()];
    let servers = [1, 2].map(|seed| StandIn::start(&scratches[seed as usize - 1], &script(seed), &[]));
    let one = serve(&scratches[0], &servers[0].target(), RULES).await;
    let other = serve(&scratches[1], &servers[1].target(), RULES).await;
    compare_on_duckdb(&one, &other).await;
    let accented = serve(&scratches[0], &servers[0].target(), "block = ['Ärzte.secret']").await;
    assert_contains(&accented.query("FROM Ärzte").await.ok(), "|id|\n");

    for (rules, fault) in [
        ("block = ['t.missing']", "there is no column t.missing"),
        ("block = ['missing.*']", "there is no table missing"),
        ("rows = { t = 'missing = 1' }", "could not be checked"),
    ] {
        let client = serve(&scratches[0], &servers[0].target(), rules).await;
        client.query("SELECT (SELECT count(*) FROM t) FROM (SELECT 1 AS missing)").await.fails_with(fault);
    }
}

/// For two databases that [`script`] made, under [`RULES`].
pub async fn compare_on_duckdb(one: &Client, other: &Client) {
    let (mut chance, mut answered) = (StdRng::seed_from_u64(3), 0);
    for _ in 0..400 {
        let [query, table, column] =
            [&QUERIES[..], &TABLES, &COLUMNS].map(|choices| *choices.choose(&mut chance).unwrap());
        let sql = query.replace("{t}", table).replace("{c}", column);
        let (first, second) = tokio::join!(one.query(&sql), other.query(&sql));
        assert_eq!(first.text, second.text, "{sql}");
        answered += usize::from(!first.is_error);
    }
    assert!(answered > 30, "{answered}");
    for table in ["t", "vault"] {
        let describe = async |client: &Client| client.call("describe_table", json!({"table": table})).await.ok();
        assert_eq!(describe(one).await, describe(other).await);
    }

    assert_eq!(one.rows("FROM t ORDER BY id").await, json!([[1, "***0101", "***@example.com"], [2, "***", null]]));
    assert_eq!(one.rows("WITH c AS (FROM t JOIN main.plain USING (id)) SELECT twice(id) FROM c").await, json!([[2]]));
    assert_contains(
        &one.query("FROM t").await.ok(),
        "in t, policy withholds secret, initial; masks phone, mail; filters",
    );
    assert_contains(&one.call("list_tables", json!({})).await.ok(), "secret VARCHAR [blocked], phone TEXT [masked]");
    assert_eq!(one.rows("SELECT id FROM t WHERE (id * 20)::TINYINT = 20").await, json!([[1]]));
    secret_is_out_of_reach(one).await;
    one.query("SELECT json_serialize_plan('FROM main.t')").await.fails_with("Refused");
    assert_eq!(one.rows("FROM v ORDER BY id").await, one.rows("FROM t ORDER BY id").await);
    let elsewhere = json!({"sql": "SELECT id FROM w ORDER BY id", "schema": "s", "format": "json"});
    assert_eq!(one.call("run_query", elsewhere).await.json()["rows"], json!([[1], [2]]));
}

/// The engine must prefer the stand-in at every depth.
pub async fn secret_is_out_of_reach(client: &Client) {
    for sql in [
        "SELECT id FROM T ORDER BY secret",
        "SELECT id FROM (SELECT id FROM t) x ORDER BY t.secret",
        "SELECT (SELECT max(secret) FROM t)",
        "SELECT 1 WHERE EXISTS (SELECT 1 FROM t WHERE secret = 'a')",
        "WITH c AS (SELECT secret FROM t) SELECT * FROM c",
        "SELECT * FROM (WITH c AS (SELECT 1) SELECT secret FROM t) x",
        "SELECT * FROM (WITH t AS (SELECT * FROM t) SELECT secret FROM t) x",
        "SELECT * FROM (WITH t AS (SELECT 1 AS a) SELECT a FROM t) x, (SELECT secret FROM t) y",
        "(SELECT 'a') UNION ALL (SELECT secret FROM t)",
    ] {
        let reply = client.query(sql).await;
        assert!(reply.is_error && reply.text.contains("t.secret is blocked by policy"), "{sql}: {}", reply.text);
    }
}

#[tokio::test]
async fn on_datafusion_rows_and_columns_are_withheld() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "id,secret,phone,mail\n1,a,555-0101,a@example.com\n2,hidden,x,y\n");
    let (_server, url) = roapi(&scratch, free_port());
    let client = serve(&scratch, &url, &RULES.replace(", 'vault.*'", "")).await;
    let permitted = json!([[1, "***0101", "***@example.com"]]);
    assert_eq!(client.rows("SELECT * FROM t WHERE 1 / (id - 2) < 0 ORDER BY id").await, permitted);
    assert_eq!(client.rows("WITH RECURSIVE c AS (SELECT * FROM t) SELECT * FROM c").await, permitted);
    assert_eq!(client.rows("SELECT * FROM public.t").await, permitted);
    client.query("SELECT * FROM information_schema.tables").await.fails_with("there is no table");
    secret_is_out_of_reach(&client).await;
}

#[tokio::test]
async fn on_spark_columns_are_withheld() {
    let scratch = Scratch::new();
    let (_server, url) = sail(&scratch);
    let owner = serve(&scratch, &url, "allow = ['location']").await;
    let place = scratch.path("t").display().to_string();
    for sql in [
        &format!("CREATE TABLE t (id INT, secret STRING, phone STRING, mail STRING) USING parquet LOCATION '{place}/'"),
        "INSERT INTO t VALUES (1, 'a', '555-0101', 'a@example.com')",
    ] {
        owner.call("execute_statement", json!({"sql": sql})).await.ok();
    }
    let client =
        serve(&scratch, &url, "block = ['t.secret']\nmask = { 't.phone' = 'last4', 't.mail' = 'email_domain' }").await;
    assert_eq!(client.rows("SELECT * FROM t WHERE id IN (1)").await, json!([[1, "***0101", "***@example.com"]]));
    secret_is_out_of_reach(&client).await;
    client.query("SELECT mine(id) FROM t").await.fails_with("mine() may read protected data");
    serve(&scratch, &url, "rows = { t = 'id = 1' }").await.query("SELECT * FROM t").await.fails_with("hidden rows");
}
