//! Types, parameters and errors, beside what psql prints.

use serde_json::{Value, json};

use super::{bound, rogue, servers, unguarded};
use crate::support::{Client, Postgresql, Scratch, assert_contains};

const TYPES: &str = "CREATE SCHEMA s; CREATE TYPE s.mood AS ENUM ('sad', 'glad', 'a,b'); CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE DOMAIN positives AS positive[];
    CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree;
    CREATE TABLE s.people AS SELECT 'Ann'::citext AS name, 'glad'::s.mood AS mood, date '2000-01-31' AS born, 1.2345 AS x;
    RESET ROLE; ALTER ROLE agent SET DateStyle = German; ALTER ROLE agent SET IntervalStyle = iso_8601;
    ALTER ROLE agent SET extra_float_digits = -9; ALTER ROLE agent SET bytea_output = escape;
    ALTER ROLE agent SET standard_conforming_strings = off; ALTER ROLE agent SET client_encoding = LATIN1;
    ALTER ROLE agent SET log_parameter_max_length_on_error = -1";

const AS_IN_PSQL: &str = r#"(-32768)::int2; 2147483647; (-9223372036854775808)::int8; 4294967295::oid; '18446744073709551615'::xid8;
    -0.000000000000000000000000000000000001; 1234567890123456789012345678901234567890.123456789012345678901234567890;
    10::numeric ^ 100; 'NaN'::numeric; '-Infinity'::numeric; 0.1::float8 + 0.2; 1.1::float4; '-1234.56'::money;
    'é😀\'::text; 'a'::char(3); 'x'::"char"; B'0101'; '0001-01-01'::date; '5874897-12-31'::date; '0044-03-15 BC'::date;
    '-infinity'::date; '2024-02-29 23:59:59.999999'::timestamp; '294276-12-31 23:59:59'::timestamp; 'infinity'::timestamptz;
    '0044-03-15 01:02:03 BC'::timestamp; '24:00'::time; '01:02:03.000004-05:30'::timetz; '-1 year 2 days -03:00:00.000001'::interval;
    '{"a": 1.10, "a": 9007199254740993}'::json; '[1.10]'::jsonb; '$.a[*]'::jsonpath; '<a>b</a>'::xml;
    'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid; '::1/64'::inet; '10/8'::cidr; '08:00:2b:01:02:03'::macaddr;
    point(1.5, 2); circle '<(0,0),1>'; numrange(1.10, NULL); int4multirange(int4range(1, 3)); 'a:1 b'::tsvector; '0/1'::pg_lsn;
    'pg_class'::regclass; '1 2'::int2vector; 'glad'::s.mood; (1, 'a "b"')::pair; ROW(NULL, ROW(1)); 7::positive;
    'Ann'::citext; 'a=>1'::hstore; 'a.b'::ltree; '[0:1]={1,2}'::int[]"#;

async fn assert_as_in_psql(server: &Postgresql, client: &Client, expression: &str) {
    let sql = format!("SELECT {expression}");
    let ours = match client.rows(&sql).await[0][0].take() {
        Value::String(text) => text,
        other => other.to_string(),
    };
    assert_eq!(ours.trim_end(), server.sql(&sql), "{expression}");
}

#[tokio::test]
async fn every_type_is_exact_whatever_the_account_has_set() {
    for server in servers(TYPES) {
        let client = Scratch::new().serve(&[&server.url("agent")]).await;
        for expression in AS_IN_PSQL.split(';') {
            assert_as_in_psql(&server, &client, expression).await;
        }
        for (expression, value) in [
            ("true", json!(true)),
            (r"'\x00ff'::bytea", json!({"base64": "AP8="})),
            (r"ARRAY['\x00ff'::bytea, NULL]", json!([{"base64": "AP8="}, null])),
            (r#"ARRAY['NULL', NULL, '', ' {"\,']"#, json!(["NULL", null, "", r#" {"\,"#])),
            ("ARRAY[ROW(1, 'a b'), NULL]", json!([r#"(1,"a b")"#, null])),
            ("ARRAY[(1, 'x')::pair]", json!(["(1,x)"])),
            ("ARRAY[1::positive, 2::positive]", json!([1, 2])),
            ("ARRAY['{1}'::positives, '{2,3}'::positives]", json!([[1], [2, 3]])),
            ("ARRAY['a,b'::s.mood]", json!(["a,b"])),
            ("ARRAY[box '(1,1),(0,0)', box '(2,2),(0,0)']", json!(["(1,1),(0,0)", "(2,2),(0,0)"])),
            (r#"ARRAY['{"a": [1]}'::jsonb]"#, json!([r#"{"a": [1]}"#])),
        ] {
            assert_eq!(client.rows(&format!("SELECT {expression}")).await, json!([[value]]), "{expression}");
        }
        assert_eq!(client.rows("VALUES (ARRAY[1]), (ARRAY[[2]])").await, json!([["{1}"], ["{{2}}"]]));

        // Long ago a zone's offset had seconds.
        server.sql("ALTER ROLE agent SET TimeZone = 'Asia/Kolkata'");
        let client = Scratch::new().serve(&[&server.url("agent")]).await;
        let times = client.rows("SELECT timestamptz '2024-01-01 00:00Z', timestamptz '1800-01-01 00:00Z'").await;
        assert_eq!(times, json!([["2024-01-01 00:00:00Z", "1800-01-01 05:53:28+05:53:28"]]));
    }
}

#[tokio::test]
async fn a_vector_is_exact() {
    let server = Postgresql::start_18("RESET ROLE; CREATE EXTENSION vector");
    let client = Scratch::new().serve(&[&server.url("agent")]).await;
    assert_as_in_psql(&server, &client, "'[0.1, 2e-9]'::vector").await;
    assert_eq!(bound(&client, "SELECT '[0,0]'::vector <-> ? = 5", json!(["[3,4]"])).await, json!([[true]]));
}

#[tokio::test]
async fn parameters_behave_as_literals_would() {
    let typed = |kind: &str, value: &str| json!({"type": kind, "value": value});
    for server in servers(TYPES) {
        let client = Scratch::new().serve(&[&server.url("agent")]).await;
        for (sql, params, row) in [
            ("round(x, ?), left(name, ?), born - ?", json!([2, 1, 1]), json!(["1.23", "A", "2000-01-30"])),
            ("born - ? < born", json!([1]), json!([true])),
            ("? + 1, ? * 2, NOT ?", json!([4_000_000_000_u64, 1.25, true]), json!([4_000_000_001_u64, 2.5, false])),
            ("mood = ?, name = ?", json!(["glad", "ANN"]), json!([true, true])),
            ("$1 + $1, $2 || $2", json!([2, "a"]), json!([4, "aa"])),
            ("concat(?, ?), born = ?", json!(["a", null, "2000-01-31"]), json!(["a", true])),
            ("? IS NULL, ? IS NULL", json!([null, 1]), json!([true, false])),
            ("to_json(?)", json!(["a"]), json!([r#""a""#])),
            ("length($1), $1", json!([typed("binary", "AP8=")]), json!([2, {"base64": "AP8="}])),
            ("?, ?", json!([typed("date", "1969-07-20"), typed("decimal", "1.10")]), json!(["1969-07-20", "1.10"])),
        ] {
            assert_eq!(bound(&client, &format!("SELECT {sql} FROM s.people"), params).await, json!([row]), "{sql}");
        }
        // The fault is not the parameter's, so no error may blame it.
        let mistyped = json!({"sql": "SELECT 1 FROM s.people WHERE born = ? AND 5", "params": ["2000-01-31"]});
        client.call("run_query", mistyped).await.fails_with("argument of AND must be type boolean");
        let failed = client.call("run_query", json!({"sql": "SELECT ?::text, 1 / ?", "params": ["private", 0]})).await;
        assert!(failed.text.contains("division by zero") && !failed.text.contains("private"), "{failed:?}");

        let hostile = rogue(&Scratch::new(), &[&format!("db={}", server.url("agent"))]).await;
        unguarded(&hostile, "read", "SELECT $1::int").await.fails_with("takes 1 parameter(s), but params has 0");
    }
}

#[tokio::test]
async fn a_schema_goes_before_the_usual_path() {
    let server = Postgresql::start(TYPES);
    let client = Scratch::new().serve(&[&server.url("agent")]).await;
    let count = |schema| json!({"sql": "SELECT count(*) FROM people WHERE name = 'ANN'", "schema": schema});
    assert_contains(&client.call("run_query", count("s")).await.ok(), "|1|");
    client.call("run_query", count("typo")).await.fails_with("there is no schema typo");
}

#[tokio::test]
async fn a_syntax_error_has_its_place() {
    for server in servers("SELECT") {
        let client = Scratch::new().serve(&[&server.url("agent")]).await;
        let sql = format!("SELECT 1,\n'{}' AS a, 2 3, 3", "é".repeat(100));
        client.query(&sql).await.fails_with(r#"syntax error at or near "3" at line 2, column 112"#);
        client.query("SELECT 1 +").await.fails_with("syntax error at end of input");
    }
}

const ORDERED: &str = "CREATE TYPE size AS ENUM ('small', 'medium', 'large');
    CREATE TABLE t(span interval, price money, address inet, size size);
    INSERT INTO t VALUES ('9 days', 9, '9.0.0.1', 'medium'), ('10 days', 1000, '10.0.0.1', 'large'),
        ('200 hours', -20, '10.0.0.9/8', 'small'), (NULL, NULL, NULL, NULL)";

#[tokio::test]
async fn a_saved_result_keeps_the_order_of_its_values() {
    let server = Postgresql::start(ORDERED);
    let client = Scratch::new().serve(&[&server.url("agent")]).await;
    let on_saved = async |sql: &str, select: &str| {
        let saved = client.call("run_query", json!({"sql": sql, "save_as": "x"})).await.ok();
        let table = saved.split("as table ").nth(1).unwrap().split(' ').next().unwrap();
        let arguments = json!({"connection": "saved", "sql": format!("{select} FROM {table}"), "format": "json"});
        (client.call("run_query", arguments).await.json()["rows"][0].take(), saved)
    };
    let select = "SELECT min(span), max(span), min(price), max(price),
        first(address ORDER BY address_order DESC NULLS LAST), first(size ORDER BY size_order)";
    let (row, reply) = on_saved("TABLE t", select).await;
    assert_eq!(row, json!(["8 days 28800 seconds", "10 days", "-20.00", "1000.00", "10.0.0.1", "small"]));
    assert_contains(&reply, "order by size_order");

    let (row, reply) = on_saved("VALUES (interval '1 mon'), ('45 days')", "SELECT max(column1)").await;
    assert_eq!(row, json!(["1 months 15 days"]));
    assert_contains(&reply, "counts 30 days as a month");
}

#[tokio::test]
async fn stats_order_values_as_the_server_does() {
    let server = Postgresql::start(ORDERED);
    let client = Scratch::new().serve(&[&server.url("agent")]).await;
    let stats = client.call("describe_table", json!({"table": "t", "stats": true})).await.ok();
    for range in ["|'200:00:00'|'10 days'|", "|'-$20.00'|'$1,000.00'|", "|'9.0.0.1'|'10.0.0.1'|", "|'small'|'large'|"] {
        assert_contains(&stats, range);
    }
}
