//! The server's own account of a statement, and the stamp of its catalog. These call the client itself.

use std::time::Duration;

use sqlmoat_contract::types::{Error, Scope, Statement, Value};
use sqlmoat_contract::{Call, Connection, Source};
use sqlmoat_postgresql::{Identity, Settings, Target};

use super::servers;

const TABLES: &str = r#"CREATE TABLE t(a int PRIMARY KEY); CREATE VIEW v AS TABLE t; CREATE SEQUENCE q;
    CREATE SCHEMA "S s"; CREATE TABLE "S s".t(a int) PARTITION BY LIST (a); CREATE INDEX ON "S s".t(a);
    CREATE TABLE part PARTITION OF "S s".t DEFAULT"#;

fn connect(url: &str, schema: Option<&str>) -> Box<dyn Connection> {
    let target = Target::from_url(url.trim_start_matches("postgresql://"), &|path| path.into()).unwrap();
    let settings =
        Settings { target, default_scope: Scope::DEFAULT, identity: Identity::default(), allowed: Vec::new() };
    let scope = Scope { catalog: None, schema: schema.map(Into::into) };
    sqlmoat_postgresql::Postgresql::new(settings).connect(&Call::new(Duration::from_secs(60)), &scope).unwrap()
}

fn tables(connection: &mut dyn Connection, sql: &str, params: &[Value]) -> Result<String, Error> {
    let account = connection.account(&Statement { sql: sql.into(), params: params.to_vec() })?.unwrap();
    let names = account.tables.iter().map(|table| sqlmoat_catalog::parts(table).collect::<Vec<_>>().join("."));
    Ok(names.collect::<Vec<_>>().join(", "))
}

#[test]
fn the_account_has_what_a_statement_names_and_no_more() {
    for server in servers(TABLES) {
        let (_pooler, url) = server.pgbouncer();
        let mut db = connect(&url, None);
        for (sql, read) in [
            ("SELECT 1 / 0, pg_sleep(600)", ""),
            ("SELECT * FROM v, q", "postgres.public.q, postgres.public.t, postgres.public.v"),
            ("WITH t AS (SELECT 1) TABLE t", ""),
            ("TABLE part", "postgres.public.part"),
            ("SELECT FROM pg_class", "postgres.pg_catalog.pg_class"),
            ("EXPLAIN SELECT FROM t", "postgres.public.t"),
        ] {
            assert_eq!(tables(db.as_mut(), sql, &[]).unwrap(), read, "{sql}");
        }
        assert_eq!(tables(connect(&url, Some("S s")).as_mut(), "TABLE t", &[]).unwrap(), "postgres.S s.t");
        let mut reason = |sql, params: &[Value]| tables(db.as_mut(), sql, params).unwrap_err().reason().to_owned();
        assert_eq!(
            reason("TABLE nosuch", &[]),
            "relation \"nosuch\" does not exist\nLINE 1: TABLE nosuch\n              ^"
        );
        assert_eq!(reason("DO 'BEGIN END'", &[]), "only one statement that reads can run here");
        for value in [Value::Integer(1), Value::Text("a".into()), Value::Binary(vec![1]), Value::Null] {
            assert_eq!(reason("SELECT 1 -- $1", &[value]), "the SQL takes 0 parameter(s), but params has 1");
        }
        assert_eq!(
            reason("SELECT $1, $2::int", &[Value::Integer(1)]),
            "the SQL takes 2 parameter(s), but params has 1"
        );
    }
}

#[test]
fn the_stamp_changes_with_each_commit_and_with_the_path() {
    for server in servers(TABLES) {
        let mut db = connect(&server.url("agent"), None);
        let mut stamp = || db.catalog_stamp().unwrap().unwrap();
        // The server's own upkeep may commit between two calls, but not between every two.
        let before = (0..20).map(|_| [stamp(), stamp()]).find(|[one, other]| one == other).unwrap();
        assert_ne!(connect(&server.url("agent"), Some("S s")).catalog_stamp().unwrap().unwrap(), before[0]);
        server.sql("ALTER TABLE t ADD b int");
        assert_ne!(stamp(), before[0]);
    }
}
