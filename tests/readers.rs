//! Workbooks, archives and long files as people save them. The cases in `cases/files` have the short texts.

use serde_json::{Value, json};

use crate::support::{Client, Scratch, assert_contains};

async fn serve_messy(scratch: &Scratch) -> Client {
    scratch.python("write_messy.py", &[]);
    scratch.serve(&["data"]).await
}

/// Checks the rows, and that a note says `words`.
async fn assert_noted(client: &Client, sql: &str, rows: Value, words: &str) {
    assert_eq!(client.rows(sql).await, rows, "{sql}");
    assert_contains(&client.query(sql).await.ok(), words);
}

#[tokio::test]
async fn a_workbook_is_read_as_it_is_shown() {
    let scratch = Scratch::new();
    let client = serve_messy(&scratch).await;
    let merged = json!([["North", "Aby", 10], ["North", "Bby", null], ["South", "Cby", 5]]);
    assert_noted(&client, "SELECT * FROM merged", merged, "C2 is a number merged over several rows").await;
    assert_eq!(client.rows("SELECT region, \"Women n\" FROM 'groups.xlsx'").await, json!([["North", 2]]));
    assert_noted(&client, "SELECT twice FROM formulas", json!([[null]]), "B2 is a formula with no saved value").await;
    let versions = json!([["3.1", "a\\\"b\nc"], ["3.10", "\\n"]]);
    assert_noted(&client, "SELECT * FROM versions", versions, "is text, as its cells are").await;
    assert_eq!(client.rows("SELECT * FROM commas").await, json!([[1.5, 1.234]]));
    let stray = "SELECT sum(n)::INT, max(column3) FROM stray";
    assert_noted(&client, stray, json!([[2001, "ask Ann"]]), "XFD1500 lies far to the right").await;
    assert_noted(&client, "SELECT * FROM months", json!([["pan", 1]]), "this is Jan, of its sheets").await;
    let stock = json!([["pan", 1], ["pot", 2]]);
    assert_noted(&client, "SELECT * FROM 'tables.xlsx'", stock, "excel_table = 'Offices'").await;
    assert_eq!(client.rows("SELECT * FROM \"tables\".offices").await, json!([["Aby", 7]]));
}

#[tokio::test]
async fn options_settle_a_workbooks_doubts() {
    let scratch = Scratch::new();
    let client = serve_messy(&scratch).await;
    for (sql, rows) in [
        ("SELECT rent FROM read_xlsx('merged.xlsx', sheet = 'Sheet', fill_merged = true)", json!([[10], [10], [5]])),
        ("FROM read_xlsx('months.xlsx', all_sheets = true)", json!([["pan", 1, "Jan"], ["pan", 2, "Feb"]])),
        ("FROM read_xlsx('tables.xlsx', excel_table = 'Offices')", json!([["Aby", 7]])),
        ("SELECT count(*) FROM read_xlsx('tables.xlsx', excel_table = '')", json!([[3]])),
        ("SELECT sum(epoch(spent))::INT FROM 'hours.xlsx'", json!([[36 * 3600 + 30 * 60]])),
    ] {
        assert_eq!(client.rows(sql).await, rows, "{sql}");
    }
}

#[tokio::test]
async fn parquet_values_keep_their_meaning() {
    let scratch = Scratch::new();
    let client = serve_messy(&scratch).await;
    let types = "SELECT year(until), wait = INTERVAL '14 months', id = '00000000-0000-0000-0000-000000000001'";
    assert_eq!(client.rows(&format!("{types} FROM spark, typed")).await, json!([[9999, true, true]]));
    assert_eq!(client.rows("SELECT count(*) FROM spark_nan WHERE x > 5").await, json!([[1]]));
    let mixed = "SELECT min(n), max(filename) FROM read_parquet('mixed/*.parquet', filename = true)";
    assert_noted(&client, mixed, json!([[0.5, "mixed/b.parquet"]]), "rounded beyond 15 digits").await;
}

#[tokio::test]
async fn an_exported_average_stays_a_number() {
    let scratch = Scratch::new();
    scratch.write("data/a.csv", "n\n1\n").write("out/keep", "");
    let client = scratch.serve(&["data", "--export-dir", "out"]).await;
    let arguments = json!({"sql": "SELECT 12.5000000000000001::DECIMAL(38, 16) AS mean", "path": "a.xlsx"});
    assert_contains(&client.call("export_query", arguments).await.ok(), "lost the last places of the fraction");
    assert_eq!(scratch.python("read_export.py", &["out/a.xlsx"])[1], json!(["n 12.5"]));
}

#[tokio::test]
async fn a_rule_on_a_sheet_covers_its_excel_tables() {
    let scratch = Scratch::new();
    scratch.python("write_messy.py", &[]);
    let client = scratch.serve(&["data", "--block", "tables.sheet.item"]).await;
    client.query("SELECT * FROM \"tables\".stock").await.fails_with("only these sheets: Sheet");
    assert_eq!(client.rows("SELECT * FROM \"tables\".sheet").await, json!([[1], [2]]));
}

#[tokio::test]
async fn an_uneven_row_moves_no_protected_value() {
    let scratch = Scratch::new();
    scratch.write("data/short.csv", "id,name,ssn\n1,Ann,s1\n2,s2\n").write("data/long.csv", "ssn,n\ns1,1\ns2,2,s2\n");
    scratch.write("data/named.csv", "name,ssn\nAnn,s1,1\nBo,s2,2\n");
    scratch.write("data/two.csv", "id,Staff,,Pay,\n,ssn,age,low,high\n1,s1,30,1,2\n");
    let client = scratch.serve(&["data", "--block", "*.ssn"]).await;
    for table in ["short", "long", "named"] {
        client.query(&format!("SELECT * FROM '{table}.csv'")).await.fails_with("policy withholds the cause");
    }
    assert_eq!(client.rows("SELECT * FROM two").await, json!([[1, 30, 1, 2]]));
}

#[tokio::test]
async fn an_archive_gives_its_one_table() {
    let scratch = Scratch::new();
    let client = serve_messy(&scratch).await;
    for table in ["bzip", "xz", "zipped", "records"] {
        assert_eq!(client.rows(&format!("SELECT * FROM {table}")).await, json!([["pan", 1], ["pot", 2]]), "{table}");
    }
    client.query("SELECT * FROM several").await.fails_with("read_csv('several.zip', member = 'a.csv')");
    client.query("SELECT * FROM bomb").await.fails_with("more than 200 times its size");
    client.query("SELECT * FROM misnamed").await.fails_with("this is packed with gzip; add .gz to its name");
}

#[tokio::test]
async fn a_long_file_is_read_like_a_short_one() {
    let scratch = Scratch::new();
    let features = vec![r#"{"x": -1.5e-1}"#; 100_000].join(",");
    scratch.write("data/map.json", format!(r#"{{"bbox": [0, 1], "features": [{features}], "crs": {{"a": [1]}}}}"#));
    scratch.write("data/long.csv", format!("item,n\n{}Total sales,200000\n\nSource: us\n", "pan,1\n".repeat(200_000)));
    let client = scratch.serve(&["data"]).await;
    assert_eq!(client.rows("SELECT count(*), min(x) FROM 'map.json'").await, json!([[100_000, -0.15]]));
    for words in ["line 200002 looks like a total", "line 200004 (\"Source: us\") starts a footer"] {
        assert_noted(&client, "SELECT count(*) FROM 'long.csv'", json!([[200_001]]), words).await;
    }
}
