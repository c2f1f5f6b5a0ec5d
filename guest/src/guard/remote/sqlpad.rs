//! SQL on its way through SQLPad, which binds no parameters, and splits a batch with a lexer of its own.
//!
//! That lexer knows no `$$`, no escapes and no nested comments, and takes `[` for a quote. It splits at `;` and `\g`,
//! unless it has seen a `BEGIN` or an `END` without the other: then it drops the `;` and joins the two statements.

use super::lexer::{self, Kind};
use super::placeholders::hex;
use super::{Tokens, is_in};
use crate::guard::{Guard, size};
use crate::problem::{Result, bail};
use crate::wit::types::{Dialect, Value};

const MAX_STATEMENTS: usize = 100;

/// The statements of a batch, each with the space before it.
pub fn split<'s>(sql: &'s str, guard: &Guard) -> Result<Vec<&'s str>> {
    size::check_length(sql)?;
    let (mut statements, mut start) = (Vec::new(), 0);
    for tokens in lexer::lex(sql, guard.traits.dialect)?.split_inclusive(|token| token.kind == Kind::Symbol(';')) {
        let last_word = tokens.iter().rfind(|token| token.kind != Kind::Symbol(';'));
        statements.extend(last_word.map(|last| &sql[start..last.span.end]));
        start = tokens.last().map_or(start, |last| last.span.end);
    }
    match statements.len() {
        0 => bail!("The SQL holds no statement."),
        1..=MAX_STATEMENTS => Ok(statements),
        _ => bail!("Refused: a batch has at most {MAX_STATEMENTS} statements."),
    }
}

/// Returns a statement that SQLPad will take for exactly one, whether or not another `follows` it.
pub fn unsplittable(sql: &str, guard: &Guard, is_alone: bool, follows: bool) -> Result<String> {
    let tokens = Tokens::of(sql, guard)?;
    let sql = &sql[..tokens.0.last().map_or(0, |last| last.span.end)];
    if is_alone && !sql.contains(';') && !sql.contains("\\g") && (tokens.1 == Dialect::Sqlite || !sql.contains("\\'")) {
        return Ok(sql.into());
    }
    let (mut plain, mut copied) = (String::new(), 0);
    for token in &tokens.0 {
        let (gap, text) = (&sql[copied..token.span.start], &sql[token.span.clone()]);
        let is_read_alike = match &token.kind {
            // With `standard_conforming_strings` off, PostgreSQL too would go on past `\'`.
            Kind::Text(_) => {
                text.trim_start_matches(char::is_alphabetic).starts_with('\'')
                    && (tokens.1 == Dialect::Sqlite || !escapes_a_quote(text))
            }
            Kind::Quoted(_) => text.starts_with('"') && !text.contains(['\n', '\r', '\u{2028}', '\u{2029}']),
            Kind::Word(word) if follows && is_in("begin end procedure", word) => {
                bail!(
                    "Refused: SQLPad would join a statement with {} to the next. Send it alone or last.",
                    word.to_uppercase()
                )
            }
            _ => !text.contains(['[', '$']),
        };
        if !is_read_alike {
            bail!(
                "Refused: SQLPad might split this SQL elsewhere than the database does. Use plain quotes and no [, or send one statement with no ; in it."
            );
        }
        plain.extend([if gap.trim().is_empty() { gap } else { " " }, text]);
        copied = token.span.end;
    }
    Ok(plain)
}

fn escapes_a_quote(text: &str) -> bool {
    text.replace(r"\\", "").contains("\\'")
}

/// A parameter as SQL that can be nothing but that value.
pub(super) fn literal(value: &Value, dialect: Dialect) -> Result<String> {
    let typed = |kind: &str, text: Option<String>| match (text, dialect) {
        (None, _) => bail!("A parameter is out of range."),
        (Some(text), Dialect::Sqlite) => Ok(format!("'{text}'")),
        (Some(text), Dialect::Clickhouse) if kind != "DATE" => Ok(format!("parseDateTime64BestEffort('{text}', 6)")),
        (Some(text), _) => Ok(format!("CAST('{text}' AS {kind})")),
    };
    Ok(match value {
        Value::Null => "NULL".into(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Integer(number) => format!("({number})"),
        Value::Real(number) if number.is_finite() => format!("({number:?})"),
        Value::Decimal(digits) => format!("({digits})"),
        Value::Text(text) if !text.contains(['\\', '\0']) || (dialect == Dialect::Sqlite && !text.contains('\0')) => {
            format!("'{}'", text.replace('\'', "''"))
        }
        Value::Text(text) if !text.contains('\0') && dialect != Dialect::Generic => {
            let prefix = if dialect == Dialect::Postgresql { "E" } else { "" };
            format!("{prefix}'{}'", text.replace('\\', r"\\").replace('\'', "''"))
        }
        Value::Binary(bytes) => {
            let hex = hex(bytes);
            if dialect == Dialect::Postgresql { format!("decode('{hex}', 'hex')") } else { format!("x'{hex}'") }
        }
        Value::Date(days) => typed("DATE", chrono::NaiveDate::from_epoch_days(*days).map(|day| day.to_string()))?,
        Value::Timestamp(time) => {
            let text = chrono::DateTime::from_timestamp_micros(time.micros).map(|time| time.naive_utc().to_string());
            match time.utc && dialect != Dialect::Sqlite {
                true => typed("TIMESTAMP WITH TIME ZONE", text.map(|text| text + "+00:00"))?,
                false => typed("TIMESTAMP", text)?,
            }
        }
        _ => bail!(
            "Refused: SQLPad binds no parameters, and one of these cannot be written safely in this database's SQL."
        ),
    })
}
