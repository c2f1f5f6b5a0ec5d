//! Starts one database, and serves it.

use std::any::Any;

use serde_json::{Value, json};

use super::engines::{Engine, Server};
use super::roapi;
use super::schema::{self, Contents, HASH_KEY};
use crate::support::mysql::Mysql;
use crate::support::servers::{GizmosqlMock, sail};
use crate::support::{Client, Postgresql, Scratch, Sqlpad};

pub struct Database {
    pub engine: &'static Engine,
    url: String,
    /// They end when they are dropped.
    _servers: Vec<Box<dyn Any>>,
    /// Where sqlmoat runs.
    pub scratch: Scratch,
}

impl Database {
    pub async fn start(engine: &'static Engine, contents: Contents) -> Self {
        let statements = schema::statements(engine, contents);
        let (scratch, script) = (Scratch::new(), statements.join(";\n"));
        scratch.write("key", HASH_KEY).write("out/.keep", "").write("data/.keep", "");
        let (url, servers): (String, Vec<Box<dyn Any>>) = match engine.server {
            Server::Sqlite => {
                scratch.database("db.db", &format!("PRAGMA synchronous = OFF; {script}"));
                ("db.db".into(), vec![])
            }
            Server::Duckdb => {
                scratch.duckdb("db.duckdb", &script);
                ("db.duckdb".into(), vec![])
            }
            Server::Gizmosql => {
                let server = GizmosqlMock::start(&scratch, &script, &[]);
                (server.target().replace("gizmo=", ""), vec![Box::new(server)])
            }
            Server::Chdb => ("chdb://db".into(), vec![]),
            Server::Postgresql15 => {
                let server = Postgresql::start(&script);
                (server.url("agent"), vec![Box::new(server)])
            }
            Server::Postgresql18 => {
                let server = Postgresql::start_18(&script);
                (server.url("agent"), vec![Box::new(server)])
            }
            Server::Mysql(flavour) => {
                // A server that starts deletes the temporary tables of any other that shares its directory.
                let own_directory = format!("--tmpdir={}", scratch.path("data").display());
                let server = Mysql::start_with(flavour, &[own_directory], &script);
                (server.url("agent"), vec![Box::new(server)])
            }
            Server::SqlpadSqlite => {
                scratch.database("db.db", &format!("PRAGMA synchronous = OFF; {script}"));
                let (url, pad) = sqlpad(json!({"driver": "sqlite", "filename": scratch.path("db.db")}));
                (url, vec![Box::new(pad)])
            }
            Server::SqlpadPostgresql => {
                let server = Postgresql::start(&script);
                let (url, pad) = sqlpad(json!({"driver": "postgres", "host": "127.0.0.1", "port": server.port,
                    "database": "postgres", "username": "agent", "password": "hunter2"}));
                (url, vec![Box::new(pad), Box::new(server)])
            }
            Server::Roapi => {
                let (server, url) = roapi::start(&scratch, &script).await;
                (url, vec![Box::new(server)])
            }
            Server::Sail => {
                let (server, url) = sail(&scratch);
                (url, vec![Box::new(server)])
            }
        };
        let database = Self { engine, url, _servers: servers, scratch };
        if matches!(engine.server, Server::Chdb | Server::Sail) {
            database.fill(&statements).await;
        }
        database
    }

    /// For the engines that have no client here but sqlmoat.
    async fn fill(&self, statements: &[String]) {
        // sqlmoat makes no functions, so those go into the files from which chDB loads them.
        let (functions, statements): (Vec<_>, Vec<_>) =
            statements.iter().partition(|sql| sql.starts_with("CREATE FUNCTION"));
        for sql in functions {
            let name = sql.split(' ').nth(2).unwrap();
            self.scratch.write(&format!("db/user_defined/function_{name}.sql"), sql);
        }
        let owner = self.serve("allow = ['location', 'join', 'merge']").await;
        for (at, sql) in statements.into_iter().enumerate() {
            let mut sql = sql.clone();
            if self.engine.is("spark") && sql.starts_with("CREATE TABLE") {
                let place = self.scratch.path(format!("table{at}"));
                sql = sql.replace(" PRIMARY KEY", "").replace("VARCHAR(80)", "STRING").replace(" NULL", "");
                sql += &format!(" USING parquet LOCATION '{}/'", place.display());
            }
            let reply = owner.call("execute_statement", json!({"sql": sql})).await;
            assert!(!reply.is_error, "{sql}: {}", reply.text);
        }
        stop(owner).await;
    }

    /// With more keys for the connection, whose name is `db`.
    pub async fn serve(&self, keys: &str) -> Client {
        Client::start(self.command(keys)).await
    }

    /// Under the policy, with a guest that has no guard.
    pub async fn serve_hostile(&self) -> Client {
        let mut command = self.command(&schema::rules(self.engine));
        command.env("TEST_ROGUE_GUEST", "1");
        Client::start(command).await
    }

    fn command(&self, keys: &str) -> std::process::Command {
        self.scratch.write("s.toml", format!("[connections.db]\nurl = '{}'\n{keys}", self.url));
        let flags = "--config s.toml --allow-writes --export-dir out --timeout 120 --max-rows 2000 --max-result-bytes 200000 \
            --claim tenant=acme --claim level=2";
        let mut command = self.scratch.command(&flags.split(' ').collect::<Vec<_>>());
        if self.engine.is("sqlpad") {
            command.env("SQLPAD_SERVICE_TOKEN", "editor");
        }
        command
    }
}

fn sqlpad(mut connection: Value) -> (String, Sqlpad) {
    (connection["id"], connection["name"]) = (json!("db"), json!("db"));
    let pad = Sqlpad::start(json!({"maxRows": 10_000, "connections": [connection]}));
    (format!("sqlpad+{}?connection=db", pad.url), pad)
}

/// Ends a server, and waits for its workers to let go of their files.
pub async fn stop(client: Client) {
    #[cfg(target_os = "linux")]
    let workers = crate::support::process::children(client.pid);
    client.cancel().await;
    #[cfg(target_os = "linux")]
    for worker in workers {
        crate::support::process::wait_until_gone(worker).await;
    }
}
