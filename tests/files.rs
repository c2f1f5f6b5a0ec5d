//! Reading data files: formats, large files and the cache.

use std::fmt::Write;
use std::time::Duration;

use rand::prelude::*;
use serde_json::{Value, json};

use crate::support::{Scratch, assert_contains};

#[tokio::test]
async fn every_format_gives_the_same_rows() {
    let scratch = Scratch::new();
    scratch.python("write_samples.py", &[]);
    let clean = "Zip,Amount,Day\n01234,1.5,2024-03-04\n56789,,2024-03-14\n";
    let utf16: Vec<_> =
        format!("\u{feff}{clean}").replace(',', "\t").encode_utf16().flat_map(u16::to_le_bytes).collect();
    scratch
        .write("data/windows.CSV", format!("\u{feff}{}\r\n", clean.replace('\n', "\r\n")))
        .write("data/utf16.csv", utf16);
    scratch.write("data/mac.csv", clean.trim().replace('\n', "\r")).write("data/bars.csv", clean.replace(',', "|"));
    scratch.write("data/us.csv", "Zip,Amount,Day\n\"01234\",\"1.50\",3/4/2024\n\"56789\",N/A,3/14/2024\n");
    let client = scratch.serve(&["data"]).await;
    let tables = [
        "parquet",
        "file",
        "stream",
        "gzip",
        "zstd",
        "windows",
        "utf16",
        "mac",
        "bars",
        "us",
        "book",
        "book.\"q1 sales\"",
    ];
    for table in tables {
        let rows = client.rows(&format!("SELECT zip, amount, CAST(day + INTERVAL '1 day' AS DATE) FROM {table}")).await;
        assert_eq!(rows, json!([["01234", 1.5, "2024-03-05"], ["56789", null, "2024-03-15"]]), "{table}");
    }

    let listed = client.call("list_tables", json!({})).await.ok();
    assert_contains(&listed, "book.\"Q1 sales\"(");
    assert_contains(&listed, "book.Sheet(other TEXT)\nevents(N BIGINT, Price DECIMAL(3,2), year BIGINT, place TEXT)\n");
    client.query("SELECT * FROM book.private").await.fails_with("only these sheets: Q1 sales, Sheet");
    assert_eq!(
        client.rows("SELECT * FROM events").await,
        json!([[1, null, 2023, "a/b"], [1_u64 << 40, "1.50", 2024, "a/b"], [3, null, null, "a/b"]])
    );
    assert_eq!(client.rows("SELECT count(*), min(n) FROM events WHERE year = 2024").await, json!([[1, 1_u64 << 40]]));
}

#[tokio::test]
async fn a_broken_file_is_named_and_fails_alone() {
    let scratch = Scratch::new();
    scratch.python("write_samples.py", &[]);
    let mut parquet = std::fs::read(scratch.path("data/parquet.parquet")).unwrap();
    parquet[4..40].fill(0xff);
    scratch.write("data/pages.parquet", parquet).write("data/latin.csv", b"a\nb\nK\xf6ln\n").write("data/none.csv", "");
    for name in ["p.parquet", "a.arrow", "x.xlsx", "g.csv.gz", "z.json.zst"] {
        scratch.write(&format!("data/{name}"), "this is not what the name says");
    }
    let client = scratch.serve(&["data"]).await;
    for name in ["p.parquet", "pages.parquet", "a.arrow", "x.xlsx", "g.csv.gz", "z.json.zst", "none.csv"] {
        client.query(&format!("SELECT * FROM '{name}'")).await.fails_with(&format!("{name}: "));
    }
    client.query("SELECT * FROM latin").await.fails_with("latin.csv, line 3: this is not UTF-8");
    assert_contains(&client.call("list_tables", json!({})).await.ok(), "parquet(Zip TEXT, ");

    scratch.write("s.toml", "[connections.d]\nurl = 'data/latin.csv'\nfiles.'*.csv'.encoding = 'windows-1252'");
    assert_eq!(
        scratch.serve(&["--config", "s.toml"]).await.rows("SELECT * FROM latin").await,
        json!([["b"], ["Köln"]])
    );

    let refused = scratch
        .write("s.toml", "[connections.d]\nurl = 'data'\nfiles.a.encoding = 'klingon'\nfiles.b.sep = ';'")
        .run(&["--config", "s.toml"]);
    assert_contains(&refused.stderr, "files.a: klingon is not an encoding");
    assert_contains(&refused.stderr, "files.b: unknown field `sep`");
}

/// `code` stops being a number on row 200,000, and `late` starts to have values there.
fn changing_rows(row: impl Fn(u32, &str, &str) -> String) -> String {
    (1..=200_000).map(|id| if id < 200_000 { row(id, &id.to_string(), "") } else { row(id, "\"x\"", "2.5") }).collect()
}

#[tokio::test]
async fn a_type_that_changes_on_row_200_000_still_reads() {
    let scratch = Scratch::new();
    scratch.write(
        "d/c.csv",
        "id,code,late,text\n".to_owned() + &changing_rows(|id, code, late| format!("{id},{code},{late},\"a\nb\"\n")),
    );
    scratch.write(
        "d/j.jsonl",
        changing_rows(|id, code, late| {
            format!("{{\"id\":{id},\"code\":{code}{}}}\n", late.replace("2.5", ",\"late\":2.5"))
        }),
    );
    let client = scratch.serve(&["d", "--timeout", "120"]).await;
    for table in ["c", "j"] {
        let rows = client.rows(&format!("SELECT id, code, late FROM {table} WHERE id IN (7, 200000)")).await;
        assert_eq!(rows, json!([[7, "7", null], [200_000, "x", 2.5]]));
    }
    assert_contains(&client.query("SELECT code FROM c LIMIT 1").await.ok(), "because of \"x\" (c.csv, line 400000)");
}

#[tokio::test]
async fn a_file_larger_than_the_cache_streams_and_may_change_type_too() {
    let scratch = Scratch::new();
    let mut text = String::from("id,code,padding\n");
    let padding = "x".repeat(20_000);
    for id in 1..=4000 {
        writeln!(text, "{id},{},{padding}", if id < 4000 { "1" } else { "0.5" }).unwrap();
    }
    // The cache is a quarter of the memory: 64 MiB, for a file of 76.
    let client =
        scratch.write("big.csv", text).serve(&["big.csv", "--worker-memory-mib", "256", "--timeout", "120"]).await;
    assert_eq!(client.rows("SELECT id FROM big LIMIT 2 OFFSET 30").await, json!([[31], [32]]));
    assert_eq!(client.rows("SELECT count(*), sum(code) FROM big").await, json!([[4000, 3999.5]]));
}

#[tokio::test]
async fn the_cache_is_never_stale() {
    let scratch = Scratch::new();
    let client = scratch.write("d/t.csv", "a\n0\n").serve(&["d", "one=d/t.csv"]).await;
    let modified = scratch.path("d/t.csv").metadata().unwrap().modified().unwrap();
    for value in 1..10 {
        // The same size and modification time, both at once and after the last state was cached.
        scratch.write("d/t.csv", format!("a\n{value}\n"));
        std::fs::File::options().write(true).open(scratch.path("d/t.csv")).unwrap().set_modified(modified).unwrap();
        tokio::time::sleep(Duration::from_millis(value % 2 * 80)).await;
        for connection in ["d", "one"] {
            let reply =
                client.call("run_query", json!({"sql": "FROM t", "connection": connection, "format": "csv"})).await;
            assert_eq!(reply.ok(), format!("a\n{value}"));
        }
    }
    std::fs::remove_file(scratch.path("d/t.csv")).unwrap();
    client.query("FROM t").await.fails_with("there is no table or file t");
    assert_eq!(client.call("list_tables", json!({})).await.ok(), "0 tables");
}

#[tokio::test]
async fn tpch_gives_duckdbs_answers() {
    let scratch = Scratch::new();
    let expected: Vec<(String, String, Vec<Vec<Value>>)> =
        serde_json::from_value(scratch.python("tpch_answers.py", &["0.02"])).unwrap();
    assert_eq!(expected.len(), 22);
    let number = |cell: &Value| cell.as_f64().or_else(|| cell.as_str()?.parse().ok());
    // A CSV file's prices are doubles.
    let agree = |(ours, theirs): (&Value, &Value)| match (number(ours), number(theirs)) {
        (Some(ours), Some(theirs)) => (ours - theirs).abs() <= 1e-6 + theirs.abs() * 1e-12,
        _ => ours == theirs,
    };
    for format in ["parquet", "csv"] {
        let client =
            scratch.serve(&[format, "--max-rows", "10000", "--max-result-bytes", "1000000", "--timeout", "120"]).await;
        for (name, sql, theirs) in &expected {
            let ours: Vec<Vec<Value>> = serde_json::from_value(client.rows(sql).await).unwrap();
            assert_eq!(ours.len(), theirs.len(), "{name} on {format}");
            for (ours, theirs) in ours.iter().zip(theirs) {
                assert!(
                    ours.len() == theirs.len() && ours.iter().zip(theirs).all(agree),
                    "{name} on {format}: {ours:?} is not {theirs:?}"
                );
            }
        }
    }
}

#[tokio::test]
async fn parquet_values_keep_their_meaning() {
    let scratch = Scratch::new();
    let sql = "COPY (SELECT UUID '00000000-0000-0000-0000-000000000001' AS id, INTERVAL '14 months' AS span, x,
        DATE '9999-12-31' AS last FROM (VALUES (1.0::DOUBLE), ('nan')) v(x)) TO 't.parquet'";
    scratch.duckdb(":memory:", sql);
    let client = scratch.serve(&["t.parquet"]).await;
    let query = "SELECT CAST(span AS TEXT), last FROM t WHERE id = '00000000-0000-0000-0000-000000000001' AND x > 5";
    assert_eq!(client.rows(query).await, json!([["1 year 2 months", "9999-12-31"]]));
    assert_contains(&client.query("EXPLAIN FROM read_parquet('t.parquet')").await.ok().to_lowercase(), "parquet");
}

#[tokio::test]
async fn a_binary_by_itself_unpacks_duckdb_once_and_only_when_it_is_needed() {
    let scratch = Scratch::new();
    scratch.write("t.csv", "a\n1\n");
    let run = |arguments: &[&str]| {
        let mut command = scratch.command(arguments);
        assert!(
            command
                .env_remove("LD_LIBRARY_PATH")
                .env("XDG_CACHE_HOME", scratch.path("cache"))
                .output()
                .unwrap()
                .status
                .success()
        );
    };
    run(&["call", "run_query", r#"{"sql": "SELECT 1"}"#]);
    assert!(!scratch.path("cache").exists());
    let unpacked = || {
        run(&["call", "run_query", r#"{"sql": "FROM t"}"#, "t.csv"]);
        let library = scratch.list("cache/sqlmoat/duckdb").into_iter().find(|name| name.contains("duckdb")).unwrap();
        scratch.path("cache/sqlmoat/duckdb").join(library).metadata().unwrap().modified().unwrap()
    };
    assert_eq!(unpacked(), unpacked());
}

#[tokio::test]
async fn a_filter_inside_a_wide_parquet_scan_changes_no_answer() {
    let scratch = Scratch::new();
    let part = |year: u32, more: &str| {
        scratch.write(&format!("data/t/year={year}/.keep"), "");
        format!(
            "COPY (SELECT i + {year}0000 AS id, nullif(i % 7, 3) AS n, CASE WHEN i % 11 > 0 THEN 'w' || i % 13 END AS word,
                i / 8 AS x, {{a: i % 5}} AS s, [i % 3] AS l {more} FROM range(5000) r(i))
            TO 'data/t/year={year}/0.parquet' (ROW_GROUP_SIZE 2048);"
        )
    };
    scratch.duckdb(":memory:", &(part(2023, "") + &part(2024, ", i % 4 AS late")));
    let client = scratch.serve(&["data"]).await;
    let conditions: Vec<_> =
        "n = 2; n IS NULL; 12 / nullif(n, 0) > 3; word LIKE 'w1%'; word NOT IN ('w2', 'w5'); x > 600.5; s['a'] = 1; \
        l[1] = 2; late = 1; late IS NULL; year = 2024; id = 20234097; n + late > 5; year - n = 2020"
            .split("; ")
            .collect();
    let mut random = StdRng::seed_from_u64(1);
    for _ in 0..40 {
        let [one, other] = [(); 2].map(|()| conditions.choose(&mut random).unwrap());
        let link = ["AND", "OR", "AND NOT"].choose(&mut random).unwrap();
        let order = ["id", "x DESC, id", "word, id DESC"].choose(&mut random).unwrap();
        let query = |table| format!("SELECT * FROM {table} WHERE ({one}) {link} ({other}) ORDER BY {order} LIMIT 60");
        // No condition passes a limit.
        assert_eq!(client.rows(&query("t")).await, client.rows(&query("(FROM t LIMIT 99999)")).await, "{}", query("t"));
    }
}
