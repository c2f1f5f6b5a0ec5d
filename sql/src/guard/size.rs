//! Bounds the SQL before it is parsed, since a deep syntax tree would exhaust the stack.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::{Result, refuse};

const MAX_SQL_BYTES: usize = 256 << 10;
const MAX_NESTING: usize = 100;

/// Each operator of `1+1+…` adds a level to the tree with no bracket, and the parser does not count those.
const MAX_CHAIN: usize = 2000;

/// The parser recurses about twice for each bracket.
pub(crate) const MAX_RECURSION: usize = 2 * MAX_NESTING + 20;

/// Refuses SQL that is too long to be looked at.
pub fn check_length(sql: &str) -> Result<()> {
    if sql.len() > MAX_SQL_BYTES {
        refuse!(Unsafe, "the SQL is longer than {} KiB. Pass long values as params", MAX_SQL_BYTES >> 10);
    }
    Ok(())
}

/// The depth that one pair of brackets adds to the tree, at most.
#[derive(Default)]
struct Level {
    is_query: bool,
    set_operators: usize,
    /// In the current item of a list.
    operators: usize,
    deepest_child: usize,
    deepest_item: usize,
}

impl Level {
    fn depth(&self) -> usize {
        self.set_operators + self.deepest_item.max(self.operators + self.deepest_child)
    }

    fn end_item(&mut self) {
        self.deepest_item = self.deepest_item.max(self.operators + self.deepest_child);
        self.operators = 0;
        self.deepest_child = 0;
    }
}

/// `unread` is the length of any SQL after the tokens.
pub(crate) fn check_depth(tokens: &[TokenWithSpan], unread: usize, max_merged: usize) -> Result<()> {
    let chain = depth(tokens, false)?;
    let merged = depth(tokens, true)? + unread;
    if chain > MAX_CHAIN {
        refuse!(Unsafe, "an expression chains more than {MAX_CHAIN} operators. Use IN (...) or a join");
    } else if merged > max_merged {
        refuse!(Unsafe, "the SQL and its subqueries together are more than {max_merged} operators deep. Split it");
    }
    Ok(())
}

/// An engine may paste each subquery's expressions into the next, and then their depths add up.
fn depth(tokens: &[TokenWithSpan], subqueries_add_up: bool) -> Result<usize> {
    let mut outer = Vec::new();
    let mut level = Level::default();
    let mut subqueries = 0;
    let mut deepest = 0;
    for token in tokens {
        let keyword = if let Token::Word(word) = &token.token { Some(word.keyword) } else { None };
        match (&token.token, keyword) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) | (_, Some(Keyword::CASE)) => {
                level.operators += 1;
                outer.push(std::mem::take(&mut level));
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) | (_, Some(Keyword::END)) => {
                if let Some(parent) = outer.pop() {
                    let child = std::mem::replace(&mut level, parent);
                    if child.is_query && subqueries_add_up {
                        subqueries += child.depth() + 1;
                    } else {
                        level.deepest_child = level.deepest_child.max(child.depth());
                    }
                }
            }
            (_, Some(Keyword::SELECT)) => level.is_query = true,
            (Token::Comma, _) | (_, Some(Keyword::WHEN)) => level.end_item(),
            (_, Some(Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS)) => {
                level.end_item();
                level.set_operators += 1;
            }
            (Token::Period, _) if subqueries_add_up => {}
            (Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_), _)
            | (_, Some(Keyword::NoKeyword)) => {}
            _ => level.operators += 1,
        }
        if outer.len() > MAX_NESTING {
            refuse!(Unsafe, "the SQL nests deeper than {MAX_NESTING} levels. Flatten it with WITH");
        }
        deepest = deepest.max(subqueries + level.depth());
    }
    Ok(deepest)
}
