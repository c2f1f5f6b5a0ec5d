//! What kind of statement some SQL is. A read-only session stops changes to tables, but not `SET GLOBAL`, `KILL`,
//! `GRANT` or `INTO OUTFILE`, so the client holds against those even if the guest has no guard.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

const QUERIES: [&str; 4] = ["SELECT", "WITH", "TABLE", "VALUES"];
const REPORTS: [&str; 4] = ["SHOW", "EXPLAIN", "DESCRIBE", "DESC"];
const ROW_CHANGES: [&str; 5] = ["INSERT", "UPDATE", "DELETE", "REPLACE", "WITH"];

/// How far a read is cleared.
#[derive(PartialEq)]
pub(crate) enum Clearance {
    /// It can be sent to run at once.
    Run,
    /// It may have `INTO`, so it runs only if the server says that it gives columns.
    IfItHasColumns,
}

pub(crate) fn clear_read(sql: &str) -> Result<Clearance> {
    // Wherever it stands, and even within a word: the server then settles whether it is the keyword.
    let may_have_into = || sql.as_bytes().windows(4).any(|letters| letters.eq_ignore_ascii_case(b"into"));
    if is_query(sql) {
        Ok(if may_have_into() { Clearance::IfItHasColumns } else { Clearance::Run })
    } else if starts_with(sql, &REPORTS) {
        // Under EXPLAIN, even with ANALYZE, INTO writes no file.
        Ok(Clearance::Run)
    } else {
        Err(Error::NotARead(format!("a read starts with one of {}, {}", QUERIES.join(", "), REPORTS.join(", "))))
    }
}

pub(crate) fn into_refused() -> Error {
    Error::Refused("a read cannot have INTO; leave it out to get the rows".into())
}

pub(crate) fn is_query(sql: &str) -> bool {
    starts_with(sql, &QUERIES)
}

/// Whether it is of a kind that stays in its transaction, and changes nothing of the session that a reset keeps.
pub(crate) fn changes_only_rows(sql: &str) -> bool {
    starts_with(sql, &ROW_CHANGES)
}

/// Whether what kind of statement this is can be told at all.
pub(crate) fn has_plain_start(sql: &str) -> bool {
    first_word(sql).is_some_and(|word| !word.is_empty())
}

fn starts_with(sql: &str, words: &[&str]) -> bool {
    first_word(sql).is_some_and(|first| words.iter().any(|word| word.eq_ignore_ascii_case(first)))
}

/// Skips spaces, brackets and comments. None if the server might read a comment differently.
fn first_word(mut sql: &str) -> Option<&str> {
    loop {
        sql = sql.trim_start_matches([' ', '\t', '\r', '\n', '(']);
        let (comment, rest) = if let Some(inside) = sql.strip_prefix("/*") {
            // The server runs what `/*!` and `/*M!` hold.
            inside.split_once("*/").filter(|_| !inside.starts_with('!') && !inside.starts_with("M!"))?
        } else if ["#", "-- ", "--\t", "--\r", "--\n"].iter().any(|opener| sql.starts_with(opener)) {
            sql.split_once('\n')?
        } else {
            return sql.split(|letter| !is_in_name(letter)).next();
        };
        if comment.contains('\0') || comment.contains("/*") {
            return None;
        }
        sql = rest;
    }
}

/// Whether it can be part of a name that has no quotes.
pub(crate) fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '$') || !letter.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::is_query;

    #[test]
    fn only_a_plain_start_is_trusted() {
        for sql in ["select 1", " ((SELECT 1))", "/* a */ # b\n-- c\nWITH a AS (SELECT 1) TABLE a", "SELECT/*!1*/"] {
            assert!(is_query(sql), "{sql}");
        }
        for sql in
            ["/*!SET @a=*/(SELECT 1)", "/*M!DO*/(SELECT 1)", "#\rSELECT\nDO 1", "--x\nSELECT 1", "select1: DO 1", ""]
        {
            assert!(!is_query(sql), "{sql}");
        }
    }
}
