//! Policies that a remote server cannot hold. `tests/conformance` has those that it can.

use serde_json::json;

use crate::support::servers::{GizmosqlMock, sail};
use crate::support::{Client, Scratch};

async fn serve(scratch: &Scratch, url: &str, rules: &str) -> Client {
    let url = url.split_once('=').map_or(url, |(_, url)| url);
    scratch.write("s.toml", format!("[connections.remote]\nurl = '{url}'\n{rules}"));
    scratch.serve(&["--config", "s.toml", "--allow-writes", "--timeout", "120"]).await
}

#[tokio::test]
async fn a_rule_that_does_not_fit_fails_each_query() {
    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, "CREATE TABLE t AS SELECT 1 AS id", &[]);
    for (rules, fault) in [
        ("block = ['t.missing']", "there is no column t.missing"),
        ("block = ['missing.*']", "there is no table missing"),
        ("rows = { t = 'missing = 1' }", "could not be checked"),
    ] {
        let client = serve(&scratch, &server.target(), rules).await;
        // The filter must not find its column in the query around it.
        client.query("SELECT (SELECT count(*) FROM t) FROM (SELECT 1 AS missing)").await.fails_with(fault);
    }
}

#[tokio::test]
async fn on_spark_a_filtered_table_is_refused() {
    let scratch = Scratch::new();
    let (_server, url) = sail(&scratch);
    let sql = format!("CREATE TABLE t (id INT) USING parquet LOCATION '{}/'", scratch.path("t").display());
    serve(&scratch, &url, "allow = ['location']").await.call("execute_statement", json!({"sql": sql})).await.ok();
    serve(&scratch, &url, "rows = { t = 'id = 1' }").await.query("SELECT * FROM t").await.fails_with("hidden rows");
}
