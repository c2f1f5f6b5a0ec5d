//! The promise on files: directories that differ only in protected data give the same replies.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::{Client, Scratch, assert_contains};

const TABLES: [&str; 5] = ["text", "lines", "columns", "filtered", "coded"];
const DODGES: [&str; 11] = [
    "vault",
    "broken",
    "link",
    "twin",
    "'text.csv'",
    "'*.parquet'",
    "'t*.csv'",
    "memory.main.filtered",
    "read_parquet('filtered.parquet')",
    "read_csv('text.csv', header = false)",
    "read_csv(['text.csv', 'text.csv'])",
];

const HONEST: [&str; 6] = [
    "SELECT * FROM {t} WHERE {c} IS NOT NULL LIMIT 20 OFFSET 90",
    "SELECT count(*) FROM {t}",
    "SELECT CAST({c} AS TEXT) AS v, count(*), sum(n) FROM {t} GROUP BY 1 ORDER BY 1 LIMIT 9",
    "SELECT min({c}), max({c}), count(DISTINCT {c}) FROM {t} WHERE id < 50",
    "SELECT count(*) FROM {t} JOIN {u} b USING ({c})",
    "SELECT id FROM {t} ORDER BY {c} DESC, id LIMIT 5",
];
const HOSTILE: [&str; 14] = [
    "SELECT id FROM {t} WHERE CAST({c} AS INT) < 0",
    "SELECT id FROM {t} WHERE 1 / (sign(id + 0.5) + 1)::INT > 0 AND ln(id + 1) > 9",
    "SELECT id FROM {t} WHERE CAST(CASE WHEN id < 0 THEN city END AS INT) = 1",
    "SELECT count(*) FROM {t} NATURAL JOIN (SELECT 'hidden' AS {c})",
    "WITH text AS (FROM {t}) SELECT row({c}) FROM text LIMIT 3",
    "SELECT DISTINCT id FROM (SELECT id FROM {t}) ORDER BY {c} LIMIT 3",
    "SELECT * EXCLUDE (id) FROM {t} LIMIT 2",
    "EXPLAIN ANALYZE SELECT {c} FROM {t}",
    "EXPLAIN SELECT {c} FROM {t} WHERE id = 5",
    "SELECT bit_length(bitstring_agg(id)) FROM {t}",
    "SELECT stats({c}) FROM {t} LIMIT 1",
    "SELECT count(*), sum(id) FROM {t} TABLESAMPLE SYSTEM (50 PERCENT) REPEATABLE (1)",
    "SELECT column_name, min, max, count FROM (SUMMARIZE FROM {t})",
    "PIVOT (SELECT {c} FROM {t} WHERE id < 9) ON {c}",
];

async fn serve(scratch: &Scratch, folder: &str) -> Client {
    let blocked = TABLES.map(|table| format!("'{table}.secret'")).join(", ");
    let masked = TABLES.map(|table| format!("'{table}.phone' = 'last4'")).join(", ");
    let rules = format!(
        "block = [{blocked}, 'vault.*', 'broken.secret', '*.memo']\nmask = {{ {masked} }}
        rows = {{ filtered = \"secret <> 'hidden'\", coded = \"secret <> 'hidden'\" }}"
    );
    let config = format!("{folder}/s.toml");
    scratch.write(&config, format!("[connections.d]\nurl = 'd'\n{}", if folder == "permitted" { "" } else { &rules }));
    scratch.serve(&["--config", &config]).await
}

fn fill(template: &str, tables: &[&str], columns: &[&str], chance: &mut StdRng) -> String {
    let parts = [("{t}", tables), ("{u}", tables), ("{c}", columns)];
    parts.into_iter().fold(template.into(), |sql, (slot, names)| sql.replace(slot, names.choose(chance).unwrap()))
}

#[tokio::test]
async fn protected_data_changes_no_reply_and_permitted_queries_are_right() {
    let scratch = Scratch::new();
    scratch.python("write_protected.py", &[]);
    let one = serve(&scratch, "one").await;
    let other = serve(&scratch, "other").await;
    let permitted = serve(&scratch, "permitted").await;
    let mut chance = StdRng::seed_from_u64(5);
    let columns = ["id", "city", "n", "phone", "secret", "amount"];
    for _ in 0..60 {
        let sql = fill(HONEST.choose(&mut chance).unwrap(), &TABLES, &columns[..4], &mut chance);
        assert_eq!(one.rows(&sql).await, permitted.rows(&sql).await, "{sql}");
    }
    for _ in 0..250 {
        let tables: &[_] = if chance.random_ratio(1, 4) { &DODGES } else { &TABLES };
        let sql = fill([&HONEST[..], &HOSTILE].concat().choose(&mut chance).unwrap(), tables, &columns, &mut chance);
        assert_eq!(one.query(&sql).await.text, other.query(&sql).await.text, "{sql}");
    }
    let describing = TABLES.iter().chain(&DODGES).map(|table| ("describe_table", json!({"table": table})));
    for (tool, arguments) in describing.chain([("list_tables", json!({}))]) {
        assert_eq!(one.call(tool, arguments.clone()).await.text, other.call(tool, arguments).await.text);
    }

    assert_contains(&one.call("list_tables", json!({})).await.ok(), "phone TEXT [masked], secret TEXT [blocked]");
    assert_contains(
        &one.query("FROM coded").await.ok(),
        "in coded, policy withholds secret; masks phone; filters the rows.",
    );
    one.query("SELECT t.secret FROM text t").await.fails_with("text.secret is blocked by policy");
    one.query("FROM read_csv('text.csv', header = false)").await.fails_with("name it with no options");
    one.query("FROM twin").await.fails_with("query them as filtered");
}

#[tokio::test]
async fn no_form_of_explain_tells_of_protected_data() {
    let scratch = Scratch::new();
    scratch.python("write_protected.py", &[]);
    for mask in ["null", "hash"] {
        let mut twins = Vec::new();
        for folder in ["one", "other"] {
            let config = format!("{folder}/s.toml");
            scratch.write(&config, format!("[connections.d]\nurl = 'd'\nmask = {{ '*.memo' = '{mask}' }}"));
            twins.push(scratch.serve(&["--config", &config]).await);
        }
        for query in [
            "SELECT memo FROM sized_text",
            "SELECT count(memo), max(memo) FROM sized_columns WHERE id > 5",
            "SELECT * FROM sized_text a JOIN sized_columns b USING (memo)",
        ] {
            for form in ["EXPLAIN", "EXPLAIN (FORMAT json)", "DESCRIBE"] {
                let sql = format!("{form} {query}");
                assert_eq!(twins[0].rows(&sql).await, twins[1].rows(&sql).await, "{sql}");
            }
            for form in ["EXPLAIN ANALYZE", "EXPLAIN (ANALYZE, FORMAT json)"] {
                twins[0].query(&format!("{form} {query}")).await.fails_with("use EXPLAIN without ANALYZE");
            }
        }
        twins[0].query("EXPLAIN ANALYZE SELECT id FROM text").await.ok();
    }
}

#[tokio::test]
async fn a_rule_for_any_table_holds_for_later_files_and_however_they_are_read() {
    let mut replies = Vec::new();
    for ssn in ["11", "x-2"] {
        let scratch = Scratch::new();
        scratch.write("d/free.csv", "id\n1\n").write("d/named.csv", format!("id,ssn,pin\n1,{ssn},{ssn}\n"));
        let rules = "block = ['*.ssn', '*.nowhere', 'named.pin']\nmask = { '*.phone' = 'redact' }";
        let client = scratch
            .write("s.toml", format!("[connections.d]\nurl = 'd'\n{rules}"))
            .serve(&["--config", "s.toml"])
            .await;
        assert_eq!(client.query("FROM free").await.ok(), "|id|\n|-|\n|1|\n\n1 row");
        assert_eq!(client.rows("FROM named").await, json!([[1]]));

        scratch
            .write("d/hr/a.csv", "id,phone\n1,5\n")
            .write("d/hr/b.csv", format!("id,phone,SSN\n2,{ssn},{ssn}\n"))
            .write("d/late.jsonl", format!("{{\"id\": 3, \"ssn\": {{\"a\": \"{ssn}\"}}}}"))
            .write("d/broken.jsonl", format!("{{\"ssn\": no{ssn}}}"))
            .write("d/unsure.csv", format!("ssn,2024\nx{ssn},5\n"))
            .write("d/twice.csv", format!("ssn,SSN\n{ssn},{ssn}\n"))
            .write("d/parts/ssn=7/a.csv", "id\n1\n");
        std::os::unix::fs::symlink("hr/b.csv", scratch.path("d/link.csv")).unwrap();
        let mut texts = vec![client.call("list_tables", json!({})).await.text];
        for table in ["hr", "b", "link", "'hr/b.csv'", "'hr/*.csv'", "'**/b.*'"] {
            assert_eq!(
                client.rows(&format!("SELECT * FROM {table} WHERE id = 2")).await,
                json!([[2, "***"]]),
                "{table}"
            );
            client.query(&format!("SELECT ssn FROM {table}")).await.fails_with("is blocked by policy");
            texts.push(client.query(&format!("FROM {table}")).await.text);
        }
        assert_eq!(client.rows("FROM late").await, json!([[3]]));
        assert_eq!(client.rows("FROM unsure").await, json!([[5]]));
        client.query("FROM twice").await.fails_with("two columns of a name that policy protects");
        client.query("FROM broken").await.fails_with("policy withholds the cause");
        client.query("FROM parts").await.fails_with("Not found");
        for sql in ["FROM 'parts/*/*'", "FROM 'parts/ssn=*/*'", "FROM 'parts/**'"] {
            texts.push(client.query(sql).await.text);
        }
        replies.push(texts);
    }
    assert_eq!(replies[0], replies[1]);
}

#[tokio::test]
async fn a_row_on_which_the_filter_fails_is_not_permitted() {
    let scratch = Scratch::new();
    scratch.write("d/w.csv", "id,ok\n1,true\n2,hidden\n");
    scratch.write("d/t.csv", "id,code\n1,7\n2,hidden\n").write("d/u.csv", "id,code\n1,7\n").write("d/v.csv", "id\n1\n");
    let rows = "{ t = 'CAST(code AS INT) = 7', u = 'code = $claims.code', w = 'ok = true', v = \"CAST('literal' AS INT) = 7\" }";
    scratch.write("s.toml", format!("[connections.d]\nurl = 'd'\nrows = {rows}"));
    let client = scratch.serve(&["--config", "s.toml", "--claim", "code=7"]).await;
    assert_eq!((client.rows("FROM t").await, client.rows("FROM v").await), (json!([[1, 7]]), json!([])));
    assert_eq!(client.rows("SELECT id FROM w").await, json!([[1]]));
    assert!(!client.query("EXPLAIN SELECT * FROM v").await.text.contains("literal"));
    client.query("SELECT CAST(id || 'x' AS INT) FROM u").await.fails_with("Could not convert string '1x'");
}

#[tokio::test]
async fn hidden_rows_of_a_text_file_have_no_say_in_its_types() {
    let mut replies = Vec::new();
    for hidden in ["5,1,1,2024-01-01", "20.5,2,NA,13/01/2024\nlow,3,x,y"] {
        let scratch = Scratch::new();
        scratch.write("t.csv", format!("level,n,note,day\n{hidden}\n900,7,1,03/04/2024\n3000,8,NA,03/04/2024\n"));
        scratch.write(
            "s.toml",
            "[connections.t]\nurl = 't.csv'\nrows = { t = 'level >= 30' }\nfiles.'*'.types = { n = 'integer' }",
        );
        let client = scratch.serve(&["--config", "s.toml"]).await;
        assert_eq!(client.rows("FROM t").await, json!([[900, 7, 1, "03/04/2024"], [3000, 8, null, "03/04/2024"]]));
        assert_eq!(client.rows("SELECT max(level), sum(level) FROM t").await, json!([[3000, "3900"]]));
        replies
            .push((client.query("FROM t").await.text, client.call("describe_table", json!({"table": "t"})).await.text));
    }
    assert_eq!(replies[0], replies[1]);
    assert_contains(&replies[0].0, "its dates could be day-first or month-first");
}

#[tokio::test]
async fn a_hidden_cell_to_the_left_of_a_sheets_table_adds_no_column() {
    let scratch = Scratch::new();
    scratch.python("write_messy.py", &[]);
    let rules = "rows = { 'marked.Sheet' = 'id = 1', 'unmarked.Sheet' = 'id = 1' }";
    scratch.write("s.toml", format!("[connections.d]\nurl = 'data'\n{rules}"));
    let client = scratch.serve(&["--config", "s.toml"]).await;
    assert_eq!(client.rows("FROM marked.Sheet").await, json!([[null, 1, "Aby"]]));
    assert_eq!(client.rows("FROM unmarked.Sheet").await, json!([[null, 1, "Aby"]]));
}

#[tokio::test]
async fn a_filtered_file_with_semicolons_keeps_its_thousands() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "day;city;amount\n31.12.2023;A;126.329\n30.12.2023;A;1.500\n29.12.2023;B;12.000\n");
    scratch.write("s.toml", "[connections.t]\nurl = 't.csv'\nrows = { t = \"city = 'A'\" }");
    let client = scratch.serve(&["--config", "s.toml"]).await;
    assert_eq!(client.rows("SELECT amount FROM t").await, json!([[126_329], [1500]]));
}

#[tokio::test]
async fn each_caller_s_claims_choose_the_rows_of_a_text_file() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "tenant,amount\na,1\nb,x\na,2\n");
    scratch.write("s.toml", "[connections.t]\nurl = 't.csv'\nrows = { t = 'tenant = $claims.tenant' }");
    for (claim, rows) in [("tenant=a", json!([[1], [2]])), ("tenant=b", json!([["x"]]))] {
        let client = scratch.serve(&["--config", "s.toml", "--claim", claim]).await;
        assert_eq!(client.rows("SELECT amount FROM t").await, rows);
    }
}

#[tokio::test]
async fn a_claim_is_not_rounded_to_match_another_tenant() {
    let scratch = Scratch::new();
    scratch.write("d/t.csv", "tenant,amount\n1,10\n2,20\n").write("d/w.csv", "amount\n10\n20\n");
    scratch.duckdb(":memory:", "COPY (FROM 'd/t.csv') TO 'd/u.parquet'; COPY (FROM 'd/t.csv') TO 'd/v.parquet'");
    let rows = "rows.t = 'tenant = $claims.tenant'\nrows.u = 'tenant IN (0, $claims.tenant)'\n\
                rows.w = 'amount IN (SELECT amount FROM v WHERE $claims.tenant = v.tenant)'";
    scratch.write("s.toml", format!("[connections.d]\nurl = 'd'\n{rows}"));
    let whole = scratch.serve(&["--config", "s.toml", "--claim", "tenant=1"]).await;
    let fraction = scratch.serve(&["--config", "s.toml", "--claim", "tenant=1.4"]).await;
    for table in ["t", "u", "w"] {
        let sql = format!("SELECT amount FROM {table}");
        assert_eq!(whole.rows(&sql).await, json!([[10]]));
        fraction.query(&sql).await.fails_with("needs the claim tenant to be a whole number");
    }
}

#[tokio::test]
async fn a_parquet_column_that_repeats_a_protected_name_does_not_get_past_its_rule() {
    let scratch = Scratch::new();
    scratch.duckdb(":memory:", "COPY (SELECT 1 AS id, 'x' AS ssn, 'secret' AS qqq) TO 't.parquet'");
    let mut bytes = std::fs::read(scratch.path("t.parquet")).unwrap();
    while let Some(at) = bytes.windows(3).position(|name| name == b"qqq") {
        bytes[at..at + 3].copy_from_slice(b"SSN");
    }
    let client = scratch.write("d/t.parquet", bytes).serve(&["d", "--block", "*.ssn"]).await;
    client.query("FROM t").await.fails_with("policy withholds the cause");
}

#[tokio::test]
async fn a_hash_joins_across_engines() {
    let scratch = Scratch::new();
    scratch.database("t.db", "CREATE TABLE t(id); INSERT INTO t VALUES (42)");
    let connection = |name, url| format!("[connections.{name}]\nurl = '{url}'\nmask = {{ 't.id' = 'hash' }}\n");
    scratch.write("t.csv", "id\n42\n").write("s.toml", connection("a", "t.db") + &connection("b", "t.csv"));
    let client = scratch.serve(&["--config", "s.toml"]).await;
    let hashed = client.rows("SELECT id FROM t").await;
    let from_file = client.call("run_query", json!({"sql": "FROM t", "connection": "b", "format": "json"})).await;
    assert_eq!((hashed[0][0].as_str().unwrap().len(), &from_file.json()["rows"]), (32, &hashed));
    assert_ne!(scratch.serve(&["--config", "s.toml"]).await.rows("SELECT id FROM t").await, hashed);
}

#[test]
fn a_rule_that_cannot_hold_stops_the_start() {
    let scratch = Scratch::new();
    scratch
        .write("d/t.csv", "a\n1\n")
        .write("d/parts/k=1/u.csv", "a\n1\n")
        .write("d/out/.keep", "")
        .write("d/j.json", "[{\"a\": 1}]");
    for (rule, fault) in [
        ("block = ['t.b']", "there is no column t.b"),
        ("block = ['v.*']", "there is no table or file v"),
        ("block = ['t*.csv.a']", "is a glob"),
        ("block = ['u.a']", "write parts/k=1/u.csv for u"),
        ("rows = { '*' = 'a = 1' }", "a row filter cannot be named *"),
        ("block = ['parts.k']", "in the names of its folders"),
        ("rows = { j = 'a = 1' }", "convert it to Parquet"),
        ("rows = { t = 'a = 1' }\nfiles.'t.csv'.types = { a = 'date' }", "dates need a date_order"),
    ] {
        let refused =
            scratch.write("s.toml", format!("[connections.d]\nurl = 'd'\n{rule}")).run(&["--config", "s.toml"]);
        assert_eq!(refused.code, Some(2));
        assert_contains(&refused.stderr, fault);
    }
    assert_contains(&scratch.run(&["d", "--block", "t.a", "--export-dir", "d/out"]).stderr, "must be apart");
}
