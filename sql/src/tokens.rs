//! One statement's tokens, and changes to its text.

use std::ops::Range;

use crate::lexer::{Kind, Token, lex};
use crate::{Dialect, Result, guard, is_in, refuse};

const EXPLAIN_OPTIONS: &str = "analyse analyze ast buffers codegen cost costs estimate extended format formatted \
    generic_plan indent indexes json memory partitions pipeline plan query serialize settings summary syntax timing \
    traditional tree verbose wal";

/// The tokens of one statement. Looking past either end finds nothing.
pub struct Tokens<'a> {
    /// The statement's text.
    pub sql: &'a str,
    /// The SQL that it is in.
    pub dialect: &'static Dialect,
    list: Vec<Token>,
}

impl<'a> Tokens<'a> {
    /// Refuses a text that is not exactly one statement.
    pub fn of(sql: &'a str, dialect: &'static Dialect) -> Result<Self> {
        guard::check_length(sql)?;
        Self::of_any_length(sql, dialect)
    }

    /// For SQL that is not the agent's alone.
    pub fn of_any_length(sql: &'a str, dialect: &'static Dialect) -> Result<Self> {
        let mut list = lex(sql, dialect)?;
        while list.pop_if(|token| token.kind == Kind::Symbol(';')).is_some() {}
        if list.iter().any(|token| token.kind == Kind::Symbol(';')) {
            refuse!(Unsafe, "send one statement at a time. Nothing was run");
        }
        if list.is_empty() {
            refuse!(Invalid, "the SQL holds no statement");
        }
        Ok(Self { sql, dialect, list })
    }

    /// For a script, of which the rest is left out.
    pub fn of_first_statement(sql: &'a str, dialect: &'static Dialect) -> Result<Self> {
        let list = lex(sql, dialect)?.into_iter().take_while(|token| token.kind != Kind::Symbol(';')).collect();
        Ok(Self { sql, dialect, list })
    }

    /// Every token, in order.
    pub fn all(&self) -> &[Token] {
        &self.list
    }

    /// Every place that has a token.
    pub fn places(&self) -> Range<usize> {
        0..self.list.len()
    }

    /// The sort of token there.
    pub fn kind(&self, at: usize) -> Option<Kind> {
        self.list.get(at).map(|token| token.kind)
    }

    /// The unquoted word there, folded, or else an empty one.
    pub fn word(&self, at: usize) -> &str {
        if self.kind(at) == Some(Kind::Word) { &self.list[at].folded } else { "" }
    }

    /// The word before that place.
    pub fn word_before(&self, at: usize) -> &str {
        self.word(at.wrapping_sub(1))
    }

    /// The token there, if the engine could take it for a name.
    pub fn as_name(&self, at: usize) -> Option<&Token> {
        let token = self.list.get(at)?;
        let is_name = match token.kind {
            Kind::Word | Kind::Quoted => true,
            Kind::Text => self.dialect.lexis.strings_can_be_names,
            Kind::Number | Kind::Placeholder(_) | Kind::Symbol(_) => false,
        };
        is_name.then_some(token)
    }

    /// The name there, folded.
    pub fn name(&self, at: usize) -> Option<&str> {
        self.as_name(at).map(|token| token.folded.as_str())
    }

    /// The string there, as it is written between its quotes.
    pub fn text(&self, at: usize) -> Option<&str> {
        (self.kind(at) == Some(Kind::Text)).then(|| self.list[at].value.as_str())
    }

    /// Whether that symbol is there.
    pub fn is(&self, at: usize, symbol: char) -> bool {
        self.kind(at) == Some(Kind::Symbol(symbol))
    }

    /// Whether that symbol comes just before.
    pub fn follows(&self, at: usize, symbol: char) -> bool {
        self.is(at.wrapping_sub(1), symbol)
    }

    /// Whether the word there follows a dot or `AS`, where no word is a keyword.
    pub fn is_label(&self, at: usize) -> bool {
        let follows_as = |at: usize| self.word_before(at) == "as";
        self.follows(at, '.') || (follows_as(at) && !follows_as(at - 1) && !self.follows(at - 1, '.'))
    }

    /// Whether the word there could be one such as ClickHouse's `FINAL`, after a table or its alias.
    pub fn is_table_modifier(&self, at: usize) -> bool {
        let modifier = self.dialect.policy.as_ref().and_then(|policy| policy.table_modifier);
        let follows_name =
            self.as_name(at.wrapping_sub(1)).is_some() && !is_in("from join select", self.word_before(at));
        modifier == Some(self.word(at)) && follows_name && !self.is_label(at)
    }

    /// Whether the name there may call a function.
    pub fn may_call(&self, at: usize) -> bool {
        self.is(at + 1, '(') || (self.dialect.reach.dot_calls && self.follows(at, '.'))
    }

    /// Every name that may call a function, folded, with its place.
    pub fn calls(&self) -> impl Iterator<Item = (usize, &str)> {
        self.places().filter(|at| self.may_call(*at)).filter_map(|at| Some((at, self.name(at)?)))
    }

    /// On an engine that [has packages](crate::dialect::Reach::has_packages), every name that qualifies a call, folded,
    /// with its place.
    pub fn packages(&self) -> impl Iterator<Item = (usize, &str)> {
        let qualifies_call =
            |at: &usize| self.dialect.reach.has_packages && self.is(at + 1, '.') && self.is(at + 3, '(');
        self.places().filter(qualifies_call).filter_map(|at| Some((at, self.name(at)?)))
    }

    /// On an engine that [passes functions](crate::dialect::Reach::passes_functions), every name that stands alone,
    /// folded, with its place.
    pub fn bare_names(&self) -> impl Iterator<Item = (usize, &str)> {
        let is_bare = |at: &usize| {
            let is_dotted = self.follows(*at, '.') || self.is(at + 1, '.');
            self.dialect.reach.passes_functions
                && !is_dotted
                && !self.may_call(*at)
                && self.kind(*at) != Some(Kind::Text)
        };
        self.places().filter(is_bare).filter_map(|at| Some((at, self.name(at)?)))
    }

    /// Whether such a name comes after `APPLY`, or starts the arguments of a function on arrays or maps.
    pub fn may_be_passed(&self, at: usize) -> bool {
        let adds_nothing = |at: usize| self.is(at, '(') || self.is(at, '+') || self.word(at) == "all";
        if adds_nothing(at) {
            return false;
        }
        let Some(before) = (0..at).rfind(|at| !adds_nothing(*at)) else { return false };
        let name = self.name(before).unwrap_or_default();
        let is_only_argument = before + 2 == at && self.is(at + 1, ')');
        name == "apply" || (is_in("array* map*", name) && self.is(before + 1, '(') && !is_only_argument)
    }

    /// Every name as the engine spells it, once.
    pub fn names(&self) -> Vec<String> {
        const LONGEST_NAME: usize = 1024;
        let names = self.places().filter_map(|at| self.as_name(at)).filter(|token| token.value.len() <= LONGEST_NAME);
        let mut names: Vec<_> = names.map(|token| token.value.clone()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The parts of a dotted name such as `public.staff`, as the engine spells them.
    pub fn parts(&self, places: Range<usize>) -> Vec<String> {
        let parts = self.list[places].iter().filter(|token| token.kind != Kind::Symbol('.'));
        parts.map(|token| token.value.clone()).collect()
    }

    /// The same for a name where a table stands. Not every server of a dialect is known, and some take any string
    /// there for a path, so for those it is spelt as one.
    pub fn table_name(&self, places: Range<usize>) -> Vec<String> {
        let may_be_path = !self.dialect.lexis.is_settled && places.len() == 1;
        match self.text(places.start) {
            Some(text) if may_be_path && !text.contains(['/', '.']) => vec![format!("./{text}")],
            _ => self.parts(places),
        }
    }

    /// Whether a wanted name follows `IN` with no bracket, where some engines read a table.
    pub fn has_after_in(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let follows_in = |at: usize| self.word_before(self.dotted_name_to(at).start) == "in";
        self.places().any(|at| self.name(at).is_some_and(&is_wanted) && follows_in(at))
    }

    /// The places of the dotted name that ends at `last`.
    pub fn dotted_name_to(&self, last: usize) -> Range<usize> {
        let mut first = last;
        while self.follows(first, '.') && self.as_name(first.wrapping_sub(2)).is_some() {
            first -= 2;
        }
        first..last + 1
    }

    /// The first place from there that holds no mark of a comparison.
    pub fn after_comparison(&self, at: usize) -> usize {
        (at..).find(|at| !"=<>!".chars().any(|mark| self.is(*at, mark))).unwrap_or(at)
    }

    /// The place after the bracket that opens at `at`, or `at` itself if none does.
    pub fn after_brackets(&self, at: usize) -> usize {
        if !self.is(at, '(') {
            return at;
        }
        let mut depth = 0;
        for place in at..self.list.len() {
            depth += i32::from(self.is(place, '(')) - i32::from(self.is(place, ')'));
            if depth == 0 {
                return place + 1;
            }
        }
        self.list.len()
    }

    /// The places from `start` that are in no deeper brackets, up to the end of its own.
    pub fn level_from(&self, start: usize) -> impl Iterator<Item = usize> {
        let mut depth = 0;
        let depths = (start..self.list.len()).map(move |at| {
            let before = depth;
            match self.list[at].kind {
                Kind::Symbol('(' | '[' | '{') => depth += 1,
                Kind::Symbol(')' | ']' | '}') => depth -= 1,
                _ => {}
            }
            (at, before, depth)
        });
        depths.take_while(|(.., after)| *after >= 0).filter(|(_, before, _)| *before == 0).map(|(at, ..)| at)
    }

    /// Where the statement starts, past any `EXPLAIN` and its options.
    pub fn after_explain(&self) -> usize {
        if self.word(0) != "explain" {
            return 0;
        }
        let mut at = 1;
        loop {
            let has_value = self.is(at + 1, '=') && self.kind(at) == Some(Kind::Word);
            if self.is(at, '(') && is_in(EXPLAIN_OPTIONS, self.word(at + 1)) {
                at = self.after_brackets(at);
            } else if has_value {
                at += 3 + usize::from(self.is(at + 3, ','));
            } else if is_in(EXPLAIN_OPTIONS, self.word(at)) {
                at += 1;
            } else {
                return at.min(self.list.len());
            }
        }
    }

    /// Where these tokens are in the text. With none, it is the point before the next token.
    pub fn span(&self, places: Range<usize>) -> Range<usize> {
        let end_of_all = self.list.last().map_or(0, |last| last.span.end);
        let start = self.list.get(places.start).map_or(end_of_all, |token| token.span.start);
        if places.is_empty() { start..start } else { start..self.list[places.end - 1].span.end }
    }

    /// These tokens as they were written.
    pub fn written(&self, places: Range<usize>) -> &'a str {
        &self.sql[self.span(places)]
    }
}

/// Changes to a statement, each given by the places of its tokens. All else stays as it was written.
#[derive(Default)]
pub struct Edits(Vec<(Range<usize>, String)>);

impl Edits {
    /// Writes `text` in place of these tokens.
    pub fn replace(&mut self, places: Range<usize>, text: impl Into<String>) {
        self.0.push((places, text.into()));
    }

    /// Writes `text` before the token at this place.
    pub fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.replace(at..at, text);
    }

    /// The changed text, up to its last token. A change within another is left out.
    pub fn apply(mut self, tokens: &Tokens<'_>) -> String {
        self.0.sort_by_key(|(places, _)| (places.start, !places.is_empty(), usize::MAX - places.end));
        let mut sql = String::new();
        let mut copied = 0;
        for (places, text) in self.0 {
            let span = tokens.span(places);
            if span.start >= copied {
                // Spaces keep the new text from running into its neighbours. MySQL's headings would show needless ones.
                sql.push_str(&tokens.sql[copied..span.start]);
                let before = if sql.ends_with([' ', '\n', '(']) { "" } else { " " };
                let after = if tokens.sql[span.end..].starts_with([' ', '\n', ')', ',']) { "" } else { " " };
                sql.extend([before, &text, after]);
                copied = span.end;
            }
        }
        sql + &tokens.sql[copied..tokens.span(tokens.places()).end]
    }
}
