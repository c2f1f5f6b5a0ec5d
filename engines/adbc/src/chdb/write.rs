//! Writes. ClickHouse has no transaction, so one that fails is stopped for good, and says what it may have left.

use std::sync::Arc;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::{Error, Statement, Written};
use sqlmoat_sql::dialect::CLICKHOUSE;
use sqlmoat_sql::script::{ScriptTokens, Token, first_word};

use super::mutation;
use super::session::{Pool, Purpose};
use crate::access::Request;

pub(super) fn run(pool: &Arc<Pool>, request: &Request, statement: &Statement) -> Result<Written> {
    let word = first_word(&statement.sql);
    let (mut session, mut bound) = pool.admit(request, Purpose::Write, statement)?;
    if (word == "create" || word == "replace")
        && let Some(sql) = on_disk(&bound.sql)
    {
        bound.sql = sql;
    }
    let mut run = || session.with(|link| link.query(&bound, "Null"));
    let output = if mutation::FIRST_WORDS.contains(&word.as_str()) { pool.mutate(&request.call, run) } else { run() };
    let [.., written] = output.map_err(|error| admit_remains(error, &word))?.counts();
    Ok(Written { affected: (word == "insert").then_some(written), returned: None })
}

/// A `Memory` table or database would be lost with the worker, which another caller's query can end.
/// One with settings of its own is meant to forget, and is left as it is.
fn on_disk(sql: &str) -> Option<String> {
    let tokens = ScriptTokens::of(sql, &CLICKHOUSE).ok()?;
    let mut place = 0;
    while tokens.word(place) != "engine" {
        place = match tokens.at(place) {
            Token::EOF => return None,
            _ if tokens.word(place) == "select" => return None,
            Token::LParen => tokens.closing(place)? + 1,
            _ => place + 1,
        };
    }
    let name = place + 1 + usize::from(*tokens.at(place + 1) == Token::Eq);
    let end = if *tokens.at(name + 1) == Token::LParen { tokens.closing(name + 1)? + 1 } else { name + 1 };
    let engine = if tokens.word(1) == "database" { "Atomic" } else { "MergeTree ORDER BY tuple()" };
    (tokens.word(name) == "memory" && tokens.word(end) != "settings").then(|| {
        let span = tokens.span(name..end);
        format!("{}{engine}{}", &sql[..span.start], &sql[span.end..])
    })
}

fn admit_remains(error: Error, word: &str) -> Error {
    let remains = match word {
        "insert" => "rows that it inserted before it failed may remain",
        _ if mutation::FIRST_WORDS.contains(&word) => "what it changed before it failed may stay changed",
        _ => return error,
    };
    let admitted =
        |reason: String| format!("{}. ClickHouse has no transaction, so {remains}", reason.trim_end_matches('.'));
    match error {
        Error::Invalid(reason) => Error::Invalid(admitted(reason)),
        Error::TooLarge(reason) => Error::TooLarge(admitted(reason)),
        Error::Refused(reason) => Error::Refused(admitted(reason)),
        other => other,
    }
}
