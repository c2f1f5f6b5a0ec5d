//! A DuckDB file with a granted directory, whose files are tables beside its own.

use serde_json::json;

use super::{rogue, unguarded};
use crate::support::{Scratch, assert_contains};

fn shop() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("data/budget.csv", "Budget 2024\n\nid;amount\n1;1.234,5\n2;7,25\n")
        .write("data/t.csv", "id\n99\n")
        .write("data/sub/y-1.csv", "n\n1\n")
        .write("data/sub/y-2.csv", "n\n2\n")
        .write("data/notes.log", "a|b\n1|2\n")
        .write("data/.env.csv", "a\nsecret\n")
        .write("more/rates.jsonl", "{\"rate\": 3}\n")
        .write("outside.csv", "a\nsecret\n")
        .duckdb(
            "db.duckdb",
            "CREATE TABLE t AS FROM (VALUES (1, 'pan'), (2, 'pot')) v(id, item); COPY (FROM t) TO 'data/stock.parquet'",
        );
    std::os::unix::fs::symlink("../outside.csv", scratch.path("data/link.csv")).unwrap();
    scratch
}

#[tokio::test]
async fn files_are_listed_and_read_as_on_a_files_connection() {
    let scratch = shop();
    let client = scratch.serve(&["db.duckdb", "--allow-dir", "data", "--allow-dir", "more"]).await;
    let files = scratch.serve(&["data"]).await;
    let listing = client.call("list_tables", json!({})).await.ok();
    for table in
        ["t(id INTEGER, item VARCHAR)", "budget(id BIGINT, amount DOUBLE)", "\"t.csv\"(id", "sub(n", "rates(rate"]
    {
        assert_contains(&listing, table);
    }
    for table in ["budget", "stock", "sub", "'t.csv'", "'sub/y-*.csv'", "read_csv('sub/*.csv', filename = true)"] {
        let sql = format!("FROM {table}");
        assert_eq!(client.query(&sql).await.ok(), files.query(&sql).await.ok());
    }
    let budget = json!({"table": "budget"});
    assert_eq!(
        client.call("describe_table", budget.clone()).await.ok(),
        files.call("describe_table", budget).await.ok()
    );
    let joined = "SELECT t.item, amount * rate FROM t JOIN budget USING (id) JOIN stock USING (id), rates ORDER BY 1";
    assert_eq!(client.rows(joined).await, json!([["pan", 3703.5], ["pot", 21.75]]));
    for path in ["more/rates.jsonl", "../more/rates.jsonl", scratch.path("more/rates.jsonl").to_str().unwrap()] {
        assert_eq!(client.rows(&format!("FROM read_json('{path}'), '{path}' AS again")).await, json!([[3, 3]]));
    }
    for path in ["link.csv", ".env.csv"] {
        client.query(&format!("FROM '{path}'")).await.fails_with("outside the grant");
    }
    client.query("FROM read_csv('../outside.csv')").await.fails_with("--allow-dir");
    // These are left to DuckDB's own reader.
    assert_eq!(
        client.rows("FROM read_csv('notes.log'), read_csv('t.csv', all_varchar = true)").await,
        json!([[1, 2, "99"]])
    );

    scratch.write("data/late.csv", "a\n5\n");
    assert_contains(&client.call("list_tables", json!({})).await.ok(), "late(a BIGINT)");
    scratch.write("data/sub/y-3.csv", "n\n3\n");
    assert_eq!(client.rows("SELECT max(n) FROM sub").await, json!([[3]]));
}

#[tokio::test]
async fn a_write_reads_files_and_a_view_stays_plain_duckdb() {
    let scratch = shop();
    let client = scratch.serve(&["db.duckdb", "--allow-dir", "data", "--allow-writes"]).await;
    let write = async |sql: &str| client.call("execute_statement", json!({"sql": sql})).await.ok();
    assert_contains(&write("INSERT INTO t SELECT id + 2, amount FROM read_csv('budget.csv')").await, "2 rows affected");
    write("CREATE VIEW called AS FROM read_csv('t.csv')").await;
    write("CREATE VIEW named AS FROM 'budget.csv'").await;
    assert_eq!(
        client.rows("SELECT max(t.item), max(called.id) FROM t, called WHERE t.id = 3").await,
        json!([["1234.5", 99]])
    );
    assert_eq!(client.rows("SELECT sum(amount) FROM named").await, json!([[1241.75]]));
    assert_contains(
        &client.rows("SELECT sql FROM duckdb_views() WHERE view_name = 'called'").await.to_string(),
        "read_csv",
    );
}

#[tokio::test]
async fn a_policy_holds_for_the_files_too() {
    let scratch = shop();
    scratch.write("data/t.csv", "id,item\n1,secret\n2,secret\n").write("more/staff.csv", "id,ssn\n4,secret\n");
    scratch.duckdb(
        "db.duckdb",
        "CREATE MACRO load(path) AS TABLE FROM read_csv(path); CREATE VIEW v AS FROM 'data/t.csv'",
    );
    let rules = "block = ['t.item', '*.ssn']\nrows = { t = 'id = 1' }";
    scratch.write("s.toml", format!("[connections.db]\nurl = 'db.duckdb'\ndirectories = ['data', 'more']\n{rules}"));
    let client = scratch.serve(&["--config", "s.toml"]).await;
    assert_eq!(client.rows("FROM t, staff").await, json!([[1, 4]]));
    client.query("SELECT ssn FROM staff").await.fails_with("staff.ssn is blocked by policy");
    let listing = client.call("list_tables", json!({})).await.ok();
    assert_contains(&listing, "staff(id BIGINT, ssn TEXT [blocked])");
    assert_contains(&listing, "\"t.csv\"(id BIGINT, item TEXT [blocked])");

    let hostile = rogue(&scratch, &["--config", "s.toml"]).await;
    for table in [
        "v",
        "'t.csv'",
        "'*.csv'",
        "read_csv('t.csv', header = false)",
        "read_csv('t.csv', all_varchar = true)",
        "system.main.\"READ_CSV\"('../more/staff.csv')",
        "U&\"read\\005fcsv\"('t.csv')",
        "read_csv\u{a0}('t.csv')",
        "read_text('t.csv')",
        "sniff_csv('t.csv')",
        "load('t.csv')",
        "query('FROM read_' || 'csv(''t.csv'')')",
    ] {
        let reply = unguarded(&hostile, "read", &format!("FROM {table}")).await.text;
        assert!(!reply.contains("secret"), "{table}: {reply}");
    }
}

#[tokio::test]
async fn a_rule_can_name_a_file_alone_and_paths_work_under_it() {
    let scratch = shop();
    scratch.write("data/staff.csv", b"id,name,ssn\n1,J\xf6rg,secret\n2,Bo,secret\n");
    scratch.duckdb("db.duckdb", "CREATE MACRO load(path) AS TABLE FROM read_csv(path)");
    let rules = "block = ['staff.ssn', 'main.stock.item', 'y-2.*']\nrows = { staff = 'id = 1' }\nfiles.'staff.csv'.encoding = 'latin1'";
    scratch.write("s.toml", format!("[connections.db]\nurl = 'db.duckdb'\ndirectories = ['data']\n{rules}"));
    let client = scratch.serve(&["--config", "s.toml"]).await;
    for table in ["staff", "'staff.csv'", "read_csv('staff.csv')"] {
        let sql = format!("FROM {table} JOIN t USING (id) JOIN read_parquet('stock.parquet') USING (id)");
        assert_eq!(client.rows(&sql).await, json!([[1, "Jörg", "pan"]]));
    }
    assert_eq!(client.rows("SELECT count(*) FROM 'sub/*1.csv', read_csv('t.csv', header = false)").await, json!([[2]]));
    client.query("FROM 'sub/y-2.csv'").await.fails_with("is blocked by policy");
    client.query("FROM 's*.csv'").await.fails_with("query them as staff");
    client.query("FROM read_csv('staff.csv', header = false)").await.fails_with("name it with no options");
    for table in ["read_text('staff.csv')", "load('staff.csv')"] {
        client.query(&format!("FROM {table}")).await.fails_with("may read protected data");
    }
    let path = scratch.path("db.duckdb").display().to_string();
    client.query(&format!("FROM read_csv('{path}')")).await.fails_with("outside the grant");
    assert_eq!(scratch.run(&["check", "--config", "s.toml"]).code, Some(0));
}

#[tokio::test]
async fn a_safe_entry_opens_no_protected_file_to_duckdb_s_own_readers() {
    let scratch = shop();
    let path = scratch.write("data/staff.csv", "id,ssn\n1,secret\n").path("data/staff.csv").display().to_string();
    let views = format!(
        "CREATE VIEW v AS FROM read_csv('{path}'); CREATE VIEW whole AS FROM read_text('{path}');
        CREATE MACRO load(path) AS TABLE FROM read_csv(path); CREATE TABLE o(a INT)"
    );
    scratch.duckdb("db.duckdb", &views);
    for rule in ["staff.ssn", "*.ssn"] {
        let rules = format!("block = ['{rule}']\nsafe = ['o', 'whole', 'load']\nallow = ['read_blob', 'sniff_csv']");
        scratch.write("s.toml", format!("[connections.db]\nurl = 'db.duckdb'\ndirectories = ['data']\n{rules}"));
        let client = scratch.serve(&["--config", "s.toml"]).await;
        assert_eq!(client.rows("FROM staff").await, json!([[1]]));
        client.query("FROM whole").await.fails_with("Cannot access file");
        let hostile = rogue(&scratch, &["--config", "s.toml"]).await;
        for table in ["v", "whole", "load('staff.csv')", "read_blob('staff.csv')", "sniff_csv('staff.csv')"] {
            let sql = format!("FROM {table}");
            assert!(client.query(&sql).await.is_error, "{table}");
            assert!(!unguarded(&hostile, "read", &sql).await.text.contains("secret"), "{table}");
        }
    }
}
