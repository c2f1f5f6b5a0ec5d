//! Cuts SQL into tokens by SQLite's rules for quotes and comments. Together they are the whole text.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A keyword, a number or a name with no quotes.
    Word,
    QuotedName,
    /// SQLite takes one as a name where only a name can stand.
    String,
    /// White space or a comment.
    Gap,
    Symbol,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    /// Where it starts in the SQL.
    pub(super) at: usize,
}

impl Token<'_> {
    /// Whether it is this keyword or symbol.
    pub(super) fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub(super) fn end(&self) -> usize {
        self.at + self.text.len()
    }

    /// What it would name, in lower case.
    pub(super) fn name(&self) -> Option<String> {
        let name = match self.kind {
            Kind::Word => self.text.to_owned(),
            Kind::QuotedName | Kind::String => match self.text.split_at(1) {
                ("[", rest) => rest.strip_suffix(']')?.to_owned(),
                (quote, rest) => rest.strip_suffix(quote)?.replace(&quote.repeat(2), quote),
            },
            Kind::Gap | Kind::Symbol => return None,
        };
        Some(name.to_ascii_lowercase())
    }

    pub(super) fn names(&self, name: &str) -> bool {
        self.name().is_some_and(|own| own == name)
    }
}

pub(super) fn all(sql: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut at = 0;
    while at < sql.len() {
        let (kind, length) = first(&sql[at..]);
        tokens.push(Token { kind, text: &sql[at..at + length], at });
        at += length;
    }
    tokens
}

/// All but the gaps.
pub(super) fn significant(sql: &str) -> Vec<Token<'_>> {
    all(sql).into_iter().filter(|token| token.kind != Kind::Gap).collect()
}

/// The items of the list that the first token opens, each with the comma or bracket that ends it.
pub(super) fn list_items<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut items = Vec::new();
    let mut start = 1;
    let mut depth = 0;
    for (at, token) in tokens.iter().enumerate() {
        if depth == 1 && (token.is(",") || token.is(")")) {
            items.push(&tokens[start..=at]);
            start = at + 1;
        }
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        if depth <= 0 {
            break;
        }
    }
    items
}

pub(super) fn is_word_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_' || letter == '$' || !letter.is_ascii()
}

/// A quote or a comment that never ends takes the rest.
fn first(sql: &str) -> (Kind, usize) {
    let through = |start: usize, end: &str| sql[start..].find(end).map_or(sql.len(), |at| start + at + end.len());
    let quoted = |quote: &str| {
        let mut length = through(1, quote);
        while sql[length..].starts_with(quote) {
            length = through(length + 1, quote);
        }
        length
    };
    match sql.as_bytes() {
        [b'-', b'-', ..] => (Kind::Gap, through(2, "\n")),
        [b'/', b'*', ..] => (Kind::Gap, through(2, "*/")),
        [b'\'', ..] => (Kind::String, quoted("'")),
        [b'"' | b'`', ..] => (Kind::QuotedName, quoted(&sql[..1])),
        [b'[', ..] => (Kind::QuotedName, through(1, "]")),
        [space, ..] if space.is_ascii_whitespace() => (Kind::Gap, 1),
        _ => match sql.find(|letter| !is_word_letter(letter)) {
            Some(0) => (Kind::Symbol, 1),
            end => (Kind::Word, end.unwrap_or(sql.len())),
        },
    }
}
