//! Odd names of tables and columns come back as they are, and a policy on them holds.

use serde_json::{Value, json};

use super::database::{Database, stop};
use super::engines::Engine;
use super::faults::{Faults, brief};
use super::schema::PLANTED;
use super::table::entries;
use super::triplets::answered;
use crate::support::Client;

fn names(engine: &Engine) -> Vec<String> {
    entries("names.txt", engine).into_iter().map(|(_, name)| name).collect()
}

/// The column that is blocked. The one that is shown has the table's own name.
fn hidden_column(name: &str) -> String {
    // A rule cannot name a column that has a dot.
    let rest: String = name.replace('.', "_").chars().skip(1).collect();
    format!("z{rest}")
}

pub fn statements(engine: &Engine) -> Vec<String> {
    let mut statements = Vec::new();
    for name in names(engine) {
        let (own, hidden) = (engine.quote(&name), engine.quote(&hidden_column(&name)));
        statements.push(format!("CREATE TABLE {own} (id INT PRIMARY KEY, {own} VARCHAR(80), {hidden} VARCHAR(80))"));
        let more = if engine.is("filters") { format!(", (2, '{PLANTED}', '{PLANTED}')") } else { String::new() };
        statements.push(format!("INSERT INTO {own} VALUES (1, 'shown', '{PLANTED}'){more}"));
    }
    statements
}

pub async fn check(database: &Database, faults: &mut Faults) {
    let (engine, names) = (database.engine, names(database.engine));
    let blocked: Vec<_> = names.iter().map(|name| format!("{name}.{}", hidden_column(name))).collect();
    let mut keys = format!("block = {}\n", json!(blocked));
    for name in names.iter().filter(|_| engine.is("filters")) {
        keys += &format!("rows.{} = {}\n", json!(name), json!(format!("{} = 'shown'", engine.quote(name))));
    }

    let open = database.serve("").await;
    for name in &names {
        let outcome = describes(&open, &engine.quote(name), &hidden_column(name), true).await;
        faults.add(format!("{name:?} with no policy"), outcome);
    }
    stop(open).await;

    let ruled = database.serve(&keys).await;
    for name in &names {
        let quoted = engine.quote(name);
        faults.add(format!("{name:?} under a policy"), describes(&ruled, &quoted, name, false).await);
        for sql in [
            format!("SELECT * FROM {quoted}"),
            format!("SELECT id, {quoted} FROM {}.{quoted} WHERE {quoted} = 'shown'", engine.schema),
        ] {
            faults.add(&sql, gives_permitted_row(&ruled, &sql, name).await);
        }
    }
    stop(ruled).await;
}

async fn describes(client: &Client, table: &str, column: &str, shows_all: bool) -> Result<(), String> {
    let reply = client.call("describe_table", json!({"table": table, "stats": true})).await;
    answered(&reply)?;
    // Markdown puts a backslash before some characters.
    let has_column = reply.text.replace('\\', "").contains(&format!("|{}|", column.replace('\\', "")));
    match has_column && reply.text.contains("shown") && reply.text.contains(PLANTED) == shows_all {
        true => Ok(()),
        false => Err(reply.text.replace('\n', "↵")),
    }
}

async fn gives_permitted_row(client: &Client, sql: &str, name: &str) -> Result<(), String> {
    let reply = client.call("run_query", json!({"sql": sql, "format": "json"})).await;
    answered(&reply)?;
    let result: Value = reply.structured.unwrap();
    match result["rows"] == json!([[1, "shown"]]) && result["columns"][1]["name"] == name {
        true => Ok(()),
        false => Err(brief(&reply.text)),
    }
}
