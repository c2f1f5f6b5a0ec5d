//! The guard's own cases, for the dialects whose guard asks the engine. `sql/src/guard/tests.rs` runs the others.

use std::collections::BTreeMap;

use serde_json::json;

use super::database::{Database, stop};
use super::faults::{Faults, brief};

pub async fn check(database: &Database, faults: &mut Faults) {
    let (engine, cases) = (database.engine, super::table::read("../../sql/src/guard/cases.txt"));
    let data = database.scratch.path("data").canonicalize().unwrap().display().to_string();
    // Each list of allowed names needs a server of its own.
    let mut by_allowed: BTreeMap<Vec<&str>, Vec<(&str, &str)>> = BTreeMap::new();
    let mut heading = "";
    for line in cases.lines().filter(|line| !line.is_empty()) {
        if let Some(new) = line.strip_prefix("## ") {
            heading = new;
            continue;
        }
        let words: Vec<_> = heading.split([' ', ':']).collect();
        let is_named = |word: &&str| if *word == "all" { engine.is("duckdb") } else { engine.is(word) };
        if words.iter().any(is_named) && !words.contains(&"sqlpad") {
            let allowed = words.iter().filter_map(|word| word.strip_prefix('+')).collect();
            by_allowed.entry(allowed).or_default().push((heading, line));
        }
    }
    assert!(by_allowed[&vec![]].len() > 30);

    for (allowed, cases) in by_allowed {
        let reach = if engine.is("clickhouse") {
            "directories = ['data']\nhosts = ['listed.test:443', 'listed.test:5432']"
        } else {
            ""
        };
        let client = database.serve(&format!("allow = {}\n{reach}", json!(allowed))).await;
        for (heading, line) in cases {
            let sql = line.replace('↵', "\n").replace('←', "\r").replace("'/data", &format!("'{data}"));
            // Parameters are counted last, so a wrong count shows that all else passed, and nothing is run.
            let mut arguments = json!({"sql": sql, "params": vec![0; 99]});
            if heading.contains("dry-run") {
                arguments["dry_run"] = json!(true);
            }
            let tool =
                if heading.split([' ', ':']).any(|word| word == "read") { "run_query" } else { "execute_statement" };
            let reply = client.call(tool, arguments).await;
            let wanted = if heading.ends_with("passes") { "but params has 99" } else { "Refused: " };
            // DuckDB's parser is asked before anything runs, and its refusal is passed on.
            let is_unparsed = !heading.ends_with("passes") && reply.text.starts_with("SQL error: Parser Error");
            faults.require(
                reply.text.contains(wanted) || is_unparsed,
                format!("{heading}: {line}"),
                brief(&reply.text),
            );
        }
        stop(client).await;
    }
}
