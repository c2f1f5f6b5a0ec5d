//! `sqlmoat check` on real engines: what it shows of a policy, and exactly which faults it finds.

use serde_json::json;

use crate::support::mysql::{Flavour, Mysql};
use crate::support::servers::GizmosqlMock;
use crate::support::{Postgresql, Scratch, assert_contains};

const SHOP: &str = "CREATE TABLE customer(id INT, tenant INT, email TEXT, phone TEXT, code TEXT);
    INSERT INTO customer VALUES (1, 1, 'a@example.com', '555-0101', '1'), (2, 2, 'b@example.com', '555-0102', 'x');
    CREATE TABLE orders(id INT, tenant INT); INSERT INTO orders VALUES (1, 1), (2, 1), (3, 2);
    CREATE TABLE note(id INT, ssn TEXT);
    CREATE VIEW contacts AS SELECT id, phone FROM customer;
    CREATE VIEW mails AS SELECT DISTINCT email FROM customer;";

const SOUND: &str = "block = ['customer.email', '*.ssn']
    mask = { 'customer.phone' = 'last4' }
    rows = { orders = 'tenant = $claims.tenant' }
    [tools.order]
    description = ''
    sql = 'SELECT id FROM orders WHERE id = $id AND tenant = $claims.tenant'
    params.id = { type = 'integer', required = true }";

/// What `check` prints for the connection `db`. Each fault must hold one of `faults`, in order.
#[track_caller]
fn checked(scratch: &Scratch, url: &str, keys: &str, flags: &[&str], faults: &[&str]) -> String {
    scratch.write("s.toml", format!("[connections.db]\nurl = '{url}'\n{keys}"));
    let finished = scratch.run(&[&["check", "--config", "s.toml"], flags].concat());
    let report = format!("{}{}", finished.stdout, finished.stderr);
    let found: Vec<_> = report.split("  FAILED: ").skip(1).collect();
    assert_eq!((finished.code, found.len()), (Some(i32::from(!faults.is_empty())), faults.len()), "{report}");
    for (fault, expected) in found.iter().zip(faults) {
        assert!(fault.starts_with(expected), "expected {expected:?} in:\n{report}");
    }
    report
}

fn tool(name: &str, sql: &str, more: &str) -> String {
    format!("\n[tools.{name}]\ndescription = ''\nsql = \"{sql}\"\n{more}\n")
}

/// `failing` is a filter on `customer` that fails on its second row.
fn on_a_server(scratch: &Scratch, url: &str, schema: &str, failing: &str) {
    let report = checked(scratch, url, SOUND, &["--claim", "tenant=1"], &[]);
    for part in [
        format!("protected {schema}.customer:\n    blocked: email\n    masked: phone (last4)\n"),
        format!("protected {schema}.note:\n    blocked: ssn\n"),
        format!("protected {schema}.orders:\n    rows: tenant = $claims.tenant (permits 2)\n"),
        format!("{schema}.mails: it needs a column that is withheld"),
        "published order: compiled\n".into(),
    ] {
        assert_contains(&report, &part);
    }
    let report = checked(scratch, url, SOUND, &[], &[]);
    assert_contains(&report, "NULL stands in for tenant");
    assert_contains(&report, "(compiled with no claim, and not tried on the rows)");
    checked(
        scratch,
        url,
        SOUND,
        &["--claim", "tennant=1"],
        &["the claim tenant is missing; --claim gives only tennant\n"],
    );

    let wrong = format!(
        "block = ['customer.emial', 'notes.*', '*.snn']\nsafe = ['mials']
        rows = {{ orders = 'tennant = 1', customer = \"{failing}\" }}"
    );
    let faults = [
        "there is no column customer.emial; did you mean email?\n",
        "there is no table notes; did you mean note?\n",
        "*.snn matches no column; did you mean ssn?\n",
        &format!("the row filter of {schema}.customer fails on some row: "),
        &format!("the row filter of {schema}.orders does not compile: "),
        "safe lists mials, which matches nothing; did you mean mails?\n",
    ];
    let report = checked(scratch, url, &wrong, &[], &faults);
    assert_contains(report.split("does not compile").nth(1).unwrap(), "tennant");

    let published = [
        "block = ['customer.email', 'note.*']\nsafe = ['mails']".into(),
        tool("a", "SELECT nothing FROM orders", ""),
        tool("b", "SELECT email FROM customer", ""),
        tool("c", "SELECT id FROM note", ""),
        tool("d", "DELETE FROM orders", ""),
        tool("e", &format!("SELECT phone FROM {schema}.customer WHERE code = $code"), "params.code = {}"),
    ];
    let faults = [
        "the tool a does not compile: ",
        "the tool b is refused: customer.email is blocked by policy",
        "the tool c is refused: note is blocked by policy\n",
        "the tool d is refused: DELETE is not a read",
    ];
    let report = checked(scratch, url, &published.concat(), &[], &faults);
    assert_contains(&report, &format!("safe mails: may expose {schema}.customer (email)\n"));
    assert_contains(&report, "published e: compiled\n");
}

/// A wrong write is found, and a sound one is not run.
fn with_writes(scratch: &Scratch, url: &str) {
    let tools =
        tool("wipe", "DELETE FROM orders", "writes = true") + &tool("bad", "DELETE FROM nothing", "writes = true");
    let report = checked(scratch, url, &tools, &[], &["the tool bad does not compile: "]);
    assert_contains(&report, "published wipe: compiled\n");
    let count = json!({"sql": "SELECT count(*) AS n FROM orders", "format": "csv"}).to_string();
    assert_contains(&scratch.run(&["call", "run_query", &count, url]).stdout, "n\n3\n");
}

#[test]
fn on_postgresql() {
    let server = Postgresql::start(SHOP);
    let scratch = Scratch::new();
    let url = &server.url("agent");
    on_a_server(&scratch, url, "public", "code::int > 0");
    with_writes(&scratch, url);
    let misfit = "the row filter of public.orders does not take its claim's value: ";
    checked(&scratch, url, "rows.orders = 'tenant = $claims.tenant'", &["--claim", "tenant=acme"], &[misfit]);
    assert_contains(
        &checked(&scratch, url, "role = '$claims.role'", &[], &[]),
        "not tried: the connection needs a real value for role",
    );
    assert_contains(
        &checked(&scratch, url, &tool("slow", "SELECT pg_sleep(600)", ""), &[], &[]),
        "published slow: compiled",
    );

    assert_contains(&checked(&scratch, url, SOUND, &[], &[]), "    views: public.contacts\n");

    server.sql(
        "SET ROLE agent; CREATE TABLE pay(id serial, card text, digit text GENERATED ALWAYS AS (left(card, 1)) STORED) PARTITION BY RANGE (id);
        CREATE TABLE pay_1 PARTITION OF pay DEFAULT;
        CREATE FUNCTION peek() RETURNS text LANGUAGE sql AS 'SELECT min(card) FROM pay'",
    );
    let report = checked(&scratch, url, "block = ['pay.card']", &[], &[]);
    assert_contains(
        &report,
        "public.pay:\n    blocked: card\n    blocked as derived: digit\n    partitions: public.pay_1\n",
    );
    assert_contains(&report, "unreachable public.pay_id_seq: it is a sequence");
    assert_contains(&report, "unreachable peek(): it may read protected data");
    let report = checked(&scratch, url, "block = ['pay.card']\nsafe = ['pay.digit', 'peek', 'pay_id_seq']", &[], &[]);
    assert_contains(
        &report,
        "safe pay.digit: may expose public.pay (card)\n  safe peek: may expose public.pay (card)\n",
    );
    assert!(!report.contains("unreachable"), "{report}");
}

#[test]
fn thousands_of_tables_take_a_few_lines() {
    let server = Postgresql::start(
        "DO $$ BEGIN FOR n IN 1..2000 LOOP EXECUTE format('CREATE TABLE t%s(id int, ssn int)', n); END LOOP; END $$",
    );
    let report = checked(&Scratch::new(), &server.url("agent"), "block = ['*.ssn']", &[], &[]);
    assert_contains(&report, " and 1988 more:\n    blocked: ssn\n");
    assert!(report.len() < 2000, "{report}");
}

#[test]
fn on_mysql_and_mariadb() {
    for flavour in [Flavour::Mysql, Flavour::Mariadb] {
        let server = Mysql::start(flavour, SHOP);
        let scratch = Scratch::new();
        on_a_server(&scratch, &server.url("agent"), "app", "id + 9223372036854775806 > 0");
        let report =
            checked(&scratch, &server.url("agent"), &tool("wipe", "DELETE FROM orders", "writes = true"), &[], &[]);
        assert_contains(&report, "published wipe: ");
        assert_eq!(server.sql("SELECT count(*) FROM orders"), "3");
    }
}

#[test]
fn on_duckdb() {
    let scratch = Scratch::new();
    on_a_server(scratch.duckdb("t.duckdb", SHOP), "t.duckdb", "main", "code::int > 0");
    with_writes(&scratch, "t.duckdb");
}

#[test]
fn on_chdb() {
    let scratch = Scratch::new();
    for sql in SHOP.split_terminator(';') {
        let engine = if sql.contains("CREATE TABLE") { " ENGINE = Log" } else { "" };
        let arguments = json!({"sql": format!("{sql}{engine}")}).to_string();
        let made = scratch.run(&["call", "execute_statement", &arguments, "chdb://kept", "--allow-writes"]);
        assert_eq!(made.code, Some(0), "{made:?}");
    }
    on_a_server(&scratch, "chdb://kept", "default", "toInt32(code) > 0");
}

#[test]
fn on_sqlite() {
    let scratch = Scratch::new();
    scratch.database("t.db", SHOP);
    let report = checked(&scratch, "t.db", SOUND, &["--claim", "tenant=1"], &[]);
    assert_contains(&report, "protected customer:\n    blocked: email\n    masked: phone\n");
    assert_contains(&report, "rows of orders: tenant = $claims.tenant (permits 2)\n");
    assert_contains(&checked(&scratch, "t.db", SOUND, &[], &[]), "compiled with no claim");
    let wrong = "block = ['*.snn', 'customer.email']\nsafe = ['mials']\nrows.customer = 'json(code) > 0'".to_owned()
        + &tool("b", "SELECT email FROM customer", "");
    let faults = [
        "*.snn matches no column; did you mean ssn?\n",
        "the row filter of customer fails on some row: ",
        "safe lists mials, which matches nothing; did you mean mails?\n",
        "the tool b is refused: customer.email is blocked by policy",
    ];
    checked(&scratch, "t.db", &wrong, &[], &faults);
    with_writes(&scratch, "t.db");
}

#[test]
fn on_files() {
    let scratch = Scratch::new();
    scratch.write("d/orders.csv", "id,tenant,ssn\n1,a,1\n2,b,2\n");
    let rules = "block = ['*.ssn', '*.tennant']\nrows.orders = 'tenant = $claims.tenant'";
    let fault = ["*.tennant matches no column; did you mean tenant?\n"];
    let report = checked(&scratch, "d", rules, &["--claim", "tenant=a"], &fault);
    assert_contains(
        &report,
        "protected orders:\n    blocked: ssn\n  rows of orders: tenant = $claims.tenant (permits 1)\n",
    );
    assert_contains(&checked(&scratch, "d", rules, &[], &fault), "compiled with no claim");
}

#[test]
fn a_remote_server_is_checked_as_a_local_one_is() {
    let scratch = Scratch::new();
    let server = GizmosqlMock::start(&scratch, SHOP, &[]);
    let target = server.target();
    let url = target.split_once('=').map_or(target.as_str(), |(_, url)| url);
    let report = checked(&scratch, url, SOUND, &["--claim", "tenant=1"], &[]);
    assert_contains(&report, "tenant = $claims.tenant (permits 2)");
    checked(
        &scratch,
        url,
        "block = ['customer.emial']",
        &[],
        &["there is no column customer.emial; did you mean email?"],
    );
}

#[test]
fn claims_can_be_tried_although_tokens_will_give_them() {
    let scratch = Scratch::new();
    scratch.database("shop.db", SHOP);
    let oauth =
        ["--transport", "http", "--oauth-issuer", "https://127.0.0.1:1", "--public-url", "https://127.0.0.1:2/mcp"];
    let flags = [&oauth[..], &["--claim", "tenant=1"]].concat();
    assert_contains(&checked(&scratch, "shop.db", SOUND, &flags, &[]), "(permits 2)");
    let served = scratch.run(&[&["--config", "s.toml"], &flags[..]].concat());
    assert_contains(&served.stderr, "--claim: cannot be used with OAuth");
}
