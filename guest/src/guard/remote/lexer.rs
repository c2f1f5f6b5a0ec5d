//! Splits SQL into tokens as the engine will, and refuses whatever two lexers might read differently.

use std::ops::Range;

use super::words::QUERY_STARTS;
use crate::problem::{Result, bail};
use crate::wit::types::Dialect;

#[derive(Debug, PartialEq)]
pub enum Kind {
    /// A keyword or a name, in lower case.
    Word(String),
    /// A quoted name, in lower case and without its quotes.
    Quoted(String),
    /// A string's text as written, between its quotes.
    Text(String),
    Number,
    /// `?`, or the `n` of `$n`.
    Placeholder(Option<usize>),
    Symbol(char),
}

#[derive(Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
}

pub fn lex(sql: &str, dialect: Dialect) -> Result<Vec<Token>> {
    if sql.contains('\0') || (!is_known(dialect) && sql.contains("${")) {
        bail!(
            "Refused: the SQL holds a NUL or a ${{variable}}, which a server may act on. Pass such text as a parameter."
        );
    }
    let (mut lexer, mut tokens) = (Lexer { rest: sql, dialect, after_escape_string: false }, Vec::new());
    while lexer.skip_space()? {
        let start = sql.len() - lexer.rest.len();
        let kind = lexer.token()?;
        tokens.push(Token { kind, span: start..sql.len() - lexer.rest.len() });
    }
    Ok(tokens)
}

struct Lexer<'a> {
    rest: &'a str,
    dialect: Dialect,
    after_escape_string: bool,
}

/// These have one lexer, with no variables and no quotes or comments that a setting turns on.
fn is_known(dialect: Dialect) -> bool {
    matches!(dialect, Dialect::Duckdb | Dialect::Postgresql | Dialect::Clickhouse | Dialect::Sqlite)
}

fn doubtful<T>(what: &str) -> Result<T> {
    bail!("Refused: the SQL has {what}, so it cannot be shown to be safe. Write it more plainly.")
}

fn is_word_part(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_' || letter == '$'
}

impl<'a> Lexer<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.find(|letter| !keep(letter)).unwrap_or(self.rest.len()))
    }

    /// Skips comments too. Returns whether anything is left.
    fn skip_space(&mut self) -> Result<bool> {
        loop {
            self.take_while(|letter| letter.is_ascii_whitespace());
            if self.rest.starts_with("--") {
                let comment = self.take_while(|letter| letter != '\n').trim_end_matches('\r');
                // Engines differ on whether these end a comment, or carry it on.
                // MySQL takes `--1` for arithmetic.
                let is_unspaced =
                    self.dialect == Dialect::Generic && comment[2..].starts_with(|next| next != ' ' && next != '\t');
                if is_unspaced || comment.contains('\r') || (!is_known(self.dialect) && comment.ends_with('\\')) {
                    return doubtful("a comment whose end is unclear");
                }
            } else if matches!(self.dialect, Dialect::Clickhouse | Dialect::Generic)
                && (self.rest.starts_with('#') || self.rest.starts_with("//"))
            {
                return doubtful("a comment that does not start with --");
            } else if self.rest.starts_with("/*") {
                self.block_comment()?;
            } else {
                return Ok(!self.rest.is_empty());
            }
        }
    }

    fn block_comment(&mut self) -> Result<()> {
        let (bytes, mut at, mut depth, mut nested) = (self.rest.as_bytes(), 2, 1, false);
        while depth > 0 {
            (at, depth) = match bytes.get(at..at + 2) {
                Some(b"/*") => (at + 2, depth + 1),
                Some(b"*/") => (at + 2, depth - 1),
                Some(_) => (at + 1, depth),
                None => return doubtful("a comment that never ends"),
            };
            nested |= depth > 1;
        }
        let comment = self.take(at);
        // Some engines run what is in these, and not all nest comments.
        let is_code = comment.starts_with("/*!")
            || comment.starts_with("/*M!")
            || (comment.contains("/*+") && (nested || comment.contains(['\'', '"', '`', '-'])));
        if (is_code && !is_known(self.dialect))
            || (nested && matches!(self.dialect, Dialect::Generic | Dialect::Clickhouse | Dialect::Sqlite))
        {
            return doubtful("a comment that the server may not take for one");
        }
        Ok(())
    }

    fn token(&mut self) -> Result<Kind> {
        let (duckdb, spark) = (self.dialect == Dialect::Duckdb, self.dialect == Dialect::Spark);
        let clickhouse = self.dialect == Dialect::Clickhouse;
        let continues_escapes = std::mem::take(&mut self.after_escape_string);
        let first = self.rest.chars().next().unwrap_or_default();
        let starts_fraction = first == '.' && self.rest[1..].starts_with(|next: char| next.is_ascii_digit());
        Ok(match first {
            '\'' if continues_escapes => return doubtful("a string that continues an E'' string"),
            '\'' => Kind::Text(self.quoted(first, spark || clickhouse)?),
            '"' if spark => Kind::Text(self.quoted(first, true)?),
            '`' if duckdb => self.backticked()?,
            '`' if self.dialect == Dialect::Postgresql => {
                return doubtful("a backtick, where a name takes double quotes");
            }
            // `{name:Identifier}` would make a table of a parameter.
            '{' if clickhouse => return doubtful("a { outside quotes; for a parameter write ? or $1"),
            '"' | '`' => Kind::Quoted(self.quoted(first, false)?.to_lowercase()),
            '[' if matches!(self.dialect, Dialect::Sqlite | Dialect::Generic) => self.bracketed()?,
            // These start a name that may run on through brackets and quotes.
            '@' | ':' | '#' if self.dialect == Dialect::Sqlite => {
                return doubtful("a placeholder that is neither ? nor $n");
            }
            '$' => self.dollar()?,
            '?' if self.rest[1..].starts_with(is_word_part) => {
                return doubtful("a placeholder that is neither ? nor $n");
            }
            '?' => {
                self.take(1);
                Kind::Placeholder(None)
            }
            _ if first.is_ascii_digit() || starts_fraction => self.number()?,
            _ if is_word_part(first) => self.word()?,
            _ if first.is_ascii_punctuation() && first != '\\' => Kind::Symbol(self.take(1).as_bytes()[0].into()),
            _ => return doubtful(&format!("the character {} outside quotes", first.escape_unicode())),
        })
    }

    /// Reads from an opening quote to its end. A doubled quote stands for itself.
    fn quoted(&mut self, quote: char, backslash_escapes: bool) -> Result<String> {
        let (bytes, mark, mut at) = (self.rest.as_bytes(), quote as u8, 1);
        if !is_known(self.dialect) && bytes.starts_with(&[mark; 3]) && !bytes.starts_with(&[mark; 4]) {
            return doubtful("what may be a triple quote");
        }
        loop {
            at += match (bytes.get(at), bytes.get(at + 1)) {
                (None, _) => return doubtful("a quote that never closes"),
                (Some(b'\\'), _)
                    if self.dialect == Dialect::Generic || (self.dialect == Dialect::Clickhouse && quote != '\'') =>
                {
                    return doubtful("a backslash in quotes, which servers read differently");
                }
                (Some(b'\\'), _) if backslash_escapes => 2,
                (Some(&byte), Some(&next)) if byte == mark && next == mark => 2,
                (Some(&byte), _) if byte == mark => break,
                _ => 1,
            };
        }
        Ok(self.take(at + 1)[1..at].replace(&format!("{quote}{quote}"), &quote.to_string()))
    }

    /// DuckDB 2 reads backticks as quotes and DuckDB 1 as operators, so what is in them must be harmless both ways.
    fn backticked(&mut self) -> Result<Kind> {
        let name = self.quoted('`', false)?.to_lowercase();
        let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || " _<>-".contains(letter))
            && !name.contains("--");
        let is_keyword = |word: &str| QUERY_STARTS.contains(&word) || ["into", "join"].contains(&word);
        let mut words = name.split(|letter: char| !letter.is_ascii_alphabetic() && letter != '_');
        if is_plain && !words.any(is_keyword) {
            Ok(Kind::Quoted(name))
        } else {
            doubtful("a name in backticks, where double quotes would be clear")
        }
    }

    /// A name on SQLite and SQL Server, and elsewhere a subscript, so what is in it must be harmless both ways.
    fn bracketed(&mut self) -> Result<Kind> {
        let inner = self.rest[1..].split_once(']').filter(|(_, after)| !after.starts_with(']')).map(|(inner, _)| inner);
        match inner
            .filter(|inner| !inner.contains(|letter: char| "'\"`[;#$\\/".contains(letter)) && !inner.contains("--"))
        {
            Some(inner) if self.dialect == Dialect::Sqlite => {
                Ok(Kind::Quoted(self.take(inner.len() + 2)[1..=inner.len()].to_lowercase()))
            }
            Some(inner) if !inner.contains(['(', ')']) => Ok(Kind::Symbol(self.take(1).as_bytes()[0].into())),
            _ => doubtful("quotes or brackets within [ ]"),
        }
    }

    fn word(&mut self) -> Result<Kind> {
        let word = self.take_while(is_word_part).to_lowercase();
        let is_prefix = self.rest.starts_with(['\'', '"']);
        let has_backslash = || self.rest[1..].split(&self.rest[..1]).next().is_some_and(|text| text.contains('\\'));
        match (word.as_str(), self.dialect) {
            (_, Dialect::Clickhouse) if word.contains('$') => doubtful("a $ within a name"),
            // Its only prefixes are x and b, for digits. After any other word a string is an ordinary one.
            (_, Dialect::Clickhouse) if word != "x" && word != "b" => Ok(Kind::Word(word)),
            (_, Dialect::Sqlite) if word != "x" => Ok(Kind::Word(word)),
            ("u", _) if self.rest.starts_with("&'") || self.rest.starts_with("&\"") => doubtful("a U& escape"),
            ("e", Dialect::Duckdb | Dialect::Postgresql) if self.rest.starts_with('\'') => {
                self.after_escape_string = true;
                self.quoted('\'', true).map(Kind::Text)
            }
            ("r", Dialect::Spark) if is_prefix => {
                let quote = self.take(1);
                let Some(length) = self.rest.find(quote) else { return doubtful("a quote that never closes") };
                Ok(Kind::Text(self.take(length + 1)[..length].into()))
            }
            ("q" | "nq", dialect) if is_prefix && !is_known(dialect) => doubtful("a q'' string"),
            ("b" | "e" | "n" | "r" | "x", _) if is_prefix && has_backslash() => {
                doubtful("a backslash in a prefixed string")
            }
            ("b" | "e" | "n" | "r" | "x", _) if self.rest.starts_with('\'') => {
                let text = self.quoted('\'', false)?;
                if text.contains('\'') { doubtful("a quote within a prefixed string") } else { Ok(Kind::Text(text)) }
            }
            _ => Ok(Kind::Word(word)),
        }
    }

    /// In `1from` an engine may see a number and a keyword.
    fn number(&mut self) -> Result<Kind> {
        let is_digit = |letter: char| letter.is_ascii_digit() || letter == '_';
        if matches!(self.rest.as_bytes(), [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit()) {
            self.take(2);
            self.take_while(|letter| letter.is_ascii_hexdigit());
        } else {
            self.take_while(|letter| is_digit(letter) || letter == '.');
            let exponent = self.rest.strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
            if let Some(digits) = exponent.filter(|digits| digits.starts_with(|first: char| first.is_ascii_digit())) {
                self.rest = digits.trim_start_matches(is_digit);
            }
        }
        let suffix = self.take_while(is_word_part).to_ascii_lowercase();
        let is_type = self.dialect == Dialect::Spark && ["y", "s", "l", "f", "d", "bd"].contains(&suffix.as_str());
        if suffix.is_empty() || (is_type && !self.rest.starts_with(['\'', '"'])) {
            Ok(Kind::Number)
        } else {
            doubtful("a number that runs into a word")
        }
    }

    fn dollar(&mut self) -> Result<Kind> {
        let after = self.rest[1..].trim_start_matches(|letter| letter != '$' && is_word_part(letter));
        let tag = self.take(self.rest.len() - after.len() + usize::from(after.starts_with('$')));
        let has_dollar_quotes = matches!(self.dialect, Dialect::Duckdb | Dialect::Datafusion | Dialect::Postgresql);
        match (tag[1..].parse(), self.rest.find(tag)) {
            (Ok(_), _) if self.dialect == Dialect::Sqlite && self.rest.starts_with('(') => {
                doubtful("a bracket after a placeholder")
            }
            (Ok(number), _) => Ok(Kind::Placeholder(Some(number))),
            (_, Some(length))
                if has_dollar_quotes
                    && tag.len() > 1
                    && tag.ends_with('$')
                    && !tag[1..].starts_with(char::is_numeric) =>
            {
                let text = &self.take(length + tag.len())[..length];
                // Lexers back up differently from what starts like the closing tag and is not.
                if text.contains('$') {
                    doubtful("a $ within a dollar-quoted string")
                } else {
                    Ok(Kind::Text(text.into()))
                }
            }
            _ => doubtful("a $ that is neither $1, $2 nor a quote"),
        }
    }
}
