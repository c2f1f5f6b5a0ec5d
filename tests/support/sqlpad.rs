//! `tests/node/sqlpad.ts`, the mock for SQLPad.

use std::process::Command;

use serde_json::{Value, json};

use super::servers::Helper;
use super::{Client, Scratch};

const SHOP: &str = "CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, email TEXT, tenant TEXT);
    INSERT INTO customers VALUES (1, 'Ada', 'ada@example.com', 'a'), (2, 'Bo', NULL, 'b'), (3, 'Cy', 'cy@example.org', 'a');
    CREATE TABLE orders AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 8) SELECT id FROM n;
    CREATE VIEW mail AS SELECT email FROM customers";

pub struct Sqlpad {
    pub scratch: Scratch,
    pub url: String,
    helper: Helper,
}

impl Sqlpad {
    /// It cuts results at 6 rows. `shop` is SQLite, and `other` the same file behind a driver that is not known.
    pub fn start(more: Value) -> Self {
        let scratch = Scratch::new();
        scratch.database("shop.db", SHOP);
        let mut options = json!({"maxRows": 6, "subpath": "/pad", "connections": [
            {"id": "shop", "name": "The shop", "driver": "sqlite", "filename": "shop.db"},
            {"id": "other", "name": "Other", "driver": "crate", "filename": "shop.db", "isAsynchronous": true,
             "socksPassword": "hunter2", "awsSecretAccessKey": "hunter2", "connection_string": "pwd=hunter2"},
        ]});
        for (name, value) in more.as_object().unwrap().iter() {
            options[name] = value.clone();
        }
        let mut command = scratch.node("sqlpad.ts");
        command.arg(options.to_string());
        let mut helper = Helper::start(command);
        Self { url: format!("http://127.0.0.1:{}/pad", helper.reply()), scratch, helper }
    }

    /// With sqlpad-mcp's variables.
    pub fn command(&self, token: &str, arguments: &[&str]) -> Command {
        let mut command = self.scratch.command(arguments);
        command.env("SQLPAD_BASE_URL", format!("{}/", self.url)).env("SQLPAD_SERVICE_TOKEN", token);
        command
    }

    pub async fn profile(&self, token: &str, arguments: &[&str]) -> Client {
        Client::start(self.command(token, arguments)).await
    }

    /// With the ordinary tools, and these keys for the connection.
    pub async fn native(&self, query: &str, keys: &str, arguments: &[&str]) -> Client {
        self.scratch.write("s.toml", format!("[connections.pad]\nurl = 'sqlpad+{}{query}'\n{keys}", self.url));
        self.profile("editor", &[&["--config", "s.toml"], arguments].concat()).await
    }

    /// Gives the requests since it was last told anything.
    pub fn tell(&mut self, command: Value) -> Vec<String> {
        serde_json::from_value(self.helper.tell(&command.to_string())).unwrap()
    }

    /// How many of those requests start so.
    pub fn count(&mut self, start: &str) -> usize {
        self.tell(json!({})).iter().filter(|request| request.starts_with(start)).count()
    }
}
