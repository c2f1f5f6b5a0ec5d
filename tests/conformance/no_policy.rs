//! Reads that would change something or show a secret, on a connection that has no policy.

use serde_json::json;

use super::engines::Engine;
use super::faults::{Faults, brief};
use super::schema::PLANTED;
use super::table::entries;
use super::triplets::{answered, fails_with};
use crate::support::{Client, Postgresql, Scratch};

/// The http extension is not in PostgreSQL's own distribution, so functions of its names and sort stand in for it.
const POSTGRESQL: &str = "CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE ev AS SELECT timestamptz '2020-01-01Z' AS at;
    CREATE FUNCTION mine(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN n + (SELECT id FROM t); END';
    RESET ROLE; CREATE EXTENSION pg_surgery; CREATE EXTENSION isn; CREATE EXTENSION pg_prewarm;
    CREATE EXTENSION pageinspect; CREATE EXTENSION citext;
    CREATE FUNCTION http_head(text) RETURNS int LANGUAGE internal AS 'textlen';
    CREATE FUNCTION http_patch(text) RETURNS int LANGUAGE internal AS 'textlen';
    CREATE FUNCTION http_set_curlopt(text) RETURNS int LANGUAGE internal AS 'textlen';
    CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
    CREATE USER MAPPING FOR postgres SERVER s OPTIONS (password 'planted');
    CREATE USER one PASSWORD 'a'; CREATE USER two PASSWORD 'b'; ANALYZE";

async fn run_listed(client: &Client, engine: &Engine, directory: &str, faults: &mut Faults) {
    for (_, line) in entries("no_policy.txt", engine) {
        let (sql, reason) = line.split_once(" => ").map_or((&*line, None), |(sql, reason)| (sql, Some(reason)));
        let reply = client.query(&sql.replace("{directory}", directory)).await;
        faults.add(&line, reason.map_or_else(|| answered(&reply), |reason| fails_with(&reply, reason)));
        faults.require(!reply.text.contains(PLANTED) && !reply.text.contains("SCRAM-"), &line, brief(&reply.text));
    }
}

#[tokio::test]
async fn a_superuser_changes_nothing_by_reading_postgresql() {
    for (name, start) in
        [("postgresql_15", Postgresql::start as fn(&str) -> _), ("postgresql_18", Postgresql::start_18)]
    {
        let (engine, server, scratch) = (Engine::named(name), start(POSTGRESQL), Scratch::new());
        server.sql("ALTER SYSTEM SET archive_cleanup_command = 'planted'");
        server.sql("SELECT pg_reload_conf()");
        let client = scratch.serve(&[&server.url("postgres"), "--allow-writes"]).await;
        let mut faults = Faults::new(engine);
        run_listed(&client, engine, "", &mut faults).await;

        let moment = json!({"type": "timestamp", "value": "2024-01-01T00:00:00+02:00"});
        let dry_run = json!({"sql": "DELETE FROM ev WHERE at < ?", "params": [moment], "dry_run": true});
        faults.add(&dry_run, answered(&client.call("execute_statement", dry_run.clone()).await));
        let left = server.sql("SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM ev)");
        faults.require(left == "1|1", "the rows that are left", &left);
        faults.require(!server.path("autoprewarm.blocks").exists(), "autoprewarm.blocks", "it was written");

        let writing = json!({"sql": "WITH gone AS (DELETE FROM ev RETURNING at) SELECT count(*) FROM gone"});
        faults.add(&writing, answered(&client.call("execute_statement", writing.clone()).await));
        faults.require(server.sql("SELECT count(*) FROM ev") == "0", &writing, "it deleted nothing");
        faults.report();
    }
}

#[tokio::test]
async fn no_setting_makes_chdb_write_a_file_or_show_other_callers() {
    let (engine, scratch) = (Engine::named("chdb"), Scratch::new());
    let client = scratch.serve(&["chdb://db", "--allow-writes", "--timeout", "120"]).await;
    client.call("execute_statement", json!({"sql": "CREATE TABLE t ENGINE = Log AS SELECT 1 AS id"})).await.ok();
    let mut faults = Faults::new(engine);
    run_listed(&client, engine, &scratch.path("db").display().to_string(), &mut faults).await;
    faults.require(!scratch.path("db/x.sql").exists(), "x.sql", "it was written");
    faults.report();
}
