use serde_json::json;

use crate::support::servers::sail;
use crate::support::{Client, Postgresql, Scratch, assert_contains};

const SALES: &str = "CREATE TABLE sales(day DATE, amount DECIMAL(9,2), city TEXT, pin TEXT);
    INSERT INTO sales VALUES ('2024-01-01', 9.5, 'Oslo', 'secret'), ('2024-01-02', 10.5, 'Oslo', 'secret'), ('2024-01-03', 99, 'Bonn', 'secret')";

async fn every_example_runs(client: &Client, dialect: &str) {
    let day = |text| if dialect == "sqlite" { format!("'{text}'") } else { format!("CAST('{text}' AS DATE)") };
    let row = format!("(SELECT {} AS d, {} AS e, 'abc' AS s, 4 AS x) AS t", day("2024-01-31"), day("2024-03-01"));
    for entry in include_str!("../../guest/src/teach/spellings.txt").split("\n= ").skip(1) {
        let mut lines = entry.lines().skip(1).filter_map(|line| line.split_once(": "));
        if let Some((_, example)) = lines.find(|(dialects, _)| dialects.contains(dialect) || *dialects == "others") {
            let (value, limit) = example.strip_prefix("SELECT ...").map_or((example, ""), |limit| ("x", limit));
            let reply = client.query(&format!("SELECT {value} AS v FROM {row}{limit}")).await;
            assert!(!reply.is_error && !reply.text.contains("NULL"), "{dialect}: {example}: {}", reply.text);
        }
    }
}

#[tokio::test]
async fn all_of_it_works_on_every_engine_and_under_policy() {
    let (scratch, postgresql) = (Scratch::new(), Postgresql::start(SALES));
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
        ("datafusion", "data"),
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

        let typed = if dialect == "datafusion" { "files.'*'.types = { amount = 'double' }" } else { "" };
        let rules = "block = ['sales.pin']\nrows.sales = \"city = 'Oslo'\"\ndescriptions = { 'sales.amount' = 'Revenue in euros' }";
        let client = scratch
            .write("s.toml", format!("[connections.c]\nurl = '{url}'\n{rules}\n{typed}"))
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
