use super::*;

fn refusal(sql: &str, dialect: Dialect) -> Option<String> {
    let guard = Guard { walled: true, ..Guard::new(Traits { dialect, binds_as_text: false }) };
    guard.admit(Statement { sql: sql.into(), params: Vec::new() }, Intent::Read).err().map(|problem| problem.0)
}

#[test]
fn writes_are_refused_in_any_dress() {
    for dialect in [Dialect::Sqlite, Dialect::Datafusion] {
        for (sql, reason) in [
            ("/* SELECT */ delete from t", "DELETE"),
            ("WITH d AS (DELETE FROM t RETURNING a) SELECT * FROM d", "DELETE"),
            ("WITH d AS (SELECT 1) INSERT INTO t SELECT * FROM d", "INSERT"),
            ("SELECT a INTO u FROM t", "SELECT INTO"),
            ("SELECT 1 UNION SELECT a INTO u FROM t", "SELECT INTO"),
            ("EXPLAIN ANALYZE UPDATE t SET a = 1", "UPDATE"),
            ("DROP TABLE t", "not a read"),
            ("SELECT 1; COMMIT; DELETE FROM t", "one statement"),
            ("-- nothing", "no statement"),
        ] {
            assert!(refusal(sql, dialect).is_some_and(|text| text.contains(reason)), "{sql}");
        }
    }
}

#[test]
fn comments_are_read_as_the_engine_reads_them() {
    let sql = "SELECT 1 /* /* */ ; DELETE FROM t -- */";
    assert!(refusal(sql, Dialect::Sqlite).is_some());
    assert_eq!(refusal(sql, Dialect::Datafusion), None);
}

#[test]
fn long_sql_passes_if_it_is_shallow() {
    let list = format!("SELECT 1 WHERE 1 IN (0{})", ", -1".repeat(20_000));
    let case = format!("SELECT CASE{} END", " WHEN a = 1 AND b = 2 THEN 3".repeat(3000));
    let union = format!("SELECT 1{}", " UNION ALL SELECT count(*) AS n FROM t WHERE a = 1".repeat(499));
    for sql in [list, case, union] {
        assert_eq!(refusal(&sql, Dialect::Sqlite), None);
    }
}

#[test]
fn depth_is_counted_across_brackets_and_commas() {
    let terms = "+1".repeat(1500);
    for sql in [
        format!("SELECT ((1{terms}){terms})"),
        format!("SELECT 1{}", " + f(1, 2)".repeat(3000)),
        format!("SELECT 1{}", " + CASE WHEN 1 THEN 1 END".repeat(3000)),
        format!("SELECT 1, 2{}", " UNION SELECT 1, 2".repeat(3000)),
    ] {
        assert!(refusal(&sql, Dialect::Sqlite).is_some_and(|text| text.contains("chains")));
    }
}
