//! SQL on its way through SQLPad, which splits a batch with a lexer of its own.
//!
//! That lexer knows no `$$`, no escapes and no nested comments, and takes `[` for a quote. It splits at `;` and `\g`,
//! unless it has seen a `BEGIN` or an `END` without the other: then it drops the `;` and joins the two statements.

use crate::dialect::CatalogQueries;
use crate::lexer::{Token, lex};
use crate::{Dialect, Kind, Result, Tokens, guard, is_in, refuse};

const MAX_STATEMENTS: usize = 100;

/// SQLPad reports no failure to connect, and leaves the batch as it is.
pub const STILL_QUEUED: &str = "SQLPad has not started the statement, as happens when it cannot reach the database or \
    sign in to it. Its own log has the cause. If it does connect, the statement will still run";

/// SQLite's catalog, which elsewhere is read through its library.
pub const SQLITE_CATALOG: CatalogQueries = CatalogQueries {
    current: "SELECT NULL, 'main'",
    schemas: "SELECT NULL, 'main'",
    tables: "SELECT NULL, 'main', name, type FROM sqlite_master
        WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite^_%' ESCAPE '^'",
    columns: "SELECT NULL, 'main', m.name, c.name, c.type, iif(c.\"notnull\", 'false', 'true'), c.dflt_value, NULL,
            iif(c.hidden, 'true', 'false')
        FROM sqlite_master m, pragma_table_xinfo(m.name) c
        WHERE m.name IN ({names}) AND m.type IN ('table', 'view') AND c.hidden <> 1 ORDER BY c.cid",
    constraints: "SELECT NULL, 'main', own, kind, json_group_array(name), '', target, json_group_array(target_name), 'main' FROM (
            SELECT m.name AS own, 'PRIMARY KEY' AS kind, -1 AS id, c.pk AS place, c.name, NULL AS target, NULL AS target_name
            FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.name IN ({names}) AND m.type = 'table' AND c.pk
            UNION ALL SELECT m.name, 'FOREIGN KEY', k.id, k.seq, k.\"from\", k.\"table\", k.\"to\"
            FROM sqlite_master m, pragma_foreign_key_list(m.name) k WHERE m.name IN ({names}) AND m.type = 'table'
            ORDER BY 1, 3, 4 LIMIT -1
        ) GROUP BY own, id",
    details: "SELECT NULL, 'main', name, NULL, NULL, sql FROM sqlite_master WHERE name IN ({names}) AND type IN ('table', 'view')",
    indexes: "SELECT NULL, 'main', m.name, i.name, iif(i.\"unique\", 'true', 'false'),
            (SELECT json_group_array(coalesce(name, '(expression)')) FROM pragma_index_info(i.name)),
            (SELECT sql FROM sqlite_master WHERE name = i.name AND type = 'index'), iif(i.partial, 'true', 'false')
        FROM sqlite_master m, pragma_index_list(m.name) i WHERE m.name IN ({names}) AND m.type = 'table' AND i.origin <> 'pk'",
};

/// The statements of a batch, each with the space before it.
pub fn split<'s>(sql: &'s str, dialect: &Dialect) -> Result<Vec<&'s str>> {
    guard::check_length(sql)?;
    let mut statements = Vec::new();
    let mut start = 0;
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
    let is_dollar_quoted = |token: &Token| token.kind == Kind::Text && sql[token.span.clone()].starts_with('$');
    let stays_whole = place == Place::Alone && !could_be_split;
    if stays_whole && !tokens.all().iter().any(is_dollar_quoted) {
        return Ok(sql.into());
    }
    let mut plain = String::new();
    let mut copied = 0;
    for token in tokens.all() {
        let gap = &sql[copied..token.span.start];
        let text = &sql[token.span.clone()];
        // SQLPad would change a `LIMIT` within it.
        let respelt = if is_dollar_quoted(token) { Some(dialect.string(&token.value)?) } else { None };
        let text = respelt.as_deref().unwrap_or(text);
        let is_read_alike = match token.kind {
            Kind::Text => {
                text.trim_start_matches(char::is_alphabetic).starts_with('\'') && !(may_escape && escapes_a_quote(text))
            }
            Kind::Quoted => text.starts_with(['"', '`']) && !text.contains(['\n', '\r', '\u{2028}', '\u{2029}']),
            Kind::Word if place == Place::Leading && is_in("begin end procedure", &token.folded) => {
                let word = token.folded.to_uppercase();
                refuse!(Unsafe, "SQLPad would join a statement with {word} to the next. Send it alone or last")
            }
            _ => !text.contains(['[', '$']),
        };
        if !is_read_alike && !stays_whole {
            refuse!(
                Unsafe,
                "SQLPad might split this SQL elsewhere than the database does. \
                 Use plain quotes and no [, or send one statement with no ; in it"
            );
        }
        // After an operator, SQLPad takes a backtick for a part of it.
        let needs_space = !gap.trim().is_empty()
            || respelt.is_some()
            || (gap.is_empty() && text.starts_with('`') && !plain.ends_with('.'));
        plain.extend([if needs_space { " " } else { gap }, text]);
        copied = token.span.end;
    }
    Ok(plain)
}

fn escapes_a_quote(text: &str) -> bool {
    text.replace(r"\\", "").contains("\\'")
}
