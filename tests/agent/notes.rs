//! Notes on values and traps, and what a description says of enums, checks and views.

use serde_json::json;

use crate::support::mysql::{Flavour, Mysql};
use crate::support::{Client, Postgresql, Scratch, assert_contains};

const SHOP: &str =
    "CREATE TABLE orders(id INT PRIMARY KEY, city VARCHAR(40), total INT CHECK (total > 0), rate DECIMAL(4, 1));
    INSERT INTO orders VALUES (1, 'São Paulo', 10, 1.5), (2, 'Oslo', NULL, 2), (3, 'Hidden Vale', 5, 2);
    CREATE TABLE items(id INT PRIMARY KEY, order_id INT, units INT, FOREIGN KEY (order_id) REFERENCES orders(id));
    INSERT INTO items VALUES (1, 1, 2), (2, 1, 3);
    CREATE VIEW large AS SELECT id FROM orders WHERE total > 7;";

/// The notes of a reply, but for those of the policy.
async fn notes(client: &Client, sql: &str) -> String {
    let reply = client.query(sql).await.ok();
    reply.lines().filter(|line| line.starts_with("Note: ") && !line.contains("policy")).collect()
}

/// What holds on every engine.
async fn it_has_the_notes(client: &Client) {
    for (sql, note) in [
        (
            "SELECT id FROM orders WHERE city = 'sao-paulo'",
            "orders.city is never 'sao-paulo'. The nearest values are 'São Paulo'.",
        ),
        ("SELECT count(*) FROM orders o WHERE o.city IN ('Olso')", "The nearest values are 'Oslo'."),
        ("SELECT id FROM orders WHERE city = 'Rome'", "Its values are 'Oslo', 'São Paulo'."),
        (
            "SELECT sum(o.total) FROM orders o JOIN items i ON i.order_id = o.id",
            "takes a row of orders once for each row of items",
        ),
        ("SELECT count(o.id) FROM orders o, items WHERE order_id = o.id", "takes a row of orders"),
    ] {
        assert_contains(&notes(client, sql).await, note);
    }
    for sql in [
        "SELECT id FROM orders WHERE city = 'Oslo' AND id = 9",
        "SELECT sum(i.units * o.rate), count(*), count(DISTINCT o.id) FROM orders o JOIN items i ON i.order_id = o.id",
        "SELECT o.city, count(o.id) FROM orders o JOIN items i ON i.order_id = o.id GROUP BY o.city",
        "SELECT total / rate, total / 10 * 10, 1.0 * total / id, 8 / 2 FROM orders",
        "SELECT total FROM orders WHERE total IS NOT NULL ORDER BY total DESC LIMIT 1",
    ] {
        assert_eq!(notes(client, sql).await, "", "{sql}");
    }
    let hidden = client
        .call("run_query", json!({"sql": "SELECT id FROM orders WHERE city = ?", "params": ["hiden vale"]}))
        .await
        .ok();
    assert!(hidden.contains("Its values are") && !hidden.contains("Hidden"), "{hidden}");

    let describe =
        async |table: &str| client.call("describe_table", json!({"table": table})).await.ok().replace('`', "");
    assert_contains(&describe("orders").await, "total > 0");
    assert_contains(&describe("large").await, "total > 7");
}

async fn serve(scratch: &Scratch, url: &str) -> Client {
    scratch.write("s.toml", format!("[connections.c]\nurl = '{url}'\nrows.orders = 'id < 3'"));
    // Notes get a small part of this, and the machine may be busy.
    scratch.serve(&["--config", "s.toml", "--timeout", "600", "--allow-writes"]).await
}

async fn it_divides_whole_numbers(client: &Client) {
    assert_contains(&notes(client, "SELECT total / id FROM orders").await, "total / id divides whole numbers");
    let shares = "WITH n AS (SELECT count(*) AS k FROM items) SELECT 100 * k / (SELECT count(*) FROM orders) FROM n";
    assert_contains(&notes(client, shares).await, "divides whole numbers");
}

async fn it_knows_the_labels(client: &Client, mistake: &str) {
    assert_contains(
        &client.call("describe_table", json!({"table": "tickets"})).await.ok().replace(", ", ","),
        "('open','escalated')",
    );
    assert!(client.call("list_tables", json!({"search": "escalated"})).await.ok().starts_with("tickets("));
    let refused = client.call("execute_statement", json!({"sql": mistake})).await;
    assert_contains(&refused.text.replace(", ", ","), "stage takes: 'open','escalated'.");
}

const WRONG_LABEL: &str = "INSERT INTO tickets VALUES ('closed')";

#[tokio::test]
async fn on_sqlite() {
    let scratch = Scratch::new();
    scratch.database("t.db", SHOP);
    let client = serve(&scratch, "t.db").await;
    it_has_the_notes(&client).await;
    it_divides_whole_numbers(&client).await;
    assert_contains(&notes(&client, "SELECT CAST('2024-03-01' AS DATE)").await, "Write date(x).");
    assert_contains(&notes(&client, "SELECT id, total FROM orders ORDER BY 2 LIMIT 1").await, "where total is NULL");
}

#[tokio::test]
async fn on_postgresql() {
    let tickets = "CREATE TYPE phase AS ENUM ('open', 'escalated'); CREATE TABLE tickets(stage phase)";
    let scratch = Scratch::new();
    let server = Postgresql::start(&format!("{SHOP}{tickets}"));
    let client = serve(&scratch, &server.url("agent")).await;
    it_has_the_notes(&client).await;
    it_divides_whole_numbers(&client).await;
    it_knows_the_labels(&client, WRONG_LABEL).await;
    assert_eq!(notes(&client, "SELECT sum(k) / 3 FROM (SELECT count(*) AS k FROM items) AS n").await, "");
    assert_contains(&notes(&client, "SELECT * FROM orders ORDER BY total DESC LIMIT 1").await, "where total is NULL");
    client.query("SELECT left(id, 1) FROM items").await.fails_with("left exists, but not for arguments of these types");
    client
        .query("SELECT date_diff('month', now(), now())")
        .await
        .fails_with("For date_diff by month, this dialect writes: 12 *");
    let unknown = client.query("SELECT date_diff('week', now(), now())").await;
    assert!(unknown.is_error && !unknown.text.contains("this dialect writes"), "{}", unknown.text);
}

#[tokio::test]
async fn on_mysql() {
    let script = format!("{SHOP}CREATE TABLE tickets(stage ENUM('open', 'escalated'))");
    let scratch = Scratch::new();
    let server = Mysql::start(Flavour::Mysql, &script);
    let client = serve(&scratch, &server.url("agent")).await;
    it_has_the_notes(&client).await;
    it_knows_the_labels(&client, WRONG_LABEL).await;
    assert_eq!(notes(&client, "SELECT total / id FROM orders").await, "");
    // The server takes this for a spelling of Oslo.
    assert_eq!(notes(&client, "SELECT id FROM orders WHERE city = 'oslo' AND id = 9").await, "");
}

#[tokio::test]
async fn on_duckdb() {
    let scratch = Scratch::new();
    scratch.duckdb("t.duckdb", &format!("{SHOP}CREATE TABLE tickets(stage ENUM('open', 'escalated'))"));
    let client = serve(&scratch, "t.duckdb").await;
    it_has_the_notes(&client).await;
    it_knows_the_labels(&client, WRONG_LABEL).await;
    client.query("SELECT lenght('a')").await.fails_with("Did you mean");
    let far = client.query("SELECT frobnicate(1)").await;
    assert!(far.is_error && !far.text.contains("Did you mean"), "{}", far.text);
}

#[tokio::test]
async fn an_index_finds_a_value_beyond_the_sample_and_a_slow_search_is_given_up() {
    let scratch = Scratch::new();
    let numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n";
    scratch.database(
        "t.db",
        &format!(
            "CREATE TABLE towns(name TEXT); INSERT INTO towns {numbers} LIMIT 30000) SELECT 'A' || i FROM n;
            INSERT INTO towns VALUES ('Zürich'); CREATE INDEX by_name ON towns(name);
            CREATE VIEW slow AS SELECT name FROM towns WHERE name > 'Z' AND ({numbers}) SELECT count(*) FROM n WHERE i > length(name))"
        ),
    );
    let patient = scratch.serve(&["t.db", "--timeout", "600"]).await;
    assert_contains(&notes(&patient, "SELECT 1 FROM towns WHERE name = 'zurich'").await, "'Zürich'");
    let client = scratch.serve(&["t.db", "--timeout", "20"]).await;
    assert_eq!(notes(&client, "SELECT 1 FROM slow WHERE name = 'zurich'").await, "");
}
