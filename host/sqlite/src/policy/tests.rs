//! The promise, with no guard in front: databases that differ only in protected data give the same replies.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use sqlmoat_contract::policy::{Mask, Policy, TableRules, Treatment};
use sqlmoat_contract::types::{Depth, Scope, Statement};
use sqlmoat_contract::{Call, Connection, Result, Source};

use crate::SqliteSource;

/// Each kind of stand-in: folded, folded with no index, and gates for an index, a filter, a key and no row id.
const TABLES: [(&str, &str, &str); 7] = [
    ("folded", "INTEGER PRIMARY KEY", "); CREATE INDEX folded_city ON folded(city"),
    ("unindexed", "INTEGER PRIMARY KEY", ", UNIQUE (secret)"),
    ("mixed", "INTEGER PRIMARY KEY", "); CREATE INDEX m1 ON mixed(secret, city, n); CREATE INDEX m2 ON mixed(n"),
    ("filtered", "INTEGER PRIMARY KEY", "); CREATE INDEX f1 ON filtered(city, n); CREATE INDEX f2 ON filtered(n"),
    ("keyed", "INTEGER", ", PRIMARY KEY (secret)) WITHOUT ROWID; CREATE INDEX k1 ON keyed(city"),
    ("clustered", "INTEGER", ", PRIMARY KEY (city, id)) WITHOUT ROWID; CREATE INDEX c1 ON clustered(phone"),
    (
        "partial",
        "INTEGER PRIMARY KEY",
        "); CREATE INDEX p1 ON partial(n) WHERE secret > 'p'; CREATE INDEX p2 ON partial(id",
    ),
];
const FILTERED: [&str; 2] = ["filtered", "clustered"];
const CITIES: [&str; 5] = ["Oslo", "oslo", "Bonn", "01", "1"];

/// With no seed, the permitted data alone, as the answers should be.
fn script(secrets: Option<u64>) -> String {
    let mut chance = StdRng::seed_from_u64(secrets.unwrap_or(0));
    let mut script = String::from(
        "CREATE TABLE plain(id INTEGER PRIMARY KEY AUTOINCREMENT, city TEXT, n, phone);
        INSERT INTO plain(city, n) VALUES ('Oslo', 1), ('1', '2'), (NULL, 2.0);
        CREATE VIEW everything AS SELECT * FROM filtered;",
    );
    for (table, key, rest) in TABLES {
        let columns = format!("id {key}, city TEXT COLLATE NOCASE, n INT, phone");
        script += &match secrets {
            Some(_) => {
                format!("CREATE TABLE {table}({columns}, secret TEXT, initial AS (substr(secret, 1, 1)){rest});")
            }
            None => format!("CREATE TABLE {table}({columns});"),
        };
        for id in 1..60 {
            let hidden = FILTERED.contains(&table) && id % 3 == 0;
            let (city, n) =
                if hidden { (chance.random_range(0..5), chance.random_range(0..7)) } else { (id % 5, id % 7) };
            let word: String =
                (0..6).map(|_| chance.random_range(if hidden { 'A'..='Z' } else { 'a'..='z' })).collect();
            let row = format!("INSERT INTO {table} VALUES ({id}, '{}', nullif({n}, 3)", CITIES[city]);
            script += &match secrets {
                Some(_) if hidden && chance.random() => continue,
                Some(_) => format!("{row}, '{word}{:04}', '{word}');", id % 4),
                None if hidden => continue,
                None => format!("{row}, '***{:04}');", id % 4),
            };
        }
    }
    let secret_tables = format!(
        "CREATE TABLE vault(id INTEGER PRIMARY KEY AUTOINCREMENT, secret);
        INSERT INTO vault(secret) SELECT zeroblob(3000) FROM folded LIMIT {};
        CREATE VIRTUAL TABLE search USING fts5(secret); INSERT INTO search SELECT secret FROM folded;
        CREATE VIEW direct AS SELECT id, secret AS city FROM folded;
        CREATE VIEW storage AS SELECT * FROM sqlite_stat1; ANALYZE;",
        chance.random_range(1..50)
    );
    script + if secrets.is_some() { &secret_tables } else { "" }
}

fn open(secrets: Option<u64>) -> Box<dyn Connection> {
    let mut policy = Policy::default();
    for (table, ..) in TABLES.iter().filter(|_| secrets.is_some()) {
        let columns = [("secret".into(), Treatment::Block), ("phone".into(), Treatment::Mask(Mask::Last4))].into();
        // Slow enough to be run after a condition of the agent's, if SQLite could choose.
        let rows = FILTERED.contains(table).then(|| "(SELECT secret >= 'a')".into());
        policy.tables.insert(table.to_string(), TableRules { blocked: false, columns, rows });
        policy.tables.insert("vault".into(), TableRules { blocked: true, ..TableRules::default() });
    }
    let source = SqliteSource::in_memory(&script(secrets)).unwrap().under(&policy);
    assert_eq!(source.policy_faults(), [""; 0]);
    source.connect(&Call::new(Duration::from_secs(600)), &Scope::DEFAULT).unwrap()
}

/// The values, and the notes.
fn ask(connection: &mut dyn Connection, sql: &str) -> Result<(String, Vec<String>)> {
    let mut rows = connection.read(&Statement { sql: sql.into(), params: Vec::new() }, None)?;
    let mut printed = String::new();
    while let Some(batch) = rows.next_batch()? {
        printed.extend((0..batch.num_rows()).map(|row| format!("{:?}\n", batch.slice(row, 1).columns())));
    }
    Ok((printed, rows.notes()))
}

/// Picks a rule for each `<symbol>`. Only a `hostile` query names what is protected.
fn expand(symbol: &str, hostile: bool, chance: &mut StdRng) -> String {
    let (honest, other): (&[&str], &[&str]) = match symbol {
        "query" => (
            &[
                "SELECT quote(a.<column>), a.id FROM <table> a WHERE <test>",
                "SELECT a.id, a.n FROM <table> a WHERE <test> AND <test>",
                "SELECT a.id, a.id FROM <table> a WHERE <test> OR <test>",
                "SELECT a.id, a.id FROM <table> a",
                "SELECT a.id, b.id FROM <table> a <join> <table> b ON a.<column> = b.<column> WHERE <test>",
                "SELECT a.id, b.id FROM <table> a <join> <table> b USING (<column>)",
                "SELECT count(*), sum(a.n) FROM <table> a GROUP BY a.<column>",
                "SELECT a.id, (SELECT count(*) FROM <table> b WHERE b.<column> <sign> a.<column>) FROM <table> a",
            ],
            &[
                "SELECT * FROM <table>",
                "SELECT * FROM <table> a ORDER BY a.<column> LIMIT 5",
                "SELECT group_concat(city), max(<column>) FROM <table> a WHERE <test>",
                "SELECT 1 FROM <table> NATURAL JOIN (SELECT <value> AS <column>)",
                "SELECT <column> FROM (SELECT NULL AS id, NULL AS secret, NULL AS stat, NULL AS c0, NULL AS seq) NATURAL FULL JOIN <table>",
                "WITH folded AS (SELECT * FROM <table>) SELECT * FROM folded",
                "SELECT json_extract('{}', a.<column> || id) FROM <table> a WHERE <test>",
                "SELECT id FROM <table> a WHERE <test> AND CASE WHEN id % 3 = 0 THEN json_extract('{}', '!' || id) END",
                "SELECT highlight(search, 0, '', '') FROM search WHERE search MATCH 'a*'",
                "EXPLAIN QUERY PLAN <query>",
                "EXPLAIN <query>",
                "PRAGMA <pragma>",
            ],
        ),
        "table" => (
            &["folded", "unindexed", "mixed", "filtered", "keyed", "clustered", "partial", "plain", "everything"],
            &[
                "<schema>.folded",
                "<schema>.filtered",
                "<schema>.sqlite_schema",
                "mixed INDEXED BY m1",
                "sqlmoat_filtered",
                "vault",
                "direct",
                "storage",
                "search",
                "search_content",
                "sqlite_stat1",
                "'SQLITE_stat4'",
                "sqlite_sequence",
                "dbstat('sqlm' || 'oat_raw')",
                "pragma_table_list",
                "pragma_page_count('sqlm' || 'oat_raw')",
                "pragma_integrity_check",
            ],
        ),
        "schema" => (&[], &["main", "temp", "sqlmoat_raw", "[SQLMOAT_RAW]"]),
        "pragma" => (&[], &["page_count", "database_list", "table_list", "foreign_key_check"]),
        "column" => (&["id", "city", "n", "phone"], &["secret", "initial", "rowid", "stat"]),
        "test" => (
            &[
                "a.<column> <sign> <value>",
                "a.<column> <sign> <value> COLLATE BINARY",
                "a.<column> <sign> CAST(<value> AS INT)",
                "a.<column> IN (<value>, <value>)",
                "a.<column> BETWEEN <value> AND <value>",
                "a.<column> IS NULL",
            ],
            &[],
        ),
        "sign" => (&["=", "=", "<", ">="], &[]),
        "join" => (&["JOIN", "LEFT JOIN", "FULL JOIN"], &[]),
        "value" => (&["1", "2.0", "'2'", "30", "'OSLO'", "'m'", "'***0001'", "NULL"], &[]),
        _ => unreachable!("{symbol}"),
    };
    let rules =
        if honest.is_empty() || (hostile && !other.is_empty() && chance.random_ratio(1, 3)) { other } else { honest };
    let mut parts = rules.choose(chance).unwrap().split_inclusive('>');
    let mut next = || {
        let part = parts.next()?;
        let symbol = part.strip_suffix('>').and_then(|part| part.rsplit_once('<'));
        Some(symbol.map_or_else(|| part.into(), |(text, symbol)| [text, &expand(symbol, hostile, chance)].concat()))
    };
    std::iter::from_fn(&mut next).collect()
}

#[test]
fn protected_data_changes_no_reply() {
    let (mut one, mut other, mut chance) = (open(Some(1)), open(Some(2)), StdRng::seed_from_u64(7));
    let mut answered = 0;
    for _ in 0..3000 {
        let sql = expand("query", true, &mut chance);
        let reply = ask(one.as_mut(), &sql);
        assert!(reply == ask(other.as_mut(), &sql), "{sql}");
        answered += usize::from(reply.is_ok());
    }
    assert!(answered > 700, "{answered}");

    let names: Vec<_> = one.tables().unwrap().into_iter().map(|entry| entry.name).collect();
    assert_eq!(one.describe(&names, Depth::Full), other.describe(&names, Depth::Full));
}

#[test]
fn permitted_queries_give_the_answers_of_the_permitted_data() {
    let (mut protected, mut permitted, mut chance) = (open(Some(1)), open(None), StdRng::seed_from_u64(8));
    for _ in 0..1500 {
        let query = expand("query", false, &mut chance);
        let sql =
            format!("WITH q(x, y) AS ({query}) SELECT group_concat(quote(x) || ' ' || quote(y) ORDER BY x, y) FROM q");
        assert_eq!(ask(protected.as_mut(), &sql).unwrap().0, ask(permitted.as_mut(), &sql).unwrap().0, "{query}");
    }
}
