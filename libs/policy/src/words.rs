//! The names in SQL that the database's owner wrote. Our lexer need not know that SQL, as it does not a procedure's.

use sqlmoat_sql::dialect::POSTGRESQL;
use sqlmoat_sql::guard::may_be_table;
use sqlmoat_sql::tree::Tree;
use sqlmoat_sql::{Dialect, Tokens, is_in, mentions};

/// No engine takes a longer name, unless it cuts it.
const MAX_NAME_BYTES: usize = 256;

/// A bracket, or a comment that may stand before one.
const AFTER_CALLED_NAME: [&str; 4] = ["(", "/*", "--", "#"];

/// Words of procedures and types that a bracket can follow. MySQL reserves each, so only quotes make a name of one.
const BEFORE_OTHER_BRACKETS: &str = "bigint elseif mediumint smallint tinyint while";

/// What may be names. There are more than the real ones.
#[derive(Default)]
pub(crate) struct Words {
    pub(crate) all: Vec<String>,
    pub(crate) called: Vec<String>,
}

impl Words {
    pub(crate) fn of(text: &str) -> Self {
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_' || !letter.is_ascii();
        let mut words = Self::default();
        let mut rest = text;
        while let Some(start) = rest.find(is_word) {
            let length = rest[start..].find(|letter| !is_word(letter) && letter != '$').unwrap_or(rest.len() - start);
            let word = &rest[start..start + length];
            rest = &rest[start + length..];
            words.all.extend(word.split('$').map(String::from));
            words.add(word, rest.trim_start_matches(['"', '`']));
        }
        for quote in ['"', '`'] {
            let pieces: Vec<_> = text.split(quote).collect();
            for pair in pieces.windows(2) {
                words.add(pair[0], pair[1]);
            }
        }
        words
    }

    /// PostgreSQL reads only the start of a long name.
    fn add(&mut self, name: &str, after: &str) {
        let is_called = AFTER_CALLED_NAME.iter().any(|mark| after.trim_start().starts_with(mark));
        let cut_at = POSTGRESQL.lexis.names_are_cut_at.filter(|bytes| name.len() > *bytes);
        let whole = Some(name).filter(|name| name.len() <= MAX_NAME_BYTES);
        let start = cut_at.map(|bytes| &name[..name.floor_char_boundary(bytes)]);
        for form in whole.into_iter().chain(start) {
            self.all.push(form.into());
            if is_called {
                self.called.push(form.into());
            }
        }
    }

    /// For a dialect in which `x.f` calls `f`.
    pub(crate) fn called_or_dotted(&self, text: &str) -> Vec<String> {
        let dotted = self.all.iter().filter(|word| text.contains(&format!(".{word}")));
        self.called.iter().chain(dotted).cloned().collect()
    }
}

/// Whether one of [`Words::called`], folded, may really be called. It is not if it is in a string, or names a `WITH` query.
pub(crate) fn may_be_called(name: &str, text: &str, dialect: &'static Dialect) -> bool {
    if is_in(BEFORE_OTHER_BRACKETS, name) && !mentions(text, &dialect.quoted(name)) {
        return false;
    }
    let Ok(tokens) = Tokens::of_any_length(text, dialect) else { return true };
    let tree = Tree::of(&tokens);
    let is_call = |at: usize| match &tree {
        Some(tree) => tree.calls.contains(&at),
        // As in `JSON_TABLE(doc, '$[*]' COLUMNS (...))`.
        None => tokens.word(at) != "columns",
    };
    tokens.calls().any(|(at, called)| called == name && is_call(at))
}

/// Whether a call of this folded name may stand where a table does.
pub(crate) fn may_give_table(name: &str, text: &str, dialect: &'static Dialect) -> bool {
    let Ok(tokens) = Tokens::of_any_length(text, dialect) else { return true };
    // No table stands before the first word that can bring one in.
    let brings_table = |at: usize| is_in("describe from pivot* show summarize table unpivot", tokens.word(at));
    let first_table = tokens.places().find(|at| brings_table(*at)).unwrap_or(usize::MAX);
    tokens.calls().any(|(at, called)| called == name && at > first_table && may_be_table(&tokens, at))
}
