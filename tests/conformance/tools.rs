//! The twins agree through every tool, resource and format.

use serde_json::{Value, json};

use super::database::Database;
use super::faults::{Faults, brief};
use super::table::entries;
use super::triplets::{Triplets, alike, answered, fails_with, same_rows};
use crate::support::Client;

const QUERIES: [&str; 3] = ["SELECT * FROM people", "SELECT * FROM staff", "SELECT * FROM orders"];

pub async fn check(triplets: &Triplets, twins: [&Database; 2], faults: &mut Faults) {
    let engine = triplets.engine;
    for (tool, line) in entries("tools.txt", engine) {
        let (arguments, wanted) = line.split_once(" -> ").or(line.split_once(" => ")).unwrap_or((&line, ""));
        let outcome = triplets.agreed(&tool, &serde_json::from_str(arguments).unwrap()).await.and_then(|reply| {
            match line.contains(" => ") {
                true => fails_with(&reply, wanted),
                false if reply.text.contains(wanted) => answered(&reply),
                false => Err(brief(&reply.text)),
            }
        });
        faults.add(format!("{tool} {line}"), outcome);
    }

    let published = triplets.both("published", &json!({})).await;
    faults.add("a published tool", published.and_then(|(reply, right)| same_rows(&reply, &right)));

    for path in ["schema", "tables/people", "tables/orders", "tables/staff"] {
        let uri = format!("sqlmoat://db/{path}");
        let (one, other) = tokio::join!(triplets.twins[0].resource(&uri), triplets.twins[1].resource(&uri));
        faults.add(&uri, one.and_then(|one| alike(engine, &one, &other?)));
    }

    for (number, sql) in QUERIES.into_iter().enumerate() {
        for format in ["markdown", "csv", "jsonl"] {
            let reply = triplets.agreed("run_query", &json!({"sql": sql, "format": format})).await;
            faults.add(format!("{sql} as {format}"), reply.and_then(|reply| answered(&reply)));
        }
        // An engine that may give its rows in any order would write another file each time.
        let sql = if engine.is("unordered") { format!("{sql} ORDER BY id") } else { sql.into() };
        for ending in ["csv", "parquet"] {
            faults
                .add(format!("{sql} to {ending}"), export(triplets, twins, &sql, &format!("{number}.{ending}")).await);
        }
        let (one, other) = tokio::join!(saved(&triplets.twins[0], &sql), saved(&triplets.twins[1], &sql));
        faults.add(format!("{sql}, saved"), one.and_then(|one| alike(engine, &one, &other?)));
    }

    // The text of a plot is compared above, and here its picture.
    let plot = json!({"sql": "SELECT amount FROM orders"});
    let (one, other) = tokio::join!(whole_reply(&triplets.twins[0], &plot), whole_reply(&triplets.twins[1], &plot));
    faults.require(one == other && one.to_string().contains("image/png"), &plot, "the pictures differ, or are missing");
}

async fn export(triplets: &Triplets, twins: [&Database; 2], sql: &str, path: &str) -> Result<(), String> {
    let arguments = json!({"sql": sql, "path": path});
    let mut files = Vec::new();
    for (client, database) in triplets.twins.iter().zip(twins) {
        answered(&client.call("export_query", arguments.clone()).await)?;
        files.push(std::fs::read(database.scratch.path("out").join(path)).unwrap());
    }
    alike(triplets.engine, &files[0].escape_ascii().to_string(), &files[1].escape_ascii().to_string())
}

/// The result as it is read back. The saved table's name is random.
async fn saved(client: &Client, sql: &str) -> Result<String, String> {
    let reply = client.call("run_query", json!({"sql": sql, "save_as": "kept"})).await;
    answered(&reply)?;
    let name = reply.text.split_whitespace().find(|word| word.starts_with("kept_")).unwrap();
    let kept = client.call("run_query", json!({"sql": format!("SELECT * FROM {name}"), "connection": "saved"})).await;
    answered(&kept).map(|()| kept.text)
}

async fn whole_reply(client: &Client, arguments: &Value) -> Value {
    json!(client.call_tool(Client::request("plot_query", arguments.clone())).await.unwrap())
}
