//! `cases.txt` has a statement a line, under a heading such as `## duckdb spark read: refused`. `all` is every dialect
//! of Flight SQL. The dialects whose guard asks the engine run these cases in `tests/conformance`, and the rest here.

#[path = "../../../tests/support/mutate.rs"]
mod mutate;

use super::*;
use crate::dialect::{ALL, DATAFUSION, SQLITE};
use crate::{Reason, Result, policy, sqlpad};

struct NoParser;

impl Engine for NoParser {
    type Error = Refusal;

    fn parse(&self, _: &str) -> Result<Option<Account>> {
        Ok(None)
    }
}

fn admit(sql: &str, guard: &Guard, intent: Intent) -> Result<()> {
    guard.admit(&Parsed::new(Tokens::of(sql, guard.dialect)?), intent, &Catalog::default(), &NoParser)
}

#[test]
fn each_case_passes_or_is_refused() {
    let mut heading = "";
    let mut wrong = Vec::new();
    let mut tried = 0;
    for line in include_str!("cases.txt").lines().filter(|line| !line.is_empty()) {
        if let Some(new) = line.strip_prefix("## ") {
            heading = new;
            continue;
        }
        let (setting, expected) = heading.split_once(": ").unwrap();
        let words: Vec<_> = setting.split(' ').collect();
        let intent = if words.contains(&"write") {
            Intent::Write
        } else if words.contains(&"dry-run") {
            Intent::DryRun
        } else {
            Intent::Read
        };
        let allowed: Vec<_> = words.iter().filter_map(|word| word.strip_prefix('+')).map(String::from).collect();
        let is_named = |name: &str| {
            words.contains(&name) || (words.contains(&"all") && crate::is_in("datafusion generic spark", name))
        };
        let needs_no_engine = |dialect: &Dialect| dialect.reach.functions_query.is_none() || words.contains(&"sqlpad");
        for dialect in ALL.into_iter().filter(|dialect| is_named(dialect.name) && needs_no_engine(dialect)) {
            let sql = line.replace('↵', "\n").replace('←', "\r");
            let mut outcome = admit(&sql, &Guard { allowed: allowed.clone(), ..Guard::new(dialect) }, intent);
            if words.contains(&"sqlpad") {
                outcome = outcome.and_then(|()| sqlpad::unsplittable(&sql, dialect, sqlpad::Place::Alone).map(drop));
            }
            tried += 1;
            match outcome.as_ref().map_err(|refusal| refusal.reason) {
                Ok(()) if expected == "passes" => {}
                Err(Reason::Unsafe | Reason::NotARead) if expected == "refused" => {}
                _ => wrong.push(format!("{}, {heading}: {line}\n  {outcome:?}", dialect.name)),
            }
        }
    }
    assert!(wrong.is_empty() && tried > 200, "{}", wrong.join("\n"));
}

#[test]
fn nothing_that_the_agent_writes_panics() {
    let seeds: Vec<_> = include_str!("cases.txt").lines().filter(|line| !line.starts_with('#')).collect();
    let catalog = policy::tests::catalog("t");
    mutate::fuzz(&seeds, 1000, |sql| {
        for dialect in ALL {
            let guard = Guard::new(dialect);
            let _ = check_walled(sql, &guard, Intent::Read);
            for part in sqlpad::split(sql, dialect).unwrap_or_default() {
                let _ = sqlpad::unsplittable(part, dialect, sqlpad::Place::Leading);
            }
            let Ok(parsed) = Tokens::of(sql, dialect).map(Parsed::new) else { continue };
            if admit(sql, &guard, Intent::Read).is_ok() {
                assert!(is_read(&parsed, &NoParser), "{}", dialect.name);
            }
            let _ = (admit(sql, &guard, Intent::Write), main_word(&parsed.tokens), used_scope(&parsed.tokens));
            let _ = (text_to_parse(&parsed.tokens), qualify(&parsed, &[None, Some("s".into())]));
            let _ = policy::rewrite(&parsed, &catalog, 1);
        }
    });
}

fn refusal(sql: &str, dialect: &'static Dialect) -> Option<String> {
    check_walled(sql, &Guard::new(dialect), Intent::Read).err().map(|refusal| refusal.message)
}

#[test]
fn writes_are_refused_in_any_dress() {
    for dialect in [&SQLITE, &DATAFUSION] {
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
    assert!(refusal(sql, &SQLITE).is_some_and(|text| text.contains("one statement")));
    assert_eq!(refusal(sql, &DATAFUSION), None);
}

#[test]
fn long_sql_passes_if_it_is_shallow() {
    let list = format!("SELECT 1 WHERE 1 IN (0{})", ", -1".repeat(20_000));
    let case = format!("SELECT CASE{} END", " WHEN a = 1 AND b = 2 THEN 3".repeat(3000));
    let union = format!("SELECT 1{}", " UNION ALL SELECT count(*) AS n FROM t WHERE a = 1".repeat(499));
    for sql in [list, case, union] {
        assert_eq!(refusal(&sql, &SQLITE), None);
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
        assert!(refusal(&sql, &SQLITE).is_some_and(|text| text.contains("chains")));
    }
}
