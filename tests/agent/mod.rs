//! What saves an agent calls and tokens: search, statistics, errors that teach, and plots.

mod engines;
mod models;
mod notes;
mod search;

use serde_json::json;

use crate::support::{Scratch, assert_contains};

#[tokio::test]
async fn the_tools_for_one_file_cost_600_tokens_at_most() {
    let scratch = Scratch::new();
    scratch.database("shop.db", "CREATE TABLE t(a)");
    let client = scratch.serve(&["shop.db"]).await;
    let tools = serde_json::to_string(&client.list_all_tools().await.unwrap()).unwrap();
    scratch.write("tools", tools).write("instructions", client.peer_info().unwrap().instructions.as_ref().unwrap());
    let [tools, instructions]: [u32; 2] =
        serde_json::from_slice(&scratch.node("tokens.ts").args(["tools", "instructions"]).output().unwrap().stdout)
            .unwrap();
    assert!(tools <= 600 && instructions <= 100, "{tools} and {instructions}");
}

#[test]
fn call_saves_a_picture_under_a_free_name() {
    let scratch = Scratch::new();
    for name in ["plot.png", "plot-2.png"] {
        let run = scratch.run(&["call", "plot_query", r#"{"sql": "SELECT city, count(*) FROM customers GROUP BY 1"}"#]);
        assert_contains(&run.stdout, &format!("\nSaved as {name}"));
        assert!(std::fs::read(scratch.path(name)).unwrap().starts_with(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x03\x20"));
    }
}

#[test]
fn a_title_a_stack_and_a_logarithmic_scale_each_change_the_picture() {
    let scratch = Scratch::new();
    let sql = "SELECT city, count(*) AS n, max(id) AS last FROM customers GROUP BY 1";
    let plot = |mut arguments: serde_json::Value| {
        arguments["sql"] = arguments.get("sql").cloned().unwrap_or(sql.into());
        scratch.run(&["call", "plot_query", &arguments.to_string()])
    };
    let mut pictures = std::collections::HashSet::new();
    for wishes in [json!({}), json!({"title": "Buyers"}), json!({"kind": "stacked"}), json!({"log": true})] {
        let run = plot(wishes.clone());
        let name = run.stdout.rsplit_once("Saved as ").expect(&run.stderr).1.trim();
        assert!(pictures.insert(std::fs::read(scratch.path(name)).unwrap()), "{wishes}");
    }
    for (wishes, reason) in [
        (json!({"kind": "stacked", "log": true}), "would mislead"),
        (json!({"sql": "SELECT 'a', 0", "log": true}), "no place for zero or less"),
        (json!({"title": "x".repeat(201)}), "at most 200 characters"),
    ] {
        let run = plot(wishes);
        assert_contains(&(run.stdout + &run.stderr), reason);
    }
}

#[tokio::test]
async fn a_large_table_is_sampled_evenly_and_says_so() {
    let scratch = Scratch::new();
    let columns: String = (0..98).map(|column| format!(", 0 AS c{column}")).collect();
    let rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 150000)";
    scratch.database("t.db", &format!("CREATE TABLE t AS {rows} SELECT i, i % 2 AS odd{columns} FROM n; CREATE VIEW endless AS {} SELECT i FROM n", rows.replace(" LIMIT 150000", "")));
    let stats = scratch.serve(&["t.db"]).await.call("describe_table", json!({"table": "t", "stats": true})).await.ok();
    assert_contains(&stats, "1 in 2 at random");
    let cells: Vec<_> = stats.lines().find(|line| line.starts_with("|i|")).unwrap().split('|').collect();
    let [distinct, most] = [6, 8].map(|at| cells[at].trim_start_matches('~').parse::<u32>().unwrap());
    assert!((65_000..85_000).contains(&distinct) && cells[6].starts_with('~') && most > 149_000, "{cells:?}");

    let hasty = scratch.serve(&["t.db", "--timeout", "1"]).await;
    assert_contains(
        &hasty.call("describe_table", json!({"table": "endless", "stats": true})).await.ok(),
        "are of the first",
    );
}
