//! Bounds the SQL before it is parsed, since a deep syntax tree would exhaust the stack.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::problem::{Result, bail};

const MAX_SQL_BYTES: usize = 256 << 10;
const MAX_NESTING: usize = 100;

/// Each operator of `1+1+…` adds a level to the tree with no bracket, and the parser does not count those.
const MAX_CHAIN: usize = 2000;

/// The parser recurses about twice for each bracket.
pub const MAX_RECURSION: usize = 2 * MAX_NESTING + 20;

pub fn check_length(sql: &str) -> Result<()> {
    if sql.len() > MAX_SQL_BYTES {
        bail!("Refused: the SQL is longer than {} KiB. Pass long values as params.", MAX_SQL_BYTES >> 10);
    }
    Ok(())
}

/// The depth that one pair of brackets adds to the tree, at most.
#[derive(Default)]
struct Level {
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
        (self.operators, self.deepest_child) = (0, 0);
    }
}

pub fn check_depth(tokens: &[TokenWithSpan]) -> Result<()> {
    let (mut outer, mut level) = (Vec::new(), Level::default());
    for token in tokens {
        let keyword = if let Token::Word(word) = &token.token { Some(word.keyword) } else { None };
        match (&token.token, keyword) {
            (Token::LParen | Token::LBracket | Token::LBrace, _) | (_, Some(Keyword::CASE)) => {
                level.operators += 1;
                outer.push(std::mem::take(&mut level));
            }
            (Token::RParen | Token::RBracket | Token::RBrace, _) | (_, Some(Keyword::END)) => {
                if let Some(parent) = outer.pop() {
                    let depth = std::mem::replace(&mut level, parent).depth();
                    level.deepest_child = level.deepest_child.max(depth);
                }
            }
            (Token::Comma, _) | (_, Some(Keyword::WHEN)) => level.end_item(),
            (_, Some(Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS)) => {
                level.end_item();
                level.set_operators += 1;
            }
            (Token::Whitespace(_) | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_), _)
            | (_, Some(Keyword::NoKeyword)) => {}
            _ => level.operators += 1,
        }
        if outer.len() > MAX_NESTING {
            bail!("Refused: the SQL nests deeper than {MAX_NESTING} levels. Flatten it with WITH.");
        }
        if level.depth() > MAX_CHAIN {
            bail!("Refused: an expression chains more than {MAX_CHAIN} operators. Use IN (...) or a join.");
        }
    }
    Ok(())
}
