//! SQLPad, through a mock that has its quirks and its statement splitter.

mod engines;
mod failures;
mod ordinary;
mod policy;
mod profile;

use serde_json::{Value, json};

fn on_shop(sql: &str) -> Value {
    json!({"connectionId": "shop", "sql": sql})
}

fn postgres(server: &crate::support::Postgresql) -> Value {
    json!({"id": "pg", "name": "PG", "driver": "postgres", "host": "127.0.0.1", "port": server.port, "database": "postgres", "username": "agent", "password": "hunter2"})
}
