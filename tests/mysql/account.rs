//! The server's account of what a query reads, and of changes to its catalog.

use std::time::Duration;

use sqlmoat_contract::types::{Error, Scope, Statement};
use sqlmoat_contract::{Call, Source};
use sqlmoat_dial::{Password, Place, Route};
use sqlmoat_mysql::{Encryption, MysqlSource, Settings};

use crate::support::mysql::{Flavour, Mysql};
use crate::support::{Scratch, assert_contains};

on_both!(it_names_every_real_table_and_no_other, a_policy_sees_each_change_of_the_catalog);

/// The tables and then the functions, sorted.
fn account(server: &Mysql, user: &str, sql: &str) -> Result<Option<String>, Error> {
    let source = MysqlSource::new(Settings {
        route: Route { place: Place::Tcp { host: "127.0.0.1".into(), port: server.port }, bastion: None },
        encryption: Encryption::Disabled,
        user: Some(user.into()),
        password: Password::fixed("hunter2".into()),
        database: Some("app".into()),
        role: None,
    });
    let mut connection = source.connect(&Call::new(Duration::from_secs(30)), &Scope::DEFAULT)?;
    Ok(connection.account(&Statement { sql: sql.into(), params: Vec::new() })?.map(|account| {
        let names = account.tables.iter().map(|table| sqlmoat_catalog::parts(table).collect::<Vec<_>>().join("."));
        let mut names: Vec<_> = names.collect();
        names.sort();
        [names, account.functions].concat().join(" ")
    }))
}

async fn it_names_every_real_table_and_no_other(flavour: Flavour) {
    let server = Mysql::start(
        flavour,
        "CREATE DATABASE other; CREATE TABLE other.staff (id INT);
        CREATE TABLE staff (id INT PRIMARY KEY, secret TEXT); INSERT INTO staff VALUES (1, 'hidden');
        CREATE TABLE shop (id INT, staff INT, d DATE); CREATE TABLE `o``dd` (id INT);
        CREATE TABLE `order` (id INT); CREATE TABLE year (id INT);
        CREATE FUNCTION unit() RETURNS INT DETERMINISTIC RETURN 1;
        CREATE VIEW inner_view AS SELECT id FROM staff WHERE id = 1;
        CREATE VIEW outer_view AS SELECT EXTRACT(YEAR FROM s.d) AS y, unit() AS o FROM shop s, inner_view;
        CREATE USER reader IDENTIFIED BY 'hunter2'; GRANT SELECT ON app.* TO reader; GRANT SELECT ON other.* TO reader",
    );
    for (sql, tables) in [
        ("SELECT 1", ""),
        ("SELECT secret FROM staff WHERE id = 1", "app.staff"),
        ("SELECT MAX(id), COUNT(*) FROM `app`.`staff`", "app.staff"),
        ("SELECT 1 FROM shop WHERE 1 = 0 AND EXISTS (SELECT 1 FROM staff)", "app.shop app.staff"),
        ("SELECT s.id FROM shop s LEFT JOIN staff USING (id) WHERE s.id = ?", "app.shop app.staff"),
        ("SELECT staff, 'staff' FROM shop", "app.shop"),
        ("SELECT staff.id FROM (SELECT 1 AS id) AS staff", ""),
        ("WITH staff AS (SELECT 1 AS id) SELECT * FROM staff", ""),
        ("WITH staff AS (SELECT 1 AS id) SELECT * FROM app.staff", "app.staff"),
        ("WITH staff AS (SELECT id FROM staff) SELECT * FROM staff", "app.staff"),
        ("SELECT (WITH staff AS (SELECT 1 AS id) SELECT id FROM staff), staff FROM shop, staff", "app.shop app.staff"),
        ("SELECT staff, (SELECT 1 FROM/**/staff) FROM shop", "app.shop app.staff"),
        ("SELECT YEAR(d), EXTRACT(YEAR FROM d) FROM shop ORDER BY 1", "app.shop"),
        ("SELECT YEAR(NOW()) FROM `order`, year ORDER BY 1", "app.order app.year"),
        ("WITH `order` AS (SELECT 1) SELECT * FROM `order` ORDER BY 1", ""),
        ("SELECT * FROM other.staff", "other.staff"),
        ("SELECT * FROM other/**/ . staff", "app.staff other.staff"),
        ("SELECT * FROM `o``dd`", "app.o`dd"),
        ("SELECT SLEEP(60), EXP(1000 + (SELECT id FROM staff WHERE id = 1))", "app.staff"),
    ] {
        assert_eq!(account(&server, "reader", sql).map_err(|error| (sql, error)), Ok(Some(tables.into())), "{sql}");
    }
    let schemata = account(&server, "reader", "SELECT 1 FROM INFORMATION_SCHEMA.schemata").unwrap();
    assert_eq!(schemata.as_deref(), Some("information_schema.SCHEMATA"));
    let through_views = account(&server, "agent", "SELECT * FROM outer_view").unwrap();
    assert_eq!(through_views.as_deref(), Some("app.inner_view app.outer_view app.shop app.staff unit"));
    let quoting = "SELECT EXTRACTVALUE(1, CONCAT('~', (SELECT secret FROM staff WHERE id = 1)))";
    assert!(!format!("{:?}", account(&server, "reader", quoting)).contains("hidden"));
    assert_eq!(account(&server, "reader", "SHOW TABLES"), Ok(None));
    for (sql, reason) in [
        ("SELECT * FROM inner_view", "SHOW VIEW"),
        ("SELECT 1 /*!FROM staff*/", "executable comment"),
        ("SELECT * FROM nope", "'app.nope' doesn't exist"),
    ] {
        assert_contains(account(&server, "reader", sql).unwrap_err().reason(), reason);
    }
}

async fn a_policy_sees_each_change_of_the_catalog(flavour: Flavour) {
    let server = Mysql::start(
        flavour,
        "CREATE TABLE people (id INT, ssn TEXT); INSERT INTO people VALUES (1, 'hidden'); CREATE TABLE t AS SELECT 1 AS id;
        CREATE VIEW v AS SELECT 'open' AS a; CREATE FUNCTION f() RETURNS TEXT DETERMINISTIC RETURN 'open'",
    );
    let client = Scratch::new().serve(&[&server.url("agent"), "--block", "*.ssn"]).await;
    for (query, change, reason) in [
        ("SELECT a FROM v", "CREATE OR REPLACE VIEW v AS SELECT ssn AS a FROM people", "v is blocked by policy"),
        (
            "SELECT f()",
            "DROP FUNCTION f; CREATE FUNCTION f() RETURNS TEXT DETERMINISTIC RETURN (SELECT ssn FROM people)",
            "f() may read",
        ),
        ("SELECT ssn FROM t", "ALTER TABLE t ADD ssn CHAR(6) DEFAULT 'hidden'", "t.ssn is blocked"),
        ("SELECT ssn FROM staff", "RENAME TABLE people TO staff", "staff.ssn is blocked"),
    ] {
        // The second answer comes from the catalog that is kept.
        assert_eq!(client.query(query).await.text, client.query(query).await.text);
        server.sql(change);
        client.query(query).await.fails_with(reason);
    }
}
