//! The promise, with no guard in front: databases that differ only in protected data give the same replies.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use sqlmoat_contract::policy::{Mask, Policy, TableRules, Treatment, bad_filter};
use sqlmoat_contract::types::{Depth, Error, Scope, Statement, Value};
use sqlmoat_contract::{Call, Claims, Connection, Result, Source};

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
        CREATE VIEW everything AS SELECT * FROM filtered;
        CREATE VIEW qualified AS SELECT main.filtered.id, city, n, phone FROM main.filtered;
        CREATE VIRTUAL TABLE towns USING fts5(city, content = plain); INSERT INTO towns(towns) VALUES ('rebuild');",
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
    let secret = if secrets.is_some() { ", upper(secret) AS loud" } else { "" };
    script += &format!(
        "CREATE VIEW wide AS SELECT id, city, n, phone{secret} FROM main.clustered;
        CREATE VIEW wider AS SELECT * FROM wide WHERE id > 3 ORDER BY id LIMIT 30;"
    );
    let secret_tables = format!(
        "CREATE TABLE vault(id INTEGER PRIMARY KEY AUTOINCREMENT, secret);
        INSERT INTO vault(secret) SELECT zeroblob(3000) FROM folded LIMIT {};
        CREATE VIRTUAL TABLE search USING fts5(secret); INSERT INTO search SELECT secret FROM folded;
        CREATE VIRTUAL TABLE linked USING fts5(secret, content = folded); INSERT INTO linked(linked) VALUES ('rebuild');
        CREATE VIRTUAL TABLE seen USING fts4(city, content=direct);
        CREATE VIEW picked AS SELECT id, city, n, phone FROM folded WHERE secret > 'm';
        CREATE VIEW sorted AS SELECT id, city, n, phone, secret FROM main.mixed ORDER BY 5 LIMIT 9;
        CREATE VIEW direct AS SELECT id, secret AS city FROM folded;
        CREATE VIEW storage AS SELECT * FROM sqlite_stat1; ANALYZE;",
        chance.random_range(1..50)
    );
    script + if secrets.is_some() { &secret_tables } else { "" }
}

fn open(secrets: Option<u64>) -> Box<dyn Connection> {
    let mut policy = Policy::default();
    for (table, ..) in TABLES.iter().filter(|_| secrets.is_some()) {
        let columns = [("phone".into(), Treatment::Mask(Mask::Last4))].into();
        // Slow enough to be run after a condition of the agent's, if SQLite could choose.
        let rows = FILTERED.contains(table).then(|| "(SELECT secret >= 'a')".into());
        policy.tables.insert(format!("main.{table}"), TableRules { blocked: false, columns, rows });
        policy.block("*.secret").and(policy.block("vault.*")).unwrap();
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
                "SELECT rowid, * FROM <index> WHERE <index> MATCH 'a* OR oslo'",
                "SELECT * FROM <index>_data",
                "SELECT 'sqlite_stat1', * FROM plain, <name> -- sqlmoat_raw",
                "SELECT * FROM plain main, main.<name>",
                "SELECT /* ' */ * FROM (<name>) /* ' */",
                "SELECT * FROM plain WHERE (id, city) IN <name>",
                "SELECT m.name, p.* FROM sqlite_master m, pragma_<lookup>(m.name) p",
                "PRAGMA <lookup>(<name>)",
                "EXPLAIN QUERY PLAN <query>",
                "EXPLAIN <query>",
                "PRAGMA <pragma>",
            ],
        ),
        "table" => (
            &[
                "folded",
                "unindexed",
                "mixed",
                "filtered",
                "keyed",
                "clustered",
                "partial",
                "plain",
                "everything",
                "main.folded",
                "[MAIN] . 'filtered'",
                "main.plain",
                "qualified",
                "wide",
                "wider",
            ],
            &[
                "<schema>.folded",
                "<schema>.filtered",
                "<schema>.sqlite_schema",
                "mixed INDEXED BY m1",
                "sqlmoat_filtered",
                "vault",
                "direct",
                "picked",
                "sorted",
                "sqlite_master",
                "<schema>.<name>",
                "sqlmoat_whole_wide",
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
        "name" => (
            &[],
            &[
                "keyed",
                "'vault'",
                "'sqlite_stat1'",
                "'sqlite_sequence'",
                "[sqlite_stat4]",
                "'sqlmoat_raw'.folded",
                "'sqlite_master'",
                "'dbstat'",
            ],
        ),
        "index" => (&[], &["search", "linked", "seen", "towns"]),
        "lookup" => (&[], &["table_info", "table_xinfo", "index_list", "index_xinfo", "foreign_key_list"]),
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
    let mut one = open(Some(1));
    let mut other = open(Some(2));
    let mut chance = StdRng::seed_from_u64(7);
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
    let mut protected = open(Some(1));
    let mut permitted = open(None);
    let mut chance = StdRng::seed_from_u64(8);
    for _ in 0..1500 {
        let query = expand("query", false, &mut chance);
        let sql =
            format!("WITH q(x, y) AS ({query}) SELECT group_concat(quote(x) || ' ' || quote(y) ORDER BY x, y) FROM q");
        assert_eq!(ask(protected.as_mut(), &sql).unwrap().0, ask(permitted.as_mut(), &sql).unwrap().0, "{query}");
    }
}

const SHOP: &str = r#"
    CREATE TABLE people(id INTEGER PRIMARY KEY, city TEXT NOT NULL, ssn TEXT, card TEXT);
    INSERT INTO people VALUES (1, 'Oslo', 'a', '12345'), (2, 'Bonn', 'b', '67890');
    CREATE TABLE city(id INTEGER PRIMARY KEY, person REFERENCES people, sqlite_id, my_dbstat, body);
    INSERT INTO city VALUES (1, 2, 3, 4, 'sqlite_stat1 is here');
    CREATE INDEX by_city ON people(city);
    CREATE VIRTUAL TABLE five USING fts5(body, content='city'); INSERT INTO five(five) VALUES ('rebuild');
    CREATE VIRTUAL TABLE four USING fts4(body, content="city"); INSERT INTO four(four) VALUES ('rebuild');
    CREATE VIRTUAL TABLE of_people USING fts5(city, content=people);
    CREATE VIRTUAL TABLE own USING fts5(ssn);
    CREATE VIEW qualified AS SELECT p.id, main.city.body FROM main.people p JOIN main.city ON person = p.id;
    CREATE TRIGGER qualifying AFTER DELETE ON people BEGIN SELECT * FROM main.city; END;
    CREATE VIEW pairs(who, what, place) AS SELECT id, "ssn", "north" FROM people -- old
    ;
    CREATE VIEW above AS SELECT who, what || '!' AS loud FROM pairs;
    CREATE VIEW chosen AS SELECT id FROM people WHERE ssn = 'a';
    CREATE VIEW quoted AS SELECT id FROM people WHERE "ssn" = 'a';
    CREATE VIEW odd AS SELECT ssn AS 'sqlite_master' FROM people;
    CREATE VIEW cards AS SELECT id, card FROM people;
    CREATE VIEW renamed AS SELECT id, sqlite_id AS ssn, body AS card FROM city;
    CREATE VIEW listing AS SELECT name FROM sqlite_master; ANALYZE"#;

/// With no policy, and with one.
fn shops() -> [Box<dyn Connection>; 2] {
    let mut policy = Policy { safe: vec!["own".into()], ..Policy::default() };
    policy.block("*.ssn").and(policy.block("*.nowhere")).unwrap();
    policy.tables.get_mut("*").unwrap().columns.insert("card".into(), Treatment::Mask(Mask::Hash));
    let source = SqliteSource::in_memory(SHOP).unwrap();
    [source.clone(), source.under(&policy)]
        .map(|source| source.connect(&Call::new(Duration::from_secs(600)), &Scope::DEFAULT).unwrap())
}

#[test]
fn a_query_that_needs_no_protected_data_runs_as_with_no_policy() {
    let reply = |connection: &mut dyn Connection, sql: &str| {
        connection.read(&Statement { sql: sql.into(), params: Vec::new() }, None)?.next_batch()
    };
    let [mut free, mut ruled] = shops();
    for sql in [
        "SELECT main.people.id + 1, (SELECT count(*) FROM main.city) FROM main.people",
        "WITH people AS (SELECT id FROM main.people WHERE id = 2) SELECT * FROM people",
        "SELECT main.city FROM people main JOIN main.city c ON c.person = main.id",
        "SELECT * FROM qualified",
        "SELECT who, place FROM pairs",
        "SELECT who FROM main.above",
        "SELECT * FROM listing",
        "SELECT * FROM five('here'), four WHERE four MATCH 'here'",
        "SELECT sqlite_id, my_dbstat, 'sqlite_stat1', 'dbstat, sqlmoat_raw', sqlite_version() FROM city -- sqlite_stat1",
        "SELECT id FROM city WHERE body LIKE 'sqlite_stat1 %'",
        "SELECT type, sqlite_master.name, sql FROM main.sqlite_master WHERE name NOT IN ('sqlite_stat1', 'sqlite_stat4')",
        "SELECT m.name, c.* FROM sqlite_schema m, pragma_table_info(m.name) c WHERE m.name IN ('people', 'city', 'cards')",
        "SELECT * FROM pragma_index_list('people', 'main'), pragma_foreign_key_list('city')",
        "SELECT * FROM pragma_table_info('qualified')",
        "PRAGMA table_info(qualified)",
        "PRAGMA table_info(people)",
        "PRAGMA main.index_list('people')",
    ] {
        assert_eq!(reply(ruled.as_mut(), sql), Ok(reply(free.as_mut(), sql).unwrap()), "{sql}");
    }
    for sql in
        ["SELECT * FROM main.absent", "SELECT main.people.absent FROM people", "SELECT json('{') FROM main.people"]
    {
        assert_eq!(reply(ruled.as_mut(), sql), Err(reply(free.as_mut(), sql).unwrap_err()), "{sql}");
    }
}

#[test]
fn a_view_gives_what_it_can_without_blocked_columns() {
    let [_, mut ruled] = shops();
    for (sql, same) in [
        ("SELECT * FROM pairs", "SELECT id, 'north' FROM people"),
        ("SELECT * FROM above", "SELECT id FROM people"),
        ("SELECT * FROM cards", "SELECT id, card FROM people"),
        ("SELECT id, length(card) FROM (SELECT * FROM renamed)", "SELECT 1, 32"),
    ] {
        assert_eq!(ask(ruled.as_mut(), sql).unwrap().0, ask(ruled.as_mut(), same).unwrap().0, "{sql}");
    }
    let notes = ask(ruled.as_mut(), "SELECT * FROM above").unwrap().1;
    assert_eq!(notes[..2], ["in people, policy withholds ssn; masks card.", "in above, policy withholds loud."]);
}

#[test]
fn each_refusal_names_its_cause() {
    let [_, mut ruled] = shops();
    for (sql, cause) in [
        ("SELECT main.people.ssn FROM main.people", "people.ssn is blocked"),
        ("SELECT what FROM pairs", "pairs.what is blocked"),
        ("SELECT ssn FROM renamed", "people.ssn is blocked"),
        ("SELECT * FROM chosen", "people.ssn is blocked"),
        ("SELECT * FROM quoted", "quoted is blocked"),
        ("SELECT * FROM odd", "odd is blocked"),
        ("SELECT * FROM of_people", "of_people is blocked"),
        ("SELECT * FROM main.own", "own is blocked"),
        ("SELECT * FROM own_content", "own_content is blocked"),
        ("SELECT * FROM 'sqlite_stat1'", "cannot name \"sqlite_stat1\""),
        ("SELECT * FROM sqlite_temp_master", "cannot name \"sqlite_temp_master\""),
        ("SELECT * FROM [SQLMOAT_raw].people", "cannot name \"sqlmoat_\""),
        ("SELECT * FROM pragma_integrity_check", "the only pragmas are"),
    ] {
        let refusal = ask(ruled.as_mut(), sql).unwrap_err();
        assert!(
            matches!(&refusal, Error::Refused(reason) | Error::Blocked(reason) if reason.contains(cause)),
            "{sql}: {refusal:?}"
        );
    }
}

#[test]
fn only_the_filters_own_errors_are_concealed() {
    let under = |filter: &str| {
        let rules = TableRules { rows: Some(filter.into()), ..TableRules::default() };
        let policy =
            Policy { tables: [("people".into(), rules)].into(), claims: vec!["id".into()], ..Policy::default() };
        SqliteSource::in_memory(SHOP).unwrap().under(&policy)
    };
    let claims = Claims([("id".into(), Value::Text("1".into()))].into());
    let call = Call::claiming(claims.into(), Duration::from_secs(600));
    let claimed = "id = sqlmoat_claim(1)";
    for (filter, sql, error) in [
        (claimed, "SELECT absent FROM people", "no such column: absent"),
        (claimed, "SELECT json(city) FROM people", "malformed JSON"),
        // This subquery fails whatever the row, and the table must not pass for empty.
        ("id IN (SELECT rowid FROM five(ssn || ':x'))", "SELECT id FROM people", "the row filter of people failed"),
    ] {
        let mut connection = under(filter).connect(&call, &Scope::DEFAULT).unwrap();
        assert_eq!(ask(connection.as_mut(), sql), Err(Error::Invalid(error.into())), "{filter}");
    }
    for filter in ["json_extract('{}', ssn)", "zeroblob(id * 1e9) || ssn"] {
        let mut connection = under(filter).connect(&call, &Scope::DEFAULT).unwrap();
        let nothing = ask(connection.as_mut(), "SELECT id FROM people WHERE 0").unwrap();
        assert_eq!(ask(connection.as_mut(), "SELECT id FROM people"), Ok(nothing), "{filter}");
        assert!(under(filter).try_filter(&call, "people").is_err(), "{filter}");
    }
    assert_eq!(under(r#"city <> "Oslo""#).policy_faults(), [bad_filter("people")]);
}
