use serde_json::json;

use crate::support::mysql::{Flavour, Mysql};
use crate::support::servers::sail;
use crate::support::{Client, Postgresql, Scratch, assert_contains};

const SALES: &str = "CREATE TABLE sales(day DATE, amount DECIMAL(9,2), city TEXT, pin TEXT);
    INSERT INTO sales VALUES ('2024-01-01', 9.5, 'Oslo', 'secret'), ('2024-01-02', 10.5, 'Oslo', 'secret'), ('2024-01-03', 99, 'Bonn', 'secret')";

/// How the value of an entry's example starts, in one of the rows below, by the entry's first name.
const VALUES: &str = "now 2; curdate 2; year 2024; month 1|; day 31; hour 0; quarter 1|; date_trunc/year 2024-01-01; \
    date_trunc/week 2024-01-29; date_trunc/day 2024-01-31; date_trunc/month 2024-01-01; date_format 2024-01|; datediff 30|; \
    datediff/month 2|; datediff/year 0|; datediff/second 2592000; dateadd/year 2025-01-31; date_sub/month 2023-12-31; mode éabcd; \
    date_add 2024-02-07; date_sub 2024-01-24; add_months 2024-02-29; to_date 2024-01-31; from_unixtime 1970-01-01; len 5; nvl 12; if 1; \
    charindex 2; left éab|; right bcd|; ilike 1; regexp ; group_concat éabcd, éabcd; median 5; stddev 4.3204; stddev_pop 3.7416; \
    count_if 4; sumif 24; approx_count_distinct 4; greatest 12; least 0; round 12.00; rand 0.; convert 12; top 12";

async fn every_example_runs(client: &Client, dialect: &str) {
    let day = |text| if dialect == "sqlite" { format!("'{text}'") } else { format!("CAST('{text}' AS DATE)") };
    let row = |x| format!("SELECT {} AS d, {} AS e, 'éabcd' AS s, {x} AS x", day("2024-01-31"), day("2024-03-01"));
    let rows = [2, 4, 6, 12].map(row).join(" UNION ALL ");
    for entry in include_str!("../../guest/src/teach/spellings.txt").split("\n= ").skip(1) {
        let mut lines = entry.lines().skip(1).filter_map(|line| line.split_once(": "));
        if let Some((_, example)) = lines.find(|(dialects, _)| dialects.contains(dialect) || *dialects == "others") {
            let (value, limit) = example.strip_prefix("SELECT ...").map_or((example, ""), |limit| ("x", limit));
            let reply = client.query(&format!("SELECT {value} AS v FROM ({rows}) AS t{limit}")).await;
            let name = format!("{} ", entry.split_whitespace().next().unwrap());
            let start = VALUES.split("; ").find_map(|value| value.strip_prefix(&name)).expect(&name);
            let is_right = reply.text.contains(&format!("\n|{start}")) && !reply.text.contains("NULL");
            assert!(is_right, "{dialect}: {example}: {}", reply.text);
        }
    }
}

#[tokio::test]
async fn all_of_it_works_on_every_engine_and_under_policy() {
    let scratch = Scratch::new();
    let postgresql = Postgresql::start(SALES);
    scratch.database("t.db", SALES);
    scratch.duckdb("t.duckdb", SALES).write(
        "data/sales.csv",
        "day,amount,city,pin\n2024-01-01,9.5,Oslo,secret\n2024-01-02,10.5,Oslo,secret\n2024-01-03,99,Bonn,secret",
    );
    for sql in SALES.replacen(");", ") ENGINE = Log;", 1).split(';') {
        assert_eq!(
            scratch
                .run(&["call", "execute_statement", &json!({"sql": sql}).to_string(), "chdb://kept", "--allow-writes"])
                .code,
            Some(0)
        );
    }
    let urls = [
        ("sqlite", "t.db"),
        ("duckdb", "data"),
        ("duckdb", "t.duckdb"),
        ("postgresql", &postgresql.url("agent")),
        ("clickhouse", "chdb://kept"),
    ];
    for (dialect, url) in urls {
        let open = scratch.serve(&[url]).await;
        every_example_runs(&open, dialect).await;
        open.query("SELECT getdate()").await.fails_with("For getdate, this dialect writes");
        open.query("SELECT * FROM sale").await.fails_with("sales");
        open.query("SELECT amont FROM sales").await.fails_with("amount");
        let position = open
            .query("SELECT city,\n  amount FROM sales WHERE amount > ) 1")
            .await
            .text
            .to_lowercase()
            .replace(": ", " ");
        assert!(position.contains("line 2, col"), "{dialect}: {position}");
        if dialect != "clickhouse" {
            let ambiguous = open.query("SELECT city FROM sales a, sales AS b").await.text;
            assert!(ambiguous.contains("a.city") && ambiguous.contains("b.city"), "{dialect}: {ambiguous}");
        }
        open.cancel().await;

        let rules = "block = ['sales.pin']\nrows.sales = \"city = 'Oslo'\"\ndescriptions = { 'sales.amount' = 'Revenue in euros' }";
        let client = scratch
            .write("s.toml", format!("[connections.c]\nurl = '{url}'\n{rules}"))
            .serve(&["--config", "s.toml"])
            .await;
        let stats =
            client.call("describe_table", json!({"table": "sales", "stats": true})).await.ok().replace(".50", ".5");
        for part in ["sales, 2 rows", "|0|2|9.5|10.5||", "|0|1|'Oslo'|'Oslo'|'Oslo' ×2|", "|2024-01-02|10.5|Oslo|"] {
            assert_contains(&stats, part);
        }
        assert!(!stats.contains("secret") && !stats.contains("Bonn"), "{stats}");
        assert_contains(
            &client.call("list_tables", json!({"search": "revenues"})).await.ok(),
            "/* Revenue in euros */",
        );
        assert_contains(
            &client.call("plot_query", json!({"sql": "SELECT day, amount FROM sales"})).await.ok(),
            "line plot of \"amount\" by \"day\": 2 points; lowest 9.5 at 2024-01-01, highest 10.5 at 2024-01-02.\n\
             Note: in sales, policy withholds pin; filters the rows.",
        );
    }
}

#[tokio::test]
async fn sparks_examples_run_on_sail() {
    let scratch = Scratch::new();
    let (_server, url) = sail(&scratch);
    every_example_runs(&scratch.serve(&[&url, "--timeout", "120"]).await, "spark").await;
}

#[tokio::test]
async fn mysqls_examples_run_on_both_servers() {
    for flavour in [Flavour::Mysql, Flavour::Mariadb] {
        let server = Mysql::start(flavour, "SELECT 1");
        every_example_runs(&Scratch::new().serve(&[&server.url("agent")]).await, "mysql").await;
    }
}
