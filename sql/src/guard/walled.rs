//! The guard where the host holds every wall. It only refuses early and explains, so SQL that sqlparser cannot
//! read goes on to the engine: a guard that refuses good reads gets switched off.

use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use super::{Guard, Intent, size};
use crate::tree::first_write;
use crate::{Result, refuse};

/// Refuses what is plainly too large, more than one statement, or a write that came as a read.
pub fn check_walled(sql: &str, guard: &Guard, intent: Intent) -> Result<()> {
    size::check_length(sql)?;
    let grammar = (guard.dialect.grammars)()[0];
    let mut tokens = Vec::new();
    if let Err(error) = Tokenizer::new(grammar, sql).tokenize_with_location_into_buf(&mut tokens) {
        let unread = sql.lines().skip((error.location.line as usize).saturating_sub(1)).map(str::len).sum();
        return size::check_depth(&tokens, unread, guard.max_depth);
    }
    size::check_depth(&tokens, 0, guard.max_depth)?;
    let mut write = leading_write(&tokens);
    let mut parser = Parser::new(grammar).with_recursion_limit(size::MAX_RECURSION).with_tokens_with_locations(tokens);
    match parser.parse_statements().as_deref() {
        Ok([]) => refuse!(Invalid, "the SQL holds no statement"),
        Ok([statement]) => write = write.or(first_write(statement).map(str::to_owned)),
        Ok(_) => refuse!(Unsafe, "send one statement at a time. Nothing was run"),
        Err(_) => {}
    }
    match write {
        Some(write) if intent == Intent::Read => refuse!(NotARead, "{write} is not a read, and only reads run here"),
        _ => Ok(()),
    }
}

/// Names the write even if the rest of it cannot be parsed.
fn leading_write(tokens: &[TokenWithSpan]) -> Option<String> {
    use Keyword::*;
    match &tokens.iter().find(|token| !matches!(token.token, Token::Whitespace(_)))?.token {
        Token::Word(word)
            if matches!(
                word.keyword,
                ALTER | ATTACH | COPY | CREATE | DELETE | DROP | INSERT | MERGE | REPLACE | SET | UPDATE | VACUUM
            ) =>
        {
            Some(word.value.to_uppercase())
        }
        _ => None,
    }
}
