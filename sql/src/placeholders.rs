//! Checks a statement's placeholders against its values, and writes them as an engine needs them.

use crate::{Edits, Kind, Result, Tokens, refuse};

/// Each placeholder's place, and the index of its value.
pub struct Placeholders(Vec<(usize, usize)>);

impl Placeholders {
    /// Refuses a statement that takes more or fewer values than are `given`.
    pub fn counted(tokens: &Tokens<'_>, given: usize) -> Result<Self> {
        let placeholders = Self::of(tokens, given > 0)?;
        let wanted = placeholders.0.iter().map(|(_, index)| index + 1).max().unwrap_or(0);
        if wanted != given {
            refuse!(Invalid, "the SQL takes {wanted} parameter(s), but params has {given}");
        }
        Ok(placeholders)
    }

    /// Where `?` is also an operator, it is a placeholder only if there are values and no `$n`.
    pub fn of(tokens: &Tokens<'_>, has_values: bool) -> Result<Self> {
        let mut all = Vec::new();
        for at in tokens.places() {
            if let Some(Kind::Placeholder(number)) = tokens.kind(at) {
                all.push((at, number));
            }
        }
        let is_numbered = all.iter().any(|(_, number)| number.is_some());
        if tokens.dialect.lexis.question_mark_is_operator && (is_numbered || !has_values) {
            all.retain(|(_, number)| number.is_some());
        }
        if is_numbered && all.iter().any(|(_, number)| number.is_none_or(|number| number == 0)) {
            refuse!(Invalid, "use either ? or $1, $2 as placeholders, not both");
        }
        let indexed = all.into_iter().enumerate().map(|(index, (at, number))| (at, number.map_or(index, |n| n - 1)));
        Ok(Self(indexed.collect()))
    }

    /// Each placeholder's place and the index of its value, in the order of the text.
    pub fn all(&self) -> &[(usize, usize)] {
        &self.0
    }

    /// The statement with `text(index)` in place of each placeholder.
    pub fn rewrite(&self, tokens: &Tokens<'_>, mut text: impl FnMut(usize) -> String) -> String {
        let mut edits = Edits::default();
        for &(at, index) in &self.0 {
            edits.replace(at..at + 1, text(index));
        }
        edits.apply(tokens)
    }

    /// The statement with `$1`, `$2` and so on. One that has no `?` is left as it is.
    pub fn numbered(&self, tokens: &Tokens<'_>) -> String {
        if self.0.iter().any(|(at, _)| tokens.kind(*at) == Some(Kind::Placeholder(None))) {
            self.rewrite(tokens, |index| format!("${}", index + 1))
        } else {
            tokens.sql.into()
        }
    }

    /// The statement with `?` alone, and a value for each.
    pub fn unnumbered<V: Clone>(&self, tokens: &Tokens<'_>, values: &[V]) -> (String, Vec<V>) {
        (self.rewrite(tokens, |_| "?".into()), self.0.iter().map(|(_, index)| values[*index].clone()).collect())
    }
}
