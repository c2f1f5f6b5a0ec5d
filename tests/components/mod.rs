//! The guest in other hosts. `make test-components` builds the components and runs these.

mod guest;
mod http;
mod policy;
mod stdio;
mod tools;

use std::process::Command;

use crate::support::{Scratch, installed};

fn component(name: &str) -> String {
    installed(&format!("components/sqlmoat-{name}.wasm")).display().to_string()
}

/// The binary's built-in sample, as `shop.db`.
fn write_shop(scratch: &Scratch) {
    let _ = std::fs::remove_file(scratch.path("shop.db"));
    scratch.database("shop.db", include_str!("../../host/src/workers/sample_shop.sql"));
}

/// Adds the arguments. No other host has a sample of its own, so it gets the shop unless they name a database.
fn with_target(scratch: &Scratch, mut command: Command, arguments: &[&str]) -> Command {
    if arguments.first().is_none_or(|first| first.starts_with("--") && *first != "--config") {
        write_shop(scratch);
        command.arg("shop.db");
    }
    command.args(arguments);
    command
}

fn jco(scratch: &Scratch) -> Command {
    scratch.node("node_modules/.bin/jco")
}
