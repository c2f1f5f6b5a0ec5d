//! Finds what a full-text index is an index of.

use super::tokens::{self, Token};

/// The table that a `CREATE VIRTUAL TABLE` gives FTS4 or FTS5 as its `content`, in lower case.
pub(super) fn content_table(sql: &str) -> Option<String> {
    let tokens = tokens::significant(sql);
    let open = tokens.iter().position(|token| token.is("("))?;
    let module = tokens[..open].last()?;
    if !module.names("fts4") && !module.names("fts5") {
        return None;
    }
    // FTS5 takes any start of an option's name for the whole.
    let is_content = |option: &Token<'_>| option.name().is_some_and(|name| "content".starts_with(&name));
    let mut arguments = tokens::list_items(&tokens[open..]);
    arguments.retain(|argument| matches!(argument, [option, sign, ..] if is_content(option) && sign.is("=")));
    match arguments.as_slice() {
        [[option, _, table, _end]] if option.is("content") => table.name().filter(|name| !name.is_empty()),
        _ => None,
    }
}
