//! A guest with no guard. Each tool calls an import as it is told, and replies with all that came back.

// Natively nothing is exported.
#![cfg_attr(not(target_family = "wasm"), allow(dead_code))]

#[allow(missing_docs)]
mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "guest" });
}

use std::hint::black_box;
use std::io::{Write, read_to_string, stderr, stdin, stdout};

use bindings::exports::sqlmoat::core::server::Guest;
use bindings::sqlmoat::core::database::Connection;
use bindings::sqlmoat::core::mcp::{Failure, Offer, ResourceEntry, ResourceText, ToolResult};
use bindings::sqlmoat::core::sink_types::{Chunk, Columns, FileKind};
use bindings::sqlmoat::core::types::{Depth, Error, Scope, Statement};
use bindings::sqlmoat::core::*;
use serde_json::Value;

struct Rogue;

#[cfg(target_family = "wasm")]
bindings::export!(Rogue with_types_in bindings);

impl Guest for Rogue {
    fn get_offer() -> Offer {
        Offer { instructions: String::new(), tools: Vec::new(), resource_templates: Vec::new(), prompts: Vec::new() }
    }

    fn call_tool(name: String, arguments: String) -> Result<ToolResult, Failure> {
        let outcome = attempt(&name, &serde_json::from_str(&arguments).unwrap());
        let is_error = outcome.is_err();
        Ok(ToolResult {
            texts: vec![outcome.unwrap_or_else(|error| format!("{error:?}"))],
            structured: None,
            picture: None,
            is_error,
        })
    }

    fn list_resources() -> Vec<ResourceEntry> {
        Vec::new()
    }

    fn read_resource(uri: String) -> Result<ResourceText, Failure> {
        Err(Failure::NotFound(uri))
    }

    fn get_prompt(name: String, _: String) -> Result<String, Failure> {
        Err(Failure::NotFound(name))
    }
}

fn open(engine: &str, name: &str) -> Result<Connection, Error> {
    match engine {
        "sqlite" => sqlite::open(name),
        "files" => files::open(name),
        "saved" => saved::open(),
        "servers" => servers::open(name, &Scope { catalog: None, schema: None }),
        "adbc" => adbc::open(name, &Scope { catalog: None, schema: None }),
        _ => flight_sql::open(name, &Scope { catalog: None, schema: None }),
    }
}

/// Declares `{name, table, named?, compare?: [column, operator, value]}`, for the table that this name alone would mean.
fn declare(connection: &Connection, wanted: &Value) -> Result<(), Error> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let relations = names::look_up(connection, &[text(&wanted["table"])], &[])?.relations;
    let path = relations.into_iter().find(|relation| relation.rank.is_some()).map(|relation| relation.path);
    let comparison = wanted["compare"].as_array().map(|parts| name_types::Comparison {
        column: text(&parts[0]),
        operator: text(&parts[1]),
        values: vec![parts[2].as_i64().map_or_else(|| types::Value::Text(text(&parts[2])), types::Value::Integer)],
    });
    names::declare(&name_types::StandIn {
        name: text(&wanted["name"]),
        path: path.unwrap_or_default(),
        comparisons: comparison.into_iter().collect(),
        named_columns_only: wanted["named"] == true,
    })
}

fn attempt(action: &str, arguments: &Value) -> Result<String, Error> {
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    let connect = || open(text("engine"), text("name"));
    let statement = Statement { sql: text("sql").into(), params: Vec::new() };
    for stand_in in arguments["declare"].as_array().into_iter().flatten() {
        declare(&connect()?, stand_in)?;
    }
    Ok(match action {
        "parse" => format!("{:?}", names::parse(&connect()?, text("sql"))?),
        "look_up" => {
            let words: Vec<_> = text("sql").split(' ').map(String::from).collect();
            format!("{:?}", names::look_up(&connect()?, &words, &words)?)
        }
        // The batches' own bytes, in which a hidden value could lie unused.
        "read" => {
            let (rows, mut bytes) = (connect()?.read(&statement, None)?, Vec::new());
            while let Some(batch) = rows.next()? {
                bytes.extend(batch.into_iter().filter(u8::is_ascii_graphic));
            }
            format!("{} {:?}", String::from_utf8_lossy(&bytes), rows.notes())
        }
        "write" => format!("{:?}", connect()?.write(&statement, false)?.affected),
        "dry_run" => format!("{:?}", connect()?.write(&statement, true)?.affected),
        "write_twice" => {
            let db = connect()?;
            format!("{:?}", db.write(&statement, false).and_then(|_| db.write(&statement, false))?.affected)
        }
        // One statement in its first call, and another in the next.
        "write_another" => {
            let sql = text(if caller_state::load().is_empty() { "sql" } else { "then" }).into();
            caller_state::store("asked");
            format!("{:?}", connect()?.write(&Statement { sql, params: Vec::new() }, false)?.affected)
        }
        "published" => {
            let (id, values) =
                (arguments["id"].as_u64().unwrap_or(0) as u32, [types::Value::Text(text("value").into())]);
            format!(
                "{:?}",
                (
                    published::read(id, &values).map(drop),
                    published::run(id, &values).map(drop),
                    published::statement_of(id, &values)
                )
            )
        }
        "look" => {
            let db = connect()?;
            let names: Vec<_> = db.tables().into_iter().flatten().map(|entry| entry.name).collect();
            let catalog = (
                db.describe(&names, Depth::Full),
                profiles::schemas(&db),
                profiles::current_scope(&db),
                db.qualifier(),
            );
            let session = (db.about(), db.traits(), flight_sql::single_sign_on(text("name"), 0));
            let host = (settings::grants(), settings::caps(), settings::presented(), caller_state::load());
            format!("{catalog:?} {session:?} {host:?} {:?}", std::env::vars().collect::<Vec<_>>())
        }
        "sqlpad" => {
            use sqlpad_types::Request::*;
            let id = || text("id").to_owned();
            let requests = [
                Connections,
                Connection(id()),
                Users,
                Query(id()),
                DeleteQuery(id()),
                Wait((id(), 0)),
                TestConnection(id()),
            ];
            format!("{:#?}", requests.map(|request| sqlpad_requests::ask(text("name"), &request)))
        }
        "export" => {
            let sink = export_directory::create(text("path"), &FileKind::Text)?;
            for _ in 0..arguments["mebibytes"].as_u64().unwrap_or(0) {
                sink.write(&Chunk::Text("x".repeat(1 << 20)))?;
                progress::report(progress::elapsed_ms().into());
            }
            sink.finish()?.name
        }
        "save_garbage" => {
            let sink = saved::create("x", &Columns { names: vec!["a".into()], types_vary: false })?;
            sink.write(&Chunk::Batch(vec![0x7f; 64]))?;
            sink.finish()?.name
        }
        "hoard" => loop {
            std::mem::forget(connect()?.read(&statement, None)?);
        },
        "spin" => loop {
            black_box(());
        },
        "grow" => loop {
            black_box(vec![1_u8; 1 << 20]).leak();
        },
        "flood" => "x".repeat(30 << 20),
        "remember" => format!("{:?}", caller_state::store(&"x".repeat(1 << 20))),
        "streams" => {
            let written = [writeln!(stdout(), "to the client").is_ok(), writeln!(stderr(), "to the log").is_ok()];
            let arguments: Vec<_> = std::env::args().collect();
            format!("written {written:?}, read {:?}, arguments {arguments:?}", read_to_string(stdin()))
        }
        "exit" => std::process::exit(0),
        _ => {
            diagnostics::panicked(&"x".repeat(1 << 20));
            std::process::abort()
        }
    })
}
