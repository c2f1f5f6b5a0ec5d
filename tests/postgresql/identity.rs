//! `role` and `settings`, under the server's own row security.

use serde_json::json;

use super::{execute, rogue, servers, unguarded};
use crate::support::{Scratch, assert_contains};

const SECURED: &str = "CREATE TABLE orders(id int, tenant text); INSERT INTO orders VALUES (1, 'a'), (2, 'b'), (3, 'é''; --');
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON orders USING (tenant = current_setting('app.tenant'));
    CREATE FUNCTION become(text) RETURNS text LANGUAGE sql AS $$ SELECT set_config('app.tenant', $1, true) $$;
    RESET ROLE; CREATE ROLE analyst; GRANT analyst TO agent; GRANT ALL ON orders TO analyst";

fn configured(url: &str) -> Scratch {
    let scratch = Scratch::new();
    let keys = r#"role = "$claims.role"
        settings = { "app.tenant" = "$claims.tenant", work_mem = 8192 }"#;
    scratch.write("s.toml", format!("[connections.db]\nurl = '{url}'\n{keys}"));
    scratch
}

fn claiming<'a>(role: &'a str, tenant: &'a str) -> [&'a str; 7] {
    ["--config", "s.toml", "--allow-writes", "--claim", role, "--claim", tenant]
}

#[tokio::test]
async fn each_caller_gets_its_own_rows() {
    for server in servers(SECURED) {
        let (_pooler, url) = server.pgbouncer();
        let scratch = configured(&url);
        for (tenant, id) in [("tenant=a", 1), ("tenant=b", 2), ("tenant=é'; --", 3)] {
            let client = scratch.serve(&claiming("role=analyst", tenant)).await;
            assert_eq!(client.rows("SELECT id, current_user FROM orders").await, json!([[id, "analyst"]]));
            assert_contains(&execute(&client, "UPDATE orders SET id = id").await.ok(), "1 row affected");
            execute(&client, "INSERT INTO orders VALUES (9, 'z')").await.fails_with("row-level security");
        }
        for (role, refusal) in [("role=none", "is not a role"), ("role=postgres", "permission denied to set role")] {
            scratch.serve(&claiming(role, "tenant=a")).await.query("TABLE orders").await.fails_with(refusal);
        }
    }
}

#[tokio::test]
async fn a_hostile_guest_cannot_change_them() {
    for server in servers(SECURED) {
        let scratch = configured(&server.url("agent"));
        let client = rogue(&scratch, &claiming("role=analyst", "tenant=a")).await;
        let changed = "changed the role or a setting";
        let only_rows = "a write can only be INSERT";
        for (action, sql, refusal) in [
            ("read", "SELECT set_config('role', 'none', true)", "set_config() can act"),
            (
                "read",
                "SELECT ts_stat('SELECT set_' || 'config(''role'', ''none'', true)::tsvector')",
                "ts_stat() can act",
            ),
            ("read", "SELECT become('b'), (SELECT min(id) FROM orders)", changed),
            ("read", "RESET ROLE", "only one statement that reads"),
            ("write", "DELETE FROM orders WHERE set_config('app.tenant', 'b', true) > ''", "set_config() can act"),
            ("write", "DELETE FROM orders WHERE become('b') > ''", changed),
            ("write", "UPDATE pg_settings SET setting = '64' WHERE name = 'work_mem'", changed),
            ("write", "RESET ROLE", only_rows),
            ("write", "DO 'BEGIN RESET ROLE; DELETE FROM orders; END'", only_rows),
        ] {
            unguarded(&client, action, sql).await.fails_with(refusal);
        }
        assert_eq!(server.sql("SELECT count(*) FROM orders"), "3");
    }
}

#[test]
fn a_faulty_key_is_reported_at_the_start() {
    let scratch = Scratch::new();
    let keys = r#"role = "tenant_$claims.id"
        settings = { standard_conforming_strings = "off", app.tenant = "a" }"#;
    scratch.write("s.toml", format!("[connections.db]\nurl = 'postgresql://127.0.0.1:1/db'\n{keys}"));
    let faults = scratch.run(&["--config", "s.toml"]).stderr;
    for fault in ["a claim must be the whole value", "is set by sqlmoat itself", "a name with a dot needs quotes"] {
        assert_contains(&faults, fault);
    }
}

#[tokio::test]
async fn a_policy_knows_that_a_view_s_owner_has_other_row_security() {
    let script = "CREATE TABLE people(id int, ssn text); INSERT INTO people VALUES (1, 'hidden'), (2, 'other');
        CREATE TABLE rooms(id int); INSERT INTO rooms VALUES (1), (2);
        ALTER TABLE people ENABLE ROW LEVEL SECURITY; CREATE POLICY first ON people USING (id = 1);
        ALTER TABLE rooms ENABLE ROW LEVEL SECURITY;
        CREATE POLICY peeks ON rooms USING (id IN (SELECT id FROM people WHERE ssn LIKE 'h%'));
        RESET ROLE; CREATE ROLE clerk; GRANT SELECT ON people, rooms TO clerk;
        CREATE VIEW v_people AS SELECT id FROM people; ALTER VIEW v_people OWNER TO clerk;
        CREATE VIEW v_rooms AS SELECT id FROM rooms; ALTER VIEW v_rooms OWNER TO clerk;
        CREATE VIEW v_own WITH (security_invoker) AS SELECT id FROM people; ALTER VIEW v_own OWNER TO clerk;
        GRANT SELECT ON v_people, v_rooms, v_own TO agent";
    for server in servers(script) {
        let client = Scratch::new().serve(&[&server.url("agent"), "--block", "people.ssn"]).await;
        for view in ["v_people", "v_rooms"] {
            client.query(&format!("TABLE {view}")).await.fails_with("row security gives its owner other rows");
        }
        assert_eq!(client.rows("TABLE v_own").await, json!([[1], [2]]));
        assert_eq!(client.rows("TABLE rooms").await, json!([[1], [2]]));
    }
}
