use serde_json::json;

use crate::support::{Scratch, assert_contains};

#[tokio::test]
async fn nine_in_ten_questions_find_their_table_among_5000() {
    let scratch = Scratch::new();
    scratch.python("write_catalog.py", &["big.db"]);
    let client = scratch.serve(&["big.db"]).await;
    let mut missed = Vec::new();
    let questions: Vec<_> = include_str!("questions.txt").lines().filter_map(|line| line.split_once(" = ")).collect();
    for (question, table) in &questions {
        let reply = client.call("list_tables", json!({"search": question})).await.ok();
        let first: Vec<_> = reply
            .lines()
            .filter(|line| !line.starts_with(' '))
            .filter_map(|line| Some(line.split_once('(')?.0.trim_matches('"')))
            .take(3)
            .collect();
        if !first.contains(table) {
            missed.push(format!("{question}: {first:?}"));
        }
    }
    println!("{} of {} missed: {missed:#?}", missed.len(), questions.len());
    assert!(missed.len() * 10 <= questions.len());
}

#[tokio::test]
async fn a_search_sees_a_change_at_once_and_a_description_must_name_something() {
    let scratch = Scratch::new();
    let db = scratch.database("t.db", "CREATE TABLE t(a)");
    let client = scratch.serve(&["t.db"]).await;
    assert_contains(&client.call("list_tables", json!({"search": "colour"})).await.ok(), "No match");
    db.execute_batch("ALTER TABLE t ADD colour").unwrap();
    assert_contains(&client.call("list_tables", json!({"search": "colour"})).await.ok(), "t(a, colour)");

    scratch.write("s.toml", "connections.t = { url = 't.db', descriptions = { 'T.a' = 'x', 't.b' = 'x', u = 'x' } }");
    let faults = scratch.run(&["check", "--config", "s.toml"]).stderr;
    assert!(faults.contains("column t.b") && faults.contains("column u") && !faults.contains("t.a"), "{faults}");
}

#[tokio::test]
async fn a_search_brings_the_tables_between_its_hits_and_folds_partitions() {
    let scratch = Scratch::new();
    let mut script = String::from(
        "CREATE TABLE actor(id INT PRIMARY KEY); CREATE TABLE film(id INT PRIMARY KEY);
        CREATE TABLE credit(a INT REFERENCES actor, f INT REFERENCES film); CREATE TABLE weather(day);
        CREATE TABLE payment(f INT, amount INT); CREATE TABLE payment_notes(body);",
    );
    for number in 1..=9 {
        script += &format!("CREATE TABLE payment_p2024_0{number}(f INT REFERENCES film, amount INT);");
    }
    script += "CREATE TABLE log_2023(line); CREATE TABLE log_2024(line); CREATE TABLE log_2025(line)";
    scratch.database("t.db", &script);
    let client = scratch.serve(&["t.db"]).await;
    let folded = "payment(f INT, amount INT)\n  9 partitions or shards with the same columns: payment_p2024_01 to payment_p2024_09\n";

    let found = client
        .call("list_tables", json!({"search": "Which actors earned the highest total payment amounts?"}))
        .await
        .ok();
    assert_contains(&found, &format!("{folded}  their keys: f -> film"));
    assert_contains(&found, "Join path: payment - film - credit - actor");
    assert!(!found.contains("weather"), "{found}");

    let listing = client.call("list_tables", json!({})).await.ok();
    assert_contains(&listing, folded);
    assert_contains(&listing, "log_2023(line)\n  with the same columns: log_2024, log_2025\n");
    assert_contains(&listing, "payment_notes(body)");
}
