//! Makes SQL that was written for the real database mean the same among the stand-ins.

use std::ops::Range;

use sqlmoat_contract::Result;
use sqlmoat_contract::types::Error;

use super::survey::{Object, Survey};
use super::tokens::{self, Kind, Token};
use super::{CATALOG, RAW, SCHEMA_PRAGMAS};

/// The keywords that a table's name follows.
const BEFORE_TABLE: [&str; 5] = ["from", "join", "in", "into", "update"];

/// The keywords that end a `FROM` clause, and start another list.
const AFTER_TABLES: [&str; 6] = ["group", "limit", "order", "returning", "select", "set"];

/// Undoing is only for looks, and each change costs a pass over every name.
const MAX_CHANGES_UNDONE: usize = 64;

#[derive(Default)]
pub(crate) struct Rewritten {
    pub(crate) sql: String,
    /// Each new piece of text, and what it stands for.
    changes: Vec<(String, String)>,
}

impl Rewritten {
    /// Undoes the changes in what quotes the SQL: an error, or the name of a result's column.
    pub(crate) fn as_written(&self, text: &str) -> String {
        self.changes.iter().fold(text.into(), |text, (new, old)| text.replace(new, old))
    }
}

/// A part of the SQL, and the text to put there.
type Edit = (Range<usize>, String);

/// Refuses SQL that could lead past the stand-ins.
pub(super) fn rewrite(survey: &Survey, sql: &str) -> Result<Rewritten> {
    let mut changes = Vec::new();
    let sql = apply(sql, defuse(survey, sql), &mut changes);
    let tokens = tokens::significant(&sql);
    let mut edits = redirect_catalog(&tokens);
    edits.extend(redirect_main(survey, &tokens));
    edits.extend(redirect_pragmas(survey, &tokens));
    edits.extend(keep_row_values_whole(survey, &tokens));

    // What is judged is all of the text that is not our own.
    let blanks = edits.iter().map(|(part, _)| (part.clone(), " ".into())).collect();
    if let Some((_, name)) = survey.reserved.find(&apply(&sql, blanks, &mut Vec::new())).first() {
        return Err(Error::Refused(format!(
            "under a data policy SQL cannot name \"{name}\". Use list_tables, describe_table or sqlite_schema"
        )));
    }
    let sql = apply(&sql, edits, &mut changes);
    changes.reverse();
    Ok(Rewritten { sql, changes })
}

fn apply(sql: &str, mut edits: Vec<Edit>, changes: &mut Vec<(String, String)>) -> String {
    edits.sort_by_key(|(part, _)| (part.start, part.end));
    let mut edited = String::new();
    let mut copied = 0;
    for (part, text) in edits {
        // Only nonsense has edits that overlap.
        let Some(kept) = sql.get(copied..part.start) else { continue };
        edited.extend([kept, &text]);
        copied = part.end;
        if changes.len() < MAX_CHANGES_UNDONE && !changes.iter().any(|(new, _)| *new == text) {
            changes.push((text, sql[part].into()));
        }
    }
    edited + &sql[copied..]
}

/// Takes reserved names out of comments and strings. A string is written in pieces, and so can no longer be a name.
fn defuse(survey: &Survey, sql: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    let mut expects_name = false;
    if survey.reserved.find(sql).is_empty() {
        return edits;
    }
    for token in tokens::all(sql) {
        let found = survey.reserved.find(token.text);
        let cut = |joint: &str| {
            let mut text = String::new();
            let mut copied = 0;
            for (at, _) in &found {
                text.extend([&token.text[copied..=*at], joint]);
                copied = at + 1;
            }
            text + &token.text[copied..]
        };
        match token.kind {
            _ if found.is_empty() => {}
            Kind::Gap => edits.push((token.at..token.end(), cut(" "))),
            Kind::String if !expects_name => edits.push((token.at..token.end(), format!("({})", cut("'||'")))),
            _ => {}
        }
        if token.kind != Kind::Gap {
            expects_name = token.is(".") || token.is("from") || token.is("join");
        }
    }
    edits
}

/// What keeps a word that replaces this token apart from the next word, as the token's quotes did.
fn margin(token: &Token<'_>) -> &'static str {
    if token.kind == Kind::Word { "" } else { " " }
}

fn is_catalog(token: &Token<'_>) -> bool {
    token.kind != Kind::String && (token.names("sqlite_master") || token.names("sqlite_schema"))
}

fn redirect_catalog(tokens: &[Token<'_>]) -> Vec<Edit> {
    tokens
        .iter()
        .filter(|token| is_catalog(token))
        .map(|token| (token.at..token.end(), [margin(token), CATALOG, margin(token)].concat()))
        .collect()
}

/// `main.t` becomes the stand-in of `t`, or the real table if it needs none.
fn redirect_main(survey: &Survey, tokens: &[Token<'_>]) -> Vec<Edit> {
    let is_dot = |at: usize| tokens.get(at).is_some_and(|token| token.is("."));
    let mains: Vec<_> = (0..tokens.len()).filter(|at| tokens[*at].names("main")).collect();
    // After `FROM orders main`, `main.city` is a column, even if there is a table called city.
    let may_be_alias = mains.iter().any(|at| tokens[*at].kind != Kind::String && !is_dot(at + 1));
    let mut edits = Vec::new();
    let commas = commas_between_tables(tokens);
    for at in mains {
        let Some(table) = tokens.get(at + 2).filter(|_| is_dot(at + 1)) else { continue };
        let follows_keyword = at > 0 && BEFORE_TABLE.iter().any(|keyword| tokens[at - 1].is(keyword));
        let is_table = follows_keyword || commas.binary_search(&at.wrapping_sub(1)).is_ok();
        if may_be_alias && !is_table && !is_dot(at + 3) {
            continue;
        }
        let schema = match table.name().and_then(|name| survey.find(&name)) {
            Some(Object::Plain { .. }) => RAW,
            Some(_) => "temp",
            None if is_catalog(table) => "temp",
            None => continue,
        };
        edits.push((tokens[at].at..table.at, format!("{}{schema}.", margin(&tokens[at]))));
    }
    edits
}

/// The places of the commas in `FROM` clauses.
fn commas_between_tables(tokens: &[Token<'_>]) -> Vec<usize> {
    let mut commas = Vec::new();
    let mut is_in_from = false;
    let mut outer = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if token.is("(") {
            outer.push(std::mem::take(&mut is_in_from));
        } else if token.is(")") {
            is_in_from = outer.pop().unwrap_or_default();
        } else if token.is("from") && at > 0 && !tokens[at - 1].is("distinct") {
            is_in_from = true;
        } else if AFTER_TABLES.iter().any(|keyword| token.is(keyword)) {
            is_in_from = false;
        } else if token.is(",") && is_in_from {
            commas.push(at);
        }
    }
    commas
}

/// The pragmas that describe a table are asked of the real one, since a stand-in has no keys or indexes.
/// A view that is named outright is asked of its stand-in, since the real one is not loaded if it says `main.t`.
fn redirect_pragmas(survey: &Survey, tokens: &[Token<'_>]) -> Vec<Edit> {
    let is_pragma = |token: &Token<'_>, prefix: &str| {
        token.name().is_some_and(|name| name.strip_prefix(prefix).is_some_and(|name| SCHEMA_PRAGMAS.contains(&name)))
    };
    let schema_of = |argument: &[Token<'_>]| match argument {
        [only] if matches!(only.name().and_then(|name| survey.find(&name)), Some(Object::View { .. })) => "temp",
        _ => RAW,
    };
    match tokens {
        [pragma, name, _, argument, ..] if pragma.is("pragma") && is_pragma(name, "") => {
            return vec![(name.at..name.at, format!(" {}.", schema_of(&[*argument])))];
        }
        [pragma, main, _, name, _, argument, ..]
            if pragma.is("pragma") && main.names("main") && is_pragma(name, "") =>
        {
            return vec![(main.at..main.end(), format!(" {}", schema_of(&[*argument])))];
        }
        _ => {}
    }
    let mut edits = Vec::new();
    for at in (0..tokens.len()).filter(|at| is_pragma(&tokens[*at], "pragma_")) {
        match tokens::list_items(&tokens[at + 1..]).as_slice() {
            [[argument @ .., end]] if end.is(")") && !argument.is_empty() => {
                edits.push((end.at..end.at, format!(", '{}'", schema_of(argument))));
            }
            [[argument @ .., _], [main, _]] if main.text == "'main'" => {
                edits.push((main.at..main.end(), format!("'{}'", schema_of(argument))));
            }
            _ => {}
        }
    }
    edits
}

/// SQLite would hand a gate the parts of `(a, b) IN (...)` as plain equalities, and then compare text without the
/// subquery's affinity and collation. Followed by `= 1`, the condition means the same and is not taken apart.
fn keep_row_values_whole(survey: &Survey, tokens: &[Token<'_>]) -> Vec<Edit> {
    let mut edits = Vec::new();
    // For each open bracket: whether it follows a row value's IN, and whether it has a comma.
    let mut open: Vec<(bool, bool)> = Vec::new();
    let mut row_value_end = None;
    for (at, token) in tokens.iter().enumerate() {
        let follows_in = at >= 2 && row_value_end == Some(at - 2) && tokens[at - 1].is("in");
        let mut ends_condition = follows_in && token.name().is_some();
        if token.is("(") {
            open.push((follows_in, false));
        } else if let Some((_, has_comma)) = open.last_mut().filter(|_| token.is(",")) {
            *has_comma = true;
        } else if token.is(")") {
            let (is_list_of_in, has_comma) = open.pop().unwrap_or_default();
            ends_condition = is_list_of_in;
            row_value_end = has_comma.then_some(at);
        }
        // Before an operator, `= 1` would bind to that, and SQLite takes nothing apart there.
        let stands_alone = |next: &Token<'_>| next.kind == Kind::Word || next.is(")") || next.is(";");
        if ends_condition && tokens.get(at + 1).is_none_or(stands_alone) {
            edits.push((token.end()..token.end(), " = 0x01 ".into()));
        }
    }
    if !edits.is_empty() && !survey.protected().any(|table| table.needs_gate) {
        edits.clear();
    }
    edits
}
