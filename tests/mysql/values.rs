//! Types, parameters and the catalog.

use serde_json::{Value, json};

use crate::support::mysql::{Flavour, Mysql};
use crate::support::{Scratch, assert_contains};

on_both!(values_are_exact_both_ways, the_catalog_is_read, times_beyond_a_day_keep_their_order);

/// A column's type, and values that must come back as the server's own client prints them.
const TYPES: [(&str, &[&str]); 16] = [
    ("TINYINT(1)", &["5", "-128"]),
    ("MEDIUMINT", &["-8388608"]),
    ("INT UNSIGNED", &["4294967295"]),
    ("BIGINT", &["-9223372036854775808"]),
    ("BIGINT UNSIGNED", &["18446744073709551615"]),
    ("DECIMAL(65,30)", &["'-12345678901234567890123456789012345.123456789012345678901234567890'", "0.5"]),
    ("FLOAT", &["1.1"]),
    ("DOUBLE", &["0.30000000000000004"]),
    ("DATE", &["'2024-02-29'", "'0000-00-00'", "'2024-00-00'"]),
    ("DATETIME(6)", &["'9999-12-31 23:59:59.999999'"]),
    ("TIMESTAMP NULL", &["'2024-01-02 03:04:05'", "'0000-00-00 00:00:00'"]),
    ("TIME", &["'-838:59:59'", "'24:00:00'", "'01:02:03'"]),
    ("YEAR", &["2155"]),
    ("ENUM('a','é')", &["'é'"]),
    ("SET('a','b')", &["'a,b'"]),
    ("VARCHAR(9) CHARACTER SET latin1", &["'café'"]),
];

async fn values_are_exact_both_ways(flavour: Flavour) {
    let server = Mysql::start_with(flavour, &["--default-time-zone=+09:00".into(), "--sql-mode=".into()], "");
    let client = Scratch::new().serve(&[&server.url("agent")]).await;
    let plain = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    for (number, (kind, values)) in TYPES.iter().enumerate() {
        let rows: Vec<_> = values.iter().enumerate().map(|(id, value)| format!("({id}, {value})")).collect();
        server.sql(&format!(
            "CREATE TABLE t{number} (id INT, v {kind}); INSERT INTO t{number} VALUES {}",
            rows.join(",")
        ));
        for filter in (0..values.len()).map(|id| format!("id = {id}")).chain(["TRUE".into()]) {
            let sql = format!("SELECT v FROM t{number} WHERE {filter} ORDER BY id");
            let ours: Vec<_> = client.rows(&sql).await.as_array().unwrap().iter().map(|row| plain(&row[0])).collect();
            assert_eq!(ours.join("\n").replace('T', " "), server.sql(&sql), "{kind}");
        }
    }
    server.sql(r#"CREATE TABLE odd (b BIT(10), j JSON); INSERT INTO odd VALUES (577, '{"a": "😀"}')"#);
    let odd = client.rows("SELECT b, (SELECT b FROM odd), j, NULL FROM odd").await;
    assert_eq!(odd, json!([[577, 577, r#"{"a": "😀"}"#, null]]));

    let typed = |kind: &str, value: &str| json!({"type": kind, "value": value});
    for (sql, param, expected) in [
        ("SELECT ?", json!("it's \\ 😀"), json!("it's \\ 😀")),
        ("SELECT LEFT('abc', ?)", json!(2), json!("ab")),
        ("SELECT ? IS NULL", json!(null), json!(1)),
        ("SELECT id FROM t5 WHERE v = ?", typed("decimal", "0.5"), json!(1)),
        ("SELECT id FROM t8 WHERE v = ?", typed("date", "2024-02-29"), json!(0)),
        ("SELECT id FROM t10 WHERE v = ?", typed("timestamp", "2024-01-02 03:04:05"), json!(0)),
        ("SELECT id FROM t10 WHERE v = ?", typed("timestamp", "2024-01-01T18:04:05Z"), json!(0)),
        ("SELECT HEX(?)", typed("binary", "/wA="), json!("FF00")),
    ] {
        let reply = client.call("run_query", json!({"sql": sql, "params": [param], "format": "json"})).await;
        assert_eq!(reply.json()["rows"], json!([[expected]]), "{sql}");
    }
    client.query("SELECT nope FROM odd").await.fails_with("Unknown column 'nope'");
}

async fn times_beyond_a_day_keep_their_order(flavour: Flavour) {
    let server = Mysql::start(
        flavour,
        "CREATE TABLE t (span TIME); INSERT INTO t VALUES ('-01:00:00'), ('-02:00:00'), ('24:00:00'), ('100:00:00'), ('23:00:00')",
    );
    let client = Scratch::new().serve(&[&server.url("agent")]).await;
    let stats = client.call("describe_table", json!({"table": "t", "stats": true})).await.ok();
    assert_contains(&stats, "|'-02:00:00'|'100:00:00'|");
    let saved =
        client.call("run_query", json!({"sql": "SELECT span, HOUR(span) AS hours FROM t", "save_as": "x"})).await.ok();
    let table = saved.split("as table ").nth(1).unwrap().split(' ').next().unwrap();
    let sql = format!("SELECT hours FROM {table} ORDER BY span");
    let sorted = client.call("run_query", json!({"connection": "saved", "sql": sql, "format": "json"})).await;
    assert_eq!(sorted.json()["rows"], json!([[2], [1], [23], [24], [100]]));
}

async fn the_catalog_is_read(flavour: Flavour) {
    let server = Mysql::start(
        flavour,
        "CREATE DATABASE other; GRANT SELECT ON other.* TO agent;
        CREATE TABLE other.maker (a INT, b INT, PRIMARY KEY (b, a)); INSERT INTO other.maker VALUES (1, 2);
        CREATE TABLE part (id BIGINT UNSIGNED PRIMARY KEY, name VARCHAR(20) NOT NULL DEFAULT 'x' COMMENT 'As sold',
            ma INT, mb INT, twice INT AS (ma * 2), UNIQUE KEY by_name (name, ma),
            FOREIGN KEY (mb, ma) REFERENCES other.maker (b, a)) COMMENT 'Spare parts';
        CREATE VIEW names AS SELECT name FROM part",
    );
    let client = Scratch::new().serve(&[&server.url("root")]).await;
    let tables = client.call("list_tables", json!({})).await.ok();
    for part in ["part", "names", "other.maker"] {
        assert_contains(&tables, part);
    }
    assert!(!tables.contains("performance_schema") && !tables.contains("mysql."), "{tables}");
    let described = client.call("describe_table", json!({"table": "part"})).await.ok();
    for part in
        ["Spare parts", "As sold", "unsigned", "'x'", "mb, ma -> other.maker(b, a)", "Unique index: by_name(name, ma)"]
    {
        assert_contains(&described, part);
    }
    let elsewhere = json!({"sql": "SELECT b FROM maker", "schema": "other", "format": "json"});
    assert_eq!(client.call("run_query", elsewhere).await.json()["rows"], json!([[2]]));
    assert_eq!(client.rows("SELECT DATABASE()").await, json!([["app"]]));
    client.call("run_query", json!({"sql": "SELECT 1", "schema": "none"})).await.fails_with("Unknown database 'none'");
    client.call("run_query", json!({"sql": "SELECT 1", "catalog": "def"})).await.fails_with("no catalogs");
}
