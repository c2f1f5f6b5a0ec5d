//! Protected tables of files: malformed data, folders, subqueries, and the comparisons that reach their readers.

use serde_json::json;

use crate::support::{Client, Scratch, assert_contains};

async fn serve(scratch: &Scratch, rules: &str) -> Client {
    scratch.write("s.toml", format!("[connections.d]\nurl = 'd'\n{rules}")).serve(&["--config", "s.toml"]).await
}

/// All that can be asked about a table without SQL, and its rows.
async fn replies(client: &Client, table: &str) -> [String; 3] {
    [
        client.call("list_tables", json!({})).await.text,
        client.call("describe_table", json!({"table": table})).await.text,
        client.query(&format!("FROM {table}")).await.text,
    ]
}

#[tokio::test]
async fn a_malformed_row_that_is_not_permitted_has_no_effect() {
    let scratch = Scratch::new();
    let write = |before: &[u8], after: &[u8]| {
        scratch.write("d/t.csv", [b"id,store,n,v\n", before, b"1,1,5,\"a,b\"\n2,1,6,c\n", after].concat());
    };
    write(b"", b"");
    let client = serve(&scratch, "rows = { t = 'store = 1' }\nfiles.'t.csv'.types = { n = 'integer' }").await;
    assert_eq!(client.rows("FROM t").await, json!([[1, 1, 5, "a,b"], [2, 1, 6, "c"]]));
    let expected = replies(&client, "t").await;
    let wide = b"a,b,c,d,e,f,g,h,i\n".repeat(9);
    let other_delimiter = b"3;2;7;a;b\n".repeat(9);
    let hidden: [&[u8]; 6] = [b"3,2,7,a,b\n", b"3,2\n", b"3,2,7,\xff\n", b"3,2,seven,a\n", &wide, &other_delimiter];
    for row in hidden {
        for (before, after) in [(row, &b""[..]), (b"", row)] {
            write(before, after);
            assert_eq!(replies(&client, "t").await, expected, "{}", String::from_utf8_lossy(row));
        }
    }
    let permitted: [&[u8]; 4] = [b"3,1,7,\xff\n", b"3,1,seven,a\n", b"3,1,7,a,b\n", b"3,1\n"];
    let ambiguous: [&[u8]; 6] = [
        b"3,1\xff,7,a\n",
        b"3,5,1,7,a\n",
        b"1,7,a\n",
        b"3,2,7,\"a\n",
        b"3,2,7,\"a\n4,1,8,5\"\n",
        b"3,2,7,\"secret\n4,1,8,secret\nend\" x\n",
    ];
    for row in permitted.into_iter().chain(ambiguous) {
        write(b"", row);
        client.query("FROM t").await.fails_with("cannot be read, and policy withholds the cause");
    }
}

#[tokio::test]
async fn a_malformed_value_in_a_protected_column_has_no_effect() {
    let scratch = Scratch::new();
    let write = |row: &[u8]| _ = scratch.write("d/t.csv", [b"id,secret,v\n", row, b"\n2,b,\"y\"\n"].concat());
    write(b"1,a,x");
    let client = serve(&scratch, "block = ['t.secret']").await;
    assert_eq!(client.rows("FROM t").await, json!([[1, "x"], [2, "y"]]));
    let expected = replies(&client, "t").await;
    for row in [&b"1,\xff,x"[..], b"1,\"a\nb\",x", b"1,a;b;c;d;e,x"] {
        write(row);
        assert_eq!(replies(&client, "t").await, expected, "{}", String::from_utf8_lossy(row));
    }
    // In an uneven row any field could be the protected one.
    for row in [&b"1,a,\xff"[..], b"1,a,\"x", b"a,x", b"1,a,b,x", b"1,\"a,x\nsecret,b,secret\nc\" d,e,x"] {
        write(row);
        client.query("FROM t").await.fails_with("policy withholds the cause");
    }
}

#[tokio::test]
async fn no_name_tells_which_files_a_protected_folder_holds() {
    let mut twins = Vec::new();
    for hidden in [&[][..], &["zqx2.csv", "zsub/free.csv", "z.avro"]] {
        let scratch = Scratch::new();
        scratch.write("d/hr/mf/1.csv", "id,store\n1,1\n").write("d/hr/free.csv", "id\n7\n");
        hidden.iter().for_each(|name| _ = scratch.write(&format!("d/hr/mf/{name}"), "id,store\n2,2\n"));
        std::os::unix::fs::symlink("hr/mf", scratch.path("d/link")).unwrap();
        let client = serve(&scratch, "rows = { 'hr/mf' = 'store = 1' }").await;
        assert_eq!(client.rows("FROM mf, free, 'hr/f*.csv' AS again").await, json!([[1, 1, 7, 7]]));
        let mut texts = replies(&client, "mf").await.to_vec();
        assert_contains(&texts[0], "mf(id BIGINT, store BIGINT)");
        for name in "hr/mf/z*.csv hr/mf/zqx2.csv HR/MF/zqx2 hr/mf/zsub hr/mf/z.avro **/z*.csv hr/*/z*.csv h?/mf/z* \
            link/zqx2.csv link/z*.csv link/zsub/*.csv hr d"
            .split_whitespace()
        {
            client.query(&format!("FROM '{name}'")).await.fails_with("query them as hr/mf");
        }
        for table in ["zqx2", "zsub", "'zqx2.csv'", "zqx3", "'hr//mf/zqx2.csv'", "read_csv(['free', 'zqx2'])"] {
            texts.extend(replies(&client, table).await);
        }
        twins.push(texts);
    }
    assert_eq!(twins[0], twins[1]);
}

#[tokio::test]
async fn a_filter_s_subquery_sees_the_real_columns_of_another_table_s_permitted_rows() {
    let scratch = Scratch::new();
    scratch
        .write("d/grants.csv", "who,store\nann,1\nbob,2\n")
        .write("d/cust.csv", "id,store\n10,1\n20,2\n30,1\n")
        .write("d/ord.csv", "id,cust_id\n4,30\n3,20\n2,none\n1,10\n")
        .duckdb(":memory:", "COPY (SELECT 9 - i AS n, i % 5 AS ord_id FROM range(9) t(i)) TO 'd/lines.parquet'");
    for of_orders in ["cust_id IN (SELECT id FROM cust)", "EXISTS (SELECT 1 FROM cust c WHERE c.id = ord.cust_id)"] {
        let rules = format!(
            "block = ['grants.*', 'cust.id']
            rows.cust = \"store IN (SELECT store FROM grants WHERE who = 'ann')\"
            rows.ord = '{of_orders}'
            rows.lines = 'ord_id IN (SELECT id FROM ord)'"
        );
        scratch.write("d/grants.csv", "who,store\nann,1\nbob,2\n");
        let client = serve(&scratch, &rules).await;
        assert_eq!(client.rows("FROM ord").await, json!([[4, 30], [1, 10]]));
        assert_eq!(client.rows("SELECT n FROM lines").await, json!([[8], [5], [3]]));
        assert_eq!(client.rows("FROM cust").await, json!([[1], [1]]));
        client.query("FROM grants").await.fails_with("grants is blocked by policy");
        scratch.write("d/grants.csv", "who,store\nann,2\n");
        assert_eq!(client.rows("FROM ord").await, json!([[3, 20]]));
    }
    let circle = "rows = { cust = 'id IN (SELECT cust_id FROM ord)', ord = 'cust_id IN (SELECT id FROM cust)' }";
    let refused = scratch.write("s.toml", format!("[connections.d]\nurl = 'd'\n{circle}")).run(&["--config", "s.toml"]);
    assert_contains(&refused.stderr, "is defined in terms of itself");
}

#[tokio::test]
async fn a_filter_s_subquery_may_find_no_permitted_rows() {
    let scratch = Scratch::new();
    scratch.write("d/orders.csv", "id,tenant\n1,a\n2,b\n").write("d/lines.csv", "n,order_id\n7,1\n8,2\n");
    let rules = "rows = { orders = 'tenant = $claims.tenant', lines = 'order_id IN (SELECT id FROM orders)' }";
    scratch.write("s.toml", format!("[connections.d]\nurl = 'd'\n{rules}"));
    for (claim, lines) in [("tenant=b", json!([[8]])), ("tenant=new", json!([]))] {
        let client = scratch.serve(&["--config", "s.toml", "--claim", claim]).await;
        assert_eq!(client.rows("SELECT n FROM lines").await, lines);
    }
}

#[tokio::test]
async fn comparisons_give_the_same_rows_with_a_policy_and_never_see_behind_a_mask() {
    let scratch = Scratch::new();
    scratch.write("d/.keep", "").duckdb(
        ":memory:",
        "COPY (SELECT i AS id, 'it''s ' || i % 7 AS name, nullif(i, 3) / 3 AS third, DATE '2024-01-01' + i::INT AS day,
            TIMESTAMPTZ '2024-01-01 00:00:00.5Z' + to_hours(i) AS moment, (i / 4)::DECIMAL(9, 2) AS price,
            ('00000000-0000-0000-0000-' || lpad(i::TEXT, 12, '0'))::UUID AS code, 'pin' || i AS pin FROM range(5000) t(i))
        TO 'd/t.parquet' (ROW_GROUP_SIZE 2048)",
    );
    let plain = scratch.serve(&["d"]).await;
    let guarded = serve(&scratch, "mask = { 't.pin' = 'redact' }").await;
    for condition in [
        "id = 4100",
        "7 > id AND id <> 2",
        "id IN (1, 4999, NULL)",
        "id BETWEEN 2040 AND 2050 OR id = 3",
        "id < 2.5",
        "name = 'it''s 3' AND id >= 4900",
        "name COLLATE NOCASE = 'IT''S 3'",
        "third <= 1 / 3",
        "day > DATE '2037-09-01'",
        "moment <= TIMESTAMPTZ '2024-01-01 03:00:00.5+01'",
        "price = 1.25",
        "code = '00000000-0000-0000-0000-000000000012'",
    ] {
        let sql = format!("SELECT count(*), sum(id) FROM t WHERE {condition} HAVING count(*) > 0");
        assert_ne!(plain.rows(&sql).await, json!([]), "{sql}");
        assert_eq!(guarded.rows(&sql).await, plain.rows(&sql).await, "{sql}");
    }
    for materialized in ["", "MATERIALIZED", "NOT MATERIALIZED"] {
        let sql =
            format!("WITH x AS {materialized} (FROM t) SELECT a.id, b.id FROM x a, x b WHERE a.id = 1 AND b.id = 2");
        assert_eq!(guarded.rows(&sql).await, json!([[1, 2]]), "{sql}");
    }
    let counts = "SELECT (SELECT count(*) FROM t WHERE pin = 'pin5'), (SELECT count(*) FROM t WHERE pin = '***')";
    assert_eq!(guarded.rows(counts).await, json!([[0, 5000]]));
}

#[tokio::test]
async fn a_text_column_gives_the_same_answers_once_it_is_a_dictionary() {
    let scratch = Scratch::new();
    // The last rows are all different, so their block stays plain.
    let city =
        |row: usize| if row < 90_000 { ["Oslo", "", "Rio de Janeiro"][row % 3].into() } else { format!("c{row}") };
    scratch.write(
        "t.csv",
        format!("id,city\n{}", (0..91_000).map(|row| format!("{row},{}\n", city(row))).collect::<String>()),
    );
    let client = scratch.serve(&["t.csv"]).await;
    for _ in 0..4 {
        let sql = "SELECT city, count(*) FROM t WHERE id > 0 GROUP BY city ORDER BY 2 DESC, 1 LIMIT 4";
        let expected = json!([["Rio de Janeiro", 30_000], [null, 30_000], ["Oslo", 29_999], ["c90000", 1]]);
        assert_eq!(client.rows(sql).await, expected);
    }
}

#[tokio::test]
async fn a_filter_means_what_the_same_condition_means_with_no_policy() {
    let typed = "day,amt,ok,name\n2024-01-02,10,true,Ann\n2024-12-01,70,false,secret\n";
    let cases = [
        ("a <= b", "a,b,name\n9,10,Ann\n1,2,Bo\n100,20,secret\n"),
        ("day < '2024-06-01'", "day,name\n1/2/2024,Ann\n1/13/2024,Bo\n12/25/2024,secret\n"),
        ("amt < 100", "amt;name\n10,5;Ann\n20;Bo\n1.500;secret\n2.500,50;secret\n"),
        ("amt IS NOT NULL", "amt,name\n1,Ann\nNA,secret\n"),
        ("day < DATE '2024-06-01'", typed),
        ("amt * 2 < 100", typed),
        ("ok", typed),
    ];
    let scratch = Scratch::new();
    let mut rules = String::from("block = ['t0.b']\n");
    for (number, (filter, text)) in cases.iter().enumerate() {
        scratch.write(&format!("d/t{number}.csv"), *text);
        rules += &format!("rows.t{number} = \"{filter}\"\n");
    }
    let plain = scratch.serve(&["d"]).await;
    let guarded = serve(&scratch, &rules).await;
    for (number, (filter, _)) in cases.iter().enumerate() {
        let rows = guarded.rows(&format!("SELECT name FROM t{number}")).await;
        assert_eq!(rows, plain.rows(&format!("SELECT name FROM t{number} WHERE {filter}")).await, "{filter}");
        assert!(rows[0] == json!(["Ann"]) && !rows.to_string().contains("secret"), "{filter}");
    }
}

#[tokio::test]
async fn a_list_of_denials_with_a_doubtful_row_lets_nothing_through() {
    let guess = "which a row filter reads, cannot be read without a guess";
    for (own_rule, fault) in [("block = ['denied.why']", guess), ("rows.denied = 'id > 0'", "the row filter of orders")]
    {
        let scratch = Scratch::new();
        scratch.write("d/orders.csv", "id\n1\n2\n").write("d/denied.csv", "id,why\n2,fraud\n");
        let client = serve(&scratch, &format!("{own_rule}\nrows.orders = 'id NOT IN (SELECT id FROM denied)'")).await;
        assert_eq!(client.rows("FROM orders").await, json!([[1]]));
        for rows in ["2,fraud, repeated\n", "7,a\n8,b\n2,fraud, repeated\n", "7,a\n2\n"] {
            scratch.write("d/denied.csv", format!("id,why\n{rows}"));
            client.query("FROM orders").await.fails_with(fault);
        }
    }
}

#[tokio::test]
async fn protected_text_decides_neither_what_is_listed_nor_which_rows_are_empty() {
    let mut twins = Vec::new();
    for (hidden, ssn) in [("", "b"), ("9,US,x\n9,US,x,x\n9,US,x,x,x\n9,US,x,x,x,x\n", "")] {
        let scratch = Scratch::new();
        for name in ["filtered", "vault"] {
            scratch.write(&format!("d/{name}.txt"), format!("id,region\n1,EU\n{hidden}"));
        }
        scratch.write("d/gaps.csv", format!("id,ssn\n1,a\n,{ssn}\n2,c\n")).write("d/readme.txt", "Some words.\n");
        scratch.write("d/masked.csv", format!("id,pin\n1,a\n,{ssn}\n"));
        let client = serve(
            &scratch,
            "block = ['vault.*', '*.ssn']\nmask.'masked.pin' = 'redact'\nrows.filtered = \"region = 'EU'\"",
        )
        .await;
        assert_eq!(client.rows("FROM filtered").await, json!([[1, "EU"]]));
        assert_eq!(client.rows("FROM gaps").await, json!([[1], [2]]));
        assert_eq!(client.rows("SELECT id FROM masked").await, json!([[1], [null]]));
        twins.push([replies(&client, "filtered").await, replies(&client, "gaps").await]);
    }
    assert_eq!(twins[0], twins[1]);
    assert!(!twins[0][0][0].contains("readme"));
}

#[tokio::test]
async fn no_query_tells_which_hidden_row_a_filter_fails_on() {
    let scratch = Scratch::new();
    let rows = "FROM range(300000) t(id) SELECT id, id * 2 AS pay, if(id = 299999, 'tbd', '1') AS dept";
    scratch.write("d/depts.csv", "id\n1\n").duckdb("x.duckdb", &format!("COPY ({rows}) TO 'd/t.parquet'"));
    for filter in ["dept::int IN (SELECT id FROM depts)", "dept::int = 1 AND random() < 2"] {
        let client = serve(&scratch, &format!("rows.t = '{filter}'")).await;
        for rest in ["WHERE id = 299999", "WHERE id = 1", "WHERE pay < 0", "LIMIT 1"] {
            client.query(&format!("SELECT id FROM t {rest}")).await.fails_with("policy withholds the cause");
        }
    }
}

#[tokio::test]
async fn a_permitted_row_that_is_too_long_is_an_error_even_if_all_are() {
    let scratch = Scratch::new();
    let client = serve(scratch.write("d/t.csv", "id,g,x\n1,E,a,b,c\n3,E,a,b,c\n"), "rows.t = \"g = 'E'\"").await;
    client.query("FROM t").await.fails_with("policy withholds the cause");
}

#[tokio::test]
async fn protected_values_decide_neither_the_order_of_columns_nor_what_is_a_header() {
    let json = ["{\"id\":1,\"ssn\":\"x\"}\n{\"id\":2,\"n\":5}", "{\"id\":1}\n{\"id\":2,\"n\":5,\"ssn\":\"x\"}"];
    let csv = ["id,n,ssn\n1,,x\nid,n,ssn\n2,5,x\n", "id,n,ssn\n1,,x\nid,n,7\n2,5,x\n"];
    for (path, twins) in [("d/t.jsonl", json), ("d/t.csv", csv)] {
        for text in twins {
            let scratch = Scratch::new();
            let client = serve(scratch.write(path, text), "mask = { 't.ssn' = 'redact' }").await;
            assert_eq!(client.rows("FROM t").await, json!([[1, null, "***"], [2, 5, "***"]]), "{text}");
        }
    }
}

#[tokio::test]
async fn a_struct_can_be_hashed() {
    let scratch = Scratch::new();
    let rows = "FROM (VALUES ({a: 1}), ({a: 1}), ({a: 2}), (NULL)) t(s)";
    scratch
        .write("d/.keep", "")
        .write("key", "sixteen bytes or more")
        .duckdb("x.duckdb", &format!("COPY ({rows}) TO 'd/t.parquet'"));
    let client = serve(&scratch, "mask = { 't.s' = 'hash' }\nhash_key_file = 'key'").await;
    assert_eq!(client.rows("SELECT count(s), count(DISTINCT s), max(length(s)) FROM t").await, json!([[3, 2, 32]]));
}
