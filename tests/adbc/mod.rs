//! DuckDB, chDB and other drivers, on their real libraries.

mod chdb;
mod drivers;
mod duckdb;
mod duckdb_faults;
mod duckdb_files;
mod init;
mod policy;
mod published;

use serde_json::json;

use crate::support::{Client, Reply, Scratch};

/// A server whose guest has no guard.
async fn rogue(scratch: &Scratch, arguments: &[&str]) -> Client {
    let mut command = scratch.command(arguments);
    command.env("TEST_ROGUE_GUEST", "1");
    Client::start(command).await
}

async fn unguarded(client: &Client, action: &str, sql: &str) -> Reply {
    client.call(action, json!({"engine": "adbc", "name": "db", "sql": sql})).await
}
