//! SQL on its way through SQLPad, which splits a batch with a lexer of its own.
//!
//! That lexer knows no `$$`, no escapes and no nested comments, and takes `[` for a quote. It splits at `;` and `\g`,
//! unless it has seen a `BEGIN` or an `END` without the other: then it drops the `;` and joins the two statements.

use crate::lexer::lex;
use crate::{Dialect, Kind, Result, Tokens, guard, is_in, refuse};

const MAX_STATEMENTS: usize = 100;

/// The statements of a batch, each with the space before it.
pub fn split<'s>(sql: &'s str, dialect: &Dialect) -> Result<Vec<&'s str>> {
    guard::check_length(sql)?;
    let (mut statements, mut start) = (Vec::new(), 0);
    for tokens in lex(sql, dialect)?.split_inclusive(|token| token.kind == Kind::Symbol(';')) {
        let last_word = tokens.iter().rfind(|token| token.kind != Kind::Symbol(';'));
        statements.extend(last_word.map(|last| &sql[start..last.span.end]));
        start = tokens.last().map_or(start, |last| last.span.end);
    }
    match statements.len() {
        0 => refuse!(Invalid, "the SQL holds no statement"),
        1..=MAX_STATEMENTS => Ok(statements),
        _ => refuse!(Unsafe, "a batch has at most {MAX_STATEMENTS} statements"),
    }
}

/// Where a statement stands in its batch.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// It is the whole batch.
    Alone,
    /// Another follows it.
    Leading,
    /// It is the last of several.
    Last,
}

impl Place {
    /// The place of the statement at `index`, among `count`.
    pub fn of(index: usize, count: usize) -> Self {
        match count {
            1 => Self::Alone,
            _ if index + 1 < count => Self::Leading,
            _ => Self::Last,
        }
    }
}

/// Returns a statement that SQLPad will take for exactly one.
pub fn unsplittable(sql: &str, dialect: &'static Dialect, place: Place) -> Result<String> {
    let tokens = Tokens::of_any_length(sql, dialect)?;
    let sql = &sql[..tokens.span(tokens.places()).end];
    let may_escape = dialect.lexis.settings_may_change_backslash;
    let could_be_split = sql.contains(';') || sql.contains("\\g") || (may_escape && sql.contains("\\'"));
    if place == Place::Alone && !could_be_split {
        return Ok(sql.into());
    }
    let (mut plain, mut copied) = (String::new(), 0);
    for token in tokens.all() {
        let (gap, text) = (&sql[copied..token.span.start], &sql[token.span.clone()]);
        let is_read_alike = match token.kind {
            Kind::Text => {
                text.trim_start_matches(char::is_alphabetic).starts_with('\'') && !(may_escape && escapes_a_quote(text))
            }
            Kind::Quoted => text.starts_with('"') && !text.contains(['\n', '\r', '\u{2028}', '\u{2029}']),
            Kind::Word if place == Place::Leading && is_in("begin end procedure", &token.folded) => {
                let word = token.folded.to_uppercase();
                refuse!(Unsafe, "SQLPad would join a statement with {word} to the next. Send it alone or last")
            }
            _ => !text.contains(['[', '$']),
        };
        if !is_read_alike {
            refuse!(
                Unsafe,
                "SQLPad might split this SQL elsewhere than the database does. \
                 Use plain quotes and no [, or send one statement with no ; in it"
            );
        }
        plain.extend([if gap.trim().is_empty() { gap } else { " " }, text]);
        copied = token.span.end;
    }
    Ok(plain)
}

fn escapes_a_quote(text: &str) -> bool {
    text.replace(r"\\", "").contains("\\'")
}
