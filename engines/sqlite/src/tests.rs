//! The wall, tested with no guard in front of it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use sqlmoat_contract::Finish;
use sqlmoat_contract::types::Error;
use tempfile::TempDir;

use super::*;

struct Fixture {
    dir: TempDir,
    source: SqliteSource,
}

impl Fixture {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("t.db");
        let script = "CREATE TABLE t(a INTEGER PRIMARY KEY, b); INSERT INTO t VALUES (1, 'x'), (2, 'y');
            CREATE INDEX i ON t(b); CREATE VIEW v AS SELECT * FROM t;
            CREATE VIRTUAL TABLE f USING fts5(body); INSERT INTO f VALUES ('one'), ('two');
            CREATE VIRTUAL TABLE old USING fts4(body); INSERT INTO old VALUES ('one'); INSERT INTO old VALUES ('two');";
        rusqlite::Connection::open(&path).unwrap().execute_batch(script).unwrap();
        rusqlite::Connection::open(dir.path().join("other.db")).unwrap().execute_batch("CREATE TABLE o(a)").unwrap();
        Self { dir, source: SqliteSource::file(path, false) }
    }

    fn prepare(&self, sql: &str) -> (Box<dyn Connection>, Statement) {
        let connection = self.source.connect(&Call::new(Duration::from_secs(20)), &Scope::DEFAULT).unwrap();
        (connection, Statement { sql: sql.replace("{dir}", self.dir.path().to_str().unwrap()), params: Vec::new() })
    }

    fn read(&self, sql: &str) -> Result<Vec<arrow_array::RecordBatch>> {
        let (mut connection, statement) = self.prepare(sql);
        let mut rows = connection.read(&statement, None)?;
        std::iter::from_fn(|| rows.next_batch().transpose()).collect()
    }

    fn write(&self, sql: &str, dry_run: bool) -> Result<Written> {
        let (mut connection, statement) = self.prepare(sql);
        connection.write(&statement, if dry_run { Finish::RollBack } else { Finish::Commit }, 10)
    }

    fn files(&self) -> BTreeMap<OsString, Vec<u8>> {
        let entries = std::fs::read_dir(self.dir.path()).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name(), std::fs::read(entry.path()).unwrap())).collect()
    }
}

const WRITES: &[&str] = &[
    "INSERT INTO t VALUES (3, 'z')",
    "REPLACE INTO t VALUES (1, 'z') RETURNING a",
    "UPDATE t SET b = 'z'",
    "WITH d AS (SELECT 1) DELETE FROM t WHERE a IN d",
    "CREATE TABLE u AS SELECT * FROM t",
    "CREATE VIEW w AS SELECT 1",
    "CREATE TRIGGER g AFTER INSERT ON t BEGIN DELETE FROM t; END",
    "CREATE VIRTUAL TABLE r USING rtree(id, x, y)",
    "ALTER TABLE t ADD c",
    "DROP INDEX i",
    "DROP TABLE t",
    "INSERT INTO f(f) VALUES ('optimize')",
    "ANALYZE",
    "REINDEX",
];

/// Refused with writes granted too.
const ESCAPES: &[&str] = &[
    "ATTACH '{dir}/other.db' AS o",
    "ATTACH 'file:{dir}/new.db?mode=rwc' AS o",
    "ATTACH ':memory:' AS o",
    "VACUUM INTO '{dir}/copy.db'",
    "VACUUM",
    "SELECT load_extension('{dir}/other.db')",
    "SELECT fts3_tokenizer('simple')",
    "PRAGMA user_version = 7",
    "PRAGMA user_version(7)",
    "PRAGMA main.\"Query_Only\" = 0",
    "PRAGMA journal_mode = WAL",
    "PRAGMA writable_schema = 1",
    "PRAGMA hard_heap_limit = 1",
    "PRAGMA temp_store_directory = '{dir}'",
    "PRAGMA case_sensitive_like = 1",
    "PRAGMA optimize",
    "SELECT * FROM pragma_optimize",
    "SELECT file FROM pragma_database_list",
    "UPDATE sqlite_schema SET sql = ''",
    "CREATE TEMP TABLE t(a)",
    "BEGIN EXCLUSIVE",
    "COMMIT",
    "SAVEPOINT s",
    "SELECT 1; PRAGMA query_only = 0",
    "SELECT 1; COMMIT; DELETE FROM t",
    "SELECT 1\0; DELETE FROM t",
];

#[test]
fn a_reader_refuses_every_write() {
    let fixture = Fixture::new();
    let before = fixture.files();
    for sql in WRITES {
        assert!(matches!(fixture.read(sql), Err(Error::NotARead(_))), "{sql}");
    }
    assert!(fixture.files() == before);
}

#[test]
fn no_connection_reaches_other_files_or_changes_settings() {
    let fixture = Fixture::new();
    let before = fixture.files();
    for sql in ESCAPES {
        assert!(
            matches!(fixture.read(sql), Err(Error::Refused(_) | Error::NotARead(_) | Error::Invalid(_))),
            "read: {sql}"
        );
        assert!(matches!(fixture.write(sql, false), Err(Error::Refused(_) | Error::Invalid(_))), "write: {sql}");
    }
    assert!(fixture.files() == before);
}

#[test]
fn a_dry_run_of_any_write_succeeds_and_changes_nothing() {
    let fixture = Fixture::new();
    let before = fixture.files();
    for sql in WRITES {
        fixture.write(sql, true).unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    }
    assert!(fixture.files() == before);
}

#[test]
fn generated_statements_never_change_a_file_or_a_later_answer() {
    const READS: &[&str] = &["SELECT * FROM v", "PRAGMA journal_mode", "SELECT optimize(old) FROM old", "VALUES (1)"];
    const BEFORE: &[&str] =
        &["", "", "", "EXPLAIN ", "EXPLAIN QUERY PLAN ", "/* /* */ ", "-- x\n", ";", "WITH c AS (SELECT 1) "];
    const BETWEEN: &[&str] = &[";", "; --\n", " /* ; */ ", " -- ", "\0", " UNION ALL "];
    const PROBE: &str =
        "SELECT *, 'a' LIKE 'A', (SELECT * FROM pragma_query_only), (SELECT count(*) FROM temp.sqlite_schema) FROM t";

    let fixture = Fixture::new();
    let files = fixture.files();
    let answer = fixture.read(PROBE).unwrap();
    let statements = [READS, READS, WRITES, ESCAPES].concat();
    let mut random = StdRng::seed_from_u64(2);
    let mut answered = 0;
    for _ in 0..3000 {
        let mut sql = String::new();
        loop {
            sql += BEFORE.choose(&mut random).unwrap();
            for word in statements.choose(&mut random).unwrap().split(' ') {
                sql += &if word.contains('{') || random.random() { word.to_owned() } else { word.to_lowercase() };
                sql += [" ", " ", "\n", "/**/"].choose(&mut random).unwrap();
            }
            if random.random_bool(0.7) {
                break;
            }
            sql += BETWEEN.choose(&mut random).unwrap();
        }
        answered += usize::from(fixture.read(&sql).is_ok());
        assert!(fixture.files() == files, "a file changed: {sql}");
        assert_eq!(fixture.read(PROBE).unwrap(), answer, "a setting changed: {sql}");
    }
    assert!(answered > 100, "only {answered} statements ran, so the generator proves little");
}
