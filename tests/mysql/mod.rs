//! The built-in client, on real MySQL and MariaDB servers.

/// Makes a test for each server out of each function that takes a [`Flavour`](crate::support::mysql::Flavour).
macro_rules! on_both {
    ($($test:ident),+) => {$(
        mod $test {
            use crate::support::mysql::Flavour;

            #[tokio::test]
            async fn mysql() {
                super::$test(Flavour::Mysql).await;
            }

            #[tokio::test]
            async fn mariadb() {
                super::$test(Flavour::Mariadb).await;
            }
        }
    )+};
}

mod account;
mod reaching;
mod rights;
mod sessions;
mod values;
mod writes;

use serde_json::json;

use crate::support::{Client, Reply, Scratch};

/// A server whose guest has no guard, with `url` as the connection `db`.
async fn rogue(url: &str, flags: &[&str]) -> Client {
    let scratch = Scratch::new();
    let mut command = scratch.command(&[&format!("db={url}")]);
    command.args(flags).env("TEST_ROGUE_GUEST", "1");
    Client::start(command).await
}

async fn unguarded(client: &Client, action: &str, sql: &str) -> Reply {
    client.call(action, json!({"engine": "servers", "name": "db", "sql": sql})).await
}
