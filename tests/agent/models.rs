//! What a connection's `models` add to listings, searches, descriptions and scans.

use serde_json::json;

use crate::support::{Client, Scratch, assert_contains, installed};

async fn search(client: &Client, words: &str) -> String {
    client.call("list_tables", json!({"search": words})).await.ok()
}

/// A database and a manifest, both made by the real dbt.
fn dbt_shop() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("dbt_project.yml", "name: shop\nprofile: shop")
        .write("profiles.yml", "shop: {target: t, outputs: {t: {type: duckdb, path: shop.duckdb}}}")
        .write("models/shop.yml", include_str!("dbt_shop.yml"))
        .write("models/days.sql", "SELECT DATE '2024-01-01' AS day")
        .write("models/customers.sql", "SELECT 1 AS id, 'by the door' AS contact, 'gold' AS tier")
        .write(
            "models/orders.sql",
            "{{ config(alias='fct_orders', materialized='table') }} SELECT *, DATE '2024-01-01' AS day
            FROM (VALUES (1, 1, 12.5, 'paid'), (2, 2, 100, 'void')) AS t(id, buyer, gross, state)",
        );
    let mut dbt = std::process::Command::new(installed("dbt/bin/dbt"));
    let ran = dbt.arg("run").env("DO_NOT_TRACK", "1").current_dir(scratch.path("")).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));
    scratch
}

#[tokio::test]
async fn a_dbt_manifest_gives_meaning_joins_and_metrics() {
    let scratch = dbt_shop();
    let settings = "[connections.shop]\nurl = 'shop.duckdb'\nmodels = ['target/manifest.json']\n";
    let client = scratch.write("s.toml", settings).serve(&["--config", "s.toml"]).await;
    let listing = client.call("list_tables", json!({})).await.ok();
    for part in
        ["/* Values: 'gold', 'silver'. */", "buyer INTEGER -> customers(id)", "each buyer. Also called: patrons."]
    {
        assert_contains(&listing, part);
    }
    for words in ["patrons", "silver"] {
        assert!(search(&client, words).await.starts_with("view customers("), "{words}");
    }
    assert_contains(
        &search(&client, "takings").await,
        "metric revenue = sum(CASE WHEN state = 'paid' THEN gross END) -- What was paid.",
    );

    let described = client.call("describe_table", json!({"table": "fct_orders"})).await.ok();
    assert_contains(&described, "Metric: running (not plain SQL on one table)");
    for (name, value) in [("revenue", 12.5), ("buyer_count", 2.0), ("per_buyer", 6.25), ("tax", 2.5)] {
        let (_, rest) = described.split_once(&format!("Metric: {name} = ")).expect(&described);
        let sql = rest.lines().next().unwrap().split(" -- ").next().unwrap();
        assert_eq!(
            client.rows(&format!("SELECT CAST({sql} AS DOUBLE) FROM fct_orders")).await,
            json!([[value]]),
            "{sql}"
        );
    }

    assert_contains(&scratch.run(&["check", "--config", "s.toml"]).stdout, "models: 3 of 4 match a table");
    assert_contains(
        &scratch.run(&["scan", "--config", "s.toml"]).stdout,
        "\"main.customers.contact\", # personal data, by its model",
    );

    let rules = "block = ['fct_orders.gross']\nmask = { 'customers.tier' = 'redact' }";
    let guarded = scratch.write("p.toml", format!("{settings}{rules}")).serve(&["--config", "p.toml"]).await;
    let listing = guarded.call("list_tables", json!({})).await.ok();
    assert!(listing.contains("buyer_count") && !listing.contains("revenue") && !listing.contains("gold"), "{listing}");
    assert_contains(&search(&guarded, "silver").await, "No match");
}

#[tokio::test]
async fn an_ossie_file_does_too_and_any_other_is_refused() {
    let scratch = Scratch::new();
    scratch.database("shop.db", "CREATE TABLE customers(id, contact); CREATE TABLE orders(buyer, gross)");
    let settings = |file: &str| format!("[connections.shop]\nurl = 'shop.db'\nmodels = ['{file}']");
    // As an editor on Windows saves it.
    scratch.write("shop.yml", format!("\u{feff}{}", include_str!("ossie_shop.yml").replace('\n', "\r\n")));
    let client = scratch.write("s.toml", settings("shop.yml")).serve(&["--config", "s.toml"]).await;
    let found = search(&client, "turnover").await;
    assert_contains(
        &found,
        "orders(buyer -> customers(id), gross /* With tax. Also called: takings. */) -- Also called: bookings.",
    );
    assert_contains(&found, "metric revenue = SUM(orders.gross)");
    assert_contains(&scratch.run(&["scan", "--config", "s.toml"]).stdout, "\"customers.contact\", # personal data");

    scratch.write("other.json", "{}").write("broken.yml", "semantic_model: [{name: x}]");
    for (file, fault) in
        [("other.json", "neither dbt's"), ("broken.yml", "datasets"), ("gone.json", "gone.json: No such file")]
    {
        let refused = scratch.write("s.toml", settings(file)).run(&["check", "--config", "s.toml"]);
        assert_eq!(refused.code, Some(2), "{file}");
        assert_contains(&refused.stderr, fault);
    }
}
