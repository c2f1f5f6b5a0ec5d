//! Runs the `.cases` files beside this one. Each gets a fresh directory and server.
//!
//! ```text
//! # A comment, before a block.
//! == database t.db                 the body is SQL that makes this SQLite file
//! == file a.csv                    the body is the file's text
//! == stand-in                      the body is SQL for a GizmoSQL stand-in, whose target is then STAND_IN
//! == serve t.db --max-rows 3       starts a server, in place of any earlier one
//! == run_query {"format": "csv"}   calls a tool; a body is its `sql`
//! SELECT 1
//! --                               then the exact reply; `-- error` for one with isError
//! ```
//!
//! With `REWRITE_CASES=1` the replies are written into the files, to be reviewed as a diff.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::servers::StandIn;
use crate::support::{Client, Scratch};

async fn run(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases").join(name).with_extension("cases");
    let expected = std::fs::read_to_string(&path).unwrap();
    let (scratch, mut client, mut stand_in) = (Scratch::new(), None::<Client>, None);
    let mut blocks = Vec::new();
    for block in split_blocks(&expected) {
        let input: Vec<_> = block.lines().take_while(|line| !["--", "-- error"].contains(line)).collect();
        let start = input.iter().position(|line| line.starts_with("== ")).unwrap();
        let (verb, rest) = input[start][3..].split_once(' ').unwrap_or((&input[start][3..], ""));
        let body = input[start + 1..].join("\n");
        let mut actual = input.join("\n");
        match verb {
            "database" => drop(scratch.database(rest, &body)),
            "file" => drop(scratch.write(rest, body + "\n")),
            "stand-in" => {
                stand_in = Some(StandIn::start(&scratch, &body, &rest.split_whitespace().collect::<Vec<_>>()))
            }
            "serve" => {
                client = Some(
                    scratch
                        .serve(
                            &rest
                                .replace("STAND_IN", &stand_in.as_ref().map(StandIn::target).unwrap_or_default())
                                .split_whitespace()
                                .collect::<Vec<_>>(),
                        )
                        .await,
                )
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
        assert!(
            actual == block || std::env::var_os("REWRITE_CASES").is_some(),
            "{name}:\n\n{block}\n\nbut got:\n\n{actual}"
        );
        blocks.push(actual);
    }
    let actual = blocks.join("\n\n") + "\n";
    if actual != expected && std::env::var_os("REWRITE_CASES").is_some() {
        std::fs::write(path, actual).unwrap();
    }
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
                super::run(concat!(stringify!($engine), "/", stringify!($name))).await;
            })*
        })*
    };
}

case_files! {
    files: catalog json messy options sql;
    flight: gizmosql;
    sqlite: caps catalog guard parameters policy values writes;
}
