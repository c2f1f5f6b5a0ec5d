//! The guard for a remote engine, where no wall stands behind it but the account's own rights.
//!
//! It works on tokens, since no parser of ours knows all of a server's SQL: a statement passes if its
//! tokens prove it safe. `kind` says what sort of statement it is, and `reach` what it can touch.

mod clickhouse;
mod kind;
mod lexer;
mod names;
mod postgresql;
mod reach;
#[cfg(test)]
mod tests;
mod words;

use std::fmt::Write;

use self::lexer::{Kind, Token};
use super::{Guard, Intent};
use crate::problem::{Result, bail};
use crate::wit::types::{Dialect, Statement, Value};

pub use self::kind::{changes_schema, main_word, used_scope, writes};
pub use self::names::Names;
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
    match guard.traits.dialect {
        Dialect::Postgresql | Dialect::Clickhouse => {
            bind(&without_operators(tokens, &statement), statement, Rewrite::Numbers)
        }
        _ if guard.traits.binds_as_text
            && statement.params.iter().any(|value| matches!(value, Value::Null | Value::Binary(_))) =>
        {
            bind(&tokens, statement, Rewrite::AsText)
        }
        _ => bind(&tokens, statement, Rewrite::Nothing),
    }
}

#[derive(PartialEq)]
enum Rewrite {
    Nothing,
    /// The engine takes `$n` alone.
    Numbers,
    /// The server turns values into text, and NULL and bytes must stay what they are.
    AsText,
}

/// Where `?` is also an operator, it is a placeholder only if there are values and no `$n`.
fn without_operators(mut tokens: Tokens, statement: &Statement) -> Tokens {
    if statement.params.is_empty() || tokens.0.iter().any(|token| matches!(token.kind, Kind::Placeholder(Some(_)))) {
        tokens.0.retain(|token| token.kind != Kind::Placeholder(None));
    }
    tokens
}

/// Checks the count, and writes the placeholders as the engine needs them.
fn bind(tokens: &Tokens, statement: Statement, rewrite: Rewrite) -> Result<Statement> {
    let placeholders: Vec<_> = tokens
        .0
        .iter()
        .filter_map(|token| if let Kind::Placeholder(number) = token.kind { Some((number, &token.span)) } else { None })
        .collect();
    let highest = placeholders.iter().filter_map(|(number, _)| *number).max();
    if highest.is_some() && placeholders.iter().any(|(number, _)| number.is_none_or(|number| number == 0)) {
        bail!("SQL error: use either ? or $1, $2 as placeholders, not both.");
    }
    let (wanted, given) = (highest.unwrap_or(placeholders.len()), statement.params.len());
    if wanted != given {
        bail!("SQL error: the SQL takes {wanted} parameter(s), but params has {given}");
    }
    if rewrite == Rewrite::Nothing || (rewrite == Rewrite::Numbers && highest.is_some()) {
        return Ok(statement);
    }

    let (mut sql, mut params, mut copied) = (String::new(), Vec::new(), 0);
    for (index, (number, span)) in placeholders.into_iter().enumerate() {
        sql += &statement.sql[copied..span.start];
        copied = span.end;
        match &statement.params[number.map_or(index, |number| number - 1)] {
            Value::Null if rewrite == Rewrite::AsText => sql += " NULL ",
            Value::Binary(bytes) if rewrite == Rewrite::AsText => {
                params.push(Value::Text(bytes.iter().map(|byte| format!("{byte:02x}")).collect()));
                let _ = write!(sql, " from_hex(CAST(${} AS VARCHAR)) ", params.len());
            }
            other => {
                params.push(other.clone());
                let _ = write!(sql, " ${} ", params.len());
            }
        }
    }
    Ok(Statement { sql: sql + &statement.sql[copied..], params })
}
