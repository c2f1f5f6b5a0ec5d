//! The guard for a remote engine, where no wall stands behind it but the account's own rights.
//!
//! It works on tokens, since no parser of ours knows all of a server's SQL: a statement passes if its
//! tokens prove it safe. `kind` says what sort of statement it is, and `reach` what it can touch.

mod clickhouse;
mod kind;
mod lexer;
mod names;
mod placeholders;
mod postgresql;
mod reach;
mod sqlpad;
#[cfg(test)]
mod tests;
mod unwalled;
mod words;

use self::lexer::{Kind, Token};
use super::{Guard, Intent};
use crate::problem::{Result, bail};
use crate::wit::types::{Dialect, Statement};

pub use self::kind::{changes_schema, main_word, used_scope, writes};
pub use self::names::Names;
pub use self::placeholders::{after_values, without_spare_values};
pub use self::reach::UNKNOWN_TABLE_FUNCTION;
pub use self::sqlpad::{split, unsplittable};
pub use self::words::is_in;

/// The tokens of one statement. Looking past either end finds nothing.
struct Tokens(Vec<Token>, Dialect);

impl Tokens {
    fn of(sql: &str, guard: &Guard) -> Result<Self> {
        let mut tokens = lexer::lex(sql, guard.traits.dialect)?;
        while tokens.pop_if(|token| token.kind == Kind::Symbol(';')).is_some() {}
        if tokens.iter().any(|token| token.kind == Kind::Symbol(';')) {
            bail!("Refused: send one statement at a time. Nothing was run.");
        }
        if tokens.is_empty() {
            bail!("The SQL holds no statement.");
        }
        Ok(Self(tokens, guard.traits.dialect))
    }

    fn kind(&self, at: usize) -> Option<&Kind> {
        self.0.get(at).map(|token| &token.kind)
    }

    /// The unquoted word there, or else an empty one.
    fn word(&self, at: usize) -> &str {
        if let Some(Kind::Word(word)) = self.kind(at) { word } else { "" }
    }

    fn name(&self, at: usize) -> Option<&str> {
        if let Some(Kind::Word(name) | Kind::Quoted(name)) = self.kind(at) { Some(name) } else { None }
    }

    fn is(&self, at: usize, symbol: char) -> bool {
        self.kind(at) == Some(&Kind::Symbol(symbol))
    }

    fn within_brackets(&self, at: usize) -> bool {
        (0..at).filter(|at| self.is(*at, '(')).count() > (0..at).filter(|at| self.is(*at, ')')).count()
    }

    /// The place after the bracket that opens at `at`, or `at` itself if none does.
    fn after_brackets(&self, at: usize) -> usize {
        let mut depth = 0;
        let closes = |place: &usize| {
            depth += i32::from(self.is(*place, '(')) - i32::from(self.is(*place, ')'));
            depth <= 0
        };
        if self.is(at, '(') { (at..self.0.len()).find(closes).map_or(self.0.len(), |end| end + 1) } else { at }
    }
}

/// Returns the statement as it is to be sent.
pub(super) fn admit(statement: Statement, guard: &Guard, intent: Intent) -> Result<Statement> {
    let tokens = Tokens::of(&statement.sql, guard)?;
    kind::check(&tokens, guard, intent)?;
    if !guard.trusted {
        reach::check(&tokens, guard, intent)?;
    }
    let statement = placeholders::bind(&tokens, statement, guard)?;
    if guard.through_sqlpad {
        Ok(Statement { sql: unsplittable(&statement.sql, guard, true, false)?, ..statement })
    } else {
        Ok(statement)
    }
}
