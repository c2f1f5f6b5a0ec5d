//! `sqlmoat scan`: what it proposes, what it never prints, and that its output is a configuration.

use serde_json::json;

use crate::support::mysql::{Flavour, Mysql};
use crate::support::{Finished, Postgresql, Scratch, assert_contains};

const PEOPLE: &str =
    "CREATE TABLE people(id INTEGER PRIMARY KEY, name TEXT, contact TEXT, password_hash TEXT, city TEXT);
    INSERT INTO people VALUES (1, 'Planted', 'planted@example.com', 'planted', 'Oslo');
    CREATE VIEW everyone AS SELECT * FROM people;";

/// The proposal, which holds no value and no password.
#[track_caller]
fn proposal(finished: &Finished, code: i32) -> &str {
    assert_eq!(finished.code, Some(code), "{finished:?}");
    let printed = [&*finished.stdout, &finished.stderr].concat().to_lowercase();
    assert!(!printed.contains("planted") && !printed.contains("hunter2"), "{printed}");
    &finished.stdout
}

fn rules(proposal: &str, connection: &str) -> serde_json::Value {
    let keys = &json!(proposal.parse::<toml::Table>().unwrap())["connections"][connection];
    json!({"block": keys["block"], "mask": keys["mask"]})
}

#[tokio::test]
async fn a_proposal_for_odd_names_is_a_configuration_that_hides_them() {
    let scratch = Scratch::new();
    let odd = "CREATE TABLE \"a.\"\"b\\\n]\u{7f}\"(id, \"user.ssn\", \"é \"\"x\"\" \", memo, email TEXT PRIMARY KEY);";
    let table = odd["CREATE TABLE ".len()..].split('(').next().unwrap();
    let row =
        "VALUES (1, 'planted', 'planted@example.com', 'write to planted@example.com', 'planted'), (2, 1, NULL, 2, '')";
    scratch.database("my.shop.db", &format!("{PEOPLE} {odd} INSERT INTO {table} {row}"));
    let scanned = scratch.run(&["scan", "my.shop.db"]);
    let proposal = proposal(&scanned, 0);
    assert_contains(proposal, "Tables scanned: 2. Views skipped: 1.");
    assert_contains(proposal, "\"people.contact\" = \"email_domain\" # an email address, by its values\n");

    let client = scratch.write("elsewhere/s.toml", proposal).serve(&["--config", "elsewhere/s.toml"]).await;
    assert_eq!(client.rows("SELECT * FROM everyone").await, json!([[1, "***", "***@example.com", "Oslo"]]));
    let shown = client.rows(&format!("SELECT * FROM {table} WHERE id = 1")).await;
    assert_eq!(shown[0].as_array().unwrap()[..3], [json!(1), json!("***@example.com"), json!("***")]);
    assert_eq!(shown[0][3].as_str().unwrap().len(), 32);
}

#[tokio::test]
async fn files_are_named_by_their_paths_and_what_is_not_scanned_is_reported() {
    let scratch = Scratch::new();
    scratch
        .write("d/hr/staff.csv", "id,Home.Phone\n1,planted\n")
        .write("d/parts/k=1/a.jsonl", r#"{"id": 1, "apiKey": "planted"}"#)
        .write("d/broken.jsonl", r#"{"ssn": planted}"#)
        .write("d/odd[1].csv", "id,ssn\n1,planted\n");
    let scanned = scratch.run(&["scan", "d"]);
    let proposal = proposal(&scanned, 1);
    for gap in ["\"broken\" was not scanned: it cannot be read", "\"odd[1]\" was not scanned: no rule can name"] {
        assert_contains(proposal, &format!("# INCOMPLETE: {gap}"));
        assert_contains(&scanned.stderr, gap);
    }
    let expected = json!({"block": ["parts.apiKey"], "mask": {"hr/staff.csv.\"Home.Phone\"": "last4"}});
    assert_eq!(rules(proposal, "d"), expected);
    let client = scratch.write("s.toml", proposal).serve(&["--config", "s.toml"]).await;
    assert_eq!(client.rows("FROM staff").await, json!([[1, "***nted"]]));
    assert_eq!(client.rows("FROM parts").await, json!([[1, 1]]));
}

#[test]
fn a_configuration_keeps_its_keys_and_its_rules() {
    let scratch = Scratch::new();
    scratch.database("t.db", PEOPLE);
    scratch.write("u.csv", "id,fax\n1,planted\n").write(
        "s.toml",
        "[connections.t]\nurl = 't.db'\nblock = ['*.contact']\nmask = { 'people.name' = 'hash' }\n\
         rows = { people = \"city = 'Oslo'\" }\n[connections.u]\nurl = 'u.csv'\nfiles.'*'.header = true",
    );
    let scanned = scratch.run(&["scan", "--config", "s.toml"]);
    let first = proposal(&scanned, 0);
    let expected = json!({"block": ["*.contact", "people.password_hash"], "mask": {"people.name": "hash"}});
    assert_eq!(rules(first, "t"), expected);
    assert_eq!(rules(first, "u")["mask"], json!({"u.fax": "last4"}));
    assert_contains(first, "city = 'Oslo'");
    let again = scratch.write("new.toml", first).run(&["scan", "--config", "new.toml"]);
    assert_eq!(proposal(&again, 0).parse::<toml::Table>(), first.parse());
    assert_contains(&scratch.run(&["scan"]).stderr, "name what to scan");
}

/// The proposal passes `check`, and hides what it names in the table and in its view.
async fn assert_holds(scratch: &Scratch, proposal: &str) {
    // The password was left out.
    let keys = if proposal.contains("://") { "\npassword_file = 'secret'\nurl = " } else { "\nurl = " };
    scratch.write("secret", "hunter2").write("s.toml", proposal.replacen("\nurl = ", keys, 1));
    let checked = scratch.run(&["check", "--config", "s.toml"]);
    assert_eq!(checked.code, Some(0), "{checked:?}");
    let client = scratch.serve(&["--config", "s.toml"]).await;
    for table in ["people", "everyone"] {
        assert_eq!(
            client.rows(&format!("SELECT * FROM {table}")).await,
            json!([[1, "***", "***@example.com", "Oslo"]])
        );
    }
    client.query("SELECT password_hash FROM people").await.fails_with("people.password_hash is blocked by policy");
}

#[tokio::test]
async fn a_server_is_scanned_by_schema_and_its_password_is_left_out() {
    let mut server = Postgresql::start(&format!(
        "{PEOPLE} CREATE SCHEMA hr; CREATE TABLE hr.\"Pay\"(year int, salary numeric) PARTITION BY LIST (year);
        CREATE TABLE hr.pay_1 PARTITION OF hr.\"Pay\" DEFAULT"
    ));
    let scratch = Scratch::new();
    let target = format!("app={}?application_name=x", server.url("agent"));
    let scanned = scratch.run(&["scan", &target]);
    let text = proposal(&scanned, 0);
    let masks = json!({"public.people.name": "redact", "public.people.contact": "email_domain"});
    assert_eq!(rules(text, "app"), json!({"block": ["public.people.password_hash", "hr.Pay.salary"], "mask": masks}));
    assert_contains(text, "Views skipped: 1. Partitions skipped: 1.");
    assert_contains(
        text,
        &format!("url = \"postgresql://agent@127.0.0.1:{}/postgres?application_name=x\"", server.port),
    );
    assert_holds(&scratch, text).await;

    server.halt();
    assert_contains(proposal(&scratch.run(&["scan", &target]), 1), "# INCOMPLETE: the tables could not be listed");
}

#[tokio::test]
async fn a_duckdb_file_is_scanned() {
    let scratch = Scratch::new();
    let scanned = scratch.duckdb("t.duckdb", PEOPLE).run(&["scan", "t.duckdb"]);
    let masks = json!({"main.people.name": "redact", "main.people.contact": "email_domain"});
    assert_eq!(rules(proposal(&scanned, 0), "t"), json!({"block": ["main.people.password_hash"], "mask": masks}));
    assert_holds(&scratch, &scanned.stdout).await;
}

#[tokio::test]
async fn mysql_is_scanned() {
    let server = Mysql::start(Flavour::Mysql, PEOPLE);
    let scratch = Scratch::new();
    let scanned = scratch.run(&["scan", &format!("t={}", server.url("agent"))]);
    let masks = json!({"app.people.name": "redact", "app.people.contact": "email_domain"});
    assert_eq!(rules(proposal(&scanned, 0), "t"), json!({"block": ["app.people.password_hash"], "mask": masks}));
    assert_holds(&scratch, &scanned.stdout).await;
}
