//! The guard for a remote engine, where no wall stands behind it but the account's own rights.
//!
//! It works on tokens, since no parser of ours knows all of a server's SQL: a statement passes if its
//! tokens prove it safe. `kind` says what sort of statement it is, and `reach` what it can touch.

mod kind;
mod lexer;
mod names;
mod reach;
#[cfg(test)]
mod tests;
mod words;

use std::fmt::Write;

use self::lexer::{Kind, Token};
use super::{Guard, Intent};
use crate::problem::{Result, bail};
use crate::wit::types::{Statement, Value};

pub use self::kind::{changes_schema, used_scope, writes};
pub use self::names::Names;

/// The tokens of one statement. Looking past either end finds nothing.
struct Tokens(Vec<Token>);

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
        Ok(Self(tokens))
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
    reach::check(&tokens, guard, intent)?;
    bind(&tokens, statement, guard.traits.binds_as_text)
}

/// Checks the count. For a server that turns values into text, also keeps NULL and bytes what they are.
fn bind(tokens: &Tokens, statement: Statement, as_text: bool) -> Result<Statement> {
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
    if !as_text || !statement.params.iter().any(|value| matches!(value, Value::Null | Value::Binary(_))) {
        return Ok(statement);
    }

    let (mut sql, mut params, mut copied) = (String::new(), Vec::new(), 0);
    for (index, (number, span)) in placeholders.into_iter().enumerate() {
        sql += &statement.sql[copied..span.start];
        copied = span.end;
        match &statement.params[number.map_or(index, |number| number - 1)] {
            Value::Null => sql += " NULL ",
            Value::Binary(bytes) => {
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
