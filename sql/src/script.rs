//! The operator's SQL as tokens, to find its statements and named placeholders. No wall rests on this reading of it.

use std::ops::Range;

pub use sqlparser::tokenizer::Token;
use sqlparser::tokenizer::{Location, Tokenizer};

use crate::{Dialect, Reason, Refusal, Result};

/// A text's tokens, without spaces and comments.
pub struct ScriptTokens<'a> {
    sql: &'a str,
    list: Vec<(Token, Range<usize>)>,
}

impl<'a> ScriptTokens<'a> {
    /// Fails on a quote or comment that never ends.
    pub fn of(sql: &'a str, dialect: &Dialect) -> Result<Self> {
        let tokens = Tokenizer::new((dialect.script_grammar)(), sql).tokenize_with_location();
        let tokens = tokens.map_err(|error| Refusal { reason: Reason::Invalid, message: error.to_string() })?;
        let mut here = Location::new(1, 1);
        let mut offset = 0;
        let mut reach = |place: Location| {
            while here < place
                && let Some(letter) = sql[offset..].chars().next()
            {
                here = if letter == '\n' {
                    Location::new(here.line + 1, 1)
                } else {
                    Location::new(here.line, here.column + 1)
                };
                offset += letter.len_utf8();
            }
            offset
        };
        let placed = tokens.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_)));
        Ok(Self {
            sql,
            list: placed.map(|token| (token.token, reach(token.span.start)..reach(token.span.end))).collect(),
        })
    }

    /// Every place that has a token.
    pub fn places(&self) -> Range<usize> {
        0..self.list.len()
    }

    /// Past either end there is [`Token::EOF`].
    pub fn at(&self, place: usize) -> &Token {
        self.list.get(place).map_or(&Token::EOF, |(token, _)| token)
    }

    /// The unquoted word there in lower case, or else an empty one.
    pub fn word(&self, place: usize) -> String {
        match self.at(place) {
            Token::Word(word) if word.quote_style.is_none() => word.value.to_ascii_lowercase(),
            _ => String::new(),
        }
    }

    /// Where these tokens are in the text.
    pub fn span(&self, places: Range<usize>) -> Range<usize> {
        if places.is_empty() { 0..0 } else { self.list[places.start].1.start..self.list[places.end - 1].1.end }
    }

    /// These tokens as they were written.
    pub fn text(&self, places: Range<usize>) -> &'a str {
        &self.sql[self.span(places)]
    }

    /// The statements that are not empty, without their semicolons.
    pub fn statements(&self) -> Vec<&'a str> {
        let statements = self.list.split(|(token, _)| *token == Token::SemiColon);
        statements.filter_map(|tokens| Some(&self.sql[tokens.first()?.1.start..tokens.last()?.1.end])).collect()
    }

    /// The place of the bracket that closes the one at `opening`.
    pub fn closing(&self, opening: usize) -> Option<usize> {
        let mut depth = 0;
        (opening..self.list.len()).find(|place| {
            depth += i32::from(*self.at(*place) == Token::LParen) - i32::from(*self.at(*place) == Token::RParen);
            depth == 0
        })
    }

    /// The arguments of the call whose bracket opens at `opening`, and the place after it.
    pub fn arguments(&self, opening: usize) -> Option<(Vec<Range<usize>>, usize)> {
        let closing = self.closing(opening)?;
        let mut arguments = Vec::new();
        let mut start = opening + 1;
        let mut depth = 0;
        for place in opening + 1..closing {
            match self.at(place) {
                Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
                Token::RParen | Token::RBracket | Token::RBrace => depth -= 1,
                Token::Comma if depth == 0 => {
                    arguments.push(start..place);
                    start = place + 1;
                }
                _ => {}
            }
        }
        if start < closing {
            arguments.push(start..closing);
        }
        Some((arguments, closing + 1))
    }

    /// The text with each `$name` and `$claims.name` replaced. `replace` gets the name.
    pub fn replace_placeholders<E>(&self, mut replace: impl FnMut(&str) -> Result<String, E>) -> Result<String, E> {
        let mut sql = String::new();
        let mut copied = 0;
        for place in self.places() {
            let Token::Placeholder(mark) = self.at(place) else { continue };
            let (name, end) = match (mark.strip_prefix('$'), self.at(place + 1), self.at(place + 2)) {
                (Some("claims"), Token::Period, Token::Word(claim)) => (format!("claims.{}", claim.value), place + 3),
                (Some(name), ..) => (name.to_owned(), place + 1),
                (None, ..) => continue,
            };
            let span = self.span(place..end);
            sql += &self.sql[copied..span.start];
            sql += &replace(&name)?;
            copied = span.end;
        }
        Ok(sql + &self.sql[copied..])
    }
}

/// The number of `item` among those in `used`, from 1. It is added if it is new.
pub fn slot<T: PartialEq>(used: &mut Vec<T>, item: T) -> usize {
    if let Some(index) = used.iter().position(|known| *known == item) {
        return index + 1;
    }
    used.push(item);
    used.len()
}

/// The first word, past brackets, in lower case. It is empty if a comment could hide another.
pub fn first_word(mut sql: &str) -> String {
    loop {
        sql = sql.trim_start_matches(|letter: char| letter.is_ascii_whitespace() || letter == '(');
        sql = match (sql.strip_prefix("--"), sql.strip_prefix("/*").and_then(|rest| rest.split_once("*/"))) {
            (Some(rest), _) => rest.trim_start_matches(|letter| letter != '\n' && letter != '\r'),
            (_, Some((comment, rest))) if !comment.contains("/*") && !comment.ends_with('/') => rest,
            _ => {
                return sql
                    .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                    .take(1)
                    .collect::<String>()
                    .to_ascii_lowercase();
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_placeholders_and_semicolons_count() {
        let tokens = ScriptTokens::of(
            "SELECT 'é;$a', $a -- $b;\r\n, $claims.\"x/y\"||$$;$c$$;; SELECT $a::INT",
            &crate::dialect::DUCKDB,
        )
        .unwrap();
        assert_eq!(tokens.statements().len(), 2);
        let replaced = tokens.replace_placeholders(|name| Ok::<_, ()>(format!("<{name}>"))).unwrap();
        assert_eq!(replaced, "SELECT 'é;$a', <a> -- $b;\r\n, <claims.x/y>||$$;$c$$;; SELECT <a>::INT");
    }

    #[test]
    fn no_comment_hides_the_first_word() {
        for (sql, word) in [
            ("-- a\n /* b */ (Select", "select"),
            ("--a\rCOPY\nSELECT", "copy"),
            ("/* /* */ SELECT */ COPY", ""),
            ("/* /*/ SELECT */ */ COPY", ""),
        ] {
            assert_eq!(first_word(sql), word, "{sql}");
        }
    }
}
