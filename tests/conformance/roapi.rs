//! ROAPI lists only the files that it was started on, so its tables are made in SQLite and exported.

use std::net::TcpStream;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;

use crate::support::Scratch;
use crate::support::servers::{Running, free_port};

pub async fn start(scratch: &Scratch, script: &str) -> (Running, String) {
    let db = scratch.database("db.db", &format!("PRAGMA synchronous = OFF; {script}"));
    let mut listing = db.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").unwrap();
    let tables: Vec<String> = listing.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();

    let (mut command, address) = (scratch.tool("roapi"), format!("127.0.0.1:{}", free_port()));
    command.args(["-a", "127.0.0.1:0", "-p", "127.0.0.1:0", "--addr-flight-sql", &address]);
    let exporter = scratch.serve(&["db.db", "--export-dir", "data", "--timeout", "120"]).await;
    for table in tables {
        let export = json!({"sql": format!("SELECT * FROM {table}"), "path": format!("{table}.parquet")});
        exporter.call("export_query", export).await.ok();
        command.args(["-t", &format!("{table}=data/{table}.parquet")]);
    }

    let server = Running(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    for _ in 0..1200 {
        if TcpStream::connect(&address).is_ok() {
            return (server, format!("grpc://{address}"));
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("ROAPI never listened");
}
