//! Checks a statement's placeholders against its values, and writes them as the engine needs them.

use std::ops::Range;

use super::Tokens;
use super::lexer::Kind;
use crate::guard::Guard;
use crate::problem::{Result, bail};
use crate::wit::types::{Dialect, Statement, Value};

/// Each placeholder's text, and the index of its value.
struct Placeholders(Vec<(Range<usize>, usize)>);

impl Placeholders {
    fn of(tokens: &Tokens, params: &[Value]) -> Result<Self> {
        let all = tokens.0.iter().filter_map(|token| {
            if let Kind::Placeholder(number) = token.kind { Some((token.span.clone(), number)) } else { None }
        });
        let mut all: Vec<_> = all.collect();
        let is_numbered = all.iter().any(|(_, number)| number.is_some());
        // Where `?` is also an operator, it is a placeholder only if there are values and no `$n`.
        if takes_numbers_only(tokens.1) && (is_numbered || params.is_empty()) {
            all.retain(|(_, number)| number.is_some());
        }
        if is_numbered && all.iter().any(|(_, number)| number.is_none_or(|number| number == 0)) {
            bail!("SQL error: use either ? or $1, $2 as placeholders, not both.");
        }
        Ok(Self(
            all.into_iter()
                .enumerate()
                .map(|(index, (span, number))| (span, number.map_or(index, |number| number - 1)))
                .collect(),
        ))
    }

    fn counted(self, params: &[Value]) -> Result<Self> {
        let (wanted, given) = (self.0.iter().map(|(_, index)| index + 1).max().unwrap_or(0), params.len());
        if wanted != given {
            bail!("SQL error: the SQL takes {wanted} parameter(s), but params has {given}");
        }
        Ok(self)
    }

    fn rewrite(&self, sql: &str, mut text: impl FnMut(usize) -> String) -> String {
        let (mut rewritten, mut copied) = (String::new(), 0);
        for (span, index) in &self.0 {
            rewritten += &format!("{} {} ", &sql[copied..span.start], text(*index));
            copied = span.end;
        }
        rewritten + &sql[copied..]
    }
}

fn takes_numbers_only(dialect: Dialect) -> bool {
    matches!(dialect, Dialect::Postgresql | Dialect::Clickhouse)
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Returns the statement as it is to be sent.
pub(super) fn bind(tokens: &Tokens, Statement { sql, params }: Statement, guard: &Guard) -> Result<Statement> {
    let placeholders = Placeholders::of(tokens, &params)?.counted(&params)?;
    if guard.through_sqlpad {
        let literals =
            params.iter().map(|value| super::sqlpad::literal(value, tokens.1)).collect::<Result<Vec<_>>>()?;
        return Ok(Statement { sql: placeholders.rewrite(&sql, |index| literals[index].clone()), params: Vec::new() });
    }
    if !guard.traits.binds_as_text || !params.iter().any(|value| matches!(value, Value::Null | Value::Binary(_))) {
        let needs_numbers = takes_numbers_only(tokens.1) && placeholders.0.iter().any(|(span, _)| span.len() == 1);
        return Ok(Statement {
            sql: if needs_numbers { placeholders.rewrite(&sql, |index| format!("${}", index + 1)) } else { sql },
            params,
        });
    }
    // The server turns values into text, and NULL and bytes must stay what they are.
    let mut bound = Vec::new();
    let sql = placeholders.rewrite(&sql, |index| match &params[index] {
        Value::Null => "NULL".into(),
        Value::Binary(bytes) => {
            bound.push(Value::Text(hex(bytes)));
            format!("from_hex(CAST(${} AS VARCHAR))", bound.len())
        }
        other => {
            bound.push(other.clone());
            format!("${}", bound.len())
        }
    });
    Ok(Statement { sql, params: bound })
}

/// Renumbers the statement so that `first` come before its own values.
pub fn after_values(first: &[Value], Statement { sql, params }: Statement, guard: &Guard) -> Result<Statement> {
    let placeholders = Placeholders::of(&Tokens::of(&sql, guard)?, &params)?.counted(&params)?;
    Ok(Statement {
        sql: placeholders.rewrite(&sql, |index| format!("${}", first.len() + index + 1)),
        params: [first, &params].concat(),
    })
}

/// Leaves out the values that a statement with `$n` does not use.
pub fn without_spare_values(Statement { sql, params }: Statement, guard: &Guard) -> Result<Statement> {
    let placeholders = Placeholders::of(&Tokens::of(&sql, guard)?, &[])?;
    let used: Vec<_> = (0..params.len()).filter(|index| placeholders.0.iter().any(|(_, own)| own == index)).collect();
    let sql = placeholders.rewrite(&sql, |index| format!("${}", used.partition_point(|used| *used < index) + 1));
    Ok(Statement { sql, params: used.into_iter().map(|index| params[index].clone()).collect() })
}
