//! Connections: how a statement is stopped, what outlives a call, and what happens when the server is lost.

use serde_json::json;

use super::relay::Relay;
use super::{SLEEPING, bound, execute, rogue, servers, unguarded};
use crate::support::{Client, Postgresql, Scratch, assert_contains};

const ACTIVE: &str = "SELECT count(*) FROM pg_stat_activity WHERE usename = 'agent' AND state <> 'idle'";

#[tokio::test]
async fn a_query_stops_and_a_lost_server_is_reached_again() {
    for mut server in servers("CREATE TABLE t AS SELECT 1 AS a") {
        let client = Scratch::new().serve(&[&server.url("agent"), "--allow-writes"]).await;
        let query = client.start_query("SELECT pg_sleep(600)").await;
        server.wait_until(&format!("SELECT ({SLEEPING}) = 1")).await;
        assert_eq!(client.rows("TABLE t").await, json!([[1]]));
        query.cancel(None).await.unwrap();
        server.wait_until(&format!("SELECT ({SLEEPING}) = 0")).await;

        let crash = async {
            server.wait_until(&format!("SELECT ({SLEEPING}) = 1")).await;
            server.halt();
        };
        tokio::join!(client.query("SELECT pg_sleep(600)"), crash).0.fails_with("Unavailable");
        client.query("TABLE t").await.fails_with("Connection refused");
        server.resume();
        assert_eq!(client.rows("TABLE t").await, json!([[1]]));

        // A restart between two calls fails neither.
        server.halt();
        server.resume();
        execute(&client, "UPDATE t SET a = 2").await.ok();
    }
}

#[tokio::test]
async fn a_cap_stops_the_server_and_a_result_streams() {
    let server = Postgresql::start("SELECT");
    let client = Scratch::new().serve(&[&server.url("agent"), "--max-rows", "100000"]).await;
    // The cap on rows ends the first. The cap on bytes ends the second, long before the server would.
    for sql in [
        "SELECT generate_series(1, ?); -- no query can be put around this",
        "SELECT repeat('x', 4000), pg_sleep(n / 1000 * 600) FROM (SELECT generate_series(1, ?) AS n) s",
    ] {
        let arguments = json!({"sql": sql, "params": [2_000_000_000]});
        assert_contains(&client.call("run_query", arguments).await.ok(), "truncated");
        server.wait_until(&format!("SELECT ({ACTIVE}) = 0")).await;
    }
}

#[tokio::test]
async fn a_timeout_stops_the_server_or_says_that_it_may_not_have() {
    let server = Postgresql::start("SELECT");
    let relay = Relay::start(&server);
    let client = Scratch::new().serve(&[&relay.url, "--timeout", "2"]).await;
    // On a busy machine the confirmation can come too late for the reply.
    let reply = client.query("SELECT pg_sleep(600)").await;
    assert!(reply.text.starts_with("Timed out") || reply.text.contains("may still be running"), "{reply:?}");
    server.wait_until(&format!("SELECT ({SLEEPING}) = 0")).await;

    relay.state.lock().unwrap().loses_cancels = true;
    client.query("SELECT pg_sleep(600)").await.fails_with("may still be running");
    // The server's own limit ends it.
    server.wait_until(&format!("SELECT ({SLEEPING}) = 0")).await;
    client.query("SELECT 1").await.ok();
}

#[tokio::test]
async fn a_read_takes_one_round_trip() {
    let server = Postgresql::start("CREATE TABLE t AS SELECT 1 AS a, 'x' AS b");
    let scratch = Scratch::new();
    let relay = Relay::start(&server);
    scratch.write("s.toml", format!("[connections.db]\nurl = '{}'\nschema = 'public'\nrole = 'agent'", relay.url));
    let client = scratch.serve(&["--config", "s.toml"]).await;
    let sql = "SELECT count(*) FROM t WHERE ($1 IS NULL OR b = $1) AND a = $2";
    bound(&client, sql, json!(["x", 1])).await;
    relay.state.lock().unwrap().writes = 0;
    assert_eq!(bound(&client, sql, json!(["x", 1])).await, json!([[1]]));
    assert_eq!(relay.state.lock().unwrap().writes, 1);
}

#[tokio::test]
async fn a_write_is_never_sent_twice() {
    let server = Postgresql::start("CREATE SEQUENCE runs; CREATE TABLE t(a bigint DEFAULT nextval('runs'), b text)");
    let relay = Relay::start(&server);
    let client = Scratch::new().serve(&[&relay.url, "--allow-writes"]).await;
    let insert = || client.call("execute_statement", json!({"sql": "INSERT INTO t(b) VALUES (?)", "params": ["mark"]}));
    let cut_after = |text| relay.state.lock().unwrap().cut_after = Some(text);
    client.query("SELECT 1").await.ok();

    // Nothing has run yet, so another connection is tried.
    cut_after("BEGIN READ WRITE");
    insert().await.ok();
    cut_after("mark");
    insert().await.fails_with("Unavailable");
    cut_after("COMMIT");
    insert().await.fails_with("Check whether the write took effect");
    server.wait_until("SELECT array_agg(a ORDER BY a) = '{1, 3}' AND (SELECT last_value FROM runs) = 3 FROM t").await;
}

const LITTER: &str = "CREATE SEQUENCE q; CREATE FUNCTION litter() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
        PERFORM set_config('app.left', 'litter', false), pg_advisory_lock(1); EXECUTE 'PREPARE kept AS SELECT 1';
        IF current_setting('transaction_read_only') = 'off' THEN
            CREATE TEMP TABLE kept(); LISTEN kept; EXECUTE 'DECLARE kept CURSOR WITH HOLD FOR SELECT 1';
        END IF;
        PERFORM set_config('role', 'pg_monitor', false); RETURN 1; END $$;
    CREATE VIEW left_over AS SELECT pg_backend_pid() AS pid, concat(current_setting('app.left', true), nullif(current_user, 'agent'),
        to_regclass('pg_temp.kept'), (SELECT min(name) FROM pg_prepared_statements), (SELECT max(name) FROM pg_cursors),
        (SELECT min(c) FROM pg_listening_channels() c), (SELECT min(mode) FROM pg_locks WHERE locktype = 'advisory')) AS litter;
    RESET ROLE; GRANT pg_monitor TO agent";

#[tokio::test]
async fn nothing_is_carried_from_one_call_to_the_next() {
    for server in servers(LITTER) {
        let (_pooler, pooled) = server.pgbouncer();
        for url in [server.url("agent"), pooled] {
            let scratch = Scratch::new();
            let hostile = rogue(&scratch, &[&format!("db={url}"), "--allow-writes"]).await;
            let look = "SELECT concat('<', pid, ':', litter, '>') FROM left_over";
            let before = unguarded(&hostile, "read", look).await.ok();
            assert_contains(&before, ":>");
            for (action, sql) in [
                ("read", "SELECT litter()"),
                ("read", "SELECT 1 / (litter() - 1)"),
                ("write", "SELECT litter()"),
                ("write", "SELECT 1 / (litter() - 1)"),
            ] {
                assert_eq!(unguarded(&hostile, action, sql).await.is_error, sql.contains('/'), "{action} {sql}");
                assert_eq!(unguarded(&hostile, "read", look).await.ok(), before, "{action} {sql}");
            }
        }
    }
}

#[tokio::test]
async fn all_of_it_works_through_pgbouncer() {
    for server in servers("CREATE TYPE mood AS ENUM ('glad'); CREATE TABLE t(a int, m mood DEFAULT 'glad')") {
        let (_pooler, url) = server.pgbouncer();
        let scratch = Scratch::new();
        let one = scratch.serve(&[&url, "--allow-writes"]).await;
        let other = scratch.serve(&[&url]).await;
        assert_contains(&execute(&one, "INSERT INTO t VALUES (1) RETURNING m").await.ok(), "glad");
        assert_contains(&other.call("list_tables", json!({})).await.ok(), "t(a integer, m mood ENUM('glad'))");
        // Both share the pooler's one connection.
        let turns = async |client: &Client, sign: i64| {
            for number in (1..40).map(|number| number * sign) {
                assert_eq!(bound(client, "SELECT a * ?, m FROM t", json!([number])).await, json!([[number, "glad"]]));
                client.query("SELECT 1 / (a - 1) FROM t").await.fails_with("division by zero");
            }
        };
        tokio::join!(turns(&one, 1), turns(&other, -1));

        let query = one.start_query("SELECT pg_sleep(600)").await;
        server.wait_until(&format!("SELECT ({SLEEPING}) = 1")).await;
        query.cancel(None).await.unwrap();
        server.wait_until(&format!("SELECT ({SLEEPING}) = 0")).await;
        assert_eq!(other.rows("SELECT a FROM t").await, json!([[1]]));
    }
}
