//! Splits SQL into tokens as the engine will, and refuses whatever two lexers might read differently.

use std::ops::Range;

use crate::dialect::{Backslash, Backticks, Brackets, Case, Dialect, DoubleQuotes, Lexis, LineComments};
use crate::{Result, fold, is_in, refuse};

/// The sorts of token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A keyword or a name.
    Word,
    /// A name in quotes.
    Quoted,
    /// A string.
    Text,
    /// A number, with no sign.
    Number,
    /// `?`, or the `n` of `$n`.
    Placeholder(Option<usize>),
    /// Any other character.
    Symbol(char),
}

/// A token. Spaces and comments are none.
#[derive(Debug)]
pub struct Token {
    /// What sort it is.
    pub kind: Kind,
    /// A name as the engine spells it, or a string as it is written between its quotes.
    pub value: String,
    /// The value, as [`fold`] gives it.
    pub folded: String,
    /// Where it is in the text.
    pub span: Range<usize>,
}

pub(crate) fn lex(sql: &str, dialect: &Dialect) -> Result<Vec<Token>> {
    let lexis = &dialect.lexis;
    if sql.contains('\0') || (!lexis.is_settled && sql.contains("${")) {
        refuse!(
            Unsafe,
            "the SQL holds a NUL or a ${{variable}}, which a server may act on. Pass such text as a parameter"
        );
    }
    let mut lexer = Lexer { rest: sql, lexis, after_escape_string: false };
    let mut tokens = Vec::new();
    while lexer.skip_space()? {
        let start = sql.len() - lexer.rest.len();
        let (kind, mut value) = lexer.token()?;
        if kind == Kind::Word && dialect.case == Case::FoldedDown {
            value.make_ascii_lowercase();
        }
        if let (Kind::Word | Kind::Quoted, Some(most)) = (kind, lexis.names_are_cut_at) {
            value.truncate(value.floor_char_boundary(most));
        }
        tokens.push(Token { kind, folded: fold(&value), value, span: start..sql.len() - lexer.rest.len() });
    }
    Ok(tokens)
}

struct Lexer<'a> {
    rest: &'a str,
    lexis: &'a Lexis,
    after_escape_string: bool,
}

type Lexed = Result<(Kind, String)>;

fn doubtful<T>(what: &str) -> Result<T> {
    refuse!(Unsafe, "the SQL has {what}, so it cannot be shown to be safe. Write it more plainly")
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
            if self.starts_line_comment()? {
                let comment = self.take_while(|letter| letter != '\n').trim_end_matches('\r');
                // Engines differ on whether these end a comment, or carry it on.
                if comment.contains('\r') || (!self.lexis.is_settled && comment.ends_with('\\')) {
                    return doubtful("a comment whose end is unclear");
                }
            } else if self.rest.starts_with("/*") {
                self.block_comment()?;
            } else {
                return Ok(!self.rest.is_empty());
            }
        }
    }

    fn starts_line_comment(&self) -> Result<bool> {
        let dashes = self.rest.strip_prefix("--");
        let is_spaced = dashes.is_some_and(|after| after.chars().next().is_none_or(|next| next.is_ascii_whitespace()));
        let has_other_mark = self.rest.starts_with('#') || self.rest.starts_with("//");
        match self.lexis.line_comments {
            LineComments::DashesAndOthers | LineComments::Unknown if has_other_mark => {
                doubtful("a comment that does not start with --")
            }
            LineComments::Unknown if dashes.is_some() && !is_spaced => doubtful("a comment whose end is unclear"),
            LineComments::Dashes | LineComments::DashesAndOthers | LineComments::Unknown => Ok(dashes.is_some()),
            LineComments::SpacedDashesAndHash => Ok(is_spaced || self.rest.starts_with('#')),
        }
    }

    fn block_comment(&mut self) -> Result<()> {
        let bytes = self.rest.as_bytes();
        let mut at = 2;
        let mut depth = 1;
        let mut nested = false;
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
        let is_code = self.lexis.code_comments.iter().any(|start| comment.starts_with(start));
        // A hint is lexed as SQL, so a quote in it could run on past its end.
        let is_odd_hint = comment.contains("/*+") && (nested || comment.contains(['\'', '"', '`', '-']));
        let may_end_elsewhere = (is_odd_hint && !self.lexis.is_settled) || (nested && !self.lexis.nests_comments);
        if is_code || may_end_elsewhere {
            return doubtful("a comment that the server may not take for one");
        }
        Ok(())
    }

    fn token(&mut self) -> Lexed {
        let continues_escapes = std::mem::take(&mut self.after_escape_string);
        let first = self.rest.chars().next().unwrap_or_default();
        let starts_fraction = first == '.' && self.rest[1..].starts_with(|next: char| next.is_ascii_digit());
        if let Some((_, meaning)) = self.lexis.refused_marks.iter().find(|(mark, _)| *mark == first) {
            return doubtful(meaning);
        }
        match first {
            '\'' if continues_escapes => doubtful("a string that continues an E'' string"),
            '\'' => Ok((Kind::Text, self.quoted(first, self.lexis.backslash_in_strings)?)),
            '"' => match self.lexis.double_quotes {
                DoubleQuotes::Name => Ok((Kind::Quoted, self.quoted(first, self.lexis.backslash_in_names)?)),
                DoubleQuotes::Text => Ok((Kind::Text, self.quoted(first, self.lexis.backslash_in_strings)?)),
                DoubleQuotes::Either => Ok((Kind::Quoted, self.quoted(first, Backslash::Unknown)?)),
            },
            '`' => match self.lexis.backticks {
                Backticks::Name => Ok((Kind::Quoted, self.quoted(first, self.lexis.backslash_in_names)?)),
                Backticks::NameOrOperator => self.backticked(),
                Backticks::Operator => doubtful("a backtick, where a name takes double quotes"),
            },
            '[' if self.lexis.brackets != Brackets::Subscript => self.bracketed(),
            '$' => self.dollar(),
            '?' if self.rest[1..].starts_with(is_word_part) => doubtful("a placeholder that is neither ? nor $n"),
            '?' => Ok((Kind::Placeholder(None), self.take(1).into())),
            _ if first.is_ascii_digit() || starts_fraction => self.number(),
            _ if is_word_part(first) => self.word(),
            _ if first.is_ascii_punctuation() && first != '\\' => Ok((Kind::Symbol(first), self.take(1).into())),
            _ => doubtful(&format!("the character {} outside quotes", first.escape_unicode())),
        }
    }

    /// Reads from an opening quote to its end. A doubled quote stands for itself.
    fn quoted(&mut self, quote: char, backslash: Backslash) -> Result<String> {
        let bytes = self.rest.as_bytes();
        let mark = quote as u8;
        let mut at = 1;
        if !self.lexis.is_settled && bytes.starts_with(&[mark; 3]) && !bytes.starts_with(&[mark; 4]) {
            return doubtful("what may be a triple quote");
        }
        loop {
            at += match (bytes.get(at), bytes.get(at + 1), backslash) {
                (None, ..) => return doubtful("a quote that never closes"),
                (Some(b'\\'), _, Backslash::Unknown) => {
                    return doubtful("a backslash in quotes, which servers read differently");
                }
                (Some(b'\\'), _, Backslash::Escapes) => 2,
                (Some(&byte), Some(&next), _) if byte == mark && next == mark => 2,
                (Some(&byte), ..) if byte == mark => break,
                _ => 1,
            };
        }
        Ok(self.take(at + 1)[1..at].replace(&format!("{quote}{quote}"), &quote.to_string()))
    }

    /// What is between the backticks must be harmless both as a name and as SQL.
    fn backticked(&mut self) -> Lexed {
        const CLAUSES: &str = "select from values table show describe desc summarize pivot* unpivot into join";
        let name = self.quoted('`', Backslash::Plain)?;
        let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || " _<>-".contains(letter));
        let mut words = name.split(|letter: char| !letter.is_ascii_alphabetic() && letter != '_');
        if is_plain && !name.contains("--") && !words.any(|word| is_in(CLAUSES, &fold(word))) {
            Ok((Kind::Quoted, name))
        } else {
            doubtful("a name in backticks, where double quotes would be clear")
        }
    }

    /// What is between the brackets must be harmless both as a name and as a subscript.
    fn bracketed(&mut self) -> Lexed {
        let Some((inner, after)) = self.rest[1..].split_once(']') else { return doubtful("a [ that never closes") };
        let is_plain = !after.starts_with(']')
            && !inner.contains(|letter: char| "'\"`[;#$\\/".contains(letter))
            && !inner.contains("--");
        if is_plain && self.lexis.brackets == Brackets::Name {
            self.take(inner.len() + 2);
            Ok((Kind::Quoted, inner.into()))
        } else if is_plain && !inner.contains(['(', ')']) {
            Ok((Kind::Symbol('['), self.take(1).into()))
        } else {
            doubtful("quotes or brackets within [ ]")
        }
    }

    fn word(&mut self) -> Lexed {
        let word = self.take_while(is_word_part);
        if word.contains('$') && !self.lexis.dollar_in_names {
            return doubtful("a $ within a name");
        }
        if !self.rest.starts_with(['\'', '"', '&']) {
            return Ok((Kind::Word, word.into()));
        }
        let prefix = word.to_ascii_lowercase();
        let quote = &self.rest[..1];
        let is_own = is_in(self.lexis.string_prefixes, &prefix);
        match prefix.as_str() {
            "u" if is_own && self.rest.starts_with("&'") => {
                self.take(1);
                Ok((Kind::Text, self.quoted('\'', Backslash::Plain)?))
            }
            "u" if self.rest.starts_with("&'") || self.rest.starts_with("&\"") => doubtful("a U& escape"),
            _ if quote == "&" => Ok((Kind::Word, word.into())),
            "e" if is_own && quote == "'" => {
                self.after_escape_string = true;
                Ok((Kind::Text, self.quoted('\'', Backslash::Escapes)?))
            }
            "r" if is_own => {
                self.take(1);
                let Some(length) = self.rest.find(quote) else { return doubtful("a quote that never closes") };
                Ok((Kind::Text, self.take(length + 1)[..length].into()))
            }
            "q" | "nq" if !self.lexis.is_settled => doubtful("a q'' string"),
            "b" | "e" | "n" | "r" | "x" if is_own || !self.lexis.is_settled => self.prefixed(word, quote),
            _ => Ok((Kind::Word, word.into())),
        }
    }

    /// Lexers differ on what escapes a quote after a prefix, so nothing may.
    fn prefixed(&mut self, prefix: &str, quote: &str) -> Lexed {
        if self.rest[1..].split(quote).next().is_some_and(|text| text.contains('\\')) {
            return doubtful("a backslash in a prefixed string");
        } else if quote != "'" {
            return Ok((Kind::Word, prefix.into()));
        }
        let text = self.quoted('\'', Backslash::Plain)?;
        if text.contains('\'') { doubtful("a quote within a prefixed string") } else { Ok((Kind::Text, text)) }
    }

    /// In `1from` an engine may see a number and a keyword.
    fn number(&mut self) -> Lexed {
        let whole = self.rest;
        let is_digit = |letter: char| letter.is_ascii_digit() || letter == '_';
        let radix = match self.rest.as_bytes() {
            [b'0', b'x' | b'X', ..] => 16,
            [b'0', b'o' | b'O', ..] => 8,
            [b'0', b'b' | b'B', ..] => 2,
            _ => 10,
        };
        if radix != 10 && self.rest[2..].starts_with(|digit: char| digit.is_digit(radix)) {
            self.take(2);
            self.take_while(|letter| letter.is_digit(radix) || letter == '_');
        } else {
            self.take_while(is_digit);
            if let Some(fraction) = self.rest.strip_prefix('.') {
                self.rest = fraction.trim_start_matches(is_digit);
            }
            let exponent = self.rest.strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
            if let Some(digits) = exponent.filter(|digits| digits.starts_with(|next: char| next.is_ascii_digit())) {
                self.rest = digits.trim_start_matches(is_digit);
            }
        }
        let digits = &whole[..whole.len() - self.rest.len()];
        let suffix = self.take_while(is_word_part).to_ascii_lowercase();
        if suffix.is_empty() || (is_in(self.lexis.number_suffixes, &suffix) && !self.rest.starts_with(['\'', '"'])) {
            Ok((Kind::Number, digits.into()))
        } else {
            doubtful("a number that runs into a word")
        }
    }

    fn dollar(&mut self) -> Lexed {
        let after = self.rest[1..].trim_start_matches(|letter| letter != '$' && is_word_part(letter));
        let tag = self.take(self.rest.len() - after.len() + usize::from(after.starts_with('$')));
        if let Ok(number) = tag[1..].parse() {
            // SQLite would read on to the closing bracket as part of the placeholder's name.
            return if self.rest.starts_with('(') {
                doubtful("a bracket after a placeholder")
            } else {
                Ok((Kind::Placeholder(Some(number)), tag.into()))
            };
        }
        let is_quote = tag.len() > 1 && tag.ends_with('$') && !tag[1..].starts_with(char::is_numeric);
        let closing = if is_quote && self.lexis.dollar_quotes { self.rest.find(tag) } else { None };
        let Some(length) = closing else {
            return doubtful("a $ that is neither $1, $2 nor a quote");
        };
        let text = &self.take(length + tag.len())[..length];
        // Lexers back up differently from what starts like the closing tag and is not.
        let starts_tag =
            |after: &str| after.is_empty() || after.starts_with(|next: char| next.is_alphabetic() || next == '_');
        if text.split('$').skip(1).any(starts_tag) {
            doubtful("a $ within a dollar-quoted string")
        } else {
            Ok((Kind::Text, text.into()))
        }
    }
}
