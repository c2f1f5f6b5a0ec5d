//! What the host itself refuses, whatever the guest has let through.
//!
//! A read-only transaction does not stop `COPY ... TO PROGRAM`, or a function that writes a file or runs SQL on another
//! connection. Nor does it keep a statement from changing its role. So only some kinds of statement may run, and the
//! catalog is asked about every word that could call a function.

use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;
use sqlmoat_sql::dialect::POSTGRESQL;
use sqlmoat_sql::is_in;

use crate::Settings;
use crate::protocol::{Fault, Outbox, Wire};
use crate::transaction::{Mode, Transaction};

pub(crate) const QUERIES: [&str; 4] = ["select", "table", "values", "with"];
const OTHER_READS: [&str; 2] = ["explain", "show"];
pub(crate) const ROW_WRITES: [&str; 4] = ["delete", "insert", "merge", "update"];
/// These would end the transaction, or leave the protocol that we speak.
const NEVER: [&str; 9] = ["", "abort", "begin", "commit", "copy", "end", "prepare", "rollback", "start"];

/// A read-only transaction refuses these itself.
const SEQUENCE_WRITES: &str = "nextval setval";

/// Fails, with the name in its error, if one of the names is that of a volatile function in C. It has to fail, so that
/// the server skips the statement behind it. The pattern finds those that run SQL from a string but are marked stable.
/// The numbers are the languages `internal` and `c`, and the result types of triggers and of sampling methods.
const CHECK: &str = "SELECT pg_catalog.concat('<', proname, '>')::pg_catalog.int4 FROM pg_catalog.pg_proc
    WHERE proname = ANY ($1::pg_catalog.name[]) AND prolang IN (12, 13) AND prorettype NOT IN (2279, 3310)
        AND (provolatile = 'v' OR proname ~ '^(connectby|crosstab|xpath_table)')";
const INVALID_TEXT: &str = "22P02";

/// The words of a statement that the catalog has yet to clear.
pub(crate) struct Wall(Vec<String>);

impl Wall {
    /// For SQL of our own.
    pub(crate) const NONE: Self = Self(Vec::new());

    pub(crate) fn around(sql: &str, mode: Mode, settings: &Settings) -> Result<Self> {
        let refuse = |reason: &str| Err(Error::Refused(reason.into()));
        let word = first_word(sql);
        let is = |words: &[&str]| words.contains(&word.as_str());
        match mode {
            Mode::Read if is(&QUERIES) || is(&OTHER_READS) => {}
            Mode::Read => return Err(Error::NotARead("only one statement that reads can run here".into())),
            Mode::Write if is(&NEVER) => {
                return refuse("a write is one statement, and not COPY or one about transactions");
            }
            Mode::Write if settings.identity.is_empty() => return Ok(Self::NONE),
            Mode::Write if is(&ROW_WRITES) || is(&QUERIES) => {}
            // Any other could change them, or define something that does.
            Mode::Write => {
                return refuse("with a role or settings, a write can only be INSERT, UPDATE, DELETE or MERGE");
            }
        }
        if sql.contains("U&\"") || sql.contains("u&\"") {
            return refuse("a name cannot be written with U&; write its characters themselves");
        }
        let mut words = callable_words(sql);
        let harmless = [POSTGRESQL.reach.harmless, POSTGRESQL.reach.describing, SEQUENCE_WRITES];
        words.retain(|word| !harmless.iter().any(|list| is_in(list, word)) && !settings.allowed.contains(word));
        Ok(Self(words))
    }

    pub(crate) fn queue(&self, outbox: &mut Outbox) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        outbox.run(CHECK, &[&format!("{{\"{}\"}}", self.0.join("\",\""))])
    }

    pub(crate) fn confirm(&self, transaction: &mut Transaction) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        match transaction.try_step(Wire::rows) {
            Err(Fault::Server(failure)) if failure.code == INVALID_TEXT => {
                let name = self.0.iter().find(|word| failure.message.contains(&format!("<{word}>")));
                Err(Error::Refused(format!(
                    "{}() can act outside the transaction, or change its settings. The operator can allow it by name",
                    name.map_or("a function", |name| name)
                )))
            }
            outcome => Ok(outcome.map(drop)?),
        }
    }
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '$' || !letter.is_ascii()
}

/// Each word that is before `(` or after `.`, as in `(x).f`. Strings are not told from code, so nothing can hide in
/// one. A comment could stand between a word and its sign, so with any comment every word counts.
fn callable_words(sql: &str) -> Vec<String> {
    let has_comment = sql.contains("--") || sql.contains("/*");
    let is_gap = |letter: char| letter.is_whitespace() || letter == '"';
    let mut words = Vec::new();
    let mut start = 0;
    for word in sql.split(|letter| !is_in_word(letter)) {
        let before = &sql[..start];
        let after = &sql[start + word.len()..];
        // What ends a word is ASCII, and so one byte long.
        start += word.len() + 1;
        let is_called = || after.trim_start_matches(is_gap).starts_with('(');
        let is_field = || before.trim_end_matches(is_gap).ends_with('.');
        if !word.is_empty() && (has_comment || is_called() || is_field()) {
            words.push(word.to_ascii_lowercase());
            if before.ends_with('"') {
                words.push(word.to_owned());
            }
        }
    }
    words.sort_unstable();
    words.dedup();
    words
}

/// In lower case, past brackets and comments. It is empty if something else comes first.
pub(crate) fn first_word(sql: &str) -> String {
    let mut rest = sql.as_bytes();
    let mut depth = 0_usize;
    loop {
        rest = match rest {
            [b'/', b'*', after @ ..] => {
                depth += 1;
                after
            }
            [b'*', b'/', after @ ..] if depth > 0 => {
                depth -= 1;
                after
            }
            [_, after @ ..] if depth > 0 => after,
            [b'-', b'-', ..] => &rest[rest.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(rest.len())..],
            [b'(' | b' ' | b'\t'..=b'\r', after @ ..] => after,
            _ => break,
        };
    }
    let word = rest.iter().map(|byte| char::from(*byte)).take_while(|letter| is_in_word(*letter));
    word.collect::<String>().to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_comment_hides_the_first_word() {
        for (sql, word) in [
            ("-- a\n /* b */ (Select", "select"),
            ("--a\rCOPY\nSELECT", "copy"),
            ("/* /* */ SELECT */ COPY", "copy"),
            ("/* /*/ SELECT */ */ COPY", "copy"),
            ("/* -- */ COPY\nSELECT", "copy"),
            ("/* SELECT", ""),
            (";SELECT", ""),
            ("select$", "select$"),
        ] {
            assert_eq!(first_word(sql), word, "{sql}");
        }
    }

    #[test]
    fn every_way_to_call_a_function_is_seen() {
        for sql in ["F(1)", "é, \"f\"\n(1)", "(1) . \"f\"", "f/**/(1)", "(1).--\nf", "'a''f(1)'"] {
            assert!(callable_words(sql).contains(&"f".to_owned()), "{sql}");
        }
        assert_eq!(callable_words("SELECT f FROM t WHERE id = $1"), [""; 0]);
    }
}
