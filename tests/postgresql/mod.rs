//! The built-in PostgreSQL client, on real servers of two versions, PgBouncer and OpenSSH.

mod account;
mod identity;
mod pool;
mod reaching;
mod relay;
mod values;
mod walls;

use serde_json::{Value, json};

use crate::support::{Client, Postgresql, Reply, Scratch};

const SLEEPING: &str = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'";

/// Each version in turn.
fn servers(script: &str) -> impl Iterator<Item = Postgresql> {
    [Postgresql::start, Postgresql::start_18].into_iter().map(move |start| start(script))
}

/// A server whose guest has no guard. Its connection must be named `db`.
async fn rogue(scratch: &Scratch, arguments: &[&str]) -> Client {
    let mut command = scratch.command(arguments);
    command.env("TEST_ROGUE_GUEST", "1");
    Client::start(command).await
}

async fn unguarded(client: &Client, action: &str, sql: &str) -> Reply {
    client.call(action, json!({"engine": "servers", "name": "db", "sql": sql})).await
}

async fn bound(client: &Client, sql: &str, params: Value) -> Value {
    client.call("run_query", json!({"sql": sql, "params": params, "format": "json"})).await.json()["rows"].take()
}

async fn execute(client: &Client, sql: &str) -> Reply {
    client.call("execute_statement", json!({"sql": sql})).await
}
