//! `cases.txt` has a statement a line, under a heading such as `## duckdb spark read: refused`.
//! `all` is every dialect of Flight SQL.

use crate::guard::{Guard, Intent};
use crate::wit::types::{Dialect, Statement, Traits, Value};

fn guard(dialect: Dialect, binds_as_text: bool, allowed: &[&str]) -> Guard {
    Guard {
        allowed: allowed.iter().map(|name| name.to_string()).collect(),
        directories: vec!["/data".into()],
        hosts: vec!["listed.test:443".into(), "listed.test:5432".into()],
        ..Guard::new(Traits { dialect, binds_as_text })
    }
}

#[test]
fn each_case_passes_or_is_refused() {
    let (mut heading, mut wrong) = ("", Vec::new());
    for line in include_str!("cases.txt").lines().filter(|line| !line.is_empty()) {
        if let Some(new) = line.strip_prefix("## ") {
            heading = new;
            continue;
        }
        let (setting, expected) = heading.split_once(": ").unwrap();
        let words: Vec<_> = setting.split(' ').collect();
        let intent =
            [("write", Intent::Write), ("dry-run", Intent::DryRun)].into_iter().find(|(name, _)| words.contains(name));
        let allowed: Vec<_> = words.iter().filter_map(|word| word.strip_prefix('+')).collect();
        let dialects = [
            ("duckdb", Dialect::Duckdb),
            ("datafusion", Dialect::Datafusion),
            ("spark", Dialect::Spark),
            ("generic", Dialect::Generic),
            ("postgresql", Dialect::Postgresql),
            ("clickhouse", Dialect::Clickhouse),
            ("sqlite", Dialect::Sqlite),
        ];
        for (name, dialect) in dialects.into_iter().filter(|(name, _)| {
            words.contains(name) || words.contains(&"all") && !["postgresql", "clickhouse", "sqlite"].contains(name)
        }) {
            let statement = Statement { sql: line.replace('↵', "\n").replace('←', "\r"), params: Vec::new() };
            match (Guard { through_sqlpad: words.contains(&"sqlpad"), ..guard(dialect, false, &allowed) })
                .admit(statement, intent.map_or(Intent::Read, |(_, intent)| intent))
            {
                Ok(_) if expected == "passes" => {}
                Err(problem) if expected == "refused" && problem.0.starts_with("Refused") => {}
                outcome => wrong.push(format!("{name}, {heading}: {line}\n  {outcome:?}")),
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn null_and_bytes_survive_a_server_that_binds_text() {
    let params = vec![Value::Null, Value::Binary(vec![0, 255]), Value::Text("'; --".into())];
    let statement = Statement { sql: "SELECT $3, '$1', $1, $2, $3".into(), params };
    let sent = guard(Dialect::Duckdb, true, &[]).admit(statement, Intent::Read).unwrap();
    assert_eq!(sent.sql, "SELECT  $1 , '$1',  NULL ,  from_hex(CAST($2 AS VARCHAR)) ,  $3 ");
    assert_eq!(sent.params, ["'; --", "00ff", "'; --"].map(|text| Value::Text(text.into())));
}
