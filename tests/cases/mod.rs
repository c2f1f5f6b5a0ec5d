//! Runs the `.cases` files beside this one. Each gets a fresh directory and server.
//!
//! ```text
//! # A comment, before a block.
//! == database t.db                 the body is SQL that makes this SQLite file
//! == duckdb t.duckdb               the same for a DuckDB file
//! == postgresql                    the same for a PostgreSQL server, whose target is then POSTGRESQL
//! == file a.csv                    the body is the file's text
//! == mock                      the body is SQL for a GizmoSQL mock, whose target is then MOCK
//! == serve t.db --max-rows 3       starts a server, in place of any earlier one
//! == resource URI                  reads a resource
//! == run_query {"format": "csv"}   calls a tool; a body is its `sql`
//! SELECT 1
//! --                               then the exact reply; `-- error` for one with isError
//! ```
//!
//! With `REWRITE_CASES=1` the replies are written into the files, to be reviewed as a diff.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::servers::GizmosqlMock;
use crate::support::{Client, Postgresql, Scratch};

/// `host` gives a host's command for the arguments of `serve`. Only the native host can save a result.
pub async fn run(name: &str, host: impl Fn(&Scratch, &[&str]) -> std::process::Command, can_save: bool) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases").join(name).with_extension("cases");
    let mut expected = std::fs::read_to_string(&path).unwrap();
    if !can_save {
        expected =
            expected.replace(", use save_as,", "").replace(" Use substr, or save_as and select that column alone.", "");
    }
    let scratch = Scratch::new();
    let mut client = None::<Client>;
    let mut mock = None;
    let mut blocks = Vec::new();
    let mut postgresql = None;
    for block in split_blocks(&expected) {
        let input: Vec<_> = block.lines().take_while(|line| !["--", "-- error"].contains(line)).collect();
        let start = input.iter().position(|line| line.starts_with("== ")).unwrap();
        let (verb, rest) = input[start][3..].split_once(' ').unwrap_or((&input[start][3..], ""));
        let body = input[start + 1..].join("\n");
        let mut actual = input.join("\n");
        match verb {
            "database" => drop(scratch.database(rest, &body)),
            "duckdb" => drop(scratch.duckdb(rest, &body)),
            "postgresql" => postgresql = Some(Postgresql::start(&body)),
            "resource" => match client.as_ref().expect("no server yet").resource(rest).await {
                Ok(text) => actual += &format!("\n--\n{}", text.trim_end()),
                Err(error) => actual += &format!("\n-- error\n{error}"),
            },
            "file" => drop(scratch.write(rest, with_server(&body, &postgresql) + "\n")),
            "mock" => mock = Some(GizmosqlMock::start(&scratch, &body, &rest.split_whitespace().collect::<Vec<_>>())),
            "serve" => {
                let target = mock.as_ref().map(GizmosqlMock::target).unwrap_or_default();
                let arguments = with_server(rest, &postgresql).replace("MOCK", &target);
                client = Some(Client::start(host(&scratch, &arguments.split_whitespace().collect::<Vec<_>>())).await)
            }
            tool => {
                let mut arguments: Value =
                    if rest.is_empty() { json!({}) } else { serde_json::from_str(rest).unwrap() };
                if !body.is_empty() {
                    arguments["sql"] = body.into();
                }
                let reply = client.as_ref().expect("no server yet").call(tool, arguments).await;
                actual += &format!("\n--{}\n{}", if reply.is_error { " error" } else { "" }, reply.text);
            }
        }
        actual.truncate(actual.trim_end_matches('\n').len());
        assert!(
            actual == block || std::env::var_os("REWRITE_CASES").is_some(),
            "{name}:\n\n{block}\n\nbut got:\n\n{actual}"
        );
        blocks.push(actual);
    }
    let actual = blocks.join("\n\n") + "\n";
    if can_save && actual != expected && std::env::var_os("REWRITE_CASES").is_some() {
        std::fs::write(path, actual).unwrap();
    }
}

fn with_server(text: &str, server: &Option<Postgresql>) -> String {
    server.as_ref().map_or(text.into(), |server| text.replace("POSTGRESQL", &server.url("agent")))
}

/// A block starts after an empty line, with a comment or `==`.
fn split_blocks(text: &str) -> Vec<&str> {
    let starts = text.match_indices("\n\n").map(|(at, _)| at + 2).filter(|&at| text[at..].starts_with(['#', '=']));
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([text.len()]).collect();
    bounds.windows(2).map(|bounds| text[bounds[0]..bounds[1]].trim_end_matches('\n')).collect()
}

macro_rules! case_files {
    ($($engine:ident: $($name:ident)*;)*) => {
        $(mod $engine {
            $(#[tokio::test]
            async fn $name() {
                super::run(concat!(stringify!($engine), "/", stringify!($name)), super::Scratch::command, true).await;
            })*
        })*
    };
}

case_files! {
    adbc: chdb chdb_profile duckdb duckdb_profile postgresql published;
    agent: errors finding plots;
    files: catalog json lakes layout messy options sql;
    flight: gizmosql;
    sqlite: caps catalog guard parameters policy portable values writes;
}
