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
    /// Those before a dot.
    pub(crate) qualifiers: Vec<String>,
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
        // Any quote may be an opening one, and a backslash may or may not escape.
        for (at, _) in text.match_indices(['"', '`']) {
            for backslash_escapes in [false, true] {
                if let Some((name, after)) = quoted_name(&text[at..], backslash_escapes) {
                    words.add(&name, after);
                }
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
            if after.trim_start().starts_with('.') {
                self.qualifiers.push(form.into());
            }
        }
    }

    /// For a dialect in which `x.f` calls `f`.
    pub(crate) fn called_or_dotted(&self, text: &str) -> Vec<String> {
        let dotted = self.all.iter().filter(|word| text.contains(&format!(".{word}")));
        self.called.iter().chain(dotted).cloned().collect()
    }
}

/// The name between the quote that starts `text` and the one that closes it, and the text after that.
fn quoted_name(text: &str, backslash_escapes: bool) -> Option<(String, &str)> {
    let mut letters = text.chars();
    let quote = letters.next()?;
    let mut name = String::new();
    while name.len() <= MAX_NAME_BYTES {
        let letter = match letters.next()? {
            '\\' if backslash_escapes => unescaped(letters.next()?),
            letter if letter != quote => letter,
            _ if letters.as_str().starts_with(quote) => letters.next()?,
            _ => return Some((name, letters.as_str())),
        };
        name.push(letter);
    }
    // PostgreSQL reads the start of a name of any length, and what follows it is not known.
    Some((name, "("))
}

fn unescaped(letter: char) -> char {
    match letter {
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        other => other,
    }
}

/// Whether a function makes SQL as it runs, or spells it with escapes, so that it can name anything.
pub(crate) fn builds_sql(text: &str) -> bool {
    let folded = text.to_ascii_lowercase();
    let runs_string = folded.match_indices("do").any(|(at, word)| {
        let rest = folded[at + word.len()..].trim_start();
        let starts_word = !folded[..at].ends_with(|letter: char| letter.is_alphanumeric() || "_'".contains(letter));
        starts_word && ["'", "e'", "u&'", "language "].iter().any(|start| rest.starts_with(start))
    });
    runs_string || mentions(text, "execute") || folded.contains("u&\"")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_however_its_quotes_are_escaped() {
        for (text, name) in [(r#"FROM "v""x""#, r#"v"x"#), (r#"FROM """a""#, r#""a"#), (r"FROM `q\`t\\`", r"q`t\")] {
            assert!(Words::of(text).all.contains(&name.into()), "{text}");
        }
        assert!(Words::of(r#"SELECT "a""b" (1)"#).called.contains(&r#"a"b"#.into()));
    }

    #[test]
    fn only_a_do_before_a_string_builds_sql() {
        assert!(builds_sql("BEGIN DO E'BEGIN END'; END") && builds_sql("do\n'x'"));
        assert!(!builds_sql("-- do nothing\nRETURN 'todo' || 'do'") && !builds_sql("WHILE n < 3 DO SET n = 1"));
    }
}
