//! A policy for an account with few rights, to which the catalog shows only a part of the database.

use serde_json::json;

use crate::support::mysql::{Flavour, Mysql};
use crate::support::{Client, Reply, Scratch, assert_contains};

on_both!(what_the_catalog_does_not_show_is_not_trusted, a_write_is_refused_if_it_may_reach_what_the_account_cannot_see);

const PEOPLE: &str = "CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(9), ssn VARCHAR(9));
    INSERT INTO people VALUES (1, 'Ada', 'hidden2'), (2, 'Bo', 'hidden1'); CREATE USER reader IDENTIFIED BY 'hunter2';";

async fn write(client: &Client, sql: &str) -> Reply {
    client.call("execute_statement", json!({"sql": sql})).await
}

async fn what_the_catalog_does_not_show_is_not_trusted(flavour: Flavour) {
    let script = "CREATE FUNCTION peek() RETURNS TEXT DETERMINISTIC RETURN (SELECT max(ssn) FROM people);
        CREATE VIEW v_called AS SELECT peek() AS code;
        CREATE VIEW v_mine AS SELECT id, current_user() AS who FROM people;
        CREATE VIEW v_happy AS SELECT id FROM people WHERE name <> '😀';
        CREATE VIEW v_named AS SELECT id, upper(name) AS name FROM people;
        CREATE DATABASE hr; CREATE TABLE hr.staff (name VARCHAR(9), ssn VARCHAR(9) PRIMARY KEY);
        INSERT INTO hr.staff VALUES ('Ada', 'hidden2'), ('Bo', 'hidden1');
        GRANT SELECT, SHOW VIEW ON app.* TO reader; GRANT SELECT (name) ON hr.staff TO reader";
    let server = Mysql::start(flavour, &format!("{PEOPLE} {script}"));
    let client = Scratch::new().serve(&[&server.url("reader"), "--block", "*.ssn"]).await;
    client.query("SELECT * FROM v_called").await.fails_with("it calls a function that may");
    client.query("SELECT * FROM v_mine").await.fails_with("its current_user() is its definer");
    client.query("SELECT * FROM v_happy").await.fails_with("may have put ? for a character");
    assert_eq!(client.rows("SELECT * FROM v_named").await, json!([[1, "ADA"], [2, "BO"]]));
    // It is stored in the order of the column that the account cannot see.
    assert_eq!(client.rows("SELECT name FROM hr.staff").await, json!([["Ada"], ["Bo"]]));
}

async fn a_write_is_refused_if_it_may_reach_what_the_account_cannot_see(flavour: Flavour) {
    let script = "CREATE TABLE notes (body TEXT); CREATE TABLE watched (body TEXT);
        CREATE TRIGGER copies BEFORE INSERT ON watched FOR EACH ROW SET NEW.body = (SELECT max(ssn) FROM people);
        CREATE TABLE banks (code VARCHAR(9) PRIMARY KEY);
        CREATE TABLE cards (ssn VARCHAR(9), FOREIGN KEY (ssn) REFERENCES banks (code));
        GRANT SELECT ON app.* TO reader; GRANT INSERT ON app.notes TO reader; GRANT INSERT ON app.watched TO reader;
        GRANT DELETE, TRIGGER ON app.banks TO reader";
    let server = Mysql::start(flavour, &format!("{PEOPLE} {script}"));
    let client = Scratch::new().serve(&[&server.url("reader"), "--block", "*.ssn", "--allow-writes"]).await;
    let reason = if flavour == Flavour::Mysql { "cannot see whether it has a trigger" } else { "it has a trigger" };
    write(&client, "INSERT INTO watched VALUES ('')").await.fails_with(reason);
    write(&client, "DELETE FROM banks").await.fails_with("foreign key");
    server.sql("GRANT TRIGGER ON app.notes TO reader");
    assert_contains(&write(&client, "INSERT INTO notes VALUES ('')").await.ok(), "1 row affected");
}
